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
mod session;
mod shift;
mod source_merge;
mod submit;
mod sync;
mod trying;

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;
use tracing::subscriber::DefaultGuard;
use tracing_appender::rolling::{RollingFileAppender, Rotation};

pub use self::checks::Checker;
pub use self::claimed_tree::{ClaimedTree, Handover};
pub use self::claims::Grip;
pub use self::desk::{Desk, open_journal};
pub use self::listing::Listing;
pub use self::night::{Orders, Outcome};
pub use self::packet::Packet;
pub use self::planning::{Proposal, filing, vetted};
pub use self::recovery::learn_from_git;
use self::runners::Runners;
pub use self::save::holds_unsaved_work;
use self::shift::Shift;
pub use self::trying::{Prospect, Tried};
use crate::error::{Code, Doing, Error, Result};
use crate::git::{Fittings, Pool, Signing};
use crate::loops::{DriverLock, Loop};
use crate::model::attempt::{Cause, Failure};
use crate::model::event::{Entry, Event};
use crate::model::ids::CommitId;
use crate::model::secrets::Mask;
use crate::model::stop::Stop;
use crate::runner::{self, Confinement, Trouble};
use crate::store::Store;

const DRIVER_LOG_DAYS: usize = 60;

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

enum Seat {
    Driving {
        _lock: DriverLock,
        /// Reading all of it takes seconds after a year of nights, which is nothing to a run and long for a person.
        checks_journal: bool,
    },
    /// For a person's command, beside any driver that may be running.
    Visiting(Desk),
}

/// Why the driver cannot go on.
#[derive(Clone, Debug)]
pub enum Halt {
    Stop(Stop),
    Error(Error),
}

/// Why something did not pass.
#[derive(Debug)]
enum Miss {
    Failed(Failure),
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        if error.code == Code::Killed { Self::Failed(Cause::Lost.failure(error.message)) } else { Self::Error(error) }
    }
}

impl Miss {
    /// For when the store refuses a result because a person has stepped in. `what` says what had been achieved.
    fn overtaken(error: Error, what: &str) -> Self {
        let summary = format!("{what}, but a person had held the task or left a note for it meanwhile");
        if error.code == Code::Refused { Cause::Interrupted.failure(summary).into() } else { error.into() }
    }
}

impl From<Trouble> for Miss {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Lost(why) => Cause::RunnerLost.failure(why).into(),
            Trouble::NoRunner(why) => Cause::NoRunner.failure(why).into(),
            Trouble::Stopped => Failure::stopped().into(),
            Trouble::Error(error) => error.into(),
        }
    }
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl<'a> Driver<'a> {
    /// Takes the driver lock, ends what a dead driver left running, and refuses a repository in
    /// which nothing could land.
    pub async fn open(lp: &'a Loop, observer: &'a dyn Observer, cancel: &CancellationToken) -> Result<Self> {
        Self::take_over(lp, observer, cancel, true).await
    }

    async fn take_over(
        lp: &'a Loop,
        observer: &'a dyn Observer,
        cancel: &CancellationToken,
        checks_journal: bool,
    ) -> Result<Self> {
        let (lock, survivors) = DriverLock::take(lp)?;
        Self::seated(lp, observer, cancel, Seat::Driving { _lock: lock, checks_journal }, survivors).await
    }

    /// For a person's command. If no driver is running, what a dead one left is settled first.
    pub async fn visit(lp: &'a Loop, observer: &'a dyn Observer, cancel: &CancellationToken) -> Result<Self> {
        let desk = Seat::Visiting(Desk::take(&lp.places.worktrees)?);
        match Self::take_over(lp, observer, cancel, false).await {
            Ok(mut driver) => {
                driver.recover().await?;
                driver.seat = desk;
                Ok(driver)
            }
            Err(error) if error.code == Code::AlreadyRunning => Self::seated(lp, observer, cancel, desk, 0).await,
            Err(error) => Err(error),
        }
    }

    async fn seated(
        lp: &'a Loop,
        observer: &'a dyn Observer,
        cancel: &CancellationToken,
        seat: Seat,
        survivors: usize,
    ) -> Result<Self> {
        let signing = checks::repository(lp).await?;
        let confinement = checks::confinement(lp).await?;
        let pool = confinement.pool(&lp.repo, Fittings::of(&lp.repo, &lp.settings).await?, &lp.places.worktrees);
        let mask = runner::secrets(&pool.fittings, &Default::default())?;
        let runners = Runners::of(lp, &pool.fittings).await?;
        let hook = if lp.settings.hooks { lp.repo.pre_commit_hook().await? } else { None };

        // The blocking writer, as the other kind drops lines when it falls behind.
        let files = RollingFileAppender::builder()
            .rotation(Rotation::DAILY)
            .filename_prefix("driver")
            .filename_suffix("log")
            .max_log_files(DRIVER_LOG_DAYS);
        crate::files::make_dir(&lp.places.driver_logs())?;
        let files = files.build(lp.places.driver_logs()).doing("open the driver log in", lp.places.driver_logs())?;
        let log = tracing::subscriber::set_default(
            tracing_subscriber::fmt().with_writer(files).with_target(false).log_internal_errors(false).finish(),
        );

        let (store, set_aside) = match seat {
            Seat::Driving { checks_journal, .. } => Store::open_or_replace(&lp.places.store(), checks_journal)?,
            Seat::Visiting(_) => (Store::open(&lp.places.store())?, None),
        };
        let mut notices = Vec::new();
        notices
            .extend((survivors > 0).then(|| format!("ended {survivors} processes that the last driver left running")));
        notices.extend(set_aside.map(|path| {
            format!("the store was damaged: it is kept as {}, and what is done is rebuilt from git", path.display())
        }));
        Ok(Self {
            lp,
            store,
            pool,
            confinement,
            runners,
            mask,
            signing,
            hook,
            observer,
            cancel: cancel.child_token(),
            run: None,
            notices,
            _log: log,
            signalled: cancel.clone(),
            shift: Shift::new(&lp.settings, None),
            seat,
        })
    }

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

    /// The name of a worktree in which this driver gates. A visitor has only one.
    fn gate_tree(&self, number: usize) -> String {
        match &self.seat {
            Seat::Driving { .. } => format!("gate-{number}"),
            Seat::Visiting(desk) => Desk::name_of(desk.number),
        }
    }

    /// Gate worktrees take the slots after the workers'.
    fn gate_slot(&self, number: usize) -> usize {
        match &self.seat {
            Seat::Driving { .. } => self.lp.settings.workers + number,
            Seat::Visiting(desk) => self.lp.settings.workers + self.lp.settings.gate_workers + desk.number,
        }
    }

    /// What a person would call the place in which `slot` works.
    fn lane(&self, slot: usize) -> String {
        match slot.checked_sub(self.lp.settings.workers) {
            None => format!("worker {}", slot + 1),
            Some(number) => format!("gates {}", number + 1),
        }
    }

    /// Whether another process is running this loop, and so is the one to keep the store up with git.
    fn is_beside_a_run(&self) -> Result<bool> {
        Ok(matches!(self.seat, Seat::Visiting(_)) && DriverLock::holder(self.lp)?.is_some())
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

/// Runs `work` again, a few times, when a helper process was killed under it.
async fn despite_kills<T>(mut work: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    for _ in 0..4 {
        match work().await {
            Err(error) if error.code == Code::Killed => {}
            other => return other,
        }
    }
    work().await
}
