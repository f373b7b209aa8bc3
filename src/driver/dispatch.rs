//! Hands ready tasks to free workers, until none is left or there is a reason to stop.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use tokio::time::Instant;

use super::attempt::Turn;
use super::crew::Crew;
use super::listing::{Known, Look};
use super::night::Orders;
use super::queue::Queue;
use super::repair::Repair;
use super::{Driver, Halt, checks};
use crate::clock;
use crate::error::Result;
use crate::model::board::Board;
use crate::model::event::Event;
use crate::model::roster::{Choice, Role};
use crate::model::scope::apart;
use crate::model::stop::StopReason;
use crate::model::task::Task;

/// Timers stand still while the machine sleeps, so a long wait is checked against the clock this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

enum Next {
    /// And, if given, look again then.
    Start(Vec<(Task, Role)>, Option<Instant>),
    Wait {
        until: Timestamp,
        why: String,
    },
}

struct Waiting {
    since: Timestamp,
    until: Timestamp,
    why: String,
}

impl Driver<'_> {
    /// Never returns while an attempt is under way, so every one is saved and recorded first.
    pub(super) async fn hand_out<'d>(&'d self, queue: &Queue<'d>, orders: &Orders, mut repair: Option<Repair>) -> Halt {
        let crew = Crew::new(self.lp.settings.workers);
        let mut turns = FuturesUnordered::new();
        let mut waiting: Option<Waiting> = None;
        loop {
            let is_winding_down = self.shift.halt.borrow().is_some();
            let next = if is_winding_down {
                Ok(Next::Start(Vec::new(), None))
            } else {
                self.next(orders, repair.as_ref(), &crew)
            };
            let next = next.unwrap_or_else(|halt| {
                self.wind_down(halt);
                Next::Start(Vec::new(), None)
            });
            if let Err(error) = self.keep_time(&mut waiting, &next) {
                self.cut_short(error);
            }
            let mut again_at = None;
            if let Next::Start(tasks, at) = next {
                again_at = at;
                for (task, role) in tasks {
                    self.shift.turns.borrow_mut().insert(task.id.clone(), self.cancel.child_token());
                    let (hand, base_is_red) = (crew.hire(), repair.is_some());
                    turns.push(async move { (self.take_turn(hand, role, &task, queue, base_is_red).await, task.id) });
                }
            }
            if let Some(halt) = self.shift.halt.borrow().clone().filter(|_| turns.is_empty()) {
                return halt;
            }
            let left = waiting.as_ref().map(|waiting| clock::until(waiting.until));
            tokio::select! {
                biased;
                Some((turn, task)) = turns.next() => {
                    self.shift.turns.borrow_mut().remove(&task);
                    match turn {
                        Ok(Turn::Done) => repair = None,
                        Ok(Turn::Failed(_) | Turn::Passed) => {}
                        Err(error) => self.cut_short(error),
                    }
                }
                () = self.shift.wake.notified() => {}
                () = crew.changed.notified() => {}
                () = tokio::time::sleep_until(again_at.unwrap_or_else(Instant::now)), if again_at.is_some() => {}
                () = tokio::time::sleep(left.unwrap_or_default().min(LONGEST_SLEEP)), if left.is_some() => {}
            }
        }
    }

    /// Takes in what has changed in the task files. While they are still being written, says when to look again.
    fn keep_up(&self) -> Result<Option<Instant>> {
        let look = self.shift.listing.borrow_mut().look(self.lp);
        match (look, &self.shift.listing.borrow().problem) {
            (Look::Same, _) => {}
            (Look::Settling(until), _) => return Ok(Some(until)),
            (Look::Changed, Some(error)) => {
                self.notice(format!("going on with the tasks as they were last read: {error}"))?
            }
            (Look::Changed, None) => self.lift_met_contracts()?,
        }
        Ok(None)
    }

    /// Says when a wait begins, and journals how long it was when it ends.
    fn keep_time(&self, waiting: &mut Option<Waiting>, next: &Next) -> Result<()> {
        let now = clock::now();
        if let Some(over) =
            waiting.take_if(|waiting| !matches!(next, Next::Wait { until, .. } if *until == waiting.until))
        {
            self.record([Event::Waited { seconds: now.duration_since(over.since).as_secs_f64(), why: over.why }])?;
        }
        if let (None, Next::Wait { until, why }) = (&waiting, next) {
            *waiting = Some(Waiting { since: now, until: *until, why: why.clone() });
            self.notice(format!("waiting until {}: {why}", clock::local(*until)))?;
        }
        Ok(())
    }

    /// The tasks to start now, or why not.
    fn next(&self, orders: &Orders, repair: Option<&Repair>, crew: &Crew) -> Result<Next, Halt> {
        let (settings, shift) = (&self.lp.settings, &self.shift);
        if self.cancel.is_cancelled() {
            return Err(StopReason::Stopped.because("stopped by a signal").into());
        }
        if let Some(settled_at) = self.keep_up()? {
            return Ok(Next::Start(Vec::new(), Some(settled_at)));
        }
        if !self.lp.rules_stand() {
            return Err(StopReason::RulesChanged
                .because("the config or a prompt changed during the run; the next run takes the new rules")
                .into());
        }
        checks::disk(self.lp)?.map_or(Ok(()), Err)?;
        if repair.is_none() {
            self.file_what_is_due()?;
        }
        let (Known { records, in_play, .. }, busy, streak) =
            (self.known()?, shift.turns.borrow(), shift.streak.borrow());
        let is_wanted =
            |task: &Task| repair.map_or_else(|| orders.cover(task), |repair| repair.tasks.contains(&task.id));
        let board = Board::new(&in_play, &records).only(is_wanted);
        let mut ready: Vec<&Task> = board.ready().into_iter().filter(|task| !busy.contains_key(&task.id)).collect();
        if ready.is_empty() && busy.is_empty() {
            let exhausted = || Board::new(&self.listed(), &records).only(is_wanted).exhausted();
            let mut stop = repair.map_or_else(exhausted, |repair| repair.otherwise.clone());
            if let Some(error) = &shift.listing.borrow().problem {
                stop.detail += &format!("\nThat is of the tasks as they were last read, since {error}");
            }
            return Err(stop.into());
        }
        ready.sort_by_key(|task| streak.suspects(&task.id));
        let (free, again_at) = crew.available(self, ready.len() + busy.len());
        // Repairs go one at a time, as the first that lands may be all that is needed. Otherwise each
        // worker may be one task ahead of the gates, and no more, or work would pile up on an old base.
        let room =
            if repair.is_some() { free.min(1 - busy.len()) } else { free.min(2 * settings.workers - busy.len()) };
        let running = board
            .rows
            .iter()
            .map(|(task, _)| *task)
            .filter(|task| !task.scope.is_empty() && busy.contains_key(&task.id));
        let ready = apart(ready, running.collect(), room);

        let mut tasks = Vec::new();
        for task in ready {
            if let Some(reached) = settings.budget.reached(shift.ledger.borrow().spent()) {
                return Err(StopReason::Budget.because(reached).into());
            }
            if streak.failed >= settings.failure_streak {
                return Err(StopReason::FailureStreak
                    .because(format!(
                        "{} attempts failed in a row, so something may be wrong that no task can mend",
                        streak.failed
                    ))
                    .into());
            }
            let used = records.get(&task.id).map_or(0, |record| record.used);
            match shift.roster.borrow().choose(clock::now(), used + 1 >= settings.attempts) {
                Choice::Use(role) => tasks.push((task.clone(), role)),
                Choice::Wait { until, why } => return Ok(Next::Wait { until, why }),
                Choice::Stop(stop) => return Err(stop.into()),
            }
        }
        Ok(Next::Start(tasks, again_at))
    }
}
