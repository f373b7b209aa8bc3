//! `claim`: takes a task by day, with a token and a worktree of its own.

use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::json;

use super::person::Person;
use super::request::{Answer, Request, once};
use super::{Target, View};
use crate::clock;
use crate::driver::failpoint::{Point, reach};
use crate::driver::{ClaimedTree, Driver, Grip, Handover};
use crate::error::{Code, Error, Result};
use crate::git::Refs;
use crate::model::board::State;
use crate::model::calendar;
use crate::model::claim::{self, Claim, ClaimEnd};
use crate::model::event::Event;
use crate::model::ids::{CommitId, TaskId};
use crate::model::stage::{Duty, lacking};
use crate::model::task::{Mark, Task};
use crate::model::text::{one_line, shell_word};

/// Long enough for an afternoon's work, and short enough that a forgotten claim does not cost the night.
const DEFAULT_TTL: Duration = Duration::from_secs(4 * 3600);
const MAX_NAME_CHARS: usize = 80;

#[derive(Debug, Serialize)]
pub struct Claiming {
    pub holder: String,
    /// Such as `90m`.
    pub ttl: Option<String>,
    pub take_over: bool,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Claimed {
    /// The token.
    pub claim: String,
    pub epoch: u32,
    pub worktree: PathBuf,
    #[schemars(with = "String")]
    pub expires: Timestamp,
    pub task: TaskId,
    pub attempt: u32,
    pub base: CommitId,
    /// Whether the worktree holds earlier work on the task.
    pub continues: bool,
    /// Git's account of conflicts that are laid out in the worktree.
    pub conflicts: Option<String>,
    pub setup_failure: Option<String>,
    /// Why the base could not take in the source, or fails its gates with it.
    pub base_problem: Option<String>,
}

pub async fn claim(target: &Target, id: &str, how: Claiming, person: Person<'_>) -> Result<Answer<Claimed>> {
    let holder = one_line(&how.holder, usize::MAX);
    if holder.is_empty() || holder.chars().count() > MAX_NAME_CHARS {
        let message = format!("a claim's holder has a name of 1 to {MAX_NAME_CHARS} characters");
        return Err(Error::new(Code::Usage, message, "give your own, or your agent's"));
    }
    let ttl = how.ttl.as_deref().map_or(Some(DEFAULT_TTL), calendar::duration);
    let ttl = ttl.and_then(|ttl| SignedDuration::try_from(ttl).ok()).ok_or_else(|| {
        Error::new(Code::Usage, "the ttl is not a length of time within a year", "write it as 90m, 4h or 2d")
    })?;
    let (view, task, _) = View::of_task(target, id).await?;
    once(&view.lp, person, json!(["claim", id, how]), async |request| {
        let (driver, token) = (person.drop_in(&view.lp).await?, claim::token(&request.secret));
        let token_digest = claim::token_digest(&token);
        if !request.is_admitted() {
            let wish = Wish { holder: driver.mask(&holder), ttl, token_digest: token_digest.clone() };
            contend(&view, &driver, &task, wish, how.take_over, request, person).await?;
            reach(Point::Claimed);
        }
        let made = driver.store.claim_made(&token_digest)?.map_or(0, |(_, claim)| claim.attempt);
        let lost = || super::handoff::lost(&driver, &task.id, made);
        let grip = driver.grip(&task.id, made, person.cancel).await?.ok_or_else(lost)?;
        let Handover { start, behind, .. } = hand_over(&driver, &grip, &task).await?;
        // Bringing the base up may have found the task done.
        driver.store.record(&task.id)?.claim().ok_or_else(lost)?;
        Ok(Claimed {
            claim: token,
            epoch: grip.claim.epoch,
            worktree: grip.tree.path,
            expires: grip.claim.expires,
            task: task.id.clone(),
            attempt: made,
            base: start.base,
            continues: start.continues,
            conflicts: start.conflicts,
            setup_failure: start.setup_failure,
            base_problem: behind,
        })
    })
    .await
}

struct Wish {
    holder: String,
    ttl: SignedDuration,
    token_digest: String,
}

/// Records the claim. One that it replaces ends in the same transaction, so that no driver gets in between.
async fn contend(
    view: &View,
    driver: &Driver<'_>,
    task: &Task,
    wish: Wish,
    take_over: bool,
    request: &Request<'_>,
    person: Person<'_>,
) -> Result<()> {
    let record = driver.store.record(&task.id)?;
    let held_by = record.claim().filter(|claim| take_over || claim.has_expired(clock::now()));
    let rival = match held_by {
        Some(claim) => driver.grip(&task.id, claim.attempt, person.cancel).await?,
        None => None,
    };
    let rival = rival.filter(|rival| take_over || rival.is_overdue());
    obstacle(view, driver, task, rival.is_some())?;

    let (lp, mut attempt) = (&view.lp, record.sessions + 1);
    // A lost store forgets a claim that saved nothing, and its tree may still be in use.
    while ClaimedTree::of(&lp.places.worktrees, &task.id, attempt).path.exists()
        || lp.repo.tip(&Refs::branch_ref(&lp.refs.failed_branch(&task.id, attempt)))?.is_some()
    {
        attempt += 1;
    }
    let Wish { holder, ttl, token_digest } = wish;
    let claim = Claim {
        holder,
        epoch: record.epoch + 1,
        attempt,
        token_digest,
        task_digest: claim::task_digest(task),
        ttl,
        expires: claim::expiry(clock::now(), ttl),
        landing: None,
    };
    let claimed = Event::Claimed { task: task.id.clone(), claim };
    let recorded = match rival {
        None => request.admit(&driver.store, [claimed]),
        Some(rival) => {
            let why = if rival.is_overdue() { ClaimEnd::Expired } else { ClaimEnd::TakenOver };
            driver.end_claim(&rival, why, |ended| request.admit(&driver.store, [ended, claimed])).await.map(drop)
        }
    };
    match recorded {
        // Says who won.
        Err(error) if error.code == Code::Refused => obstacle(view, driver, task, false).and(Err(error)),
        other => other,
    }
}

/// Why the task cannot be claimed, as an error. `replaces` is whether its present claim is about to end.
fn obstacle(view: &View, driver: &Driver<'_>, task: &Task, replaces: bool) -> Result<()> {
    let (id, program) = (shell_word(task.id.as_str()), &view.lp.program);
    let (state, record) = (view.find_in(&driver.store, task.id.as_str())?.1, driver.store.record(&task.id)?);
    let is_listed = record.filed.is_none();
    let (message, hint) = match (state, record.claim()) {
        (_, Some(claim)) if !replaces => (
            format!("is claimed by {} until {}", claim.holder, clock::local(claim.expires)),
            format!("`{program} claim {id} --as NAME --take-over` ends that claim, and goes on from its work"),
        ),
        (State::Running, None) => (
            "is with the running driver".into(),
            format!("`{program} hold {id}` ends that attempt and saves its work; then unblock it and claim it"),
        ),
        (State::Held(hold), _) => (
            format!("is held, {}", hold.reason),
            format!("a person lifts that: {}", hold.reason.next_step(program, &task.id)),
        ),
        (State::Waiting { on }, _) => (format!("needs `{}`, which is not done", on[0]), "claim that first".into()),
        (state, _) if !state.is_open() || task.mark != Mark::Open => {
            let name = if state.is_open() { "closed in the task file" } else { (&state).into() };
            (format!("is {name}"), format!("`{program} status` lists the tasks that are ready"))
        }
        _ if matches!(task.duty, Duty::Audit { .. }) => ("is an audit".into(), "a run does it".into()),
        _ => {
            let lack = lacking(task, &view.lp.settings.require).filter(|_| is_listed && task.duty == Duty::Implement);
            return lack.map_or(Ok(()), |lack| Err(Error::refused(lack, "add that to the task, then claim it")));
        }
    };
    Err(Error::refused(format!("`{}` {message}", task.id), hint))
}

/// A claim whose worktree cannot be made is given up, as nobody has its token.
async fn hand_over(driver: &Driver<'_>, grip: &Grip, task: &Task) -> Result<Handover> {
    if let Some(handover) = grip.tree.handover()? {
        return Ok(handover);
    }
    let handover = driver.fill_claimed(&grip.tree, task, grip.claim.attempt).await;
    if handover.is_err() {
        // If this fails too, the claim expires.
        let _ = driver.end_claim(grip, ClaimEnd::Unfinished, |ended| driver.record([ended])).await;
        driver.lp.wake_driver();
    }
    handover
}
