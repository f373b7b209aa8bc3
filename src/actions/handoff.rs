//! What a claim's token is good for: `context`, `checkpoint`, `submit` and `release`.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::Target;
use super::person::{Person, said, said_if_any};
use super::request::{Answer, once};
use crate::clock;
use crate::driver::{ClaimedTree, Driver, Grip, Packet};
use crate::error::{Code, Error, Result};
use crate::loops::Loop;
use crate::model::attempt::{Cause, Failure};
use crate::model::claim::{self, Checkpoint, Claim, ClaimEnd};
use crate::model::event::Event;
use crate::model::ids::{CommitId, TaskId};
use crate::model::task::Task;
use crate::model::text::shell_word;
use crate::store::{Filter, Store};

const MAX_OPEN_POINTS: usize = 50;

/// A claim as it was made, and its loop.
struct Ticket {
    target: Target,
    lp: Loop,
    task: TaskId,
    claim: Claim,
}

impl Ticket {
    /// The token is enough to tell the loop.
    fn find(target: &Target, token: &str) -> Result<Self> {
        for target in target.each()? {
            let lp = target.open()?;
            if let Some(store) = lp.store()?
                && let Some((task, claim)) = store.claim_made(&claim::token_digest(token.trim()))?
            {
                return Ok(Self { target, lp, task, claim });
            }
        }
        let hint = "give the token that `nightloop claim` printed; if it is lost, `claim --take-over` gives a new one and keeps the work";
        Err(Error::new(Code::ClaimLost, "no claim in this repository has that token", hint))
    }

    /// The claim, if it still stands. One whose time is up ends here.
    async fn grip(&self, driver: &Driver<'_>, person: Person<'_>) -> Result<Grip> {
        match driver.grip(&self.task, self.claim.attempt, person.cancel).await? {
            Some(grip) if !grip.is_overdue() => return Ok(grip),
            Some(grip) => {
                driver.end_claim(&grip, ClaimEnd::Expired, |ended| driver.record([ended])).await?;
                self.lp.wake_driver();
            }
            None => {}
        }
        Err(lost(driver, &self.task, self.claim.attempt))
    }

    /// The same, for a command that saves the tree.
    async fn grip_to_save(&self, driver: &Driver<'_>, person: Person<'_>) -> Result<Grip> {
        let grip = self.grip(driver, person).await?;
        if grip.is_being_submitted {
            return Err(Error::refused("a submit of this claim is under way", "wait for its verdict"));
        }
        if grip.tree.is_gone()? {
            let message = format!("the claim's worktree {} is gone", grip.tree.path.display());
            return Err(Error::refused(message, self.claim_again("a new one with the work last saved")));
        }
        Ok(grip)
    }

    /// The task, if it is as it was when it was claimed.
    fn task(&self, store: &Store) -> Result<Task> {
        let task = match store.record(&self.task)?.filed {
            Some(filed) => Some(*filed),
            None => self.target.listed(&self.lp)?.iter().find(|task| task.id == self.task).cloned(),
        };
        let (change, hint) = match task {
            Some(task) if claim::task_digest(&task) == self.claim.task_digest => return Ok(task),
            Some(_) => ("edited", self.claim_again("a claim on the task as it now is, and carries the work over")),
            None => ("taken out of the task file", "put it back, or release the claim, which keeps the work".into()),
        };
        Err(Error::new(Code::SourceStale, format!("`{}` has been {change} since it was claimed", self.task), hint))
    }

    fn claim_again(&self, gives: &str) -> String {
        let (id, holder) = (shell_word(self.task.as_str()), shell_word(&self.claim.holder));
        format!("`{} claim {id} --as {holder} --take-over` gives {gives}", self.lp.program)
    }

    fn worktree(&self) -> PathBuf {
        ClaimedTree::of(&self.lp.places.worktrees, &self.task, self.claim.attempt).path
    }
}

/// The event that ended the claim which was the task's attempt `attempt`, if one names it.
fn ending(store: &Store, task: &TaskId, attempt: u32) -> Result<Option<Event>> {
    let entries = store.entries(&Filter { task: Some(task.clone()), ..Filter::default() })?;
    let is_end = |event: &Event| matches!(event, Event::ClaimEnded { .. } | Event::Landed { .. });
    Ok(entries.into_iter().map(|entry| entry.event).find(|event| is_end(event) && event.attempt() == Some(attempt)))
}

