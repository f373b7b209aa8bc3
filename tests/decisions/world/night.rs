//! The part of a `World` that plays one run's agents and runners.

use std::time::Duration;

use jiff::Timestamp;
use nightloop::model::attempt::{Cause, Failure};
use nightloop::model::roster::{Choice, Role, Roster};
use nightloop::model::runners::{Health, Outlook};

const BACKOFF: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(2)];

/// What one run knows of failures that are not a task's.
pub struct Night {
    roster: Roster,
    runner: Health,
    now: Timestamp,
    pub is_stopping: bool,
}

impl Default for Night {
    /// The deadline is too far off to be what ends the run.
    fn default() -> Self {
        let roster = Roster::new(&[Role::Fallback, Role::Escalate], &BACKOFF, Some(Timestamp::MAX));
        Self { roster, now: Timestamp::UNIX_EPOCH, runner: Health::default(), is_stopping: false }
    }
}

impl Night {
    pub fn role(&self, is_last_attempt: bool) -> Option<Role> {
        match self.roster.choose(self.now, is_last_attempt) {
            Choice::Use(role) if !self.is_stopping => Some(role),
            _ => None,
        }
    }

    pub fn hear(&mut self, role: Role, failure: Option<&Failure>) {
        let resets = Some(self.now + Duration::from_hours(1));
        self.runner.started();
        if failure.is_some_and(|failure| failure.cause == Cause::RunnerLost) {
            self.is_stopping |= self.runner.failed(self.runner.wave(), false, &BACKOFF) == Outlook::SetAside;
        } else {
            self.runner.worked();
        }
        self.is_stopping |= self.roster.note(role, failure, resets, self.now).is_some()
            || matches!(self.roster.choose(self.now, false), Choice::Stop(_))
            // Only a stop interrupts a session.
            || failure.is_some_and(|failure| failure.cause == Cause::Interrupted);
    }

    pub fn wait(&mut self) {
        if let Choice::Wait { until, .. } = self.roster.choose(self.now, false) {
            self.now = until;
        }
    }
}
