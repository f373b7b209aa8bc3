//! The run: carries out what `model` decides, and records each step.

mod attempt;
mod by_hand;
mod candidate;
mod checks;
mod claimed_tree;
mod claims;
mod consult;
mod crew;
mod desk;
mod dispatch;
pub mod failpoint;
mod gates;
mod inspection;
mod landing;
mod listing;
mod milestones;
mod miss;
mod night;
mod outset;
mod packet;
mod planning;
mod promotion;
mod queue;
mod recovery;
mod repair;
mod review;
mod runners;
mod save;
mod seat;
mod session;
mod shift;
mod source_merge;
mod submit;
mod sync;
mod trial;
mod trying;

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;
use tracing::subscriber::DefaultGuard;

pub use self::checks::Checker;
pub use self::claimed_tree::{ClaimedTree, Handover};
pub use self::claims::Grip;
pub use self::crew::worktree_of;
pub use self::desk::Desk;
pub use self::listing::Listing;
pub use self::miss::Halt;
use self::miss::{Catch, Miss, despite_kills};
pub use self::night::{Orders, Outcome};
pub use self::packet::Packet;
pub use self::planning::{Proposal, filing, vetted};
pub use self::recovery::learn_from_git;
use self::runners::Runners;
pub use self::save::holds_unsaved_work;
use self::seat::Seat;
pub use self::seat::{notice_outside_run, open_journal};
use self::shift::Shift;
pub use self::trying::{Prospect, Tried};
use crate::error::{Code, Error, Result};
use crate::git::{Pool, Signing};
use crate::loops::Loop;
use crate::model::event::{Entry, Event};
use crate::model::ids::CommitId;
use crate::model::secrets::Mask;
use crate::runner::Confinement;
use crate::store::Store;

/// Whoever is watching the driver work.
pub trait Observer {
    fn entry(&self, entry: &Entry);

    /// What a worker or a gate worktree is doing now; empty when it has nothing.
    fn activity(&self, _lane: &str, _text: &str) {}
}

/// A loop, with all that is needed to change its base.
pub struct Driver<'a> {
    pub lp: &'a Loop,
    pub store: Store,
    pool: Pool<'a>,
    confinement: Confinement,
    /// `None` if sessions and gates run here.
    runners: Option<Runners>,
    mask: Mask,
    signing: Signing,
    hook: Option<PathBuf>,
    observer: &'a dyn Observer,
    /// Ends sessions and gates. Saving and landing always run to their end.
    cancel: CancellationToken,
    /// Cancelled only by a signal.
    signalled: CancellationToken,
    shift: Shift,
    /// `None` outside a run.
    run: Option<i64>,
    /// What opening found, to be journalled once the run has its number.
    notices: Vec<String>,
    _log: DefaultGuard,
    seat: Seat,
}

impl Driver<'_> {
    pub fn record(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let events: Vec<Event> = events.into_iter().collect();
        if !events.is_empty() {
            self.store.append(self.run, events)?.iter().for_each(|entry| self.show(entry));
        }
        Ok(())
    }

    /// False if a person or another process has dealt with the task meanwhile.
    fn record_unless_overtaken(&self, events: impl IntoIterator<Item = Event>) -> Result<bool> {
        match self.record(events) {
            Err(error) if error.code == Code::Refused => Ok(false),
            other => other.map(|()| true),
        }
    }

    fn show(&self, entry: &Entry) {
        tracing::info!(run = entry.run, "{}", entry.event);
        self.observer.entry(entry);
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask.text(text)
    }

    pub fn notice(&self, text: impl AsRef<str>) -> Result<()> {
        self.record([Event::Notice { text: self.mask.text(text.as_ref()) }])
    }

    /// The base as it is now. Callers keep the id, as the branch may move under them.
    fn base(&self) -> Result<CommitId> {
        let gone = || {
            Error::refused(
                format!("the branch {} was deleted during the run", self.lp.refs.base_branch()),
                "run again, which restores it",
            )
        };
        self.lp.repo.tip(&self.lp.refs.base())?.ok_or_else(gone)
    }
}
