//! What a run keeps in mind besides the store, and the watch that it keeps beside its work: on the
//! deadline, the disk, and what people ask of it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;

use super::{Driver, Halt, Listing, checks};
use crate::clock;
use crate::config::Settings;
use crate::error::Result;
use crate::model::budget::Ledger;
use crate::model::event::Event;
use crate::model::ids::{TaskId, TreeId};
use crate::model::roster::Roster;
use crate::model::stop::StopReason;
use crate::model::streak::Streak;
use crate::model::task::Task;
use crate::process::doorbell::Doorbell;
use crate::store::Filter;

/// The disk gives no sign when it fills, and timers stand still while the machine sleeps.
const ROUND: Duration = Duration::from_secs(2);

pub struct Shift {
    pub deadline: Option<Timestamp>,
    pub listing: RefCell<Listing>,
    pub roster: RefCell<Roster>,
    pub streak: RefCell<Streak>,
    pub ledger: RefCell<Ledger>,
    /// Once set, no task is started.
    pub halt: RefCell<Option<Halt>>,
    /// For each task that a worker has, what cuts its turn short.
    pub turns: RefCell<HashMap<TaskId, CancellationToken>>,
    /// For each task that is being gated, what calls that off. It follows the task's own.
    pub rounds: RefCell<HashMap<TaskId, CancellationToken>>,
    /// What has passed on which tree, and whether it left files that a later gate may need.
    pub passed: RefCell<HashMap<(TreeId, String), bool>>,
    /// How many runners' jobs have been lost under each task.
    pub losses: RefCell<HashMap<TaskId, u32>>,
    /// Keeps this driver's exclusive gates in the order that they came.
    pub exclusive: Mutex<()>,
    /// Tells the run to look at its tasks again.
    pub wake: Notify,
}

impl Shift {
    pub fn new(settings: &Settings, deadline: Option<Timestamp>) -> Self {
        let roles: Vec<_> = settings.agents().map(|(role, _)| role).collect();
        let roster = RefCell::new(Roster::new(&roles, &settings.backoff, deadline));
        Self {
            deadline,
            listing: RefCell::default(),
            roster,
            streak: RefCell::default(),
            ledger: RefCell::default(),
            halt: RefCell::default(),
            turns: RefCell::default(),
            rounds: RefCell::default(),
            passed: RefCell::default(),
            losses: RefCell::default(),
            exclusive: Mutex::default(),
            wake: Notify::new(),
        }
    }
}

impl Driver<'_> {
    /// What ends the commands run for `task`, or for the base.
    pub(super) fn token(&self, task: Option<&TaskId>) -> CancellationToken {
        let of_task = |task| self.shift.rounds.borrow().get(task).cloned().unwrap_or_else(|| self.turn_token(task));
        task.map_or_else(|| self.cancel.clone(), of_task)
    }

    /// What ends a task's sessions, which are too dear to call off because the line has changed.
    pub(super) fn turn_token(&self, task: &TaskId) -> CancellationToken {
        self.shift.turns.borrow().get(task).unwrap_or(&self.cancel).clone()
    }

    /// The task files, as last read.
    pub fn listed(&self) -> Rc<Vec<Task>> {
        self.shift.listing.borrow().tasks.clone()
    }

    /// Starts no more tasks. The first reason stands, unless an error follows it.
    pub(super) fn wind_down(&self, why: impl Into<Halt>) {
        let (mut halt, why) = (self.shift.halt.borrow_mut(), why.into());
        if matches!((&*halt, &why), (None, _) | (Some(Halt::Stop(_)), Halt::Error(_))) {
            *halt = Some(why);
        }
        self.shift.wake.notify_one();
    }

    /// Also ends the sessions and gates under way. Their work is saved.
    pub(super) fn cut_short(&self, why: impl Into<Halt>) {
        self.wind_down(why);
        self.cancel.cancel();
    }

    /// `seen` is the last entry of the journal that is not meant for this run.
    pub(super) async fn watch(&self, mut bell: Doorbell, mut seen: i64) -> Infallible {
        loop {
            let to_deadline = self.shift.deadline.map(clock::until);
            let round = to_deadline.filter(|_| !self.cancel.is_cancelled()).map_or(ROUND, |left| left.min(ROUND));
            let looked = tokio::select! {
                () = self.cancel.cancelled(), if self.shift.halt.borrow().is_none() => {
                    self.wind_down(StopReason::Stopped.because("stopped by a signal"));
                    Ok(())
                }
                () = bell.rung() => self.heed(&mut seen),
                event = self.job_news() => self.record_job_news(event),
                () = tokio::time::sleep(round) => self.look_round(),
            };
            if let Err(error) = looked {
                self.cut_short(error);
            }
        }
    }

    fn look_round(&self) -> Result<()> {
        if let Some(deadline) = self.shift.deadline.filter(|&deadline| deadline <= clock::now()) {
            self.cut_short(StopReason::Deadline.because(format!("`until` came at {}", clock::local(deadline))));
        }
        if let Some(stop) = checks::disk(self.lp)? {
            self.cut_short(stop);
        }
        if self.shift.listing.borrow().is_stale(self.lp) {
            self.shift.wake.notify_one();
        }
        Ok(())
    }

    fn heed(&self, seen: &mut i64) -> Result<()> {
        self.shift.wake.notify_one();
        self.store.each_entry(&Filter { after: *seen, ..Filter::default() }, |entry| {
            *seen = entry.seq;
            match &entry.event {
                _ if entry.run.is_some() => return Ok(()),
                Event::StopRequested { drain: true } => {
                    self.wind_down(StopReason::Stopped.because("drained at a person's request"))
                }
                Event::StopRequested { drain: false } => {
                    self.cut_short(StopReason::Stopped.because("stopped at a person's request"))
                }
                Event::HoldRequested { task, .. } => {
                    self.shift.turns.borrow().get(task).map_or((), CancellationToken::cancel)
                }
                _ => {}
            }
            self.show(&entry);
            Ok(())
        })
    }
}
