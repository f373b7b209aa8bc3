//! The driver lock: one driver a loop. The system releases it when its holder dies, however that happens.

use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Loop;
use crate::error::{Code, Doing, Error, Result};
use crate::file_lock;
use crate::file_lock::FileLock;
use crate::model::ids::ProcessId;
use crate::process::identity::{Mark, is_alive, this_process};

/// `status` holds the lock for an instant to see whether it is free, which must not turn a driver away.
const PATIENCE: Duration = Duration::from_millis(300);
const LONGEST_ERRAND: Duration = Duration::from_secs(3600);

pub struct DriverLock(FileLock);

/// What the lock file holds while a driver runs, and after one has died.
#[derive(Serialize, Deserialize)]
struct Holder {
    process: ProcessId,
    mark: Mark,
    /// It is a person's command and no run, so it will soon let go.
    #[serde(default)]
    is_errand: bool,
}

impl DriverLock {
    /// Also ends whatever outlived the last holder, and returns how many processes that was.
    pub fn take(lp: &Loop) -> Result<(Self, usize)> {
        Self::take_as(lp, true)
    }

    /// The same for a run, which a command that is still at work when cron starts it must not cost the night.
    /// `waiting` is given that command's process id, once.
    pub async fn take_for_run(
        lp: &Loop,
        cancel: &CancellationToken,
        waiting: impl FnOnce(i32),
    ) -> Result<(Self, usize)> {
        let (mut waiting, begun) = (Some(waiting), Instant::now());
        loop {
            let refusal = match Self::take_as(lp, false) {
                Err(error) if error.code == Code::AlreadyRunning => error,
                taken => return taken,
            };
            match read_holder(lp) {
                Some(holder) if holder.is_errand && begun.elapsed() < LONGEST_ERRAND => {
                    waiting.take().map_or((), |waiting| waiting(holder.process.pid))
                }
                // It has let go since.
                None if !file_lock::is_held(&lp.places.driver_lock())? => {}
                _ => return Err(refusal),
            }
            cancel.run_until_cancelled(tokio::time::sleep(PATIENCE)).await.ok_or(refusal)?;
        }
    }

    fn take_as(lp: &Loop, is_errand: bool) -> Result<(Self, usize)> {
        let path = lp.places.driver_lock();
        let begun = Instant::now();
        let lock = loop {
            if let Some(lock) = file_lock::try_take(&path)? {
                break lock;
            }
            if begun.elapsed() > PATIENCE {
                let who = read_holder(lp)
                    .map_or_else(|| "another process".into(), |holder| format!("process {}", holder.process.pid));
                let message = format!("loop `{}` is already running, as {who}", lp.settings.name);
                return Err(Error::new(
                    Code::AlreadyRunning,
                    message,
                    format!("watch it with `{} status`", lp.program),
                ));
            }
            std::thread::sleep(Duration::from_millis(10));
        };
        let dead = read_holder(lp).filter(|holder| !is_alive(&holder.process));
        let survivors = dead.map_or(0, |holder| holder.mark.end_bearers());
        let mut this = Self(lock);
        this.write(&serde_json::to_string(&Holder { process: this_process()?, mark: Mark::ours(), is_errand })?)
            .doing("write", &path)?;
        Ok((this, survivors))
    }

    /// The process id of the running driver, if there is one.
    pub fn holder(lp: &Loop) -> Result<Option<i32>> {
        let is_held = file_lock::is_held(&lp.places.driver_lock())?;
        Ok(read_holder(lp).filter(|_| is_held).map(|holder| holder.process.pid))
    }

    /// In place and at one length, which works on a full disk too.
    fn write(&mut self, text: &str) -> std::io::Result<()> {
        let file = self.0.try_write()?;
        let written = file.write_all_at(format!("{text:<255}\n").as_bytes(), 0);
        std::mem::forget(file);
        written
    }
}

impl Drop for DriverLock {
    fn drop(&mut self) {
        let _ = self.write("");
    }
}

fn read_holder(lp: &Loop) -> Option<Holder> {
    serde_json::from_slice(&std::fs::read(lp.places.driver_lock()).ok()?).ok()
}
