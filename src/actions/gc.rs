//! `gc`: gives back the space of finished work.
//!
//! It never touches a task that is not done, a worktree that holds unsaved work, or what is under `kept`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Target, store_of};
use crate::driver::{ClaimedTree, Desk, holds_unsaved_work};
use crate::error::Result;
use crate::git::{Pool, Refs, Transaction};
use crate::loops::DriverLock;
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
    let folder = |kind, path: &std::path::Path, why: &str| Item {
        kind,
        name: path.display().to_string(),
        bytes: Some(files::size_of(path)),
        why: why.into(),
    };

    let mut deletions = Transaction::default();
    for (task, kept) in lp.repo.failed_attempts(&lp.refs)? {
        let name = Refs::branch_ref(&kept.branch);
        let why_spared = if !landed.contains(&task) {
            Some("its task has not landed")
        } else if !is_failed_attempt(&lp.repo.commit(&kept.commit)?.message) || was_amended(&store, &task, &kept)? {
            Some("someone has committed to it")
        } else {
            lp.repo.checked_out_at(&name)?.map(|_| "it is checked out")
        };
        let item = Item {
            kind: "branch",
            name: kept.branch,
            bytes: None,
            why: why_spared.unwrap_or("its task is done").into(),
        };
        if why_spared.is_none() {
            deletions = deletions.delete_if(&name, kept.commit.as_str());
        }
        if why_spared.is_some() { &mut sweep.spared } else { &mut sweep.items }.push(item);
    }
    if apply {
        lp.repo.update(deletions).await?;
    }

    for path in landed.iter().map(|task| lp.places.task_logs(task)).filter(|path| path.exists()) {
        sweep.items.push(folder("logs", &path, "its task is done"));
        if apply {
            files::remove(&path)?;
        }
    }

    let worktrees = &lp.places.worktrees;
    for name in Pool::names(worktrees)? {
        if let Some(tree) = ClaimedTree::named(worktrees, &name) {
            let turn = file_lock::try_take(&tree.lock_path())?;
            let is_its_claim =
                |(task, claim): &(TaskId, Claim)| ClaimedTree::of(worktrees, task, claim.attempt).name == name;
            let is_claimed = turn.is_none() || store.claims()?.iter().any(is_its_claim);
            if let Some(why) = if is_claimed { Some("it is claimed") } else { tree.why_keep()? } {
                sweep.spared.push(folder("worktree", &tree.path, why));
                continue;
            }
            sweep.items.push(folder("worktree", &tree.path, "its claim has ended, and its work is saved"));
            if apply {
                Pool::discard(worktrees, &name)?;
                lp.repo.delete_ref(&lp.refs.handed_out(&name)).await?;
            }
            continue;
        }
        if holds_unsaved_work(worktrees, &name) {
            sweep.spared.push(folder("worktree", &worktrees.join(&name), "it holds unsaved work, which a run saves"));
            continue;
        }
        if Desk::is_in_use(worktrees, &name)? {
            sweep.spared.push(folder("worktree", &worktrees.join(&name), "another command is using it"));
            continue;
        }
        sweep.items.push(folder("worktree", &worktrees.join(&name), "the next run makes it again"));
        if apply {
            Pool::discard(worktrees, &name)?;
        }
    }
    sweep.spared.extend(
        files::list(&lp.places.kept())?
            .iter()
            .map(|path| folder("kept", path, "it could not be saved to git; delete it yourself once you have looked")),
    );
    Ok(sweep)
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
