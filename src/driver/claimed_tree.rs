//! The worktree of one claim. Once it has been handed out it is never reset or used again, as a
//! person may go on editing there whatever becomes of the claim.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::failpoint::{Point, reach};
use super::outset::Start;
use super::sync::Health;
use super::{Catch, Driver, Halt, despite_kills};
use crate::error::{Doing, Result};
use crate::file_lock::FileLock;
use crate::git::{Pool, Snapshot};
use crate::model::attempt::{Cause, Failure};
use crate::model::ids::{CommitId, TaskId};
use crate::model::task::Task;
use crate::{file_lock, files};

const PREFIX: &str = "claim-";

pub struct ClaimedTree {
    pub name: String,
    pub path: PathBuf,
    meta: PathBuf,
}

/// Written once the tree is whole. Until then nobody has been told of it, and it holds no work.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub checkout: PathBuf,
    /// The loop's.
    pub name: String,
    pub start: Start,
    /// Why the base lacks the source's latest commits, if it does.
    pub behind: Option<String>,
}

/// The files as they lay.
pub struct Work {
    /// `None` if they are the base's.
    pub commit: Option<CommitId>,
    /// Which of them cannot be part of a commit, and why.
    pub unsaved: Option<String>,
}

impl ClaimedTree {
    pub fn of(worktrees: &Path, task: &TaskId, attempt: u32) -> Self {
        Self::at(worktrees, format!("{PREFIX}{task}-{attempt}"))
    }

    /// `None` if the worktree `name` is not a claim's.
    pub fn named(worktrees: &Path, name: &str) -> Option<Self> {
        name.starts_with(PREFIX).then(|| Self::at(worktrees, name.to_owned()))
    }

    /// The notes on the claim's worktree that `dir` is in, if it is in one.
    pub fn around(dir: &Path) -> Option<Handover> {
        let notes = |path: &Path| Self::named(path.parent()?, path.file_name()?.to_str()?)?.handover().ok()?;
        dir.canonicalize().ok()?.ancestors().find_map(notes)
    }

    fn at(worktrees: &Path, name: String) -> Self {
        Self { path: worktrees.join(&name), meta: Pool::meta(worktrees, &name), name }
    }

    /// Held while the tree is filled or saved, and while its claim is changed.
    pub fn lock_path(&self) -> PathBuf {
        self.meta.join("tree.lock")
    }

    /// Held through a submit. `None` if one is under way. To be asked only under the tree's lock.
    pub(super) fn submit_lock(&self) -> Result<Option<FileLock>> {
        file_lock::try_take(&self.meta.join("submit.lock"))
    }

    pub fn handover(&self) -> Result<Option<Handover>> {
        let path = self.meta.join("handover.json");
        let bytes = files::read(&path)?;
        bytes.map(|bytes| serde_json::from_slice(&bytes).doing("read", &path)).transpose()
    }

    /// Whether its files have been deleted. Saved as it lies, that would be work that deletes every file.
    pub fn is_gone(&self) -> Result<bool> {
        Ok(files::list(&self.path)?.is_empty())
    }

    /// Why deleting it could lose something, if it could.
    pub fn why_keep(&self) -> Result<Option<&'static str>> {
        if self.is_gone()? || self.handover()?.is_none() {
            return Ok(None);
        }
        let Ok(saved) = self.meta.join("saved").metadata() else {
            return Ok(Some("not all of its work could be saved"));
        };
        let own = self.path.join(".git");
        let mut refs = walkdir::WalkDir::new(own.join("refs")).into_iter().flatten();
        if refs.any(|entry| entry.file_type().is_file() && !entry.path().ends_with("refs/heads/work")) {
            return Ok(Some("it has branches or a stash of its own"));
        }
        let mut entries = walkdir::WalkDir::new(&self.path).into_iter().filter_entry(|entry| entry.path() != own);
        let is_older =
            |found: std::fs::Metadata| (found.ctime(), found.ctime_nsec()) < (saved.mtime(), saved.mtime_nsec());
        let is_as_saved =
            entries.all(|entry| entry.is_ok_and(|entry| entry.path().symlink_metadata().is_ok_and(is_older)));
        Ok((!is_as_saved).then_some("it has been edited since its work was saved"))
    }
}

