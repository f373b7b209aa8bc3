//! `show`: a task, and each of its attempts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::Target;
use super::tasks::TaskRow;
use crate::error::Result;
use crate::loops::Loop;
use crate::model::attempt::{Cause, Failure};
use crate::model::board::State;
use crate::model::claim::Checkpoint;
use crate::model::event::{Entry, Event, GateRun, Kept};
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::Review;
use crate::model::stage::Part;
use crate::model::task::Task;
use crate::model::usage::Usage;
use crate::store::{Filter, Store};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Shown {
    #[serde(flatten)]
    pub row: TaskRow,
    pub description: String,
    pub accept: Vec<String>,
    pub check: Option<String>,
    pub scope: Vec<String>,

    pub notes: Vec<String>,
    /// Null once the landed commit is accepted, and if there is none.
    pub review: Option<Review>,
    /// Its author's own account, which nothing has verified.
    pub checkpoint: Option<Checkpoint>,
    pub history: Vec<AttemptRow>,
}

/// What the journal does not have is null.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct AttemptRow {
    pub attempt: u32,
    pub run: Option<i64>,
    pub role: Part,
    pub agent: Option<String>,
    /// The runner and its node; null on this machine.
    pub node: Option<String>,
    #[schemars(with = "Option<String>")]
    pub started: Option<Timestamp>,
    pub seconds: Option<f64>,
    #[serde(flatten)]
    pub usage: Usage,
    /// The agent's own account, which nothing has verified.
    pub summary: Option<String>,
    pub gates: Vec<GateRun>,
    pub reviews: Vec<ReviewRow>,
    /// What a planner or an auditor came to, in place of a commit.
    pub outcome: Option<String>,
    pub landed: Option<CommitId>,
    pub failure: Option<Failure>,
    pub branch: Option<String>,
    /// The commit on `branch`.
    pub kept: Option<CommitId>,
    pub logs: PathBuf,
}

/// A reviewer's session on an attempt.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct ReviewRow {
    pub agent: String,
    /// It was asked only whether the changes to tests are called for.
    pub about_tests: bool,
    pub seconds: Option<f64>,
    #[serde(flatten)]
    pub usage: Usage,
    /// Null if it gave no verdict.
    pub passed: Option<bool>,
    pub findings: Vec<String>,
}

impl ReviewRow {
    /// Its name among the attempt's logs.
    pub fn log(about_tests: bool) -> &'static str {
        if about_tests { "review-tests.log" } else { "review.log" }
    }
}

pub async fn show(target: &Target, id: &str) -> Result<Shown> {
    target.with_task(id).await?.look().await?.task(id)
}

pub(super) fn shown(lp: &Loop, store: &Store, task: &Task, state: &State) -> Result<Shown> {
    let record = store.record(&task.id)?;
    let row = TaskRow::new(lp, task, state, &record);
    // A check run on the base is filed under a session that may never have started.
    let history =
        attempts(lp, store, &task.id)?.into_values().filter(|attempt| attempt.attempt <= row.sessions).collect();
    Ok(Shown {
        row,
        description: task.description.clone(),
        accept: task.accept.clone(),
        check: task.check.clone(),
        scope: task.scope.clone(),

        notes: record.notes,
        review: record.review,
        checkpoint: record.checkpoint,
        history,
    })
}

/// By their numbers.
pub(super) fn attempts(lp: &Loop, store: &Store, task: &TaskId) -> Result<BTreeMap<u32, AttemptRow>> {
    let mut attempts: BTreeMap<u32, AttemptRow> = BTreeMap::new();
    for entry in store.entries(&Filter::task(task))? {
        let Some(attempt) = entry.event.attempt() else { continue };
        let new = || AttemptRow { attempt, logs: lp.places.attempt_logs(task, attempt), ..AttemptRow::default() };
        attempts.entry(attempt).or_insert_with(new).learn(entry);
    }
    Ok(attempts)
}

impl AttemptRow {
    fn learn(&mut self, entry: Entry) {
        match entry.event {
            Event::AttemptStarted { agent, role, node, .. } => {
                self.node = node;
                (self.agent, self.role, self.started, self.run) = (Some(agent), role, Some(entry.at), entry.run)
            }
            Event::Claimed { claim, .. } => {
                (self.agent, self.started) = (Some(format!("claim of {}", claim.holder)), Some(entry.at))
            }
            Event::SubmitFailed { failure, .. } => self.failure = Some(failure),
            Event::ClaimEnded { why, kept, .. } => {
                self.failure.get_or_insert_with(|| Cause::Interrupted.failure(format!("the claim {why}")));
                self.keep(kept);
            }
            Event::Planned { parts, .. } => self.outcome = Some(format!("tasks planned: {}", parts.len())),
            Event::Audited { new, .. } => self.outcome = Some(format!("new findings: {new}")),
            Event::ReviewStarted { agent, about_tests, .. } => {
                self.reviews.push(ReviewRow { agent, about_tests, ..ReviewRow::default() })
            }
            Event::SessionEnded { role: Part::Review, seconds, usage, .. } => {
                if let Some(review) = self.reviews.last_mut() {
                    (review.seconds, review.usage) = (Some(seconds), usage);
                }
            }
            Event::ReviewEnded { passed, findings, .. } => {
                if let Some(review) = self.reviews.last_mut() {
                    (review.passed, review.findings) = (Some(passed), findings);
                }
            }
            Event::SessionEnded { seconds, usage, summary, .. } => {
                (self.seconds, self.usage, self.summary) = (Some(seconds), usage, Some(summary))
            }
            Event::GateRan(run) => self.gates.push(run),
            Event::Landed { commit, .. } => (self.landed, self.failure) = (Some(commit), None),
            Event::AttemptFailed { failure, kept, .. } => {
                self.failure = Some(failure);
                self.keep(kept);
            }
            Event::AttemptFound { kept, .. } => self.keep(Some(kept)),
            _ => {}
        }
    }

    fn keep(&mut self, kept: Option<Kept>) {
        if let Some(kept) = kept {
            (self.branch, self.kept) = (Some(kept.branch), Some(kept.commit));
        }
    }
}
