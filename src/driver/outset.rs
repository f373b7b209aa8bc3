//! What comes before a session: whether the task needs and may have one, and the files that it starts from.

use super::attempt::Attempt;
use super::failpoint::{Point, reach};
use super::queue::Queue;
use super::{Catch, Driver, Miss};
use crate::error::Result;
use crate::git::Refs;
use crate::model::attempt::{Cause, Failure};
use crate::model::board::Board;
use crate::model::event::{Event, Kept, Subject};
use crate::model::hold::{Hold, HoldReason};
use crate::model::ids::{CommitId, TreeId};
use crate::model::milestone;
use crate::model::record::Record;
use crate::model::stage::{Duty, lacking};
use crate::model::task::Task;
use crate::runner::Place;

/// What a session is given.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Start {
    pub base: CommitId,
    pub tree: TreeId,
    pub continues: bool,
    pub conflicts: Option<String>,
    pub setup_failure: Option<String>,
}

impl Driver<'_> {
    /// The task as its session is to see it, or `None` if it was held or needs no session.
    pub(super) async fn admit<'d>(
        &'d self,
        task: &Task,
        record: &Record,
        queue: &Queue<'d>,
    ) -> Result<Option<Task>, Miss> {
        let settings = &self.lp.settings;
        if let Some(reached) = settings.task_budget.reached(record.spent) {
            self.hold(task, HoldReason::Budget, &format!("its budget is used up: {reached}"))?;
            return Ok(None);
        }
        match task.duty {
            // The driver's own tasks are not a person's to fill in, and a planner's were checked when it gave them.
            Duty::Implement if record.filed.is_none() && !settings.require.is_empty() => {
                let lack = lacking(task, &settings.require);
                if lack.is_some() || record.sessions == 0 {
                    self.record([Event::ContractChecked { task: task.id.clone(), met: lack.is_none() }])?;
                }
                if let Some(lack) = lack {
                    self.hold(task, HoldReason::Contract, &lack)?;
                    return Ok(None);
                }
            }
            // Before the first repair, and again after a person has had a look.
            Duty::Milestone { .. } if record.used == 0 && !record.resume => {
                let Some(failure) = self.gate_milestone(queue, task, &self.base()?).await? else {
                    self.conclude(task, "its gates pass")?;
                    return Ok(None);
                };
                let repair = milestone::repair(task, &failure);
                return Ok(self.record_unless_overtaken([Event::filed(repair.clone())])?.then_some(repair));
            }
            _ => {}
        }
        Ok(Some(task.clone()))
    }

    /// A task that was held for a missing field needs no word from a person once it has that field.
    pub(super) fn lift_met_contracts(&self) -> Result<()> {
        let (listed, records) = (self.listed(), self.records()?);
        let board = Board::new(&listed, &records);
        let is_met = |task, hold: &Hold| {
            hold.reason == HoldReason::Contract && lacking(task, &self.lp.settings.require).is_none()
        };
        board.held().filter(|(task, hold)| is_met(task, hold)).try_for_each(|(task, _)| {
            let lifted =
                Event::Unblocked { task: task.id.clone(), note: None, fresh: false, allow_test_changes: false };
            self.record_unless_overtaken([lifted]).map(drop)
        })
    }

    fn conclude(&self, task: &Task, why: &str) -> Result<()> {
        self.record_unless_overtaken([Event::Concluded { task: task.id.clone(), why: why.into() }]).map(drop)
    }

    /// The base as it now is, with the task's earlier work merged in.
    pub(super) async fn start_of(&self, place: &mut Place<'_>, task: &Task, record: &Record) -> Result<Start> {
        let repo = &self.lp.repo;
        let base = self.base()?;
        let mut start =
            Start { tree: repo.tree_of(&base)?, base, continues: false, conflicts: None, setup_failure: None };
        let earlier = self.kept_work(record.work.as_ref(), &start.base)?;
        start.continues = earlier.is_some();
        let laid_out = task
            .merge
            .as_ref()
            .map(|merge| repo.commit(&merge.laid_out))
            .transpose()?
            .map(|commit| (commit.parents[0].clone(), commit.id));
        if let Some((ancestor, work)) = earlier.or(laid_out) {
            let merge = place.merge(&ancestor, &start.base, &work).await?;
            if ancestor != start.base {
                repo.commit_to(&self.lp.refs.pin(&place.name), &merge.tree, &start.base, "Start of a session\n")
                    .await?;
            }
            start.conflicts = (!merge.is_clean()).then_some(merge.account);
            start.tree = merge.tree;
        }

        Ok(start)
    }

    /// Readies the worktree. `None` if the task turned out to need no session, and was held or concluded.
    pub(super) async fn set_out(
        &self,
        place: &mut Place<'_>,
        attempt: &Attempt<'_>,
        record: &Record,
        base_is_red: bool,
    ) -> Result<Option<Start>, Miss> {
        let task = attempt.task;
        // First, so that the session starts from the base as it is when the wait is over.
        self.enter(place, Some(&task.id), attempt.worker).await?;
        self.observer.activity(&self.lane(attempt.worker), &format!("{}: preparing a worktree", task.id));
        let mut start = self.start_of(place, task, record).await?;
        let is_bare_base = !start.continues && task.merge.is_none();
        let mut trial = self.trial_of_start(&task.id, attempt.number, &start, attempt.worker);
        match self.prepare(place, &trial).await.catch(Cause::Setup)? {
            Some(failure) if is_bare_base && !base_is_red => {
                return Err(Failure { cause: Cause::BaseSetup, ..failure }.into());
            }
            // Mending `setup` may be the very thing that this session has to do.
            failure => start.setup_failure = failure.as_ref().map(Failure::in_full),
        }
        reach(Point::WorktreeReset);

        if let Some(check) = self
            .check(task.check.as_deref())
            .filter(|_| is_bare_base && (!record.check_waived || !record.parts.is_empty()))
        {
            trial.subject = Subject::Base;
            if self.run_judge(place, &trial, &check).await.catch(Cause::Check)?.is_none() {
                self.needs_no_session(task, record, &check.command)?;
                return Ok(None);
            }
            place.reset(&start.base, &start.tree).await?;
        }
        if self.token(Some(&task.id)).is_cancelled() {
            return Err(Failure::stopped().into());
        }
        Ok(Some(start))
    }

    /// For a task whose `check` passes on the base.
    fn needs_no_session(&self, task: &Task, record: &Record, check: &str) -> Result<()> {
        if !record.parts.is_empty() {
            return self.conclude(task, "its parts have landed, and its check passes");
        }
        let detail =
            format!("its check passes on the base, so either the work is done or the check tests nothing\n$ {check}");
        self.hold(task, HoldReason::AlreadyPasses, &detail)
    }

    /// Unless a person has dealt with the task meanwhile.
    fn hold(&self, task: &Task, reason: HoldReason, detail: &str) -> Result<()> {
        let hold = Hold { reason, detail: self.mask.text(detail) };
        self.record_unless_overtaken([Event::Held { task: task.id.clone(), hold }]).map(drop)
    }

    /// Kept work and the commit that it was made on. Commits that a person has added to its branch count.
    pub(super) fn kept_work(&self, kept: Option<&Kept>, base: &CommitId) -> Result<Option<(CommitId, CommitId)>> {
        let repo = &self.lp.repo;
        let Some(kept) = kept else { return Ok(None) };
        let work = repo.tip(&Refs::branch_ref(&kept.branch))?.unwrap_or_else(|| kept.commit.clone());
        if !repo.has_object(work.as_str())? {
            return Ok(None);
        }
        let made_on =
            if repo.has_object(kept.commit.as_str())? { repo.commit(&kept.commit)?.parents.pop() } else { None };
        // Where the base has been rewound or restarted, history would bring back what it dropped.
        let ancestor = match made_on {
            Some(made_on) if repo.is_ancestor(&made_on, &work)? && !repo.is_ancestor(&made_on, base)? => Some(made_on),
            _ => repo.merge_base(base, &work)?,
        };
        Ok(ancestor.map(|ancestor| (ancestor, work)))
    }
}
