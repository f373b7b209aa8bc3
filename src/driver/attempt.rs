//! One task's turn with a worker: from a reset worktree to a landing, a failure or a hold.

use std::cell::{Cell, RefCell};

use jiff::Timestamp;

use super::candidate::Offer;
use super::crew::Hand;
use super::failpoint::{Point, reach};
use super::outset::Start;
use super::queue::Queue;
use super::save::SessionNote;
use super::session::Brief;
use super::{Driver, Miss, checks};
use crate::clock;
use crate::config::Agent;
use crate::error::Result;
use crate::loops::Prompt;
use crate::model::attempt::{Cause, Failure, hold_after, judge_session};
use crate::model::event::{Event, Kept};
use crate::model::record::Record;
use crate::model::roster::Role;
use crate::model::stage::{Duty, Part};
use crate::model::streak::Blame;
use crate::model::task::Task;
use crate::model::trailers;
use crate::store::Filter;

pub struct Attempt<'t> {
    pub task: &'t Task,
    pub number: u32,
    pub worker: usize,
    pub agent: &'t Agent,
    /// When a usage limit that its session met will end, if the CLI said.
    pub resets: Cell<Option<Timestamp>>,
    /// What the reviewer has been asked, and the findings if it failed the work.
    pub rulings: RefCell<Vec<(Prompt, Option<String>)>>,
    /// The attempt ended through the reviewer's trouble, and not its own agent's.
    pub reviewer_failed: Cell<bool>,
}

impl<'t> Attempt<'t> {
    pub fn new(task: &'t Task, number: u32, worker: usize, agent: &'t Agent) -> Self {
        Self {
            task,
            number,
            worker,
            agent,
            resets: Cell::default(),
            rulings: RefCell::default(),
            reviewer_failed: Cell::default(),
        }
    }
}

#[derive(Debug)]
pub enum Turn {
    Done,
    Failed(Failure),
    /// No session was needed or allowed: the task was held, or a person got to it first.
    Passed,
}

