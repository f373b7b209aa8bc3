//! Turns whatever a session left in a worktree into a tree in the user's repository.
//!
//! This depends on no hook, signer or lock file of the agent's.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};

use super::Worktree;
use super::checkout::{Checkout, nul_separated};
use super::installed::Installed;
use super::left_out::{Why, take_oversize};
use crate::error::{Doing, Result};
use crate::files;
use crate::model::ids::TreeId;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Snapshot {
    pub tree: TreeId,
    /// Why some files are not in `tree`, and where they are.
    pub unsaved: Option<String>,
}

impl Worktree<'_> {
    /// `given` is the tree that the session started from. Files that cannot be saved go under `aside`.
    pub async fn snapshot(&mut self, given: &TreeId, task_files: &[String], aside: &Path) -> Result<Snapshot> {
        self.indexed = None;
        let root = self.root();
        files::remove(&root.git_dir.join("index.lock"))?;
        if self.is_handed_out {
            // What an earlier snapshot took in may be ignored by now.
            root.git(["read-tree", "-i", "--reset", given.as_str()]).run().await?;
        }
        let links = root.gitlinks().await?;
        let mut scan = self.survey(&root, &links).await?;

        let hidden = self.hidden().await?;
        let (mut added, deleted) = self.take_work(&mut scan, given, task_files, &hidden).await?;
        let mut left_out = self.leave_out(given, &links, &mut added, &deleted).await?;
        added.iter().try_for_each(|path| undo_backdating(&root.tree.join(path)))?;
        let (tree, refused) = write_tree(&root, &added, &deleted).await?;
        left_out.extend([(Why::Name, refused), (Why::Hidden, hidden)]);
        let unsaved = self.put_aside(&left_out, aside)?;

        if self.installed.from.is_some() && self.affects_setup(&self.pool.repo.changes(given, &tree)?) {
            // The agent has probably installed things to match, and the next task may not want them.
            let installed = std::mem::take(&mut self.installed);
            self.note_installed(Installed { from: None, ..installed })?;
        }
        // A forced file is tracked now, and yet listed as ignored; only a new scan would tell them apart.
        let is_exact =
            unsaved.is_none() && !added.iter().any(|path| scan.ignored.iter().any(|ignored| path.starts_with(ignored)));
        self.scanned = is_exact.then_some(scan);
        self.indexed = Some(tree.clone());
        Ok(Snapshot { tree, unsaved })
    }

    /// The work so far, while a session is still at it. Unlike a snapshot this changes nothing in the
    /// tree, so it leaves out what would first have to be moved or tidied.
    pub async fn glimpse(&self, given: &TreeId, task_files: &[String]) -> Result<TreeId> {
        let (root, git_dir) = (self.root(), self.meta.join("git/glimpse"));
        let side = Checkout { git_dir, ..self.root() };
        side.renew(&root.head()?, false)?;
        files::copy_with_time(&root.index(), &side.index())?;
        let hidden = self.hidden().await?;
        let (mut added, deleted) = self.take_work(&mut side.scan().await?, given, task_files, &hidden).await?;
        added.retain(|path| {
            side.tree.join(path).symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
        });
        take_oversize(&side.tree, &mut added, self.pool.fittings.most_added);
        Ok(write_tree(&side, &added, &deleted).await?.0)
    }
}

/// Also gives those of `added` that git passed over, such as `.GIT/x`. It says so only on standard error.
async fn write_tree(root: &Checkout<'_>, added: &[PathBuf], deleted: &[PathBuf]) -> Result<(TreeId, Vec<PathBuf>)> {
    let mut refused = Vec::new();
    if !deleted.is_empty() {
        root.git(["update-index", "-z", "--force-remove", "--stdin"]).input(nul_separated(deleted)).run().await?;
    }
    if !added.is_empty() {
        let update = root.git(["update-index", "-z", "--add", "--remove", "--replace", "--stdin"]);
        let said = update.input(nul_separated(added)).success().await?.stderr;
        let said = String::from_utf8_lossy(&said);
        let named: HashSet<&str> = said.lines().filter_map(|line| line.strip_prefix("Ignoring path ")).collect();
        let is_named = |path: &&PathBuf| path.to_string_lossy().lines().next().is_some_and(|line| named.contains(line));
        refused.extend(added.iter().filter(is_named).cloned());
    }
    let tree = TreeId::new(root.git(["write-tree"]).text().await?);
    root.export().await?;
    Ok((tree, refused))
}

/// Git compares times to the second, and looks closer only at files that were modified as late as
/// its index. A second edit to a backdated file could pass unseen.
fn undo_backdating(path: &Path) -> Result<()> {
    if !path.symlink_metadata().is_ok_and(|file| file.mtime() < file.ctime()) {
        return Ok(());
    }
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    utimensat(CWD, path, &Timestamps { last_access: now, last_modification: now }, AtFlags::SYMLINK_NOFOLLOW)
        .doing("touch", path)
}
