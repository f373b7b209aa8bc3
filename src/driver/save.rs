//! Gets a session's work into the repository, and keeps it there under a name that says what became of it.
//!
//! From before the agent starts until its work is on a ref, a note beside the worktree names the
//! attempt. A tree with a note is never reset, by this run or a later one. A runner's worktree may never
//! be seen again, so its work is put on the ref at intervals instead.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::failpoint::{Point, reach};
use super::{Driver, Miss, checks, despite_kills};
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Pool, Signing, Snapshot, Transaction, Worktree};
use crate::model::attempt::Failure;
use crate::model::event::Kept;
use crate::model::ids::{CommitId, TaskId, TreeId};
use crate::model::trailers;
use crate::runner::ops::Work;
use crate::runner::{Keeping, Place, Trouble};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionNote {
    pub task: TaskId,
    pub attempt: u32,
    pub base: CommitId,
    /// The tree that the session started from.
    pub given: TreeId,
}

pub struct Saved {
    /// `None` if there is no change against the base.
    pub commit: Option<CommitId>,
    pub progressed: bool,
    pub unsaved: Option<String>,
}

fn note_path(worktrees: &Path, name: &str) -> PathBuf {
    Pool::meta(worktrees, name).join("session.json")
}

pub fn holds_unsaved_work(worktrees: &Path, name: &str) -> bool {
    note_path(worktrees, name).exists()
}

impl Driver<'_> {
    fn work_of(&self, note: &SessionNote) -> Result<Work> {
        Ok(Work {
            given: note.given.clone(),
            base: self.lp.repo.tree_of(&note.base)?,
            task_files: self.lp.task_files_inside(),
            label: format!("{}-{}", note.task, note.attempt),
        })
    }

    /// Sees to it that the work of the session about to start outlives a crash.
    pub(super) async fn leave_note(&self, place: &mut Place<'_>, note: &SessionNote) -> Result<(), Miss> {
        if place.worktree().is_some() {
            files::write_durably(
                &note_path(&self.lp.places.worktrees, &place.name),
                serde_json::to_vec(note).map_err(Error::from)?,
            )?;
        }
        let saved_as = self.lp.refs.saved(&note.task, note.attempt);
        Ok(place.keep(Keeping::new(self.work_of(note)?, note.base.clone(), saved_as)).await?)
    }

    /// Saves what a dead driver's session left in the worktree `name`, if anything.
    pub(super) async fn rescue(&self, name: &str) -> Result<()> {
        let path = note_path(&self.lp.places.worktrees, name);
        let Some(bytes) = files::read(&path)? else { return Ok(()) };
        let tree = self.lp.places.worktrees.join(name);
        if files::list(&tree)?.is_empty() {
            // Saved as it lies, this would be work that deletes every file.
            Pool::discard(&self.lp.places.worktrees, name)?;
            return self.notice(format!("{} is gone, with whatever its last session had not saved", tree.display()));
        }
        let unsaved = match serde_json::from_slice::<SessionNote>(&bytes) {
            Ok(note) => {
                let saved = self.save(&mut self.place_here(name)?, &note, "Work in progress\n", false).await;
                saved.map_err(|miss| miss.refusal("run again"))?.unsaved.map(|why| format!("{}: {why}", note.task))
            }
            Err(error) => Some(self.keep_whole(
                &mut self.pool.open(name)?,
                name,
                &format!("the note of its session is damaged: {error}"),
            )?),
        };
        unsaved.map_or(Ok(()), |why| self.notice(why))
    }

    /// Commits the files as they lie, on the base that the session started from. `even_unchanged` is
    /// for a merge, which may rightly end with the base's files.
    pub(super) async fn save(
        &self,
        place: &mut Place<'_>,
        note: &SessionNote,
        message: &str,
        even_unchanged: bool,
    ) -> Result<Saved, Miss> {
        let (work, saved_as) = (self.work_of(note)?, self.lp.refs.saved(&note.task, note.attempt));
        let to_ref = despite_kills(async || {
            let Snapshot { tree, unsaved } = match place.snapshot(work.clone()).await {
                Ok(snapshot) => snapshot,
                Err(Trouble::Error(error)) => return Err(error),
                Err(lost) => return Ok(Err(lost)),
            };
            reach(Point::SnapshotTaken);
            let commit = self.put_saved(&saved_as, &tree, &note.base, message, even_unchanged).await?;
            Ok(Ok(Saved { commit, progressed: tree != note.given, unsaved }))
        });
        let saved = match (to_ref.await, place.worktree()) {
            (Ok(saved), _) => saved?,
            (Err(error), Some(worktree)) if checks::disk(self.lp)?.is_none() => {
                let unsaved = Some(self.keep_whole(worktree, &work.label, &error.message)?);
                return Ok(Saved { commit: None, progressed: true, unsaved });
            }
            // The note stays, so the next run saves the tree once there is room.
            (Err(error), _) => return Err(Miss::Error(error)),
        };
        reach(Point::WorkSaved);
        files::remove(&note_path(&self.lp.places.worktrees, &place.name))?;
        reach(Point::NoteRemoved);
        Ok(saved)
    }

    /// Has the ref `saved_as` hold `tree` on `base`, or hold nothing if that is no change.
    pub(super) async fn put_saved(
        &self,
        saved_as: &str,
        tree: &TreeId,
        base: &CommitId,
        message: &str,
        even_unchanged: bool,
    ) -> Result<Option<CommitId>> {
        let repo = &self.lp.repo;
        if !even_unchanged && *tree == repo.tree_of(base)? {
            if repo.tip(saved_as)?.is_some() {
                repo.delete_ref(saved_as).await?;
            }
            return Ok(None);
        }
        let commit = repo.make_commit(tree, &[base], message, Signing::Unsigned).await?;
        reach(Point::WorkCommitted);
        repo.set_ref(saved_as, &commit).await.map(|()| Some(commit))
    }

    /// Takes a tree whose work could not be saved out of the pool, and says where it went.
    fn keep_whole(&self, worktree: &mut Worktree, label: &str, why: &str) -> Result<String> {
        let to = self.lp.places.kept().join(format!("{label}-{}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ")));
        worktree.set_aside(&to)?;
        files::remove(&note_path(&self.lp.places.worktrees, &worktree.name))?;
        Ok(self.mask.text(&format!("The worktree could not be saved, and is kept whole at {}\n{why}", to.display())))
    }

    /// Moves an attempt's saved work, if it has any, to its failed-attempt branch.
    pub(super) async fn keep_failed(&self, task: &TaskId, attempt: u32, failure: &Failure) -> Result<Option<Kept>> {
        let (repo, refs) = (&self.lp.repo, &self.lp.refs);
        let Some(saved) = repo.tip(&refs.saved(task, attempt))? else { return Ok(None) };
        let work = repo.commit(&saved)?;
        let message = trailers::failed(&self.lp.settings.name, task, attempt, failure);
        let commit =
            repo.make_commit(&work.tree, &work.parents.iter().collect::<Vec<_>>(), &message, Signing::Unsigned).await?;
        reach(Point::FailureCommitted);
        let branch = refs.failed_branch(task, attempt);
        repo.update(
            Transaction::default()
                .set(&crate::git::Refs::branch_ref(&branch), &commit)
                .delete(&refs.saved(task, attempt)),
        )
        .await?;
        reach(Point::FailureKept);
        Ok(Some(Kept { attempt, branch, commit }))
    }
}
