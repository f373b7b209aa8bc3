//! A person's hold on a task by day, and what may happen while it lasts.
//!
//! A claim takes an attempt number, which is never given out again. Every later event of the claim
//! names that number, so once the claim has ended the store refuses them all.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::attempt::{Cause, Failure};
use super::event::Event;
use super::ids::{CommitId, digest};
use super::record::{OutOfTurn, Phase, Record, Review};
use super::task::Task;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Claim {
    pub holder: String,
    pub epoch: u32,
    pub attempt: u32,
    /// From [`token_digest`]. The token itself is stored nowhere.
    pub token_digest: String,
    /// From [`task_digest`], as the task was when it was claimed.
    pub task_digest: String,
    /// How far each sign of life puts off `expires`.
    #[schemars(with = "String")]
    pub ttl: SignedDuration,
    #[schemars(with = "String")]
    pub expires: Timestamp,
    /// The commit that a submit has begun to land. Whether it did is for git to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landing: Option<CommitId>,
}

/// Its author's account of the work so far, which nothing has verified.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Checkpoint {
    pub author: String,
    pub attempt: u32,
    #[schemars(with = "String")]
    pub written: Timestamp,
    pub note: String,
    pub next: Option<String>,
    pub open: Vec<String>,
    /// The files as they were; `None` if they were the base's.
    pub commit: Option<CommitId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClaimEnd {
    #[strum(to_string = "was released")]
    Released,
    #[strum(to_string = "expired")]
    Expired,
    #[strum(to_string = "was taken over")]
    TakenOver,
    #[strum(to_string = "was ended by a hold")]
    Held,
    /// Its worktree could not be made, so nobody was ever given the token.
    #[strum(to_string = "was not completed")]
    Unfinished,
}

const TOKEN_PREFIX: &str = "nlc_";

/// `secret` is 32 hex digits.
pub fn token(secret: &str) -> String {
    format!("{TOKEN_PREFIX}{secret}")
}

/// For text that goes into the journal, as an agent may well quote its token in a note.
pub fn without_tokens(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("{TOKEN_PREFIX}[0-9a-f]{{32}}")).expect("the pattern is part of the program")
    });
    TOKEN.replace_all(text, "[masked]").into_owned()
}

pub fn token_digest(token: &str) -> String {
    digest(["claim", token])
}

/// Covers what the work is and how it is judged, and not when its turn comes.
pub fn task_digest(task: &Task) -> String {
    let Task { title, description, accept, check, scope, needs, changes_tests, mark, .. } = task;
    digest([serde_json::json!([title, description, accept, check, scope, needs, changes_tests, mark]).to_string()])
}

impl Claim {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires <= now
    }

    /// When it expires after a sign of life at `now`.
    pub fn renewed(&self, now: Timestamp) -> Timestamp {
        expiry(now, self.ttl)
    }
}

pub fn expiry(now: Timestamp, ttl: SignedDuration) -> Timestamp {
    now.checked_add(ttl).unwrap_or(Timestamp::MAX)
}

impl ClaimEnd {
    /// What the branch that keeps the claim's work says of it.
    pub fn as_failure(self, holder: &str) -> Failure {
        Cause::Interrupted.failure(format!("the claim of {holder} {self}"))
    }
}

impl Record {
    pub fn claim(&self) -> Option<&Claim> {
        if let Phase::Claimed(claim) = &self.phase { Some(claim) } else { None }
    }

    /// The phase after `claim` is made on an open task.
    pub(super) fn begin_claim(&mut self, claim: &Claim) -> Result<Phase, OutOfTurn> {
        if claim.attempt <= self.sessions || claim.epoch != self.epoch + 1 {
            return Err(OutOfTurn);
        }
        (self.sessions, self.epoch, self.resume, self.unread_note) = (claim.attempt, claim.epoch, false, false);
        Ok(Phase::Claimed(Box::new(claim.clone())))
    }

    /// The phase after `event` happens under `claim`. Nothing here uses one of the night's attempts.
    pub(super) fn under_claim(&mut self, mut claim: Box<Claim>, event: &Event) -> Result<Phase, OutOfTurn> {
        let is_own = event.attempt() == Some(claim.attempt);
        match event {
            Event::Told { note, .. } => {
                self.notes.push(note.clone());
                self.unread_note = true;
            }
            Event::DoneFound { attempt, commit, .. } => {
                self.sessions = self.sessions.max(*attempt);
                return Ok(self.finish(commit, (*attempt > 0).then_some(Review::Awaited)));
            }
            // Each run files an open repair again, and its holder goes on with it as it was.
            Event::TaskFiled { .. } => {}
            Event::DoneByHand { commit, .. } => return Ok(self.finish(commit, None)),
            _ if !is_own => return Err(OutOfTurn),
            Event::NotesRead { notes, .. } => self.unread_note &= *notes < self.notes.len(),
            Event::Checkpointed { checkpoint, expires, .. } => {
                (self.checkpoint, claim.expires) = (Some(checkpoint.clone()), *expires);
            }
            Event::Submitted { expires, .. } => claim.expires = *expires,
            Event::SubmitFailed { failure, expires, .. } => {
                (claim.landing, claim.expires) = (None, *expires);
                if failure.cause.concerns_task() && failure.cause != Cause::NoChange {
                    self.failure = Some(failure.clone());
                }
            }
            // Work does not land over a note that its author has not been shown.
            Event::LandingStarted { commit, .. } if !self.unread_note => claim.landing = Some(commit.clone()),
            Event::Landed { commit, .. } => return Ok(self.finish(commit, Some(Review::Awaited))),
            Event::ClaimEnded { kept, .. } => {
                self.work = kept.clone().or(self.work.take());
                return Ok(Phase::Open);
            }
            _ => return Err(OutOfTurn),
        }
        Ok(Phase::Claimed(claim))
    }
}
