//! What only a worktree's own `.git` can say of a session's files. None of the agent's settings apply when it is read,
//! and one that the agent has wrecked says nothing.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Worktree;
use super::command::records;
use crate::error::Result;
use crate::files;

const SKIP_WORKTREE: u8 = b'S';
const MAX_PATH_BYTES: u64 = 4096;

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

    /// The folders that `git worktree add` made inside this tree, as Claude Code does for a subagent.
    pub(super) fn inner_worktrees(&self) -> Vec<PathBuf> {
        let folder_of = |record: &PathBuf| {
            let link = files::read_up_to(&record.join("gitdir"), MAX_PATH_BYTES).ok()?;
            let folder = record.join(OsStr::from_bytes(link.trim_ascii_end())).parent()?.canonicalize().ok()?;
            let inside = folder.strip_prefix(self.path.canonicalize().ok()?).ok()?;
            (inside != Path::new("")).then(|| inside.to_owned())
        };
        files::list(&self.path.join(".git/worktrees")).unwrap_or_default().iter().filter_map(folder_of).collect()
    }

    async fn staged(&self, is_wanted: impl Fn(u8, &Path) -> bool) -> Result<Vec<PathBuf>> {
        let index = self.path.join(".git/index");
        if !index.is_file() {
            return Ok(Vec::new());
        }
        let root = self.root();
        // A sparse index names whole trees, which may be the agent's own.
        let list = root.git(["ls-files", "-z", "-t"]).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", ".git/objects");
        let listed = list.env("GIT_INDEX_FILE", index).bytes_so_far().await?;
        let wanted = |record: &[u8]| {
            let [tag, _, path @ ..] = record else { return None };
            let path = Path::new(OsStr::from_bytes(path));
            is_wanted(*tag, path).then(|| path.to_owned())
        };
        Ok(records(&listed).filter_map(wanted).collect())
    }
}
