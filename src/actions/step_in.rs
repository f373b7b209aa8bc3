//! What a person does to a task or the base, whether or not a driver is running.

use serde::Serialize;
use serde_json::json;

use super::person::{Person, said, said_if_any};
use super::request::{Answer, Request, once};
use super::tasks::TaskRow;
use super::{Target, View, store_of};
use crate::driver::{Driver, Tried};
use crate::error::{Code, Error, Result};
use crate::loops::{DriverLock, Loop};
use crate::model::board::State;
use crate::model::claim::ClaimEnd;
use crate::model::event::Event;
use crate::model::hold::HoldReason;
use crate::model::ids::CommitId;
use crate::model::record::Phase;
use crate::model::task::Task;

#[derive(Debug, Default, Serialize)]
pub struct Unblock {
    pub note: Option<String>,
    pub fresh: bool,
    pub allow_test_changes: bool,
}

/// A refusal of what needs the task to be `wanted`.
pub(super) fn not_for(view: &View, id: &str, state: &State, wanted: &str) -> Error {
    Error::refused(
        format!("`{id}` is {}, not {wanted}", <&str>::from(state)),
        format!("`{} show {id}` has its history", view.lp.program),
    )
}

/// Lifts a hold once the base is known to be green, so that no night is spent finding out that it is not.
pub async fn unblock(target: &Target, id: &str, how: Unblock, person: Person<'_>) -> Result<Answer<TaskRow>> {
    let how = Unblock { note: said_if_any(how.note.as_deref())?, ..how };
    let (view, task, _) = View::of_task(target, id).await?;
    once(&view.lp, person, json!(["unblock", id, how]), async |request| {
        if !request.is_admitted() {
            lift_hold(&view, &task, how, request, person).await?;
        }
        view.lp.wake_driver();
        if store_of(&view.lp).await?.record(&task.id)?.resume {
            land_kept(&view.lp, &task, person).await?;
        }
        view.afresh(id).await
    })
    .await
}

async fn lift_hold(view: &View, task: &Task, how: Unblock, request: &Request<'_>, person: Person<'_>) -> Result<()> {
    let id = task.id.as_str();
    match view.find(id)?.1 {
        State::Held(hold) if hold.reason == HoldReason::NeedsSkipped => {
            return Err(Error::refused(
                format!("`{id}` is held because {}", hold.detail),
                hold.reason.next_step(&view.lp.program, &task.id),
            ));
        }
        State::Held(_) => {}
        other => return Err(not_for(view, id, &other, "held")),
    }
    let driver = person.visit(&view.lp).await?;
    if !task.repair {
        driver.make_green(false).await?;
    }
    let Unblock { note, fresh, allow_test_changes } = how;
    let note = note.map(|note| driver.mask(&note));
    request.admit(&driver.store, [Event::Unblocked { task: task.id.clone(), note, fresh, allow_test_changes }])
}

async fn land_kept(lp: &Loop, task: &Task, person: Person<'_>) -> Result<()> {
    let failure = match Driver::open(lp, person.observer, person.cancel).await {
        // The running driver lands it when a worker is next free.
        Err(error) if error.code == Code::AlreadyRunning => None,
        driver => driver?.land_kept(task).await?,
    };
    failure.map_or(Ok(()), |failure| {
        Err(Error::refused(
            format!("`{}` is unblocked, but its kept work did not land: {}", task.id, failure.in_full()),
            format!("`{} show {}` says what happens next", lp.program, task.id),
        ))
    })
}

/// Returns once the task is held: if it was running or claimed, that has ended and its work is saved.
pub async fn hold(target: &Target, id: &str, why: Option<&str>, person: Person<'_>) -> Result<Answer<TaskRow>> {
    let why = said_if_any(why)?;
    let (view, task, state) = View::of_task(target, id).await?;
    once(&view.lp, person, json!(["hold", id, why]), async |request| {
        if !request.is_admitted() && (!state.is_open() || matches!(state, State::Held(_))) {
            return Err(not_for(&view, id, &state, "ready, waiting or running"));
        }
        park(&person.drop_in(&view.lp).await?, &task, why.as_deref().unwrap_or("a person held it"), request, person)
            .await?;
        view.afresh(id).await
    })
    .await
}

