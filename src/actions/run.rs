//! `run`, its rehearsal, and `stop`.

use serde::Serialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::notify::Notifying;
use super::person::{POLL, Person};
use super::request::{Answer, once};
use super::status::last_run;
use super::{Target, View, loops, report};
use crate::clock;
use crate::driver::{Checker, Driver, Halt, Listing, Observer, Orders, Outcome};
use crate::error::{Error, Result};
use crate::loops::{DriverLock, Loop};
use crate::model::board::{Board, State, forecast};
use crate::model::calendar::Until;
use crate::model::event::Event;
use crate::model::ids::TaskId;
use crate::model::stop::{Ending, Stop};
use crate::process::log;
use crate::store::Store;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub tasks: Vec<String>,
    pub until: Option<Until>,
}

pub async fn run(
    target: &Target,
    request: &Request,
    observer: &dyn Observer,
    cancel: &CancellationToken,
) -> Result<Outcome> {
    let (given, target) = (clock::now(), narrowed(target, &request.tasks).await?);
    let lp = target.open()?;
    let (notifying, deliveries) = Notifying::new(&lp, observer);
    let night = async {
        let outcome = async {
            let listing = Listing::read(&lp)?;
            let tasks =
                if request.tasks.is_empty() { Vec::new() } else { chosen(&View::of(&target).await?, &request.tasks)? };
            let mut driver = match Driver::open_for_run(&lp, &notifying, cancel).await {
                Ok(driver) => driver,
                Err(error) => return Outcome::of_failed_start(&lp, error),
            };
            // None of these is worth a night: they only keep tidy, or show what the store has too.
            let _ = log::trim(&lp.places.unattended_log(), lp.settings.limits.log);
            let _ = loops::remember(&lp);
            let outcome = driver.run(listing, &Orders { tasks, until: request.until, given }).await?;
            let _ = report::write(&lp, &driver.listed(), &driver.store, outcome.run);
            Ok(outcome)
        }
        .await;
        notifying.finish(outcome.as_ref());
        outcome
    };
    tokio::join!(night, deliveries).0
}

async fn narrowed(target: &Target, only: &[String]) -> Result<Target> {
    match only.first() {
        Some(id) => target.with_task(id).await,
        None => Ok(target.clone()),
    }
}

fn chosen(view: &View, only: &[String]) -> Result<Vec<TaskId>> {
    let mut tasks = Vec::new();
    for id in only {
        let (task, state) = view.find(id)?;
        let parts = view.store.record(&task.id)?.parts;
        if let State::Waiting { on } = state
            && let Some(need) =
                on.iter().find(|need| !parts.contains(need) && !only.iter().any(|id| id == need.as_str()))
        {
            return Err(Error::refused(
                format!("`{id}` needs `{need}`, which is not done"),
                format!("add --task {need}, or run without --task"),
            ));
        }
        tasks.push(task.id);
    }
    Ok(tasks)
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Rehearsal {
    #[serde(rename = "loop")]
    pub name: String,
    pub dry_run: bool,
    pub source: Option<String>,
    pub base: String,
    pub agent: String,
    pub workers: usize,
    pub gates: Vec<String>,
    pub sandbox: String,
    /// Why a run would stop before its first session, if it would.
    pub stop: Option<Stop>,
    /// The order in which one worker would take the tasks, if each landed.
    pub order: Vec<TaskId>,
    pub held: Vec<TaskId>,
}

/// Makes the checks of a run and says what it would do. No gate or session runs, and no ref moves.
pub async fn dry_run(target: &Target, only: &[String]) -> Result<Rehearsal> {
    let view = View::of(&narrowed(target, only).await?).await?;
    let chosen = chosen(&view, only)?;
    let wanted = |id: &TaskId| chosen.is_empty() || chosen.contains(id);
    let (lp, records) = (&view.lp, view.store.outline(&view.listed)?);
    Checker::repository(lp).await?;
    let checker = Checker::new(lp).await?;
    let stop = match checker.agent(&lp.settings.agent).await {
        Ok(_) => checker.disk()?,
        Err(Halt::Stop(stop)) => Some(stop),
        Err(Halt::Error(error)) => return Err(error),
    };
    Ok(Rehearsal {
        name: lp.settings.name.clone(),
        dry_run: true,
        source: lp.source.clone(),
        base: lp.refs.base_branch(),
        agent: lp.settings.agent.label(),
        workers: lp.settings.workers,
        gates: lp.settings.gates.iter().map(|gate| gate.name.clone()).collect(),
        sandbox: checker.sandbox().mechanism.to_string(),
        stop,
        order: forecast(&view.listed, &records).into_iter().filter(wanted).collect(),
        held: Board::new(&view.listed, &records).held().map(|(task, _)| task.id.clone()).filter(wanted).collect(),
    })
}

/// The loop's driver, once it is in a run. One that is still starting up is waited for.
async fn running(lp: &Loop) -> Result<Option<i32>> {
    while let Some(pid) = DriverLock::holder(lp)? {
        if let Some(store) = lp.store()?
            && let Some(last) = last_run(&store, Some(pid))?
            && matches!(last.ending, Ending::Running)
        {
            return Ok(Some(pid));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(None)
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Stopped {
    /// The loops that had a driver running.
    pub stopped: Vec<String>,
    /// Whether they have been seen to stop.
    pub waited: bool,
}

/// Stops every running loop, unless one is named. With `wait`, returns once their sessions have
/// ended and their work is saved; that goes for a driver that has died, too.
pub async fn stop(target: &Target, drain: bool, wait: bool, person: Person<'_>) -> Result<Answer<Stopped>> {
    // A request id and a revision each belong to one loop.
    let targets = if person.terms.are_set() { vec![target.clone()] } else { target.each()? };
    let loops: Vec<Loop> = targets.iter().map(Target::open).collect::<Result<_>>()?;
    once(&loops[0], person, json!(["stop", drain]), async |request| {
        // What an earlier try asked to stop may have been followed by another run.
        let (is_repeat, mut stopping) = (request.is_admitted(), Vec::new());
        for lp in loops.iter().filter(|_| !is_repeat) {
            if let Some(pid) = running(lp).await? {
                request.reopened().admit(&Store::open(&lp.places.store())?, [Event::StopRequested { drain }])?;
                lp.wake_driver();
                stopping.push((lp, pid));
            }
        }
        for (lp, pid) in stopping.iter().filter(|_| wait) {
            let hint = format!("`{} status` shows when it has", lp.program);
            while DriverLock::holder(lp)? == Some(*pid) {
                person.pause("the driver, which will still stop", &hint).await?;
            }
        }
        for lp in loops.iter().filter(|_| wait) {
            if let Some(store) = lp.store()?
                && last_run(&store, DriverLock::holder(lp)?)?.is_some_and(|last| matches!(last.ending, Ending::Died))
            {
                person.visit(lp).await?;
            }
        }
        Ok(Stopped { stopped: stopping.iter().map(|(lp, _)| lp.settings.name.clone()).collect(), waited: wait })
    })
    .await
}
