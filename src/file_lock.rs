//! Locks between processes. The system releases one when its holder dies, however that happens.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::error::{Doing, Error, Result};
use crate::files;

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Held until it is dropped.
pub type FileLock = fd_lock::RwLock<File>;

/// `None` if someone else has it.
pub fn try_take(path: &Path) -> Result<Option<FileLock>> {
    files::make_parent(path)?;
    let file = File::options().write(true).create(true).truncate(false).open(path);
    let mut lock = FileLock::new(file.doing("open", path)?);
    // The guard is forgotten, so the lock lasts until the file is closed.
    match lock.try_write().map(std::mem::forget) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        taken => taken.map(|()| Some(lock)).doing("lock", path),
    }
}

/// Waits for its turn, however long that takes.
pub async fn take(path: &Path) -> Result<FileLock> {
    let mut pause = Duration::from_millis(5);
    loop {
        if let Some(lock) = try_take(path)? {
            return Ok(lock);
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// One that is free is taken even if `cancel` has come.
pub async fn take_unless(path: &Path, cancel: &CancellationToken) -> Result<FileLock> {
    tokio::select! {
        biased;
        lock = take(path) => lock,
        () = cancel.cancelled() => Err(Error::refused("no longer waiting for another command to finish", "try again")),
    }
}

pub fn is_held(path: &Path) -> Result<bool> {
    let file = files::if_there(File::open(path)).doing("open", path)?;
    Ok(file.is_some_and(|file| FileLock::new(file).try_read().is_err()))
}
