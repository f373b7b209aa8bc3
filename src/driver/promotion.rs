//! The way back to the source, and the way back out of the base.

use super::{Catch, Driver, Miss};
use crate::error::{Error, Result};
use crate::git::{Commit, Transaction};
use crate::model::event::{Event, Subject};
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::{Phase, Record, Review};
use crate::model::runners::Purpose;
use crate::model::stage::Duty;
use crate::model::task::{Mark, Task};
use crate::model::trailers;

impl Driver<'_> {
    /// The base with the source merged in and gated, if a person has not spoken against any of it.
    pub async fn fit_to_promote(&self) -> Result<CommitId> {
        let records = self.records()?;
        if let Some(task) = self.store.with_review(Review::Rejected)?.first() {
            let program = &self.lp.program;
            return Err(Error::refused(
                format!("`{task}` was rejected, and is still on the base"),
                format!(
                    "`{program} review reject {task} -m WHY` tries the revert again; `{program} review accept {task}` lets it stay"
                ),
            ));
        }
        let base = self.make_green(false).await?;
        let is_unsettled = |record: &&Record| {
            matches!(record.phase, Phase::Open | Phase::Held(_) | Phase::Running { .. } | Phase::Claimed(_))
        };
        let mut filed = records.values().filter(is_unsettled).filter_map(|record| record.filed.as_deref());
        if let Some(task) = filed.find(|task| matches!(task.duty, Duty::Milestone { .. })) {
            let queue = self.queue();
            if let Some(failure) =
                self.settled(async || self.gate_milestone(&queue, task, &base).await.map(Some)).await?
            {
                return Err(Error::refused(
                    format!("a milestone is red: {}", failure.in_full()),
                    format!("`{} show {}` has its repair", self.lp.program, task.id),
                ));
            }
        }
        Ok(base)
    }

    /// Moves the source forward to `commit`, which has it as an ancestor. False if it has nothing to gain.
    pub async fn promote(&self, commit: &CommitId) -> Result<bool> {
        let (repo, (name, source)) = (&self.lp.repo, self.lp.source_tip()?);
        if repo.tree_of(commit)? == repo.tree_of(&source)? {
            return Ok(false);
        }
        if !repo.is_ancestor(&source, commit)? {
            return Err(Error::refused(format!("{name} moved while the gates ran"), "promote again"));
        }
        repo.fast_forward(name, &source, commit).await?;
        repo.update(self.note_synced(Transaction::default(), commit)?).await?;
        self.record([Event::Promoted { commit: commit.clone(), to: name.to_owned() }])?;
        Ok(true)
    }

    pub(super) async fn promote_at_stop(&self) -> Result<bool> {
        let (repo, (_, source)) = (&self.lp.repo, self.lp.source_tip()?);
        let has_work =
            repo.tip(&self.lp.refs.base())?.map(|base| repo.is_ancestor(&base, &source)).transpose()? == Some(false);
        Ok(has_work && self.promote(&self.fit_to_promote().await?).await?)
    }

    /// Lands a gated commit that undoes `landed`, and reopens its task.
    pub async fn revert(&self, task: &Task, landed: &CommitId, why: &str) -> Result<CommitId> {
        let (repo, why) = (&self.lp.repo, self.mask.text(why));
        let mut place = self.place(&self.gate_tree(0), Purpose::Gates)?;
        let stays = |cause: String| -> Miss {
            let hint = "reject first what landed on top of it, or mend that on the source; then reject this again. Until then `promote` refuses";
            Error::refused(format!("the rejection is recorded, but `{}` is still on the base: {cause}", task.id), hint)
                .into()
        };
        let parent = repo.commit(landed)?.parents.into_iter().next().unwrap_or_else(|| landed.clone());
        let landing = self.settled(async || {
            let base = self.base()?;
            // An earlier try may have been cut off between moving the base and recording that.
            let undoes = |commit: &Commit| trailers::undoes(&commit.message, landed);
            if let Some(earlier) = repo.commits(&base, &[landed])?.into_iter().find(undoes) {
                return Ok(Some(earlier.id));
            }
            let merge = place.merge(landed, &base, &parent).await?;
            if !merge.is_clean() {
                return Err(stays(format!("its revert conflicts with later work\n{}", merge.account)));
            }
            let commit = repo
                .make_commit(
                    &merge.tree,
                    &[&base],
                    &trailers::reverted(&self.lp.settings.name, task, landed, &why),
                    self.signing,
                )
                .await?;
            repo.set_ref(&self.lp.refs.pin(&place.name), &commit).await?;
            let trial =
                self.trial(Subject::Worktree, &commit, self.lp.places.task_logs(&task.id).join("revert.log"))?;
            if let Some(failure) = self.put_on_trial(&mut place, &trial, &base, self.gates()).await.verdict()? {
                return Err(stays(format!("on its revert, {}", failure.in_full())));
            }
            Ok(self.move_base(&base, &commit, Transaction::default(), None).await?.then_some(commit))
        });
        let commit = landing.await?;
        self.record([reverted(&task.id, landed, &commit, task.mark == Mark::Done, &why)])?;
        Ok(commit)
    }
}

pub(super) fn reverted(task: &TaskId, landed: &CommitId, by: &CommitId, ticked: bool, why: &str) -> Event {
    let why = format!(
        "A person rejected the earlier work on this task (`git show {}`), and it was reverted. Their reason: {why}",
        landed.short()
    );
    Event::Reverted { task: task.clone(), commit: by.clone(), ticked, why }
}
