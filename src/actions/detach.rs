//! `run --detach`: starts the same run in a session of its own, and returns once it is under way.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::Serialize;

use super::Target;
use super::person::POLL;
use super::run::dry_run;
use crate::driver::Halt;
use crate::error::{Doing, Error, Result};
use crate::files;
use crate::loops::DriverLock;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Detached {
    #[serde(rename = "loop")]
    pub name: String,
    pub run: i64,
    pub pid: u32,
    pub log: PathBuf,
}

/// `options` are those of the detached `run`. What would stop it before its first gate is reported here.
pub async fn detach(target: &Target, tasks: &[String], options: &[OsString]) -> Result<Detached> {
    let rehearsal = dry_run(target, tasks).await?;
    if let Some(stop) = rehearsal.stop {
        return Err(Halt::Stop(stop).into());
    }
    let lp = target.named(Some(rehearsal.name)).open()?;
    drop(DriverLock::take(&lp)?);
    // A store that cannot be read is about to be set aside by the run.
    let latest = || lp.store().ok()??.latest(&["run_started"]).ok()??.run;
    let before = latest();
    let log = lp.places.unattended_log();
    files::make_parent(&log)?;
    let open = || File::options().create(true).append(true).open(&log).doing("open", &log);
    let mut command = Command::new(std::env::current_exe().doing("find", "this program")?);
    command.current_dir(&lp.repo.checkout).args(["--loop", &lp.settings.name, "run", "--own-session"]).args(options);
    let mut child = command
        .stdin(Stdio::null())
        .stdout(open()?)
        .stderr(open()?)
        .spawn()
        .doing("start a run in", &lp.repo.checkout)?;
    loop {
        let ended = child.try_wait().doing("wait for the run in", &lp.repo.checkout)?;
        match latest() {
            Some(run) if Some(run) != before => {
                return Ok(Detached { name: lp.settings.name.clone(), run, pid: child.id(), log });
            }
            _ if ended.is_some() => {
                return Err(Error::refused("the detached run did not start", format!("{} says why", log.display())));
            }
            _ => tokio::time::sleep(POLL).await,
        }
    }
}
