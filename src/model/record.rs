//! What has happened to a task, and which events may happen to it next.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::attempt::{Cause, Failure};
use super::budget::Spend;
use super::claim::{Checkpoint, Claim};
use super::event::{Event, Kept};
use super::hold::{Hold, HoldReason};
use super::ids::{CommitId, TaskId};
use super::task::Task;

pub type Records = HashMap<TaskId, Record>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Open,
    Running {
        attempt: u32,
    },
    /// A person or their agent has it, and the driver leaves it alone.
    Claimed(Box<Claim>),
    Held(Hold),
    Done {
        commit: CommitId,
    },
    /// Done, with no commit of its own: an audit, a green milestone, or a task whose parts pass its check.
    Concluded,
    Withdrawn,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub phase: Phase,
    /// The highest attempt number given out.
    pub sessions: u32,
    /// Attempts used since the task was last unblocked.
    pub used: u32,
    /// Merge conflicts in a row.
    pub conflicts: u32,
    /// What the next session starts from.
    pub work: Option<Kept>,
    /// What the next session is told went wrong.
    pub failure: Option<Failure>,
    pub notes: Vec<String>,
    /// A person has seen that the check passes on the base, and wants a session all the same.
    pub check_waived: bool,
    /// A person has accepted this task's changes to tests.
    pub tests_allowed: bool,
    /// `work` goes to the gates as it is, with no new session.
    pub resume: bool,
    /// The task itself, if the driver filed it.
    pub filed: Option<Box<Task>>,
    /// Since the task was last unblocked.
    pub spent: Spend,
    /// Why a person wants this running task held.
    pub hold_requested: Option<String>,
    /// A note has come since the last session was given its prompt.
    pub unread_note: bool,
    /// Attempts up to this one were rejected, wherever their trailers may turn up again.
    pub rejected_through: u32,
    /// The done commit was an agent's, and nobody has accepted it.
    pub review: Option<Review>,
    /// The tasks that a planner made of this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<TaskId>,
    /// The task file's done mark is for work that a person has since rejected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale_tick: bool,
    /// That of the latest claim.
    pub epoch: u32,
    /// The latest, until the task is done or started afresh.
    pub checkpoint: Option<Checkpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    Awaited,
    /// And not reverted yet.
    Rejected,
}

/// An event that cannot follow from the task's present phase.
#[derive(Debug, PartialEq, Eq)]
pub struct OutOfTurn;

