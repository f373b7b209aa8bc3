//! What the driver does at a person's word, outside a run.

use super::attempt::Turn;
use super::crew::Crew;
use super::{Catch, Driver, Halt};
use crate::error::{Error, Result};
use crate::git::Transaction;
use crate::model::attempt::Failure;
use crate::model::event::Event;
use crate::model::ids::CommitId;
use crate::model::record::Records;
use crate::model::roster::Role;
use crate::model::stage::Duty;
use crate::model::standing::standing;
use crate::model::task::Task;
use crate::model::trailers;

impl Driver<'_> {
    /// Syncs, and refuses unless the base is then green.
    pub async fn make_green(&self, restart: bool) -> Result<CommitId> {
        let queue = self.queue();
        if restart {
            self.restart(&queue).await?;
        }
        let health = self.sync(&queue).await?;

        self.verdict_on(&health).map_or_else(|| self.base(), |stop| Err(Halt::Stop(stop).into()))
    }

    /// Gates and lands a task's kept work. `None` if it landed.
    pub async fn land_kept(&self, task: &Task) -> Result<Option<Failure>> {
        self.recover().await?;
        if !self.store.record(&task.id)?.resume {
            return Ok(None);
        }
        let (queue, crew) = (self.queue(), Crew::new(1));
        let turn = self.take_turn(crew.hire(), Role::Agent, task, &queue, false).await?;
        self.lp.repo.drop_pins(&self.lp.refs).await?;
        Ok(if let Turn::Failed(failure) = turn { Some(failure) } else { None })
    }

    /// Records on `base`, which is green, that a person did `task`. Its check must pass there.
    pub async fn mark_done(&self, mut base: CommitId, task: &Task, why: &str) -> Result<CommitId> {
        let queue = self.queue();
        let mut borrowed = self.borrow(&queue).await?;
        let place = borrowed.place();
        let (repo, why) = (&self.lp.repo, self.mask.text(why));
        let landing = self.settled(async || {
            if self.base()? != base {
                base = self.base()?;
                self.gate_base(place, &base).await?;
            }
            let (trial, is_milestone) = (self.trial_of_base(&base)?, matches!(task.duty, Duty::Milestone { .. }));
            let judges =
                self.check(task.check.as_deref()).into_iter().chain(self.gates_for(task).filter(|_| is_milestone));
            if let Some(failure) = self.put_on_trial(place, &trial, &base, judges).await.verdict()? {
                let message = format!("`{}` is not done: on the base, {}", task.id, failure.in_full());
                return Err(Error::refused(
                    message,
                    "commit the work to the source first, or correct the task's `check`",
                )
                .into());
            }
            if let Some(commit) = self.marked_earlier(&base, task)? {
                return Ok(Some(commit));
            }
            let commit = repo
                .make_commit(
                    &trial.tree,
                    &[&base],
                    &trailers::by_hand(&self.lp.settings.name, task, &why),
                    self.signing,
                )
                .await?;
            Ok(self.move_base(&base, &commit, Transaction::default(), None).await?.then_some(commit))
        });
        let commit = landing.await?;
        self.record([Event::DoneByHand { task: task.id.clone(), commit: commit.clone(), why }])?;
        Ok(commit)
    }

    /// The commit of a `done` that was cut off before it could record it. Beside a run, no recovery has looked for one.
    fn marked_earlier(&self, base: &CommitId, task: &Task) -> Result<Option<CommitId>> {
        let commits = self.lp.unpromoted(base, &[&self.lp.source_tip()?.1])?;
        let messages = commits.iter().map(|commit| (&commit.id, commit.message.as_str()));
        let mut landed = standing(messages, &self.lp.settings.name, &Records::new()).landed;
        Ok(landed.remove(&task.id).filter(|(attempt, _)| *attempt == 0).map(|(_, commit)| commit))
    }
}
