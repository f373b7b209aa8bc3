//! A worktree for what a person asks, so that it can be gated while a driver is running, and never
//! keeps one from starting.

use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::{Driver, Observer, Seat, checks};
use crate::error::Result;
use crate::file_lock;
use crate::file_lock::FileLock;
use crate::git::Pool;
use crate::loops::{DriverLock, Loop};
use crate::model::secrets::Mask;
use crate::store::Store;

pub struct Desk {
    pub number: usize,
    _lock: FileLock,
}

fn lock_path(worktrees: &Path, name: &str) -> PathBuf {
    Pool::meta(worktrees, name).join("desk.lock")
}

impl Desk {
    /// The first that nobody else is using.
    pub fn take(worktrees: &Path) -> Result<Self> {
        let mut number = 0;
        loop {
            match file_lock::try_take(&lock_path(worktrees, &Self::name_of(number)))? {
                Some(lock) => return Ok(Self { number, _lock: lock }),
                None => number += 1,
            }
        }
    }

    pub fn name_of(number: usize) -> String {
        format!("desk-{number}")
    }

    pub fn is_in_use(worktrees: &Path, name: &str) -> Result<bool> {
        file_lock::is_held(&lock_path(worktrees, name))
    }
}

impl<'a> Driver<'a> {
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
