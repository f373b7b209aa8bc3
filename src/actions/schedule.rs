//! `schedule`: has cron, systemd or launchd start the run, once it is shown to work in their environment.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Target;
use super::doctor::{Diagnosis, Verdict};
use crate::error::{Doing, Error, Result};
use crate::loops::{DriverLock, Loop};
use crate::model::calendar;
use crate::model::text::excerpt;
use crate::process::job::Job;
use crate::process::sandbox::Wrapper;
use crate::schedule::{Launch, Scheduler};
use crate::store::Store;
use crate::{clock, files};

/// What was installed, so that a run that never started can be missed.
#[derive(Debug, Serialize, Deserialize)]
struct Installed {
    at: Time,
    scheduler: Scheduler,
    since: Timestamp,
}

#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Schedule {
    /// `installed`, `printed`, `removed`, `absent`, or `lost` if the scheduler no longer has it.
    pub state: &'static str,
    pub scheduler: Option<Scheduler>,
    pub at: Option<String>,
    /// The crontab line, the unit files or the property list.
    pub entry: Option<String>,
    pub log: Option<PathBuf>,
}

pub struct Request {
    pub at: Time,
    pub scheduler: Option<Scheduler>,
    /// A file of variables for the run, so that no secret stands in the entry itself.
    pub env_file: Option<PathBuf>,
    pub print: bool,
}

fn recorded(lp: &Loop) -> Result<Option<Installed>> {
    files::read_note(&lp.places.schedule())
}

/// When a scheduled run should last have started, if it did not.
pub fn missed(lp: &Loop, store: &Store, driver: Option<i32>) -> Result<Option<Timestamp>> {
    let Some(installed) = recorded(lp)?.filter(|_| driver.is_none()) else { return Ok(None) };
    let busy_until = store.latest(&["run_started", "run_stopped", "run_failed"])?.map(|entry| entry.at);
    Ok(calendar::missed(installed.at, installed.since, busy_until, clock::now(), &TimeZone::system()))
}

fn answer(lp: &Loop, state: &'static str, scheduler: Scheduler, at: Time, entry: Option<String>) -> Schedule {
    Schedule {
        state,
        scheduler: Some(scheduler),
        at: Some(at.strftime("%H:%M").to_string()),
        entry,
        log: Some(lp.places.unattended_log()),
    }
}

pub async fn show(target: &Target) -> Result<Schedule> {
    let lp = target.open()?;
    let Some(installed) = recorded(&lp)? else { return Ok(Schedule { state: "absent", ..Schedule::default() }) };
    let entry = installed.scheduler.show(&Launch::id(&lp.places.state)).await?;
    Ok(answer(&lp, if entry.is_some() { "installed" } else { "lost" }, installed.scheduler, installed.at, entry))
}

pub async fn remove(target: &Target) -> Result<Schedule> {
    let lp = target.open()?;
    // With no record, the entry may have been pasted from `--print`.
    let scheduler = recorded(&lp)?.map_or_else(Scheduler::available, |installed| installed.scheduler);
    spare_the_run(&lp, scheduler)?;
    let was_there = scheduler.remove(&Launch::id(&lp.places.state)).await?;
    files::remove(&lp.places.schedule())?;
    Ok(Schedule { state: if was_there { "removed" } else { "absent" }, ..Schedule::default() })
}

pub async fn install(target: &Target, request: Request, cancel: &CancellationToken) -> Result<Schedule> {
    let lp = target.open()?;
    let earlier = recorded(&lp)?;
    let scheduler = request
        .scheduler
        .or(earlier.as_ref().map(|installed| installed.scheduler))
        .unwrap_or_else(Scheduler::available);
    let env_file = request.env_file.map(|path| path.canonicalize().doing("find", &path)).transpose()?;
    let launch =
        Launch::new(&lp.repo.checkout, &lp.settings.name, &lp.places.state, lp.places.unattended_log(), env_file)?;
    let entry = scheduler.entry(&launch, request.at)?;
    if request.print {
        return Ok(answer(&lp, "printed", scheduler, request.at, Some(entry)));
    }
    earlier.iter().try_for_each(|installed| spare_the_run(&lp, installed.scheduler))?;
    prove(&launch, cancel).await?;
    files::make_parent(&lp.places.unattended_log())?;
    scheduler.install(&launch, request.at).await?;
    if let Some(other) = earlier.filter(|installed| installed.scheduler != scheduler) {
        other.scheduler.remove(&launch.id).await?;
    }
    files::write_durably(
        &lp.places.schedule(),
        serde_json::to_vec(&Installed { at: request.at, scheduler, since: clock::now() })?,
    )?;
    super::loops::remember(&lp)?;
    Ok(answer(&lp, "installed", scheduler, request.at, Some(entry)))
}

/// launchd ends a job when its entry is taken away, even to be replaced.
fn spare_the_run(lp: &Loop, scheduler: Scheduler) -> Result<()> {
    if scheduler == Scheduler::Launchd && DriverLock::holder(lp)?.is_some() {
        let hint = format!("wait until it has finished, or end it with `{} stop`", lp.program);
        return Err(Error::refused("a run is under way, and launchd would end it if the schedule changed", hint));
    }
    Ok(())
}

/// Runs `doctor` by the very command that the scheduler will use, with as little as it will have.
async fn prove(launch: &Launch, cancel: &CancellationToken) -> Result<()> {
    let command = ["/bin/sh", "-c", &launch.command("doctor --json")].map(Into::into).into();
    let job = Job {
        command,
        dir: Path::new("/"),
        env: Launch::bare_environment(),
        input: &[],
        sandbox: &Wrapper::default(),
        timeout: Duration::from_secs(6 * 3600),
        idle_timeout: None,
        cancel: Some(cancel),
    };
    let output = job.output().await?;
    let hint = "variables that only your shell sets are not there at night: put those that the run needs in a file, and name it with --env-file";
    let refuse = |why: String| {
        Err(Error::refused(
            format!("nothing was scheduled, as a run would fail in the scheduler's environment:\n{why}"),
            hint,
        ))
    };
    let Ok(diagnosis) = serde_json::from_slice::<Diagnosis>(&output.stdout) else {
        return refuse(excerpt(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), 2000));
    };
    let failures: Vec<String> = diagnosis
        .checks
        .iter()
        .filter(|check| check.status == Verdict::Fail)
        .map(|check| format!("{}: {}\n{}", check.name, check.detail, check.fix.as_deref().unwrap_or_default()))
        .collect();
    if failures.is_empty() { Ok(()) } else { refuse(failures.join("\n")) }
}
