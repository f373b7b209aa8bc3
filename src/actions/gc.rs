//! `gc`: gives back the space of finished work.
//!
//! It never touches a task that is not done, a worktree that holds unsaved work, or what is under `kept`.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::{Target, store_of};
use crate::driver::{ClaimedTree, Desk, holds_unsaved_work};
use crate::error::Result;
use crate::git::{Pool, Refs, Transaction};
use crate::loops::{DriverLock, Loop};
use crate::model::claim::Claim;
use crate::model::event::{Event, Kept};
use crate::model::ids::TaskId;
use crate::model::trailers::is_failed_attempt;
use crate::store::{Filter, Store};
use crate::{file_lock, files};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Sweep {
    pub applied: bool,
    /// Deleted, or to be deleted by `--apply`.
    pub items: Vec<Item>,
    pub spared: Vec<Item>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Item {
    pub kind: &'static str,
    pub name: String,
    /// Null for a branch, whose objects are git's to collect.
    pub bytes: Option<u64>,
    pub why: String,
}

pub async fn gc(target: &Target, apply: bool) -> Result<Sweep> {
    let lp = target.open()?;
    let store = store_of(&lp).await?;
    let _lock = apply.then(|| DriverLock::take(&lp)).transpose()?;
    let landed: BTreeSet<TaskId> = store.landed()?.into_iter().map(|(task, _)| task).collect();
    let mut sweep = Sweep { applied: apply, items: Vec::new(), spared: Vec::new() };
    sweep.branches(&lp, &store, &landed).await?;
    for path in landed.iter().map(|task| lp.places.task_logs(task)).filter(|path| path.exists()) {
        sweep.items.push(Item::folder("logs", &path, "its task is done"));
        if apply {
            files::remove(&path)?;
        }
    }
    sweep.worktrees(&lp, &store).await?;
    let why_kept = "it could not be saved to git; delete it yourself once you have looked";
    sweep.spared.extend(files::list(&lp.places.kept())?.iter().map(|path| Item::folder("kept", path, why_kept)));
    Ok(sweep)
}

impl Item {
    fn folder(kind: &'static str, path: &Path, why: &str) -> Self {
        Self { kind, name: path.display().to_string(), bytes: Some(files::size_of(path)), why: why.into() }
    }
}

impl Sweep {
    async fn branches(&mut self, lp: &Loop, store: &Store, landed: &BTreeSet<TaskId>) -> Result<()> {
        let (mut deletions, checkouts) = (Transaction::default(), lp.repo.checkouts()?);
        for (task, kept) in lp.repo.failed_attempts(&lp.refs)? {
            let name = Refs::branch_ref(&kept.branch);
            let (list, why) = if !landed.contains(&task) {
                (&mut self.spared, "its task has not landed")
            } else if !is_failed_attempt(&lp.repo.commit(&kept.commit)?.message) || was_amended(store, &task, &kept)? {
                (&mut self.spared, "someone has committed to it")
            } else if checkouts.contains_key(&name) {
                (&mut self.spared, "it is checked out")
            } else {
                deletions = deletions.delete_if(&name, kept.commit.as_str());
                (&mut self.items, "its task is done")
            };
            list.push(Item { kind: "branch", name: kept.branch, bytes: None, why: why.into() });
        }
        if self.applied { lp.repo.update(deletions).await } else { Ok(()) }
    }

    async fn worktrees(&mut self, lp: &Loop, store: &Store) -> Result<()> {
        let worktrees = &lp.places.worktrees;
        for name in Pool::names(worktrees)? {
            if let Some(tree) = ClaimedTree::named(worktrees, &name) {
                let turn = file_lock::try_take(&tree.lock_path())?;
                let is_its_claim =
                    |(task, claim): &(TaskId, Claim)| ClaimedTree::of(worktrees, task, claim.attempt).name == name;
                let is_claimed = turn.is_none() || store.claims()?.iter().any(is_its_claim);
                if let Some(why) = if is_claimed { Some("it is claimed") } else { tree.why_keep()? } {
                    self.spared.push(Item::folder("worktree", &tree.path, why));
                    continue;
                }
                self.items.push(Item::folder("worktree", &tree.path, "its claim has ended, and its work is saved"));
                if self.applied {
                    Pool::discard(worktrees, &name)?;
                    lp.repo.delete_ref(&lp.refs.handed_out(&name)).await?;
                }
                continue;
            }
            let item = |why| Item::folder("worktree", &worktrees.join(&name), why);
            if holds_unsaved_work(worktrees, &name) {
                self.spared.push(item("it holds unsaved work, which a run saves"));
            } else if Desk::is_in_use(worktrees, &name)? {
                self.spared.push(item("another command is using it"));
            } else {
                self.items.push(item("the next run makes it again"));
                if self.applied {
                    Pool::discard(worktrees, &name)?;
                }
            }
        }
        Ok(())
    }
}

/// An amended commit keeps its message, so only the journal can tell it from the driver's own.
fn was_amended(store: &Store, task: &TaskId, found: &Kept) -> Result<bool> {
    let ends = store.all(&Filter::task(task).kinds(&["attempt_failed", "claim_ended"]))?;
    let mut kept = ends.into_iter().filter_map(|entry| match entry.event {
        Event::AttemptFailed { kept, .. } | Event::ClaimEnded { kept, .. } => kept,
        _ => None,
    });
    Ok(kept.rfind(|kept| kept.attempt == found.attempt).is_some_and(|kept| kept.commit != found.commit))
}
