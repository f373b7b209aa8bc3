//! Plays the driver and git, and keeps its own account of each task to hold the model's against.

mod night;
mod stepping_in;

use std::collections::HashMap;

use nightloop::model::attempt::{Cause, Failure, hold_after};
use nightloop::model::board::{Board, State};
use nightloop::model::event::{Event, Kept};
use nightloop::model::hold::HoldReason;
use nightloop::model::ids::TaskId;
use nightloop::model::record::Records;
use nightloop::model::roster::Role;
use nightloop::model::task::{Mark, Task};
use proptest::sample::Index;

use crate::events::{found, kept, landed, landing, started};
use night::Night;

const CONFLICTS_IN_A_ROW: u32 = 5;
/// What says nothing about the task.
const THE_NIGHTS: [Cause; 8] = [
    Cause::Interrupted,
    Cause::Lost,
    Cause::RunnerLost,
    Cause::NoRunner,
    Cause::UsageLimit,
    Cause::Login,
    Cause::Outage,
    Cause::BaseSetup,
];
const ALSO_FREE: [Cause; 4] = [Cause::NoVerdict, Cause::Question, Cause::Permission, Cause::Conflict];
const HELD_AT_ONCE: [Cause; 5] =
    [Cause::NoVerdict, Cause::Question, Cause::Permission, Cause::NoChange, Cause::TestsChanged];

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Lands,
    Fails { cause: Cause, changed: bool },
}

#[derive(Debug, Default)]
struct Account {
    landed: Option<u32>,
    reverted: Option<u32>,
    hold: Option<HoldReason>,
    last_number: u32,
    used: u32,
    conflicts: u32,
    work: Option<Kept>,
    branches: Vec<Kept>,
}

struct Turn {
    task: TaskId,
    attempt: u32,
    role: Role,
    is_told: bool,
    is_held: bool,
}

#[derive(Default)]
pub struct World {
    pub tasks: Vec<Task>,
    workers: usize,
    attempts: u32,
    records: Records,
    journal: Vec<Event>,
    accounts: HashMap<TaskId, Account>,
    turns: Vec<Turn>,
    pub night: Night,
}

impl World {
    pub fn new(tasks: Vec<Task>, workers: usize, attempts: u32) -> Self {
        Self { tasks, workers, attempts, ..Self::default() }
    }

