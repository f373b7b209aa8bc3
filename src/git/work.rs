//! Which of the differences in a worktree are a session's work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::checkout::Scan;
use super::{MAX_TEXT_BYTES, Worktree};
use crate::error::Result;
use crate::files;
use crate::model::ids::TreeId;
use crate::model::leftovers::{built_folders, is_only_stamped, is_opencode_config};
use crate::model::paths::{PathSet, dependency_folder};

impl Worktree<'_> {
    /// Takes out of `scan` the paths that are the session's work: those to add, and those to delete.
    pub(super) async fn take_work(
        &self,
        scan: &mut Scan,
        given: &TreeId,
        task_files: &[String],
        hidden: &[PathBuf],
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let copied = PathSet::known(&self.pool.fittings.copy);
        let is_task_file = |path: &Path| task_files.iter().any(|file| path == Path::new(file));
        let is_work = |path: &Path, installed: &HashSet<PathBuf>| {
            !(is_task_file(path)
                || copied.has(&path.to_string_lossy())
                || self.survives(path)
                || path.ancestors().any(|folder| installed.contains(folder)))
        };
        let installed = self.dependencies_among(scan.strays(), given)?;
        let mut added: Vec<PathBuf> = scan.untracked.extract_if(.., |path| is_work(path, &installed)).collect();
        let stamped = self.only_stamped(&scan.modified, given)?;
        added.extend(scan.modified.extract_if(.., |path| !is_task_file(path) && !stamped.contains(path)));
        let hidden: HashSet<&PathBuf> = hidden.iter().collect();
        let deleted = scan.deleted.extract_if(.., |path| !is_task_file(path) && !hidden.contains(&*path)).collect();
        let forced = self.forced(scan.ignored.iter().filter(|path| is_work(path, &installed))).await?;
        let installed = self.dependencies_among(forced.iter(), given)?;
        added.extend(forced.into_iter().filter(|path| is_work(path, &installed)));
        Ok((added, deleted))
    }

    /// The folders of dependencies and build output that `given` lacks. One that it has is there on purpose.
    fn dependencies_among<'p>(
        &self,
        strays: impl Iterator<Item = &'p PathBuf>,
        given: &TreeId,
    ) -> Result<HashSet<PathBuf>> {
        let strays: Vec<_> = strays.map(|path| path.to_string_lossy()).collect();
        let strays: HashSet<&str> = strays.iter().map(AsRef::as_ref).collect();
        let named = strays.iter().filter_map(|path| dependency_folder(path)).map(str::to_owned);
        let mut untracked = HashSet::new();
        for folder in named.chain(built_folders(&strays)).collect::<HashSet<_>>() {
            if self.pool.repo.entry(given, &folder)?.is_none() {
                untracked.insert(folder.into());
            }
        }
        Ok(untracked)
    }

    /// Left in, these would make a session that did nothing look like work.
    fn only_stamped(&self, modified: &[PathBuf], given: &TreeId) -> Result<Vec<PathBuf>> {
        let (repo, mut stamped) = (self.pool.repo, Vec::new());
        for path in modified.iter().filter_map(|path| path.to_str()).filter(|path| is_opencode_config(path)) {
            let before = repo.text_of(repo.entry(given, path)?.as_ref())?;
            let after =
                files::open_untrusted(&self.path.join(path)).and_then(|file| files::read_start(file, MAX_TEXT_BYTES));
            if after.is_ok_and(|after| is_only_stamped(&before, &files::decode_lossy(&after))) {
                stamped.push(path.into());
            }
        }
        Ok(stamped)
    }
}
