//! A worktree for what a person asks, so that it can be gated while a driver is running, and never
//! keeps one from starting.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fd_lock::RwLock;
use tokio_util::sync::CancellationToken;

use super::{Driver, Observer, Seat, checks};
use crate::error::{Error, Result};
use crate::files;
use crate::git::Pool;
use crate::loops::{DriverLock, Loop};
use crate::model::secrets::Mask;
use crate::store::Store;

pub struct Desk {
    pub number: usize,
    _lock: RwLock<File>,
}

fn lock_path(worktrees: &Path, name: &str) -> PathBuf {
    Pool::meta(worktrees, name).join("desk.lock")
}

impl Desk {
    /// The first that nobody else is using.
    pub fn take(worktrees: &Path) -> Result<Self> {
        let mut number = 0;
        loop {
            match files::try_lock(&lock_path(worktrees, &Self::name_of(number)))? {
                Some(lock) => return Ok(Self { number, _lock: lock }),
                None => number += 1,
            }
        }
    }

    pub fn name_of(number: usize) -> String {
        format!("desk-{number}")
    }

    pub fn is_in_use(worktrees: &Path, name: &str) -> bool {
        File::open(lock_path(worktrees, name)).is_ok_and(|file| RwLock::new(file).try_read().is_err())
    }
}

impl<'a> Driver<'a> {
    /// As [`Self::visit`], but it leaves the driver lock and the journal's history alone unless there
    /// is something to settle. Any number of these can start at once, and never keep a run from starting.
    pub async fn drop_in(lp: &'a Loop, observer: &'a dyn Observer, cancel: &CancellationToken) -> Result<Self> {
        let settling = wait_for_lock(&lp.places.state.join("settling.lock"), cancel).await?;
        if needs_settling(lp)? {
            return Self::visit(lp, observer, cancel).await;
        }
        drop(settling);
        Self::seated(lp, observer, cancel, Seat::Visiting(Desk::take(&lp.places.worktrees)?), 0).await
    }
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

/// Takes the lock on a file when its turn comes, for as long as the result lives.
pub async fn wait_for_lock(path: &Path, cancel: &CancellationToken) -> Result<RwLock<File>> {
    loop {
        if let Some(lock) = files::try_lock(path)? {
            return Ok(lock);
        }
        let left = || Error::refused("no longer waiting for another command to finish", "try again");
        cancel.run_until_cancelled(tokio::time::sleep(Duration::from_millis(10))).await.ok_or_else(left)?;
    }
}