async fn park(driver: &Driver<'_>, task: &Task, why: &str, request: &Request<'_>, person: Person<'_>) -> Result<()> {
    let is_running = || Ok::<_, Error>(matches!(driver.store.record(&task.id)?.phase, Phase::Running { .. }));
    let held = Event::HoldRequested { task: task.id.clone(), why: driver.mask(why) };
    let claimed = match driver.store.record(&task.id)?.claim().filter(|_| !request.is_admitted()) {
        Some(claim) => driver.grip(&task.id, claim.attempt, person.cancel).await?,
        None => None,
    };
    match claimed {
        Some(grip) => {
            _ = driver.end_claim(&grip, ClaimEnd::Held, |end| request.admit(&driver.store, [end, held])).await?
        }
        None => request.admit(&driver.store, [held])?,
    }
    driver.lp.wake_driver();
    while is_running()? {
        if DriverLock::holder(driver.lp)?.is_none() {
            person.visit(driver.lp).await?;
        }
        person.pause("the session to end", "the driver will still hold the task").await?;
    }
    Ok(())
}

/// The note goes to every later session or claim. Work that is under way does not land before its author has read it.
pub async fn tell(target: &Target, id: &str, note: &str, person: Person<'_>) -> Result<Answer<TaskRow>> {
    let (view, task, state) = View::of_task(target, id).await?;
    once(&view.lp, person, json!(["tell", id, note]), async |request| {
        if !request.is_admitted() && !state.is_open() {
            return Err(not_for(&view, id, &state, "open"));
        }
        let (note, (store, mask)) = (said(note)?, person.journal(&view.lp).await?);
        request.admit(&store, [Event::Told { task: task.id, note: mask.text(&note) }])?;
        view.lp.wake_driver();
        view.afresh(id).await
    })
    .await
}

pub async fn done_by_hand(target: &Target, id: &str, why: &str, person: Person<'_>) -> Result<Answer<TaskRow>> {
    let (why, (view, task, _)) = (said(why)?, View::of_task(target, id).await?);
    once(&view.lp, person, json!(["done", id, why]), async |request| {
        let driver = person.visit(&view.lp).await?;
        let base = driver.make_green(false).await?;
        let is_claimed = driver.store.record(&task.id)?.claim().is_some();
        // Asked after the sync, which may have found it done.
        match view.find_in(&driver.store, id)?.1 {
            State::Done { .. } if request.is_admitted() => return view.afresh(id).await,
            state if !state.is_open() => return Err(not_for(&view, id, &state, "open")),
            // Nobody else must start it, or land it, while the check runs here.
            State::Running | State::Ready | State::Waiting { .. }
                if is_claimed || DriverLock::holder(&view.lp)?.is_some() =>
            {
                park(&driver, &task, "a person is marking it done", request.reopened(), person).await?
            }
            _ => request.announce(&driver.store, &format!("mark {id} done"))?,
        }
        driver.mark_done(base, &task, &why).await?;
        view.lp.wake_driver();
        view.afresh(id).await
    })
    .await
}

/// Tries `attempt`, or else the work that the task's next session would start from.
pub async fn try_out(target: &Target, id: &str, attempt: Option<u32>, keep: bool, person: Person<'_>) -> Result<Tried> {
    let (view, task, _) = View::of_task(target, id).await?;
    let driver = person.visit(&view.lp).await?;
    let mut kept =
        view.lp.repo.failed_attempts(&view.lp.refs)?.into_iter().filter(|(of, _)| *of == task.id).map(|(_, kept)| kept);
    let kept = match attempt {
        Some(number) => Some(kept.find(|kept| kept.attempt == number).ok_or_else(|| {
            Error::refused(
                format!("attempt {number} of `{id}` left no work"),
                format!("`{} show {id}` lists its branches", view.lp.program),
            )
        })?),
        None => driver.store.record(&task.id)?.work,
    };
    driver.try_out(&task, kept.as_ref(), keep).await
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Synced {
    pub base: String,
    pub commit: CommitId,
}

pub async fn sync(target: &Target, restart: bool, person: Person<'_>) -> Result<Answer<Synced>> {
    let lp = target.open()?;
    once(&lp, person, json!(["sync", restart]), async |request| {
        // Attempts under way were made on the old base, so a restart is refused beside a run.
        if restart {
            DriverLock::take(&lp)?;
        }
        let driver = person.visit(&lp).await?;
        request.announce(&driver.store, "sync")?;
        Ok(Synced { base: lp.refs.base_branch(), commit: driver.make_green(restart).await? })
    })
    .await
}
