//! Makes git directories that borrow the user's objects and have no remote.
//!
//! They are a few small files in git's documented layout, written directly: one is made for every
//! attempt, and `git clone` would cost more than all the rest of a reset.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::Repo;
use super::command::records;
use crate::error::{Doing, Result};
use crate::files;
use crate::model::ids::CommitId;
use crate::process::environment::{folder, home};

/// The settings that decide how files are checked out, stored and merged, and who commits.
const INHERITED: &[&str] = &[
    "user.name",
    "user.email",
    "core.autocrlf",
    "core.eol",
    "core.sharedrepository",
    "core.safecrlf",
    "core.excludesfile",
    "core.attributesfile",
    "core.checkroundtripencoding",
    "filter.",
    "merge.",
    "diff.algorithm",
    "diff.renamelimit",
    "lfs.extension.",
];

/// What `git init` found out about it. On Linux they would be left over from a Mac that the repository was copied from.
const OF_THE_FILE_SYSTEM: &[&str] =
    if cfg!(target_os = "macos") { &["core.ignorecase", "core.precomposeunicode"] } else { &[] };

const OWN_SETTINGS: &str = "\
[core]
\trepositoryformatversion = 1
\tbare = false
\tfilemode = true
\tfsmonitor = false
\tsparseCheckout = false
\tsplitIndex = false
\tbigFileThreshold = 1024g
[commit]
\tgpgSign = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
[lfs]
\tskipDownloadErrors = true
\turl = file:///dev/null
";

#[derive(Clone, Serialize, Deserialize)]
pub struct Template {
    files: BTreeMap<String, Vec<u8>>,
    tags: Vec<u8>,
    is_sha256: bool,
    /// Whether a file's attributes could have git run a filter or a merge driver other than Git LFS.
    pub runs_programs: bool,
}

impl Template {
    pub async fn of(repo: &Repo) -> Result<Self> {
        Self::leaving_out(repo, &[]).await
    }

    /// For another machine, which lacks the user's own list of files to ignore. Content that Git LFS
    /// stored there would never come home.
    pub async fn to_send(repo: &Repo) -> Result<Self> {
        let mut this = Self::leaving_out(repo, &["filter.lfs.", "lfs.", "core.excludesfile"]).await?;
        let named = repo.git(["config", "--type=path", "--default=", "core.excludesFile"]).text().await?;
        let usual = folder("XDG_CONFIG_HOME", &home()?, ".config").join("git/ignore");
        let path = if named.is_empty() { usual } else { repo.checkout.join(named) };
        let ignored = files::read(&path)?.unwrap_or_default();
        this.files.insert("info/exclude".into(), [&ignored, &b"\n"[..], this.file("info/exclude")].concat());
        Ok(this)
    }

    async fn leaving_out(repo: &Repo, left_out: &[&str]) -> Result<Self> {
        // Asked of git in the checkout, so that settings included for that folder alone are found too.
        let listed = repo.git(["config", "-z", "--list"]).bytes().await?;
        let (mut config, mut runs_programs) = (String::new(), false);
        for record in records(&listed).map(String::from_utf8_lossy) {
            let (key, value) = record.split_once('\n').unwrap_or((&record, "true"));
            let is_among = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
            let (Some((section, rest)), true) =
                (key.split_once('.'), (is_among(INHERITED) || is_among(OF_THE_FILE_SYSTEM)) && !is_among(left_out))
            else {
                continue;
            };
            runs_programs |=
                (section == "filter" && !is_stock_lfs(rest, value)) || key.ends_with(".driver") || section == "lfs";
            let (heading, name) = rest.rsplit_once('.').map_or((section.to_owned(), rest), |(subsection, name)| {
                (format!("{section} {}", quoted(subsection)), name)
            });
            config += &format!("[{heading}]\n\t{name} = {}\n", quoted(value));
        }
        config += &format!("{OWN_SETTINGS}[extensions]\n\tobjectFormat = {}\n", repo.object_format());

        let mut files = BTreeMap::from([("config".to_owned(), config.into_bytes())]);
        for name in ["info/exclude", "info/attributes", "shallow"] {
            let path = repo.git_dir.join(name);
            files.extend(files::read(&path)?.map(|content| (name.into(), content)));
        }
        let tags = repo.git(["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]).bytes().await?;
        let mut this = Self { files, tags, is_sha256: repo.object_format() == "sha256", runs_programs };
        this.borrow_from(repo);
        Ok(this)
    }

    pub fn borrow_from(&mut self, repo: &Repo) {
        let alternates = [repo.git_dir.join("objects").as_os_str().as_bytes(), b"\n"].concat();
        self.files.insert("objects/info/alternates".into(), alternates);
    }

    pub fn file(&self, name: &str) -> &[u8] {
        self.files.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn tagged(&self) -> Vec<String> {
        String::from_utf8_lossy(&self.tags)
            .lines()
            .filter_map(|line| Some(line.split_once(' ')?.0.to_owned()))
            .collect()
    }

    /// Sets up the driver's git directory for a worktree, keeping only its index.
    pub fn write(&self, git_dir: &Path) -> Result<()> {
        files::list(git_dir)?
            .iter()
            .filter(|path| !path.ends_with("index"))
            .try_for_each(|path| files::remove(path))?;
        files::make_dir(&git_dir.join("refs"))?;
        self.files.iter().try_for_each(|(name, content)| files::write(&git_dir.join(name), content))
    }

    /// A new `.git` for whoever works in the tree, on a branch at `head`. It has the user's tags,
    /// since builds take their version from them.
    pub fn write_for_tenant(&self, git_dir: &Path, head: &CommitId, index: &Path) -> Result<()> {
        files::remove(git_dir)?;
        self.write(git_dir)?;
        files::write(&git_dir.join("HEAD"), "ref: refs/heads/work\n")?;
        files::write(
            &git_dir.join("packed-refs"),
            [format!("{head} refs/heads/work\n").as_bytes(), &self.tags].concat(),
        )?;
        let copy = git_dir.join("index");
        let write = || {
            let mut bytes = std::fs::read(index)?;
            if self.is_sha256 {
                seal::<Sha256>(&mut bytes)
            } else {
                seal::<Sha1>(&mut bytes)
            }
            std::fs::write(&copy, bytes)?;
            // Git tells by the index's own time which files it must look at closely.
            File::open(&copy)?.set_modified(index.metadata()?.modified()?)
        };
        write().doing("copy", index)
    }
}

/// Ends an index with its checksum. The driver's git leaves that out, since its way of hashing takes a fifth of a
/// command's time, but build tools with an older libgit2 refuse an index that has none.
fn seal<H: Digest>(index: &mut [u8]) {
    let (body, checksum) = index.split_at_mut(index.len().saturating_sub(<H as Digest>::output_size()));
    checksum.iter_mut().zip(H::digest(body)).for_each(|(byte, hashed)| *byte = hashed);
}

fn is_stock_lfs(key: &str, value: &str) -> bool {
    key == "lfs.required" || (key.starts_with("lfs.") && value.starts_with("git-lfs "))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