impl Driver<'_> {
    /// Fills the tree as a night's session would get it: the base, the task's latest work, and `setup` done.
    pub async fn fill_claimed(&self, tree: &ClaimedTree, task: &Task, attempt: u32) -> Result<Handover> {
        let behind = self.bring_base_up(task).await?;
        let (repo, mut worktree) = (&self.lp.repo, self.place_here(&tree.name)?);
        let mut start = self.start_of(&mut worktree, task, &self.store.record(&task.id)?).await?;
        repo.commit_to(&self.lp.refs.handed_out(&tree.name), &start.tree, &start.base, "Start of a claim\n").await?;
        let trial = self.trial_of_start(&task.id, attempt, &start, self.gate_slot(0));
        let failure = self.prepare(&mut worktree, &trial).await.catch(Cause::Setup);
        start.setup_failure = failure.map_err(|miss| miss.refusal("claim it again"))?.as_ref().map(Failure::in_full);
        reach(Point::WorktreeReset);
        let handover = Handover { checkout: repo.checkout.clone(), name: self.lp.settings.name.clone(), start, behind };
        files::write_durably(&tree.meta.join("handover.json"), serde_json::to_vec(&handover)?)?;
        Ok(handover)
    }

    /// Syncs if the source has moved, and says why the base still lacks it, if it does.
    async fn bring_base_up(&self, task: &Task) -> Result<Option<String>> {
        let (repo, refs) = (&self.lp.repo, &self.lp.refs);
        let _turn = file_lock::take_unless(&self.lp.places.state.join("claim-sync.lock"), &self.cancel).await?;
        let (name, source) = self.lp.source_tip()?;
        let is_synced = repo.last_synced(refs)?.is_some_and(|last| last == (name.to_owned(), source));
        if let Some(base) = repo.tip(&refs.base())?.filter(|_| is_synced) {
            if self.store.known_base()? != Some(base) {
                self.catch_up().await?;
            }
            return Ok(None);
        }
        let health = match self.sync(&self.queue()).await {
            Err(Halt::Stop(stop)) if !self.cancel.is_cancelled() => return Ok(Some(stop.detail)),
            health => health?,
        };
        if let (Health::Red { pending, .. }, true) = (&health, task.repair) {
            self.settled(async || Ok(Some(self.put_on_base(pending).await?))).await?;
            return Ok(None);
        }
        Ok(self.verdict_on(&health).map(|stop| self.mask.text(&stop.detail)))
    }

    /// Puts the files as they lie on the attempt's ref, and leaves every one of them where it is.
    /// `even_unchanged` is for a merge, which may rightly end with the base's files.
    pub(super) async fn save_claimed(
        &self,
        tree: &ClaimedTree,
        start: &Start,
        saved_ref: &str,
        message: &str,
        even_unchanged: bool,
    ) -> Result<Work> {
        let [saving, saved] = ["saving", "saved"].map(|name| tree.meta.join(name));
        files::remove(&saved)?;
        files::write(&saving, "")?;
        let (mut worktree, task_files) = (self.pool.open(&tree.name)?, self.lp.task_files_inside());
        worktree.is_handed_out = true;
        let work = despite_kills(async || {
            let Snapshot { tree, unsaved } =
                worktree.snapshot(&start.tree, &task_files, &self.lp.places.kept()).await?;
            reach(Point::SnapshotTaken);
            Ok(Work { commit: self.put_saved(saved_ref, &tree, &start.base, message, even_unchanged).await?, unsaved })
        });
        let work = work.await?;
        reach(Point::WorkSaved);
        if work.unsaved.is_none() {
            // Its time, from before the snapshot, tells a later edit from one that was saved.
            files::rename(&saving, &saved)?;
        }
        Ok(work)
    }
}