impl Driver<'_> {
    pub(super) async fn take_turn<'d>(
        &'d self,
        mut hand: Hand<'_, 'd>,
        role: Role,
        task: &Task,
        queue: &Queue<'d>,
        base_is_red: bool,
    ) -> Result<Turn> {
        let record = self.store.record(&task.id)?;
        let resumed = match record.work.as_ref().filter(|_| record.resume) {
            Some(kept) if self.lp.repo.has_object(kept.commit.as_str())? => Some(kept),
            _ => None,
        };
        let number = resumed.map_or(record.sessions + 1, |kept| kept.attempt);
        let admitted = self.admit(task, &record, queue).await;
        let task = if let Ok(Some(task)) = &admitted { task } else { task };
        let attempt = Attempt::new(task, number, hand.number, self.lp.settings.agent_in(role));
        let turn = match &admitted {
            Ok(Some(_)) => self.attempt(&mut hand, &attempt, &record, resumed, queue, base_is_red).await,
            Ok(None) => Ok(Turn::Passed),
            Err(Miss::Failed(failure)) => Ok(Turn::Failed(failure.clone())),
            Err(Miss::Error(error)) => Err(error.clone()),
        };
        if hand.release() {
            self.observer.activity(&self.lane(attempt.worker), "");
        }
        let turn = turn?;
        let failure = match &turn {
            Turn::Passed => return Ok(turn),
            Turn::Done => None,
            Turn::Failed(failure) => Some(failure),
        };
        self.shift.streak.borrow_mut().verdict(failure);
        // The roster has heard of the reviewer's trouble already, and must not take it for the agent's or for a success.
        if !attempt.reviewer_failed.get()
            && let Some(stop) = self.shift.roster.borrow_mut().note(role, failure, attempt.resets.get(), clock::now())
        {
            self.wind_down(stop);
        }
        Ok(turn)
    }

    async fn attempt<'d>(
        &'d self,
        hand: &mut Hand<'_, 'd>,
        attempt: &Attempt<'_>,
        record: &Record,
        resumed: Option<&Kept>,
        queue: &Queue<'d>,
        base_is_red: bool,
    ) -> Result<Turn> {
        let Attempt { task, worker, .. } = *attempt;
        let verdict = if let Some(kept) = resumed {
            if !self
                .record_unless_overtaken([Event::AttemptResumed { task: task.id.clone(), attempt: attempt.number }])?
            {
                return Ok(Turn::Passed);
            }
            self.resume(attempt, record, kept, queue).await
        } else {
            let start = match self.set_out(hand.place(self)?, attempt, record, base_is_red).await {
                Ok(Some(start)) => start,
                Ok(None) => return Ok(Turn::Passed),
                Err(Miss::Failed(failure)) => return Ok(Turn::Failed(failure)),
                Err(Miss::Error(error)) => return Err(error),
            };
            let role = task.duty.part(!record.parts.is_empty());
            let claim = Event::AttemptStarted {
                role,
                task: task.id.clone(),
                attempt: attempt.number,
                worker,
                node: hand.place(self)?.node(),
                agent: attempt.agent.label(),
                base: start.base.clone(),
            };
            if !self.record_unless_overtaken([claim])? {
                return Ok(Turn::Passed);
            }
            reach(Point::Claimed);
            match (role, &task.duty) {
                (Part::Plan, _) => hand.timing(self, async |place| self.plan(place, attempt, record).await).await?,
                (_, Duty::Audit { commits, .. }) => {
                    hand.timing(self, async |place| self.audit(place, attempt, record, commits).await).await?
                }
                _ => self.work(hand, attempt, record, &start, queue).await,
            }
        };
        match verdict {
            Ok(()) => Ok(Turn::Done),
            Err(Miss::Failed(failure)) => self.fail(attempt, failure).await.map(Turn::Failed),
            Err(Miss::Error(error)) => {
                // If this fails too, the next run finds the attempt and keeps it.
                if !hand.holds_unsaved_work(&self.lp.places.worktrees) {
                    let _ = self
                        .fail(attempt, Cause::Interrupted.failure(self.mask.text(&format!("the run failed: {error}"))))
                        .await;
                }
                Err(error)
            }
        }
    }

    async fn work<'d>(
        &'d self,
        hand: &mut Hand<'_, 'd>,
        attempt: &Attempt<'_>,
        record: &Record,
        start: &Start,
        queue: &Queue<'d>,
    ) -> Result<(), Miss> {
        let (task, place) = (attempt.task, hand.place(self)?);
        let note = SessionNote {
            task: task.id.clone(),
            attempt: attempt.number,
            base: start.base.clone(),
            given: start.tree.clone(),
        };
        self.leave_note(place, &note).await?;
        reach(Point::SessionNoted);
        let prompt = self.prompt(attempt, record, start, &place.reply_path().to_string_lossy())?;
        let brief = Brief::of(attempt, record, Part::Implement, prompt);
        let heard = hand.timing(self, async |place| self.session(place, brief).await).await??;
        let place = hand.place(self)?;
        attempt.resets.set(heard.resets);
        let (is_quick, mut facts) = (heard.is_quick(), heard.facts);
        let recorded = self.record(heard.ended);
        reach(Point::SessionEnded);
        if let Some(lost) = facts.failure.take_if(|failure| failure.cause == Cause::RunnerLost) {
            return recorded.map_err(Miss::from).and(Err(lost.into()));
        }

        self.observer.activity(&self.lane(attempt.worker), &format!("{}: saving", task.id));
        let message = self.mask.text(&trailers::landed(
            &self.lp.settings.name,
            task,
            attempt.number,
            &attempt.agent.label(),
            &facts.last_words,
        ));
        let saved = self.save(place, &note, &message, task.merge.is_some()).await?;
        recorded?;
        (facts.progressed, facts.changed, facts.unsaved) = (saved.progressed, saved.commit.is_some(), saved.unsaved);
        facts.last_words = self.advised(facts.last_words);
        let is_instant = is_quick && !facts.progressed;
        match (self.apportion(task, judge_session(facts), is_instant)?, saved.commit) {
            (None, Some(work)) => {
                self.observer.activity(&self.lane(attempt.worker), "");
                place.leave();
                // A lone worker waits for the verdict, so that each task of a checklist builds on the last.
                if self.lp.settings.workers > 1 {
                    hand.release();
                }
                self.offer(queue, &Offer { attempt, record, made_on: start.base.clone(), work, message }).await
            }
            (failure, _) => Err(failure.unwrap_or_else(Failure::no_change).into()),
        }
    }

    /// An agent that fails at once on one task after another is broken, and the tasks keep their attempts.
    pub(super) fn apportion(&self, task: &Task, failure: Option<Failure>, is_instant: bool) -> Result<Option<Failure>> {
        let cause = failure.as_ref().map(|failure| failure.cause);
        if cause.is_some_and(|cause| !cause.concerns_task()) {
            return Ok(failure);
        }
        let blame = self.shift.streak.borrow_mut().session(&task.id, is_instant && cause == Some(Cause::AgentError));
        let Blame::Agent { refunds } = blame else { return Ok(failure) };
        self.record(refunds.into_iter().map(|(task, attempts)| Event::AttemptsRefunded { task, attempts }))?;
        Ok(failure.map(|failure| {
            Cause::Outage
                .failure(format!("{}, at once, as it did on another task", failure.summary))
                .with_output(failure.output)
        }))
    }

    async fn resume<'d>(
        &'d self,
        attempt: &Attempt<'_>,
        record: &Record,
        kept: &Kept,
        queue: &Queue<'d>,
    ) -> Result<(), Miss> {
        let (mut agent, mut summary) = (String::new(), String::new());
        self.store.each_entry(&Filter { task: Some(attempt.task.id.clone()), ..Filter::default() }, |entry| {
            match entry.event {
                Event::AttemptStarted { attempt, agent: label, .. } if attempt == kept.attempt => agent = label,
                Event::SessionEnded { attempt, summary: said, .. } if attempt == kept.attempt => summary = said,
                _ => {}
            }
            Ok(())
        })?;
        let message =
            self.mask.text(&trailers::landed(&self.lp.settings.name, attempt.task, attempt.number, &agent, &summary));
        let (made_on, work) = self
            .kept_work(Some(kept), &self.base()?)?
            .ok_or_else(|| Cause::NoChange.failure("the kept work is gone"))?;
        self.offer(queue, &Offer { attempt, record, made_on, work, message }).await
    }

    /// Keeps the work, then records the failure and any hold that follows from it.
    async fn fail(&self, attempt: &Attempt<'_>, failure: Failure) -> Result<Failure> {
        let mut failure = self.blame_loss(&attempt.task.id, failure, Cause::AgentError);
        if failure.cause.uses_attempt() && checks::disk(self.lp)?.is_some() {
            failure = Cause::Interrupted
                .failure(format!("the disk ran low, and {}", failure.summary))
                .with_output(failure.output);
        }
        let task = &attempt.task.id;
        let kept = self.keep_failed(task, attempt.number, &failure).await?;
        let hold = hold_after(&failure, &self.store.record(task)?, self.lp.settings.attempts)
            .map(|hold| Event::Held { task: task.clone(), hold });
        self.record(
            [Event::AttemptFailed { task: task.clone(), attempt: attempt.number, failure: failure.clone(), kept }]
                .into_iter()
                .chain(hold),
        )?;
        reach(Point::FailureRecorded);
        Ok(failure)
    }
}
