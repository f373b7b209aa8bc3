//! Turns whatever a session left in a worktree into a tree in the user's repository.
//!
//! This depends on no hook, signer or lock file of the agent's. What cannot be part of a commit is
//! copied aside and named, never dropped.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};

use super::Worktree;
use super::checkout::{Checkout, Scan, nul_separated};
use super::command::records;
use super::installed::Installed;
use super::worktree::{is_real_folder, submodule};
use crate::error::{Doing, Result};
use crate::files;
use crate::model::ids::{CommitId, TreeId};
use crate::model::paths::{PathSet, dependency_folder};
use crate::model::text::listing;
use crate::process::job::Exit;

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

        let (mut added, deleted) = self.take_work(&mut scan, given, task_files).await?;
        let mut unsaved = Vec::new();
        let is_repository = |path: &Path| {
            self.is_handed_out && is_real_folder(&root.tree.join(path)) && root.tree.join(path).join(".git").exists()
        };
        // One in a tracked file's place is listed only as that file, changed or deleted.
        let mut repositories: Vec<PathBuf> = added.extract_if(.., |path| is_repository(path)).collect();
        repositories.extend(deleted.iter().filter(|path| is_repository(path)).cloned());
        if !repositories.is_empty() {
            let names = self.put_aside(&repositories, aside)?;
            unsaved.push(format!("A folder with a `.git` of its own cannot be part of a commit:\n{names}"));
        }
        let oversize = take_oversize(&root.tree, &mut added, self.pool.fittings.most_added);
        if !oversize.is_empty() {
            let limit = ByteSize(self.pool.fittings.most_added);
            unsaved.push(format!(
                "New and changed files may come to {limit} (`limits.added`). These were left out:\n{}",
                self.put_aside(&oversize, aside)?
            ));
        }
        let in_submodules = self.changed_in_submodules(&root, &links).await?;
        if !in_submodules.is_empty() {
            unsaved.push(format!(
                "Changes inside a submodule belong to another repository, and cannot land in this one:\n{}",
                self.put_aside(&in_submodules, aside)?
            ));
        }

        added.iter().try_for_each(|path| undo_backdating(&root.tree.join(path)))?;
        let (tree, refused) = write_tree(&root, &added, &deleted).await?;
        if !refused.is_empty() {
            let names = self.put_aside(&refused, aside)?;
            unsaved.push(format!("Git takes these names for its own, and stores no file under them:\n{names}"));
        }

        if self.installed.from.is_some() && self.affects_setup(&self.pool.repo.changes(given, &tree)?) {
            // The agent has probably installed things to match, and the next task may not want them.
            let installed = std::mem::take(&mut self.installed);
            self.note_installed(Installed { from: None, ..installed })?;
        }
        // A forced file is tracked now, and yet listed as ignored; only a new scan would tell them apart.
        let is_exact = unsaved.is_empty()
            && !added.iter().any(|path| scan.ignored.iter().any(|ignored| path.starts_with(ignored)));
        self.scanned = is_exact.then_some(scan);
        self.indexed = Some(tree.clone());
        Ok(Snapshot { tree, unsaved: Some(unsaved.join("\n")).filter(|why| !why.is_empty()) })
    }

    /// The work so far, while a session is still at it. Unlike a snapshot this changes nothing in the
    /// tree, so it leaves out what would first have to be moved or tidied.
    pub async fn glimpse(&self, given: &TreeId, task_files: &[String]) -> Result<TreeId> {
        let (root, git_dir) = (self.root(), self.meta.join("git/glimpse"));
        let side = Checkout { git_dir, ..self.root() };
        side.renew(&root.head()?, false)?;
        files::copy_with_time(&root.index(), &side.index())?;
        let (mut added, deleted) = self.take_work(&mut side.scan().await?, given, task_files).await?;
        added.retain(|path| {
            side.tree.join(path).symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
        });
        take_oversize(&side.tree, &mut added, self.pool.fittings.most_added);
        Ok(write_tree(&side, &added, &deleted).await?.0)
    }

    /// Takes out of `scan` the paths that are the session's work: those to add, and those to delete.
    async fn take_work(
        &self,
        scan: &mut Scan,
        given: &TreeId,
        task_files: &[String],
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let copied = PathSet::known(&self.pool.fittings.copy);
        let folders: HashSet<String> =
            scan.strays().filter_map(|path| dependency_folder(&path.to_string_lossy()).map(str::to_owned)).collect();
        let mut vendored = HashSet::new();
        for folder in &folders {
            vendored.extend(self.pool.repo.entry(given, folder)?.map(|_| folder.as_str()));
        }
        let is_task_file = |path: &Path| task_files.iter().any(|file| path == Path::new(file));
        let is_work = |path: &PathBuf| {
            let text = path.to_string_lossy();
            !(is_task_file(path)
                || copied.has(&text)
                || self.survives(path)
                || dependency_folder(&text).is_some_and(|folder| !vendored.contains(folder)))
        };
        let mut added: Vec<PathBuf> = scan.untracked.extract_if(.., |path| is_work(path)).collect();
        added.extend(scan.modified.extract_if(.., |path| !is_task_file(path)));
        let deleted: Vec<PathBuf> = scan.deleted.extract_if(.., |path| !is_task_file(path)).collect();
        let forced = self.forced(scan.ignored.iter().filter(|path| is_work(path))).await?;
        added.extend(forced.into_iter().filter(is_work));
        Ok((added, deleted))
    }

    /// The files among `ignored` that the agent added on purpose, with `git add --force`.
    async fn forced(&self, ignored: impl Iterator<Item = &PathBuf>) -> Result<Vec<PathBuf>> {
        let ignored: HashSet<&Path> = ignored.map(PathBuf::as_path).collect();
        let index = self.path.join(".git/index");
        if ignored.is_empty() || !index.is_file() {
            return Ok(Vec::new());
        }
        let root = self.root();
        let listed = root.git(["ls-files", "-z"]).env("GIT_INDEX_FILE", index).answer().await?;
        // The agent may have wrecked its index, and then it lists nothing. A git that was killed has not answered.
        if !matches!(listed.exit, Exit::Code(_)) {
            return Err(listed.error());
        }
        let paths = records(&listed.stdout).map(|path| Path::new(OsStr::from_bytes(path)));
        let is_plain = |path: &Path| {
            path.ancestors().skip(1).all(|folder| !self.path.join(folder).is_symlink())
                && !self.path.join(path).is_dir()
        };
        Ok(paths
            .filter(|path| path.ancestors().any(|path| ignored.contains(path)) && is_plain(path))
            .map(Path::to_owned)
            .collect())
    }

    /// From the tree's root.
    async fn changed_in_submodules(&self, outer: &Checkout<'_>, links: &[(PathBuf, CommitId)]) -> Result<Vec<PathBuf>> {
        let mut changed = Vec::new();
        for (path, _) in links {
            let folder = outer.tree.join(path);
            let from_root = folder.strip_prefix(&self.path).unwrap_or(&folder);
            if !is_real_folder(&folder) {
                changed.push(from_root.to_owned());
            } else if let Some((repo, template)) = submodule(outer, path).await? {
                let inner = self.inner(outer, path, &repo, &template);
                let Scan { modified, deleted, untracked, .. } = inner.scan().await?;
                let paths = modified.iter().chain(&deleted).chain(&untracked).map(|path| from_root.join(path));
                changed.extend(
                    paths.filter(|path| !self.survives(path) && dependency_folder(&path.to_string_lossy()).is_none()),
                );
                changed.extend(Box::pin(self.changed_in_submodules(&inner, &inner.gitlinks().await?)).await?);
            } else if !files::list(&folder)?.is_empty() {
                changed.push(from_root.to_owned());
            }
        }
        Ok(changed)
    }

    fn put_aside(&self, paths: &[PathBuf], aside: &Path) -> Result<String> {
        let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        if self.is_handed_out {
            return Ok(format!("{}\nThey are still in {}", listing(&names), self.path.display()));
        }
        for path in paths.iter().filter(|path| self.path.join(path).symlink_metadata().is_ok()) {
            files::rename(&self.path.join(path), &files::clear(aside, path)?)?;
        }
        Ok(format!("{}\nThey are kept in {}", listing(&names), aside.display()))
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

/// Takes the largest files out of `paths` until the rest fit in `limit`.
fn take_oversize(tree: &Path, paths: &mut Vec<PathBuf>, limit: u64) -> Vec<PathBuf> {
    let mut sized: Vec<(u64, PathBuf)> =
        paths.drain(..).map(|path| (tree.join(&path).symlink_metadata().map_or(0, |file| file.len()), path)).collect();
    sized.sort_by_key(|(size, _)| Reverse(*size));
    let mut total = sized.iter().fold(0_u64, |total, (size, _)| total.saturating_add(*size));
    let mut oversize = Vec::new();
    for (size, path) in sized {
        if total > limit {
            total = total.saturating_sub(size);
            oversize.push(path);
        } else {
            paths.push(path);
        }
    }
    paths.sort();
    oversize
}
