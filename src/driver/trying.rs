//! Runs checks and gates for a person to see, and moves nothing.

use std::path::PathBuf;

use serde::Serialize;

use super::source_merge::Intake;
use super::{Catch, Driver, Miss};
use crate::error::Result;
use crate::git::{Pool, Signing};
use crate::model::attempt::{Cause, Failure};
use crate::model::event::{Kept, Subject};
use crate::model::ids::{CommitId, TaskId};
use crate::model::runners::Purpose;
use crate::model::task::Task;
use crate::runner::Place;
use crate::{clock, files};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Tried {
    pub task: TaskId,
    /// Null if the task has no kept attempt, and the base alone was tried.
    pub branch: Option<String>,
    pub passed: bool,
    pub failure: Option<Failure>,
    pub log: PathBuf,
    /// With `--keep`.
    pub worktree: Option<PathBuf>,
}

/// What the next run would find on the base.
pub struct Prospect {
    pub failure: Option<Failure>,
    /// Tasks whose checks pass there.
    pub passing: Vec<TaskId>,
}

/// Splits a verdict from the reasons that there could be none.
fn verdict(result: Result<(), Miss>) -> Result<Option<Failure>> {
    result.verdict().map_err(|miss| miss.refusal("try again"))
}

impl Driver<'_> {
    /// The base as a sync would leave it.
    async fn prospective_base(&self, place: &mut Place<'_>) -> Result<CommitId, Miss> {
        let (repo, (name, source)) = (&self.lp.repo, self.lp.source_tip()?);
        repo.download(&source, &[]).await?;
        let Some(base) = repo.tip(&self.lp.refs.base())? else { return Ok(source) };
        let conflict = Cause::Conflict.failure(format!("{name} conflicts with the base"));
        match self.intake(place, &base, &source).await? {
            Intake::Nothing => Ok(base),
            Intake::Replace => Ok(source),
            Intake::Merge { merge, .. } if merge.is_clean() => Ok(repo
                .make_commit(&merge.tree, &[&base, &source], &format!("Merge {name}\n"), Signing::Unsigned)
                .await?),
            Intake::Merge { merge, .. } => Err(conflict.with_output(merge.account).into()),
            Intake::Unrelated => Err(conflict.into()),
        }
    }

    /// Gates the base with the source merged in, and then runs the checks of `tasks` on it.
    pub async fn prospect(&self, tasks: &[&Task]) -> Result<Prospect> {
        let mut place = self.place(&self.gate_tree(0), Purpose::Gates)?;
        let mut passing = Vec::new();
        let look = async {
            let base = self.prospective_base(&mut place).await?;
            self.gate_base(&mut place, &base).await?;
            let trial = self.trial_of_base(&base)?;
            for task in tasks.iter().filter(|task| task.check.is_some()) {
                if verdict(self.put_on_trial(&mut place, &trial, &base, self.check(task.check.as_deref())).await)?
                    .is_none()
                {
                    passing.push(task.id.clone());
                }
            }
            Ok(())
        };
        Ok(Prospect { failure: verdict(look.await)?, passing })
    }

    /// Runs the task's check and the gates on `kept`, merged with the base and the source as they now are.
    pub async fn try_out(&self, task: &Task, kept: Option<&Kept>, keep: bool) -> Result<Tried> {
        let (repo, places) = (&self.lp.repo, &self.lp.places);
        let name = if keep {
            format!("try-{}-{}", task.id, clock::now().strftime("%Y%m%dT%H%M%S%.3f"))
        } else {
            self.gate_tree(0)
        };
        let mut place = if keep { self.place_here(&name)? } else { self.place(&name, Purpose::Gates)? };
        let log = places.task_logs(&task.id).join("try.log");
        files::write(&log, "")?;
        let run = async {
            let base = self.prospective_base(&mut place).await?;
            let (mut commit, mut conflicts) = (base.clone(), None);
            if let Some((made_on, work)) = self.kept_work(kept, &base)? {
                let merge = place.merge(&made_on, &base, &work).await?;
                commit = repo
                    .make_commit(&merge.tree, &[&base], &format!("Kept work on {}\n", task.id), Signing::Unsigned)
                    .await?;
                conflicts = (!merge.is_clean()).then_some(merge.account);
            }
            let pin = if keep { self.lp.refs.handed_out(&name) } else { self.lp.refs.pin(&name) };
            repo.set_ref(&pin, &commit).await?;
            let trial = self.trial(Subject::Worktree, &commit, log.clone())?;
            self.prepare(&mut place, &trial).await?;
            if let Some(account) = conflicts {
                return Err(Cause::Conflict
                    .failure("the kept work conflicts with the base")
                    .with_output(account)
                    .into());
            }
            let judges = self.judges_of(task, &repo.tree_of(&base)?)?;
            let judged = self.put_on_trial(&mut place, &trial, &base, judges).await;
            place.worktree().map_or(Ok(()), |worktree| worktree.set_head(&commit))?;
            judged
        };
        let failure = verdict(run.await)?;
        let path = places.worktrees.join(&name);
        drop(place);
        if keep {
            // With no notes on it the tree is no longer the pool's, so no run resets it and no gc deletes it.
            files::remove(&Pool::meta(&places.worktrees, &name))?;
        }
        Ok(Tried {
            task: task.id.clone(),
            branch: kept.map(|kept| kept.branch.clone()),
            passed: failure.is_none(),
            failure,
            log,
            worktree: keep.then_some(path),
        })
    }
}
