//! The user's repository. nightloop adds objects and its own refs to it, and never touches the
//! checkout, index, stash, config or the user's branches.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::command::{Git, records};
use super::read::Reader;
use super::standby::Standby;
use crate::error::{Code, Doing, Error, Result};
use crate::files;
use crate::model::change::Version;
use crate::model::ids::{BlobId, CommitId, TreeId};
use crate::model::secrets::Mask;
use crate::process::job::Exit;
use crate::process::sandbox::Wrapper;

const OLDEST_GIT: (u32, u32) = (2, 39);
const SIGNING_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Repo {
    pub checkout: PathBuf,
    /// Shared by all linked worktrees.
    pub git_dir: PathBuf,
    pub(super) reader: Reader,
    pub(super) ref_writer: Standby,
    blob_writer: Standby,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signing {
    Unsigned,
    Signed,
}

impl Repo {
    pub fn discover(dir: &Path) -> Result<Self> {
        let not_here = |what: &str| {
            Error::new(
                Code::Usage,
                format!("{} {what}", dir.display()),
                "run nightloop inside a git checkout, or name one with -C DIR; `git init` makes one",
            )
        };
        let (reader, checkout, git_dir) =
            Reader::discover(dir)?.ok_or_else(|| not_here("is not in a git repository"))?;
        let checkout = checkout.ok_or_else(|| not_here("is in a bare repository"))?;
        Ok(Self {
            checkout: checkout.canonicalize().doing("find", &checkout)?,
            git_dir: git_dir.canonicalize().doing("find", &git_dir)?,
            reader,
            ref_writer: Standby::default(),
            blob_writer: Standby::default(),
        })
    }

    /// Makes a repository of the files in `dir`, which works whatever the user's git settings are.
    pub async fn create_scratch(dir: &Path, message: &str) -> Result<()> {
        let git = |args: &[&str]| Git::new(dir, args).run();
        git(&["init", "--quiet", "--initial-branch=main", "--template="]).await?;
        for (key, value) in [
            ("user.name", "nightloop demo"),
            ("user.email", "demo@example.invalid"),
            ("commit.gpgSign", "false"),
            ("core.autocrlf", "false"),
        ] {
            git(&["config", key, value]).await?;
        }
        git(&["add", "--force", "."]).await?;
        git(&["commit", "--quiet", "-m", message]).await
    }

    pub(super) fn git(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git<'_> {
        Git::new(&self.checkout, args)
    }

    /// Refuses a git that is too old.
    pub async fn git_version(&self) -> Result<String> {
        let version = self.git(["version"]).text().await?;
        let mut numbers = version.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
        if numbers.next().zip(numbers.next()).is_some_and(|found| found < OLDEST_GIT) {
            return Err(Error::refused(format!("{version} is too old"), "install git 2.39 or later"));
        }
        Ok(version)
    }

    /// Refuses a git that is too old, or that could not make a commit while nobody is there.
    pub async fn check_can_commit(&self, sample: &TreeId) -> Result<Signing> {
        self.git_version().await?;
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            // Without this setting git makes up a name from the login and the host.
            if self.git(["-c", "user.useConfigOnly=true", "var", role]).answer().await?.exit != Exit::Code(0) {
                return Err(Error::refused(
                    "git has no user.name and user.email to commit with",
                    "run: git config --global user.name NAME && git config --global user.email ADDRESS",
                ));
            }
        }
        if self.git(["config", "--type=bool", "--default=false", "commit.gpgSign"]).text().await? != "true" {
            return Ok(Signing::Unsigned);
        }
        let trial = self.make_commit(sample, &[], "Trial of signing\n", Signing::Signed).await;
        trial.map(|_| Signing::Signed).map_err(|error| {
            Error::refused(
                format!("commit.gpgSign is on, and signing does not work without a prompt: {error}"),
                "use a key with no passphrase, or one that an agent holds all night, or run: git config commit.gpgSign false",
            )
        })
    }

    /// Runs no hook, and moves no ref.
    pub async fn make_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
        signing: Signing,
    ) -> Result<CommitId> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        let git = self.git(["commit-tree", tree.as_str()]).args(parents).input(message);
        let unconfined = Wrapper::default();
        let git = match signing {
            Signing::Unsigned => git.args(["--no-gpg-sign"]),
            // With no terminal and no display, a signer that would prompt fails instead.
            Signing::Signed => ["DISPLAY", "WAYLAND_DISPLAY", "GPG_TTY"]
                .iter()
                .fold(git, |git, name| git.env(name, ""))
                .env("SSH_ASKPASS_REQUIRE", "never")
                .args(["-S"])
                .watched(&unconfined, SIGNING_TIMEOUT),
        };
        Ok(CommitId::new(git.text().await?))
    }

    pub async fn make_blob(&self, content: &str) -> Result<BlobId> {
        let mut file = tempfile::NamedTempFile::new().doing("make a file in", std::env::temp_dir())?;
        file.write_all(content.as_bytes()).doing("write", file.path())?;
        let git = || self.git(["hash-object", "-w", "--no-filters", "--stdin-paths"]);
        Ok(BlobId::new(self.blob_writer.ask(git, &[file.path().as_os_str().as_bytes(), b"\n"].concat(), 1).await?))
    }

    /// `tree` with each path set to a version, or removed.
    pub async fn edit_tree(&self, tree: &TreeId, edits: &[(&[u8], Option<Version>)]) -> Result<TreeId> {
        let scratch = files::scratch()?;
        let git = |args: &[&str]| {
            self.git(["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "index.sparse=false"])
                .args(args)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        let mut lines = Vec::new();
        for (path, version) in edits {
            let entry = version.as_ref().map_or_else(
                || format!("0 {}\t", "0".repeat(tree.as_str().len())),
                |version| format!("{:o} {}\t", version.mode, version.blob),
            );
            lines.extend([entry.as_bytes(), path, b"\0"].concat());
        }
        git(&["read-tree", tree.as_str()]).run().await?;
        git(&["update-index", "-z", "--replace", "--index-info"]).input(lines).run().await?;
        Ok(TreeId::new(git(&["write-tree"]).text().await?))
    }

    /// The commits of `tip` that mention a loop's trailer, oldest first. This reads the whole history.
    pub async fn commits_with_trailers(&self, tip: &CommitId) -> Result<Vec<super::Commit>> {
        let ids = self
            .git([
                "rev-list",
                "--reverse",
                "--topo-order",
                "--fixed-strings",
                "--grep=Nightloop-Loop: ",
                tip.as_str(),
                "--",
            ])
            .text()
            .await?;
        ids.lines().map(|id| self.commit(&CommitId::new(id))).collect()
    }

    pub(super) async fn hooks_folder(&self) -> Result<PathBuf> {
        // The last value of a setting wins, and the last is the one that turns hooks off for our own commands.
        let values = self.git(["config", "-z", "--type=path", "--get-all", "core.hooksPath"]).bytes().await?;
        let configured = records(&values).collect::<Vec<_>>().into_iter().nth_back(1);
        Ok(configured
            .map_or_else(|| self.git_dir.join("hooks"), |folder| self.checkout.join(OsStr::from_bytes(folder))))
    }

    /// The hook that `git commit` would run in the checkout.
    pub async fn pre_commit_hook(&self) -> Result<Option<PathBuf>> {
        let hook = self.hooks_folder().await?.join("pre-commit");
        Ok(hook.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0).then_some(hook))
    }

    /// The files in the checkout that match and that git does not track, ignored or not.
    pub async fn untracked(&self, patterns: &[String]) -> Result<Vec<PathBuf>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let pathspecs =
            patterns.iter().flat_map(|pattern| [format!(":(glob){pattern}"), format!(":(glob){pattern}/**")]);
        let listed = self.git(["ls-files", "-z", "--others", "--"]).args(pathspecs).bytes().await?;
        Ok(records(&listed).map(|path| OsStr::from_bytes(path).into()).collect())
    }

    /// Whether `text` has a secret that no file of `tree` holds. The secret is not put on a command line.
    pub async fn leaks_into(&self, tree: &TreeId, text: &str, mask: &Mask) -> Result<bool> {
        for secret in mask.leak_in(text).collect::<BTreeSet<_>>() {
            let search = self.git(["grep", "--quiet", "--fixed-strings", "-f", "-", tree.as_str()]).input(secret);
            if !search.answer().await?.yes_or_no()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) async fn is_partial(&self) -> Result<bool> {
        self.git(["config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"])
            .answer()
            .await?
            .yes_or_no()
    }

    /// In a partial clone, downloads the files of `commit` and the versions that `commits` replaced.
    /// Worktrees have no remote, so they could not do it themselves.
    pub async fn download(&self, tip: &CommitId, commits: &[CommitId]) -> Result<()> {
        if !self.is_partial().await? {
            return Ok(());
        }
        // Counting lines needs every file's content, and git fetches what is missing in one batch.
        let nothing = self.git(["hash-object", "-t", "tree", "--stdin"]).text().await?;
        let count = ["diff-tree", "-r", "--shortstat", "--no-textconv", "--no-ext-diff"];
        self.git(count).args([&nothing, tip.as_str()]).run().await?;
        self.git(count)
            .args(["-m", "--stdin"])
            .input(commits.iter().map(|commit| format!("{commit}\n")).collect::<String>())
            .run()
            .await
    }
}
