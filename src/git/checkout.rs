//! A folder of files, with a git directory that only the driver writes.
//!
//! The `.git` inside the folder is the agent's to use or wreck: the driver never runs git on it, so
//! the files as they lie are the result, whatever was committed, stashed or half rebased. Git still
//! runs in the sandbox here, because the files can choose which filters it runs.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;
use sha2::{Digest, Sha256};

use super::Repo;
use super::command::{Git, records};
use super::template::Template;
use crate::error::{Code, Doing, Error, Result};
use crate::files;
use crate::model::ids::{CommitId, TreeId};
use crate::process::environment::Variables;
use crate::process::sandbox::Wrapper;

const TIMEOUT: Duration = Duration::from_secs(3600);
/// A submodule's mode, as every version of the index format spells it.
static GITLINK_MODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\x00\x00\xE0\x00").expect("the pattern is part of the program"));

pub struct Checkout<'a> {
    pub repo: &'a Repo,
    pub template: &'a Template,
    pub sandbox: &'a Wrapper,
    /// The folders that git may write, if Landlock can hold it to them.
    pub fence: Option<&'a [PathBuf]>,
    pub env: &'a Variables,
    pub tree: PathBuf,
    pub git_dir: PathBuf,
}

/// How the files differ from the driver's index. Folders end in a slash.
#[derive(Clone, Debug, Default)]
pub struct Scan {
    pub modified: Vec<PathBuf>,
    pub deleted: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
}

impl Scan {
    pub fn tracked_files_differ(&self) -> bool {
        !self.modified.is_empty() || !self.deleted.is_empty()
    }

    pub fn strays(&self) -> impl Iterator<Item = &PathBuf> {
        self.untracked.iter().chain(&self.ignored)
    }
}

impl Checkout<'_> {
    pub fn git(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git<'_> {
        let git = Git::with_env(&self.tree, args, self.env.clone())
            // See `Template::write_for_tenant`.
            .setting("index.skipHash=true")
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", &self.tree)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_LITERAL_PATHSPECS", "1");
        // A warden and a full sandbox cost several times what these commands do, and are needed only around other programs.
        match self.fence.filter(|_| !self.template.runs_programs) {
            // Nothing of the agent's can run, so git may store its objects at home, and there are none to export.
            Some(folders) => {
                git.env("GIT_OBJECT_DIRECTORY", self.repo.git_dir.join("objects")).fenced(folders, TIMEOUT)
            }
            None => git.watched(self.sandbox, TIMEOUT),
        }
    }

    pub fn index(&self) -> PathBuf {
        self.git_dir.join("index")
    }

    /// Makes the git directory anew around the index, with no objects of its own.
    pub fn renew(&self, head: &CommitId, is_set_up: bool) -> Result<()> {
        files::make_dir(&self.tree)?;
        // Where git runs no other program, nothing but git has written here since the last time.
        if self.fence.is_none() || self.template.runs_programs || !is_set_up {
            self.template.write(&self.git_dir)?;
        }
        files::write(&self.git_dir.join("HEAD"), format!("{head}\n"))
    }

    /// The commit that it was last renewed at.
    pub fn head(&self) -> Result<CommitId> {
        let path = self.git_dir.join("HEAD");
        Ok(CommitId::new(std::fs::read_to_string(&path).doing("read", &path)?.trim_end()))
    }

    /// The only step that looks at every file.
    pub async fn scan(&self) -> Result<Scan> {
        let status = [
            "status",
            "-z",
            "--porcelain=v1",
            "--no-renames",
            "--untracked-files=all",
            "--ignored=matching",
            "--ignore-submodules=all",
        ];
        let output = self.git(status).bytes().await?;
        let mut scan = Scan::default();
        for record in records(&output) {
            let [_, state, _, path @ ..] = record else { continue };
            let list = match state {
                b' ' => continue,
                b'?' => &mut scan.untracked,
                b'!' => &mut scan.ignored,
                b'D' => &mut scan.deleted,
                _ => &mut scan.modified,
            };
            list.push(OsStr::from_bytes(path).into());
        }
        Ok(scan)
    }

    /// Writes only the files that differ, so the rest keep their modification times. Unless `force`
    /// is set, files that the index has right are taken to be right on disk.
    pub async fn switch(&self, tree: &TreeId, force: bool) -> Result<()> {
        if !force && self.git(["read-tree", "-m", "-u", tree.as_str()]).run().await.is_ok() {
            return Ok(());
        }
        self.git(["read-tree", "--reset", "-u", tree.as_str()]).run().await
    }

    /// Submodules in the index, with their commits.
    pub async fn gitlinks(&self) -> Result<Vec<(PathBuf, CommitId)>> {
        // Spares most repositories a process. `.gitmodules` is no guide: it can be deleted, or never have been there.
        let index = files::read(&self.index())?.unwrap_or_default();
        if !GITLINK_MODE.is_match(&index) {
            return Ok(Vec::new());
        }
        let listed = self.git(["ls-files", "-z", "--stage"]).bytes().await?;
        let parse = |record: &[u8]| {
            let rest = record.strip_prefix(b"160000 ")?;
            let (id, path) = (rest.split(|&byte| byte == b' ').next()?, rest.splitn(2, |&byte| byte == b'\t').nth(1)?);
            Some((OsStr::from_bytes(path).into(), CommitId::new(String::from_utf8_lossy(id))))
        };
        Ok(records(&listed).filter_map(parse).collect())
    }

    /// Copies the objects that git made here into the user's repository, which hashes each again.
    pub async fn export(&self) -> Result<()> {
        let objects = self.git_dir.join("objects");
        let mut ids = String::new();
        for path in files_at_depth(&objects, 2) {
            let id: String = path.strip_prefix(&objects).unwrap_or(&path).to_string_lossy().replace('/', "");
            if id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                ids += &(id + "\n");
            }
        }
        files_at_depth(&self.git_dir.join("lfs/objects"), 3).try_for_each(|path| self.export_large_file(&path))?;
        if ids.is_empty() {
            return Ok(());
        }
        let stem = objects.join("export");
        let name = self
            .git(["-c", "core.fsync=none", "pack-objects", "--quiet", "--window=0"])
            .args([&stem])
            .input(ids)
            .text()
            .await?;
        let pack = objects.join(format!("export-{name}.pack"));
        self.repo
            .git(["unpack-objects", "-q"])
            .input_file(files::open_untrusted(&pack).doing("open", &pack)?)
            .run()
            .await
    }

    /// Git LFS keeps content outside git's objects, under its SHA-256.
    fn export_large_file(&self, path: &Path) -> Result<()> {
        let home = self.repo.git_dir.join(path.strip_prefix(&self.git_dir).unwrap_or(path));
        if home.exists() {
            return Ok(());
        }
        files::make_parent(&home)?;
        let draft = home.with_added_extension("nightloop");
        let mut hash = Hashing(Sha256::new());
        std::fs::copy(path, &draft)
            .and_then(|_| File::open(&draft))
            .and_then(|mut file| file.sync_all().and(std::io::copy(&mut file, &mut hash)))
            .doing("copy", path)?;
        if !path.ends_with(hex::encode(hash.0.finalize())) {
            files::remove(&draft)?;
            return Err(Error::new(
                Code::Git,
                format!("the LFS object {} does not match its name", path.display()),
                "check the disk",
            ));
        }
        files::rename(&draft, &home)
    }
}

struct Hashing(Sha256);

impl std::io::Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn files_at_depth(folder: &Path, depth: usize) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(folder).min_depth(depth).max_depth(depth).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// Paths as input for a `-z --stdin` command.
pub fn nul_separated<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}
