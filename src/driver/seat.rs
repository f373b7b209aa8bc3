//! How a driver opens a loop: to drive it, under the driver lock, or to visit it for a person's command.

use tokio_util::sync::CancellationToken;
use tracing_appender::rolling::{RollingFileAppender, Rotation};

use super::runners::Runners;
use super::shift::Shift;
use super::{Desk, Driver, Observer, checks};
use crate::error::{Code, Doing, Result};
use crate::file_lock;
use crate::git::Fittings;
use crate::loops::{DriverLock, Loop};
use crate::model::event::Event;
use crate::model::secrets::Mask;
use crate::runner;
use crate::store::Store;

const DRIVER_LOG_DAYS: usize = 60;

pub(super) enum Seat {
    Driving {
        _lock: DriverLock,
        /// Reading all of it takes seconds after a year of nights, which is nothing to a run and long for a person.
        checks_journal: bool,
    },
    /// For a person's command, beside any driver that may be running.
    Visiting(Desk),
}

impl<'a> Driver<'a> {
    /// Takes the driver lock, ends what a dead driver left running, and refuses a repository in
    /// which nothing could land.
    pub async fn open(lp: &'a Loop, observer: &'a dyn Observer, cancel: &CancellationToken) -> Result<Self> {
        Self::take_over(lp, observer, cancel, true).await
    }

    /// The same for a run, which waits for a person's command that has the lock.
    pub async fn open_for_run(lp: &'a Loop, observer: &'a dyn Observer, cancel: &CancellationToken) -> Result<Self> {
        let say =
            |pid| notice_outside_run(lp, observer, format!("a run is waiting for the command that is process {pid}"));
        let (lock, survivors) = DriverLock::take_for_run(lp, cancel, say).await?;
        Self::seated(lp, observer, cancel, Seat::Driving { _lock: lock, checks_journal: true }, survivors).await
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

    /// As [`Self::visit`], but it leaves the driver lock and the journal's history alone unless there
    /// is something to settle. Any number of these can start at once, and never keep a run from starting.
    pub async fn drop_in(lp: &'a Loop, observer: &'a dyn Observer, cancel: &CancellationToken) -> Result<Self> {
        let settling = file_lock::take_unless(&lp.places.state.join("settling.lock"), cancel).await?;
        if needs_settling(lp)? {
            return Self::visit(lp, observer, cancel).await;
        }
        drop(settling);
        Self::seated(lp, observer, cancel, Seat::Visiting(Desk::take(&lp.places.worktrees)?), 0).await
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

    /// The name of a worktree in which this driver gates. A visitor has only one.
    pub(super) fn gate_tree(&self, number: usize) -> String {
        match &self.seat {
            Seat::Driving { .. } => format!("gate-{number}"),
            Seat::Visiting(desk) => Desk::name_of(desk.number),
        }
    }

    /// Gate worktrees take the slots after the workers'.
    pub(super) fn gate_slot(&self, number: usize) -> usize {
        match &self.seat {
            Seat::Driving { .. } => self.lp.settings.workers + number,
            Seat::Visiting(desk) => self.lp.settings.workers + self.lp.settings.gate_workers + desk.number,
        }
    }

    /// What a person would call the place in which `slot` works.
    pub(super) fn lane(&self, slot: usize) -> String {
        match slot.checked_sub(self.lp.settings.workers) {
            None => format!("worker {}", slot + 1),
            Some(number) => format!("gates {}", number + 1),
        }
    }

    /// Whether another process is running this loop, and so is the one to keep the store up with git.
    pub(super) fn is_beside_a_run(&self) -> Result<bool> {
        Ok(matches!(self.seat, Seat::Visiting(_)) && DriverLock::holder(self.lp)?.is_some())
    }
}

/// Journals `text` if the loop has a store that can be written to.
pub fn notice_outside_run(lp: &Loop, observer: &dyn Observer, text: String) {
    let entries = lp.store().ok().flatten().map(|store| store.append(None, vec![Event::Notice { text }]));
    entries.iter().flatten().flatten().for_each(|entry| observer.entry(entry));
}

/// The store and the mask, for a command that only writes to the journal and so needs no sandbox.
pub async fn open_journal(lp: &Loop, observer: &dyn Observer, cancel: &CancellationToken) -> Result<(Store, Mask)> {
    if needs_settling(lp)? {
        let driver = Driver::drop_in(lp, observer, cancel).await?;
        return Ok((driver.store, driver.mask));
    }
    Ok((Store::open(&lp.places.store())?, checks::secrets(lp).await?))
}

/// Whether the store has yet to be made from git, or a driver has died: one that ends clears its name from the lock.
fn needs_settling(lp: &Loop) -> Result<bool> {
    let is_signed = std::fs::read(lp.places.driver_lock()).is_ok_and(|holder| !holder.trim_ascii().is_empty());
    Ok(!lp.places.store().exists() || (is_signed && DriverLock::holder(lp)?.is_none()))
}
