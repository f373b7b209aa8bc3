//! What happens to a task from outside its session.

use nightloop::model::event::Event;
use nightloop::model::hold::HoldReason;
use nightloop::model::ids::TaskId;
use proptest::sample::Index;

use super::{Turn, World};
use crate::events::{commit, refunded, reverted, told};

impl World {
    fn turn(&mut self, task: &TaskId) -> Option<&mut Turn> {
        self.turns.iter_mut().find(|turn| turn.task == *task)
    }

    pub fn unblock(&mut self, task: &TaskId, fresh: bool, allow_test_changes: bool) {
        let is_held = self.account(task).hold.take().is_some();
        assert_eq!(self.offer(Event::Unblocked { task: task.clone(), note: None, fresh, allow_test_changes }), is_held);
        if is_held {
            let account = self.account(task);
            (account.used, account.conflicts) = (0, 0);
            account.work.take_if(|_| fresh);
        }
    }

    pub fn do_by_hand(&mut self, task: &TaskId) {
        if self.is_done(task) {
            return;
        }
        let is_idle = self.turn(task).is_none();
        let done = Event::DoneByHand { task: task.clone(), commit: commit(task.as_str(), 0), why: String::new() };
        assert_eq!(self.offer(done), is_idle);
        if is_idle {
            let account = self.account(task);
            (account.landed, account.hold) = (Some(0), None);
        }
    }

    pub fn tell(&mut self, task: &TaskId) {
        assert_eq!(self.offer(told(task.as_str())), self.account(task).landed.is_none());
        if let Some(turn) = self.turn(task) {
            turn.is_told = true;
        }
    }

    pub fn hold(&mut self, task: &TaskId) {
        let can_be_held = self.account(task).landed.is_none() && self.account(task).hold.is_none();
        assert_eq!(self.offer(Event::HoldRequested { task: task.clone(), why: String::new() }), can_be_held);
        if let Some(turn) = self.turn(task) {
            turn.is_held = true;
        } else if can_be_held {
            self.account(task).hold = Some(HoldReason::ByHand);
        }
    }

    pub fn refund(&mut self, task: &TaskId, attempts: u32) {
        self.record(refunded(task.as_str(), attempts));
        let account = self.account(task);
        account.used = account.used.saturating_sub(attempts);
        account.hold.take_if(|reason| *reason == HoldReason::Attempts);
    }

    /// Only between sessions, as one that has begun goes on whatever becomes of its needs.
    pub fn revert(&mut self, task: &TaskId) {
        if self.turns.is_empty() && self.account(task).landed.is_some() {
            self.record(reverted(task.as_str(), false));
            let account = self.account(task);
            (account.reverted, account.work) = (account.landed.take(), None);
            (account.used, account.conflicts) = (0, 0);
        }
    }

    /// A claim or a verdict arrives again, as from a racer that was slow.
    pub fn repeat(&mut self, which: Index) {
        if self.journal.is_empty() {
            return;
        }
        let event = which.get(&self.journal).clone();
        // Resumed work goes by its old number.
        let is_resumed = self.turn(event.task().unwrap()).is_some_and(|turn| Some(turn.attempt) == event.attempt());
        let is_stale = matches!(event, Event::Landed { .. } | Event::AttemptFailed { .. }) && !is_resumed;
        if is_stale || matches!(event, Event::AttemptStarted { .. }) {
            assert!(!self.offer(event.clone()), "{event:?} was taken twice");
        }
    }
}
