//! Files what is due once a milestone's tasks have landed, and carries out its gates and audits.

use super::attempt::Attempt;
use super::consult::rejection;
use super::queue::Queue;
use super::trial::Trial;
use super::{Catch, Driver, Miss};
use crate::agent::stages::Security;
use crate::error::Result;
use crate::loops::Prompt;
use crate::model::attempt::{Cause, Failure};
use crate::model::board::{Board, State};
use crate::model::event::{Event, Subject};
use crate::model::ids::CommitId;
use crate::model::milestone::{self, MAX_FINDINGS};
use crate::model::record::Record;
use crate::model::stage::Part;
use crate::model::task::Task;
use crate::runner::Place;

impl Driver<'_> {
    pub(super) fn file_what_is_due(&self) -> Result<()> {
        let (has_gates, audit) = (!self.lp.settings.milestone_gates.is_empty(), self.lp.settings.security);
        if !has_gates && audit.is_none() {
            return Ok(());
        }
        let (listed, records) = (self.listed(), self.records()?);
        let board = Board::new(&listed, &records);
        let is_idle =
            self.shift.turns.borrow().is_empty() && board.rows.iter().all(|(_, state)| *state != State::Ready);
        self.record(milestone::due(&board, &records, has_gates, audit, is_idle).into_iter().map(Event::filed))
    }

    /// Runs a milestone's gates on `base`, and gives the failure if there is one.
    pub(super) async fn gate_milestone<'d>(
        &'d self,
        queue: &Queue<'d>,
        task: &Task,
        base: &CommitId,
    ) -> Result<Option<Failure>, Miss> {
        let cancel = self.token(Some(&task.id));
        let mut borrowed = cancel.run_until_cancelled(self.borrow(queue)).await.ok_or_else(Failure::stopped)??;
        let (slot, log) = (self.gate_slot(borrowed.number()), self.lp.places.task_logs(&task.id).join("milestone.log"));
        let trial = Trial { slot, ..self.trial(Subject::Base, base, log)? };
        let judged = self.put_on_trial(borrowed.place(), &trial, base, self.gates_for(task)).await;
        self.observer.activity(&self.lane(slot), "");
        let failure = judged.verdict()?;
        self.record([Event::MilestoneGated {
            milestone: task.milestone.clone(),
            commit: base.clone(),
            passed: failure.is_none(),
        }])?;
        Ok(failure)
    }

    /// An audit's turn. Each new finding is filed as a task.
    pub(super) async fn audit(
        &self,
        place: &mut Place<'_>,
        attempt: &Attempt<'_>,
        record: &Record,
        commits: &[CommitId],
    ) -> Result<(), Miss> {
        let commits: Vec<CommitId> =
            commits.iter().filter_map(|commit| self.lp.repo.present(commit).transpose()).collect::<Result<_>>()?;
        let (patch, is_cut) = self.patches(&commits).await?;
        let known: String = {
            let records = self.records()?;
            let filed = records.values().filter_map(|record| record.filed.as_deref());
            let mut fixes: Vec<&Task> = filed
                .filter(|task| {
                    task.origin.is_some()
                        && task.milestone == attempt.task.milestone
                        && milestone::proves(task, &records)
                })
                .collect();
            fixes.sort_by_key(|task| &task.id);
            fixes.iter().take(4 * MAX_FINDINGS).map(|task| format!("{}\n", task.title)).collect()
        };
        let about = Security {
            commits: &commits,
            patch: &patch,
            is_cut,
            known: &known,
            most: MAX_FINDINGS,
            rejected: rejection(record),
        };
        let prompt = self.stage_prompt(Prompt::Security, place, attempt.task, record, about)?;
        let reply = self.consult(place, attempt, record, Part::Security, prompt).await?;
        let findings = reply.audit().map_err(|why| Cause::Reply.failure(why))?;
        let fixes = milestone::remedies(attempt.task, &findings, &self.store.all_records()?);
        let audited =
            Event::Audited { task: attempt.task.id.clone(), attempt: attempt.number, findings, new: fixes.len() };
        self.record([audited].into_iter().chain(fixes.into_iter().map(Event::filed)))
            .map_err(|error| Miss::overtaken(error, "the audit ended"))
    }
}
