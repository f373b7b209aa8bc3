//! The task list as a run knows it, kept up with files that people edit meanwhile.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::loops::{Loop, Stamp};
use crate::model::task::Task;

/// Half a file may still parse, with tasks missing or cut short, so a change counts once it has stood this long.
const SETTLING: Duration = Duration::from_millis(500);
/// Work waits no longer than this for a file that keeps changing.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Listing {
    pub tasks: Rc<Vec<Task>>,
    read_at: Stamp,
    /// A change that has not settled: how the files look, since when, and when they began to change.
    moving: Option<(Stamp, Instant, Instant)>,
    /// Why the files as they now are cannot be read.
    pub problem: Option<Error>,
}

pub enum Look {
    Same,
    /// Start nothing before then.
    Settling(Instant),
    Changed,
}

impl Listing {
    pub fn read(lp: &Loop) -> Result<Self> {
        Ok(Self { read_at: lp.tasks_stamp(), tasks: Rc::new(lp.tasks()?), moving: None, problem: None })
    }

    /// For what is over too soon to look again.
    pub(super) fn of(tasks: Vec<Task>) -> Self {
        Self { tasks: Rc::new(tasks), ..Self::default() }
    }

    pub(super) fn is_stale(&self, lp: &Loop) -> bool {
        lp.tasks_stamp() != self.read_at
    }

    /// Files that cannot be read leave the tasks as they were.
    pub(super) fn look(&mut self, lp: &Loop) -> Look {
        let (stamp, now) = (lp.tasks_stamp(), Instant::now());
        if stamp == self.read_at {
            return Look::Same;
        }
        let (seen, since, begun) = self.moving.get_or_insert_with(|| (stamp.clone(), now, now));
        if *seen != stamp {
            (*seen, *since) = (stamp.clone(), now);
        }
        if now < *since + SETTLING {
            return if now < *begun + PATIENCE { Look::Settling(*since + SETTLING) } else { Look::Same };
        }
        (self.read_at, self.moving) = (stamp, None);
        self.problem = lp.tasks().map(|tasks| self.tasks = Rc::new(tasks)).err();
        Look::Changed
    }
}
