//! Short ways to write a journal.

use nightloop::model::attempt::Cause;
use nightloop::model::claim::Claim;
use nightloop::model::event::{Entry, Event, GateRun, Kept, Step, Subject};
use nightloop::model::hold::{Hold, HoldReason};
use nightloop::model::ids::{CommitId, ProcessId};
use nightloop::model::record::{Record, Records};
use nightloop::model::stage::Part;
use nightloop::model::usage::{Tokens, Usage};

use crate::{at, id};

pub fn commit(task: &str, attempt: u32) -> CommitId {
    CommitId::new(format!("{task}-{attempt}"))
}

pub fn kept(task: &str, attempt: u32) -> Kept {
    Kept { attempt, branch: format!("{task}/{attempt}"), commit: commit(task, attempt) }
}

pub fn usage(tokens: Option<u64>, cost_usd: Option<f64>) -> Usage {
    Usage { tokens: tokens.map(|input| Tokens { input, ..Tokens::default() }), cost_usd, ..Usage::default() }
}

pub fn run_started() -> Event {
    let driver = ProcessId { pid: 2, started: 0, realm: String::new() };
    let [source, rules, sandbox] = Default::default();
    Event::RunStarted { driver, source, rules, sandbox, workers: 1, until: None }
}

pub fn started(task: &str, attempt: u32) -> Event {
    started_as(task, attempt, Part::Implement, 0)
}

pub fn started_as(task: &str, attempt: u32, role: Part, worker: usize) -> Event {
    let base = CommitId::new("base");
    Event::AttemptStarted { task: id(task), attempt, worker, node: None, role, agent: "agent".into(), base }
}

pub fn session(task: &str, attempt: u32, role: Part, seconds: f64, usage: Usage) -> Event {
    Event::SessionEnded { task: id(task), attempt, role, seconds, usage, summary: String::new(), denied: Vec::new() }
}

/// A gate that passed on the attempt's candidate, in one second.
pub fn gate(task: &str, attempt: u32) -> GateRun {
    GateRun {
        task: Some(id(task)),
        attempt: Some(attempt),
        step: Step::Gate,
        name: "test".into(),
        subject: Subject::Candidate,
        commit: commit(task, attempt),
        lane: "gate".into(),
        passed: true,
        seconds: 1.0,
        reused: false,
    }
}

pub fn review_started(task: &str, attempt: u32) -> Event {
    Event::ReviewStarted { task: id(task), attempt, agent: "agent".into(), lane: "gate".into(), about_tests: false }
}

pub fn landing(task: &str, attempt: u32) -> Event {
    Event::LandingStarted { task: id(task), attempt, commit: commit(task, attempt) }
}

pub fn landed(task: &str, attempt: u32) -> Event {
    Event::Landed { task: id(task), attempt, commit: commit(task, attempt) }
}

/// With its work kept.
pub fn failed(task: &str, attempt: u32, cause: Cause) -> Event {
    let failure = cause.failure("it failed");
    Event::AttemptFailed { task: id(task), attempt, failure, kept: Some(kept(task, attempt)) }
}

pub fn held(task: &str, reason: HoldReason) -> Event {
    Event::Held { task: id(task), hold: Hold { reason, detail: String::new() } }
}

pub fn told(task: &str) -> Event {
    Event::Told { task: id(task), note: "mind the gap".into() }
}

pub fn refunded(task: &str, attempts: u32) -> Event {
    Event::AttemptsRefunded { task: id(task), attempts }
}

pub fn reviewed(task: &str, attempt: u32, accepted: bool) -> Event {
    Event::Reviewed { task: id(task), commit: commit(task, attempt), accepted, why: None }
}

pub fn reverted(task: &str, ticked: bool) -> Event {
    Event::Reverted { task: id(task), commit: CommitId::new("revert"), ticked, why: "it is wrong".into() }
}

pub fn found(task: &str, attempt: u32) -> Event {
    Event::DoneFound { task: id(task), attempt, commit: commit(task, attempt) }
}

pub fn planned(task: &str, attempt: Option<u32>, parts: &[&str]) -> Event {
    Event::Planned { task: id(task), attempt, parts: parts.iter().copied().map(id).collect() }
}

/// For a minute, from second 0.
pub fn claim(epoch: u32, attempt: u32) -> Claim {
    let [holder, token_digest, task_digest] = Default::default();
    let ttl = jiff::SignedDuration::from_mins(1);
    Claim { holder, epoch, attempt, token_digest, task_digest, ttl, expires: at(60), landing: None }
}

pub fn claimed(task: &str, epoch: u32, attempt: u32) -> Event {
    Event::Claimed { task: id(task), claim: claim(epoch, attempt) }
}

/// What `events`, which must all be in turn, make of their tasks.
#[track_caller]
pub fn records(events: &[Event]) -> Records {
    let mut records = Records::new();
    for event in events {
        let record = records.entry(event.task().unwrap().clone()).or_default();
        assert!(record.apply(event).is_ok(), "{event:?} was refused by {record:?}");
    }
    records
}

/// The same, for one task.
#[track_caller]
pub fn record(events: &[Event]) -> Record {
    records(events).into_values().next().unwrap_or_default()
}

/// Whether `event` may follow `events`. If not, it must change nothing.
#[track_caller]
pub fn may_follow(events: &[Event], event: &Event) -> bool {
    let mut after = record(events);
    let is_taken = after.apply(event).is_ok();
    assert!(is_taken || after == record(events), "{event:?} was refused, and yet left {after:?}");
    is_taken
}

/// One run's entries, a second apart.
pub fn entries(events: impl IntoIterator<Item = Event>) -> Vec<Entry> {
    (0..).zip(events).map(|(seq, event)| Entry { seq, at: at(seq), run: Some(1), event }).collect()
}
