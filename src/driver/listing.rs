//! The task list as a run knows it, kept up with files that people edit meanwhile.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::Driver;
use crate::error::{Error, Result};
use crate::loops::{Loop, Stamp};
use crate::model::board::{in_play, widens_play};
use crate::model::record::Records;
use crate::model::task::Task;

/// Half a file may still parse, with tasks missing or cut short, so a change counts once it has stood this long.
const SETTLING: Duration = Duration::from_millis(500);
/// Work waits no longer than this for a file that keeps changing.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Listing {
    pub tasks: Rc<Vec<Task>>,
    known: RefCell<Option<Known>>,
    read_at: Stamp,
    /// A change that has not settled: how the files look, since when, and when they began to change.
    moving: Option<(Stamp, Instant, Instant)>,
    /// Why the files as they now are cannot be read.
    pub problem: Option<Error>,
}

/// What the store said of a listing's tasks, at `revision` or later.
#[derive(Clone)]
pub(super) struct Known {
    revision: i64,
    /// What a board of them needs.
    pub records: Rc<Records>,
    /// Those that bear on what starts next, which after a year are a small part.
    pub in_play: Rc<Vec<Task>>,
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
        self.problem = lp.tasks().map(|tasks| (self.tasks, self.known) = (Rc::new(tasks), RefCell::default())).err();
        Look::Changed
    }
}

impl Driver<'_> {
    /// What a board of [`Self::listed`] needs, as the store now has it.
    pub(super) fn records(&self) -> Result<Rc<Records>> {
        Ok(self.known()?.records)
    }

    /// Only changes are read again.
    pub(super) fn known(&self) -> Result<Known> {
        // Taken before the records are read, so that a change meanwhile shows next time.
        let (listing, revision) = (self.shift.listing.borrow(), self.store.revision()?);
        let (records, still_in_play) = match listing.known.take() {
            Some(Known { revision, mut records, in_play }) => {
                let changed = self.store.changed_since(revision)?;
                let widens = changed.iter().any(|(task, record)| widens_play(records.get(task), record));
                Rc::make_mut(&mut records).extend(changed);
                (records, (!widens).then_some(in_play))
            }
            None => (Rc::new(self.store.outline(&listing.tasks)?), None),
        };
        let in_play = still_in_play.unwrap_or_else(|| Rc::new(in_play(&listing.tasks, &records)));
        let known = Known { revision, records, in_play };
        listing.known.replace(Some(known.clone()));
        Ok(known)
    }
}
