//! A worktree for what a person asks, so that it can be gated while a driver is running, and never
//! keeps one from starting.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::file_lock;
use crate::file_lock::FileLock;
use crate::git::Pool;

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