impl Record {
    pub fn apply(&mut self, event: &Event) -> Result<(), OutOfTurn> {
        use Phase::{Claimed, Concluded, Done, Held, Open, Running, Withdrawn};
        self.phase = match (event, &self.phase) {
            (Event::TaskFiled { spec, .. }, Open) => {
                self.filed = Some(spec.clone());
                Open
            }
            (Event::TaskFiled { spec, .. }, Withdrawn | Done { .. }) => {
                *self =
                    Self { sessions: self.sessions, epoch: self.epoch, filed: Some(spec.clone()), ..Self::default() };
                Open
            }
            (Event::TaskWithdrawn { .. }, Open | Held(_)) => Withdrawn,
            (Event::AttemptStarted { attempt, .. }, Open) if *attempt > self.sessions => {
                (self.sessions, self.unread_note) = (*attempt, false);
                Running { attempt: *attempt }
            }
            (Event::AttemptResumed { attempt, .. }, Open) if self.resume => Running { attempt: *attempt },
            // Work does not land over the word of a person who has stepped in meanwhile.
            (Event::LandingStarted { attempt, .. }, Running { attempt: running })
                if attempt == running && self.is_undisturbed() =>
            {
                return Ok(());
            }
            (Event::Landed { attempt, commit, .. }, Running { attempt: running }) if attempt == running => {
                self.used += 1;
                self.finish(commit, Some(Review::Awaited))
            }
            (Event::AttemptFailed { attempt, failure, kept, .. }, Running { attempt: running })
                if attempt == running =>
            {
                self.fail(failure, kept.as_ref());
                self.hold_requested.take().map_or(Open, held_by_hand)
            }
            // From here the work needs no new session, whatever becomes of the review.
            (Event::ReviewStarted { .. }, Running { .. }) => {
                self.resume = !self.unread_note;
                return Ok(());
            }
            (Event::Planned { attempt, parts, .. }, phase)
                if match phase {
                    Running { attempt: running } => *attempt == Some(*running) && self.is_undisturbed(),
                    Open | Held(_) => attempt.is_none(),
                    _ => false,
                } =>
            {
                self.parts.extend_from_slice(parts);
                (self.work, self.failure, self.resume) = (None, None, false);
                self.reopen()
            }
            (Event::Audited { attempt, .. }, Running { attempt: running })
                if attempt == running && self.is_undisturbed() =>
            {
                Concluded
            }
            (Event::Concluded { .. }, Open) => Concluded,
            (Event::Held { hold, .. }, Open | Held(_)) => Held(hold.clone()),
            (Event::HoldRequested { why, .. }, Open) => held_by_hand(why.clone()),
            (Event::HoldRequested { why, .. }, Running { .. }) => {
                self.hold_requested = Some(why.clone());
                return Ok(());
            }
            (Event::Claimed { claim, .. }, Open) => self.begin_claim(claim)?,
            (Event::Told { note, .. }, Open | Held(_) | Running { .. }) => {
                self.notes.push(note.clone());
                (self.unread_note, self.resume) = (true, false);
                return Ok(());
            }
            (Event::AttemptsRefunded { attempts, .. }, phase) => {
                self.used = self.used.saturating_sub(*attempts);
                if matches!(phase, Held(Hold { reason: HoldReason::Attempts, .. })) { Open } else { return Ok(()) }
            }
            (Event::Reviewed { commit, accepted, .. }, Done { commit: done }) if commit == done => {
                self.review = (!accepted).then_some(Review::Rejected);
                return Ok(());
            }
            (Event::Reverted { why, ticked, .. }, Done { .. } | Open) => {
                self.stale_tick = *ticked;
                self.notes.push(why.clone());
                self.rejected_through = self.sessions;
                self.reopen()
            }
            (Event::SessionEnded { usage, .. }, _) => {
                self.spent = self.spent.plus(usage);
                return Ok(());
            }
            (Event::CostAssumed { usd, .. }, _) => {
                self.spent.usd += usd;
                return Ok(());
            }
            (Event::Unblocked { note, fresh, allow_test_changes, .. }, Held(hold)) => {
                self.check_waived |= hold.reason == HoldReason::AlreadyPasses;
                let is_ready_as_it_is = match hold.reason {
                    HoldReason::TestsChanged => *allow_test_changes,
                    HoldReason::NoVerdict => note.is_none() && !self.unread_note,
                    _ => false,
                };
                self.resume = is_ready_as_it_is && !fresh && self.work.is_some();
                self.tests_allowed |= allow_test_changes;
                self.notes.extend(note.clone());
                (self.used, self.conflicts, self.spent) = (0, 0, Spend::default());
                self.unread_note &= !self.resume;
                if *fresh {
                    (self.work, self.checkpoint) = (None, None);
                }
                Open
            }
            (Event::DoneByHand { commit, .. }, Open | Held(_) | Done { .. }) => self.finish(commit, None),
            (Event::DoneFound { attempt, commit, .. }, Open | Held(_) | Withdrawn) => {
                self.sessions = self.sessions.max(*attempt);
                self.finish(commit, (*attempt > 0).then_some(Review::Awaited))
            }
            (Event::AttemptFound { kept, .. }, phase) if kept.attempt > self.sessions => {
                self.sessions = kept.attempt;
                if !matches!(phase, Done { .. }) {
                    self.work = Some(kept.clone());
                }
                return Ok(());
            }
            (Event::Reopened { .. }, Done { .. }) => self.reopen(),
            (
                Event::GateRan(_)
                | Event::ReviewStarted { .. }
                | Event::ReviewEnded { .. }
                | Event::PlanChecked { .. }
                | Event::ContractChecked { .. },
                _,
            ) => return Ok(()),
            (_, Claimed(claim)) => self.under_claim(claim.clone(), event)?,
            _ => return Err(OutOfTurn),
        };
        Ok(())
    }

    fn is_undisturbed(&self) -> bool {
        self.hold_requested.is_none() && !self.unread_note
    }

    fn reopen(&mut self) -> Phase {
        (self.used, self.spent, self.review) = (0, Spend::default(), None);
        Phase::Open
    }

    pub(super) fn finish(&mut self, commit: &CommitId, review: Option<Review>) -> Phase {
        (self.review, self.hold_requested) = (review, None);
        (self.work, self.failure, self.checkpoint) = (None, None, None);
        (self.conflicts, self.resume, self.tests_allowed) = (0, false, false);
        Phase::Done { commit: commit.clone() }
    }

    fn fail(&mut self, failure: &Failure, kept: Option<&Kept>) {
        if kept.is_some() || failure.cause == Cause::NoChange {
            self.work = kept.cloned();
        }
        // An interruption must not hide the failure that the session was working on.
        if failure.cause.concerns_task() {
            self.used += u32::from(failure.cause.uses_attempt());
            self.conflicts = if failure.cause == Cause::Conflict { self.conflicts + 1 } else { 0 };
            self.failure = Some(failure.clone());
            self.resume = false;
        }
    }
}

fn held_by_hand(detail: String) -> Phase {
    Phase::Held(Hold { reason: HoldReason::ByHand, detail })
}
