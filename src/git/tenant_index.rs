//! The two things that only the index in a worktree's own `.git` can say. It is read by the driver's git, so none of
//! the agent's settings apply.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Worktree;
use super::command::records;
use crate::error::Result;
use crate::process::job::Exit;

const SKIP_WORKTREE: u8 = b'S';

impl Worktree<'_> {
    /// The files among `ignored` that the agent added on purpose, with `git add --force`.
    pub(super) async fn forced(&self, ignored: impl Iterator<Item = &PathBuf>) -> Result<Vec<PathBuf>> {
        let ignored: HashSet<&Path> = ignored.map(PathBuf::as_path).collect();
        if ignored.is_empty() {
            return Ok(Vec::new());
        }
        let is_plain = |path: &Path| {
            path.ancestors().skip(1).all(|folder| !self.path.join(folder).is_symlink())
                && !self.path.join(path).is_dir()
        };
        self.staged(|_, path| path.ancestors().any(|path| ignored.contains(path)) && is_plain(path)).await
    }

    /// The files that `git sparse-checkout` took away, which nobody meant to delete.
    pub(super) async fn hidden(&self) -> Result<Vec<PathBuf>> {
        if !self.path.join(".git/info/sparse-checkout").exists() {
            return Ok(Vec::new());
        }
        self.staged(|tag, path| tag == SKIP_WORKTREE && self.path.join(path).symlink_metadata().is_err()).await
    }

    async fn staged(&self, is_wanted: impl Fn(u8, &Path) -> bool) -> Result<Vec<PathBuf>> {
        let index = self.path.join(".git/index");
        if !index.is_file() {
            return Ok(Vec::new());
        }
        let root = self.root();
        // A sparse index names whole trees, which may be the agent's own.
        let list = root.git(["ls-files", "-z", "-t"]).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", ".git/objects");
        let listed = list.env("GIT_INDEX_FILE", index).answer().await?;
        // The agent may have wrecked its index, and then it lists nothing. A git that was killed has not answered.
        if !matches!(listed.exit, Exit::Code(_)) {
            return Err(listed.error());
        }
        let wanted = |record: &[u8]| {
            let [tag, _, path @ ..] = record else { return None };
            let path = Path::new(OsStr::from_bytes(path));
            is_wanted(*tag, path).then(|| path.to_owned())
        };
        Ok(records(&listed.stdout).filter_map(wanted).collect())
    }
}
