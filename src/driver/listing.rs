//! The task list as a run knows it, kept up with files that people edit meanwhile.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::Driver;
use crate::error::{Error, Result};
use crate::loops::{Loop, Stamp};
use crate::model::record::Records;
use crate::model::task::Task;

/// Half a file may still parse, with tasks missing or cut short, so a change counts once it has stood this long.
const SETTLING: Duration = Duration::from_millis(500);
/// Work waits no longer than this for a file that keeps changing.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Listing {
    pub tasks: Rc<Vec<Task>>,
    /// Those that a board of `tasks` needs, and the revision that they are known to have reached.
    records: RefCell<Option<(i64, Rc<Records>)>>,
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
        Ok(Self { read_at: lp.tasks_stamp(), tasks: Rc::new(lp.tasks()?), ..Self::default() })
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
        self.problem = lp.tasks().map(|tasks| (self.tasks, self.records) = (Rc::new(tasks), RefCell::default())).err();
        Look::Changed
    }
}

impl Driver<'_> {
    /// What a board of [`Self::listed`] needs, as the store now has it. Only changes are read again.
    pub(super) fn records(&self) -> Result<Rc<Records>> {
        // Taken before the records are read, so that a change meanwhile shows next time.
        let (listing, revision) = (self.shift.listing.borrow(), self.store.revision()?);
        let records = match listing.records.take() {
            Some((seen, mut records)) => {
                Rc::make_mut(&mut records).extend(self.store.changed_since(seen)?);
                records
            }
            None => Rc::new(self.store.outline(&listing.tasks)?),
        };
        listing.records.replace(Some((revision, records.clone())));
        Ok(records)
    }
}