pub(super) fn lost(driver: &Driver<'_>, task: &TaskId, attempt: u32) -> Error {
    let (program, id) = (&driver.lp.program, shell_word(task.as_str()));
    let (what, hint) = match ending(&driver.store, task, attempt) {
        Err(error) => return error,
        Ok(Some(Event::ClaimEnded { why, kept, .. })) => {
            let tree = ClaimedTree::of(&driver.lp.places.worktrees, task, attempt).path;
            let kept = kept.map(|kept| format!("its work until then is on {}, and ", kept.branch)).unwrap_or_default();
            let again = format!("`{program} claim {id} --as NAME` goes on from the task's latest work");
            (why.to_string(), format!("{kept}any later edits are only in {}; {again}", tree.display()))
        }
        Ok(_) => ("ended when the task was done".into(), format!("`{program} show {id}` has its history")),
    };
    Error::new(Code::ClaimLost, format!("the claim on `{task}` {what}"), hint)
}

/// A person's words as the journal keeps them.
fn for_journal(driver: &Driver<'_>, text: &str) -> Result<String> {
    Ok(driver.mask(&said(text)?))
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Briefing {
    pub task: TaskId,
    pub epoch: u32,
    pub worktree: PathBuf,
    #[schemars(with = "String")]
    pub expires: Timestamp,
    #[serde(flatten)]
    pub packet: Packet,
}

/// `budget` is in tokens.
pub async fn context(target: &Target, token: &str, budget: Option<usize>, person: Person<'_>) -> Result<Briefing> {
    let ticket = Ticket::find(target, token)?;
    let driver = person.drop_in(&ticket.lp).await?;
    let Grip { task: id, claim, tree, .. } = ticket.grip(&driver, person).await?;
    let (task, record) = (ticket.task(&driver.store)?, driver.store.record(&id)?);
    let gone = || Error::refused("the notes on the claim's worktree are gone", ticket.claim_again("a new one"));
    let packet = driver.packet(&task, claim.attempt, &record, &tree.handover()?.ok_or_else(gone)?.start, budget)?;
    if record.unread_note {
        driver.record([Event::NotesRead { task: id.clone(), attempt: claim.attempt, notes: record.notes.len() }])?;
    }
    Ok(Briefing { task: id, epoch: claim.epoch, worktree: tree.path, expires: claim.expires, packet })
}

#[derive(Debug, Serialize)]
pub struct Progress {
    pub note: String,
    pub next: Option<String>,
    pub open: Vec<String>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Checkpointed {
    pub task: TaskId,
    /// Null if the files are the base's.
    pub commit: Option<CommitId>,
    #[schemars(with = "String")]
    pub expires: Timestamp,
    /// Files that cannot be part of a commit, and why. They are still in the worktree.
    pub unsaved: Option<String>,
    /// Whether someone has left a note that `context` has yet to show.
    pub unread_notes: bool,
}

pub async fn checkpoint(
    target: &Target,
    token: &str,
    progress: Progress,
    person: Person<'_>,
) -> Result<Answer<Checkpointed>> {
    if progress.open.len() > MAX_OPEN_POINTS {
        let message = format!("a checkpoint has at most {MAX_OPEN_POINTS} open points");
        return Err(Error::new(Code::Usage, message, "give the ones that matter most"));
    }
    let ticket = Ticket::find(target, token)?;
    once(&ticket.lp, person, json!(["checkpoint", token, progress]), async |request| {
        let driver = person.drop_in(&ticket.lp).await?;
        let words = |text: &String| (!text.trim().is_empty()).then(|| for_journal(&driver, text));
        let note = for_journal(&driver, &progress.note)?;
        let next = progress.next.as_ref().and_then(words).transpose()?;
        let open = progress.open.iter().filter_map(words).collect::<Result<_>>()?;
        let grip = ticket.grip_to_save(&driver, person).await?;
        let (commit, unsaved) =
            driver.save_progress(&grip).await?.map(|work| (work.commit, work.unsaved)).unwrap_or_default();
        let (Claim { holder, attempt, .. }, written) = (grip.claim.clone(), clock::now());
        let checkpoint = Checkpoint { author: holder, attempt, written, note, next, open, commit: commit.clone() };
        let expires = grip.claim.renewed(written);
        request.admit(&driver.store, [Event::Checkpointed { task: grip.task.clone(), checkpoint, expires }])?;
        let record = driver.store.record(&grip.task)?;
        let expires = record.claim().map_or(expires, |claim| claim.expires);
        Ok(Checkpointed { task: grip.task, commit, expires, unsaved, unread_notes: record.unread_note })
    })
    .await
}

#[derive(Debug, Default, Serialize)]
pub struct Submission {
    /// For the commit's message.
    pub summary: Option<String>,
    pub allow_test_changes: bool,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Landed {
    pub task: TaskId,
    pub attempt: u32,
    pub commit: CommitId,
    pub base: String,
}

/// Repeating a submit that has landed gives its commit again, as the first may have died before it could.
pub async fn submit(target: &Target, token: &str, how: Submission, person: Person<'_>) -> Result<Answer<Landed>> {
    let ticket = Ticket::find(target, token)?;
    let (lp, id, attempt) = (&ticket.lp, &ticket.task, ticket.claim.attempt);
    once(lp, person, json!(["submit", token, how]), async |request| {
        let driver = person.drop_in(lp).await?;
        let judge = async {
            let summary = said_if_any(how.summary.as_deref())?;
            let grip = ticket.grip_to_save(&driver, person).await?;
            let task = ticket.task(&driver.store)?;
            check_notes_are_read(&driver, id)?;
            let (allow_test_changes, expires) = (how.allow_test_changes, grip.claim.renewed(clock::now()));
            request
                .admit(&driver.store, [Event::Submitted { task: id.clone(), attempt, allow_test_changes, expires }])?;
            driver.submit(grip, &task, &summary.unwrap_or_default(), allow_test_changes).await
        };
        let verdict = judge.await;
        lp.wake_driver();
        // Whoever else saw the base move may have recorded the landing first, so the journal has the last word.
        match (ending(&driver.store, id, attempt)?, verdict) {
            (Some(Event::Landed { commit, .. }), _) => {
                Ok(Landed { task: id.clone(), attempt, commit, base: lp.refs.base_branch() })
            }
            (None, Err(error)) => Err(error),
            (None, Ok(Some(failure))) if failure.cause == Cause::Interrupted => {
                check_notes_are_read(&driver, id)?;
                Err(Error::refused(format!("the submit did not finish: {}", failure.summary), "submit again"))
            }
            (None, Ok(Some(failure))) => Err(not_landed(&ticket, &failure)),
            _ => Err(lost(&driver, id, attempt)),
        }
    })
    .await
}

fn check_notes_are_read(driver: &Driver<'_>, task: &TaskId) -> Result<()> {
    let record = driver.store.record(task)?;
    record.notes.last().filter(|_| record.unread_note).map_or(Ok(()), |note| {
        let message = format!("someone has left a note for `{task}` since you read its context:\n{note}");
        Err(Error::refused(message, "`nightloop context` shows every note; heed them, then submit again"))
    })
}

fn not_landed(ticket: &Ticket, failure: &Failure) -> Error {
    let log = ticket.lp.places.attempt_logs(&ticket.task, ticket.claim.attempt).join("gates.log");
    let next = match failure.cause {
        // No file conflicts: other work kept landing first.
        Cause::Conflict if failure.output.is_empty() => {
            format!("submit again, or first let the run finish with `{} stop --drain`", ticket.lp.program)
        }
        Cause::Conflict => {
            ticket.claim_again("a worktree on the present base, with your work and its conflicts laid out")
        }
        Cause::TestsChanged => "restore the tests; if they should change, a person adds --allow-test-changes".into(),
        Cause::Gate | Cause::Check | Cause::Setup => {
            format!(
                "mend it in {} and submit again; the whole output is in {}",
                ticket.worktree().display(),
                log.display()
            )
        }
        _ => format!("work in {}, then submit again", ticket.worktree().display()),
    };
    let message = format!("`{}` did not land, and is still yours: {}", ticket.task, failure.in_full());
    Error::new(Code::SubmitFailed, message, next)
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Released {
    pub task: TaskId,
    /// Where its work is kept; null if there is none.
    pub branch: Option<String>,
    /// Files that are not on that branch, and why. They are still in the worktree.
    pub unsaved: Option<String>,
    pub worktree: PathBuf,
}

pub async fn release(target: &Target, token: &str, person: Person<'_>) -> Result<Answer<Released>> {
    let ticket = Ticket::find(target, token)?;
    once(&ticket.lp, person, json!(["release", token]), async |request| {
        let driver = person.drop_in(&ticket.lp).await?;
        let mut unsaved = None;
        if !request.is_admitted() {
            let grip = ticket.grip(&driver, person).await?;
            unsaved =
                driver.end_claim(&grip, ClaimEnd::Released, |ended| request.admit(&driver.store, [ended])).await?;
        }
        ticket.lp.wake_driver();
        let branch = match ending(&driver.store, &ticket.task, ticket.claim.attempt)? {
            Some(Event::ClaimEnded { kept, .. }) => kept.map(|kept| kept.branch),
            _ => None,
        };
        Ok(Released { task: ticket.task.clone(), branch, unsaved, worktree: ticket.worktree() })
    })
    .await
}