    pub fn board(&self) -> Board<'_> {
        Board::new(&self.tasks, &self.records)
    }

    fn account(&mut self, task: &TaskId) -> &mut Account {
        self.accounts.entry(task.clone()).or_default()
    }

    pub fn is_done(&self, id: &TaskId) -> bool {
        self.accounts.get(id).is_some_and(|account| account.landed.is_some())
            || self.tasks.iter().any(|task| task.id == *id && task.mark == Mark::Done)
    }

    /// Whether the model took the event. One that it refuses must change nothing.
    fn offer(&mut self, event: Event) -> bool {
        let record = self.records.entry(event.task().unwrap().clone()).or_default();
        let before = record.clone();
        let is_taken = record.apply(&event).is_ok();
        assert!(is_taken || *record == before, "{event:?} was refused, and yet changed {before:?}");
        self.journal.extend(is_taken.then_some(event));
        is_taken
    }

    fn record(&mut self, event: Event) {
        assert!(self.offer(event.clone()), "{event:?} was refused");
    }

    pub fn start(&mut self) -> bool {
        let has_room = self.turns.len() < self.workers;
        let Some(task) = self.board().ready().first().filter(|_| has_room).map(|task| task.id.clone()) else {
            return false;
        };
        let before = self.records.get(&task).cloned().unwrap_or_default();
        let Some(role) = self.night.role(before.used + 1 >= self.attempts) else { return false };
        assert_eq!(before.work, self.account(&task).work, "a session starts from the work that was kept");
        let resumed = before.work.as_ref().filter(|_| before.resume).map(|kept| kept.attempt);
        let attempt = resumed.unwrap_or(before.sessions + 1);
        if resumed.is_some() {
            self.record(Event::AttemptResumed { task: task.clone(), attempt });
        } else {
            assert!(attempt > self.account(&task).last_number, "{task} got the number {attempt} again");
            self.account(&task).last_number = attempt;
            self.record(started(task.as_str(), attempt));
        }
        self.turns.push(Turn { task, attempt, role, is_told: false, is_held: false });
        true
    }

    fn land(&mut self, turn: Turn) {
        let (task, attempt) = (turn.task.clone(), turn.attempt);
        let may_land = !turn.is_told && !turn.is_held;
        assert_eq!(self.offer(landing(task.as_str(), attempt)), may_land, "a person's word stops a landing");
        if may_land {
            assert_eq!(self.account(&task).landed.replace(attempt), None, "{task} landed twice");
            self.record(landed(task.as_str(), attempt));
        } else {
            self.fail(turn, &Cause::Interrupted.failure("a person stepped in"), true);
        }
    }

    fn fail(&mut self, Turn { task, attempt, is_held, .. }: Turn, failure: &Failure, changed: bool) {
        let hold = hold_after(failure, &self.records[&task], self.attempts);
        let (cause, attempts, account) = (failure.cause, self.attempts, self.account(&task));
        let kept = changed.then(|| kept(task.as_str(), attempt));
        account.branches.extend(kept.clone());
        if changed || cause == Cause::NoChange {
            account.work.clone_from(&kept);
        }
        if !THE_NIGHTS.contains(&cause) {
            account.used += u32::from(!ALSO_FREE.contains(&cause));
            account.conflicts = if cause == Cause::Conflict { account.conflicts + 1 } else { 0 };
        }
        let is_spent = account.used >= attempts || account.conflicts >= CONFLICTS_IN_A_ROW;
        assert_eq!(hold.is_some(), is_spent || HELD_AT_ONCE.contains(&cause), "{cause} with {account:?}");
        account.hold = hold.as_ref().map(|hold| hold.reason).or(is_held.then_some(HoldReason::ByHand));
        self.record(Event::AttemptFailed { task: task.clone(), attempt, failure: failure.clone(), kept });
        hold.into_iter().for_each(|hold| self.record(Event::Held { task: task.clone(), hold }));
    }

    pub fn end(&mut self, which: Index, ending: Ending) {
        if self.turns.is_empty() {
            return;
        }
        let turn = self.turns.remove(which.index(self.turns.len()));
        let role = turn.role;
        match ending {
            Ending::Lands => {
                self.land(turn);
                self.night.hear(role, None);
            }
            Ending::Fails { cause, changed } => {
                let failure = cause.failure("it failed");
                self.fail(turn, &failure, changed);
                self.night.hear(role, Some(&failure));
            }
        }
    }

    pub fn crash(&mut self, moved: Option<Index>, loses_store: bool) {
        if let Some(which) = moved.filter(|_| !self.turns.is_empty()) {
            let turn = self.turns.remove(which.index(self.turns.len()));
            self.land(turn);
        }
        for turn in std::mem::take(&mut self.turns) {
            let changed = turn.attempt % 2 == 1;
            self.fail(turn, &Cause::Interrupted.failure("a crash"), changed);
        }
        self.night = Night::default();
        if loses_store {
            self.rebuild_store();
        }
    }

    /// Git knows the landings, the reverts and the failed-attempt branches, and nothing else.
    fn rebuild_store(&mut self) {
        (self.records, self.journal) = Default::default();
        for task in self.tasks.iter().map(|task| task.id.clone()).collect::<Vec<_>>() {
            let Account { landed, reverted, branches, .. } = std::mem::take(self.account(&task));
            let last_landed = landed.or(reverted);
            if let Some(attempt) = last_landed {
                self.record(found(task.as_str(), attempt));
            }
            if landed != last_landed {
                self.record(Event::Reopened { task: task.clone() });
            }
            for kept in &branches {
                self.offer(Event::AttemptFound { task: task.clone(), kept: kept.clone() });
            }
            let last_number = branches.iter().map(|kept| kept.attempt).chain(last_landed).max().unwrap_or(0);
            let work = branches.last().filter(|kept| Some(kept.attempt) > last_landed).cloned();
            *self.account(&task) = Account { landed, reverted, last_number, work, branches, ..Account::default() };
        }
    }

    pub fn begin_next_run_if_stopped(&mut self) {
        if self.night.is_stopping && self.turns.is_empty() {
            self.night = Night::default();
        }
    }

    pub fn check(&self) {
        for (task, state) in self.board().rows {
            assert_eq!(matches!(state, State::Done { .. }), self.is_done(&task.id), "{} is {state:?}", task.id);
            assert_eq!(state == State::Running, self.turns.iter().any(|turn| turn.task == task.id));
            if matches!(state, State::Ready | State::Running) {
                assert!(task.needs.iter().all(|need| self.is_done(need)), "{} is ahead of its needs", task.id);
                assert_eq!(task.mark, Mark::Open);
                assert_eq!(self.accounts.get(&task.id).and_then(|account| account.hold), None, "{}", task.id);
            }
            if let (Some(record), Some(account), true) =
                (self.records.get(&task.id), self.accounts.get(&task.id), state.is_open())
            {
                assert_eq!((&record.work, record.used), (&account.work, account.used), "{}", task.id);
            }
        }
    }

    /// With nobody stepping in, and sessions that end in the same ways for ever.
    pub fn run_to_its_end(&mut self, endings: &[(Index, Ending)]) {
        let verdicts = self.tasks.len() * (self.attempts * CONFLICTS_IN_A_ROW) as usize;
        let free_between_verdicts = 50 * self.workers;
        for &(which, ending) in endings.iter().cycle().take((verdicts + 1) * free_between_verdicts) {
            if self.turns.is_empty() {
                self.night.wait();
            }
            while self.start() {}
            self.check();
            if self.turns.is_empty() {
                return;
            }
            self.end(which, ending);
        }
        panic!("the run does not end");
    }
}
