//! The morning report: what needs a person, what landed, what failed, and then the figures.

mod render;

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

pub use self::render::{Format, render};
use crate::clock::local;
use crate::model::attempt::Cause;
use crate::model::calendar::spoken;
use crate::model::experience::Threshold;
use crate::model::hold::Hold;
use crate::model::ids::{CommitId, TaskId};
use crate::model::metrics::Figure;
use crate::model::runners::RunnerRow;
use crate::model::stop::{Ending, StopReason};
use crate::model::timeline::Lane;

/// A report older than this is not last night's.
const STALE: SignedDuration = SignedDuration::from_hours(26);

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Report {
    #[serde(rename = "loop")]
    pub name: String,
    #[schemars(with = "String")]
    pub generated: Timestamp,
    /// What is wrong with the loop as a whole.
    pub attention: Vec<String>,
    /// When a scheduled run should last have started, if it did not.
    #[schemars(with = "Option<String>")]
    pub missed: Option<Timestamp>,
    /// As things stand now, whatever the period.
    pub held: Vec<HeldRow>,
    /// Landed commits with no verdict, whatever the period.
    pub unreviewed: usize,
    pub landed: Vec<LandedRow>,
    /// How many of those the source has not taken, rejected ones aside.
    pub unpromoted: usize,
    pub failed: Vec<FailedRow>,
    #[schemars(with = "std::collections::BTreeMap<String, Figure>")]
    pub metrics: IndexMap<&'static str, Figure>,
    pub thresholds: Vec<Threshold>,
    pub advice: Vec<String>,
    pub runs: Vec<RunRow>,
    #[serde(skip)]
    pub program: String,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct HeldRow {
    pub task: TaskId,
    pub title: String,
    #[serde(flatten)]
    pub hold: Hold,
    pub next: String,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct LandedRow {
    pub task: TaskId,
    pub title: String,
    pub attempt: u32,
    pub commit: CommitId,
    /// Null until a person gives a verdict.
    pub review: Option<&'static str>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct FailedRow {
    pub task: TaskId,
    pub attempt: u32,
    pub cause: Cause,
    pub summary: String,
    pub branch: Option<String>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct RunRow {
    pub run: i64,
    #[schemars(with = "String")]
    pub started: Timestamp,
    #[schemars(with = "String")]
    pub last_seen: Timestamp,
    #[serde(flatten)]
    pub ending: Ending,
    pub lanes: Vec<Lane>,
    pub runners: Vec<RunnerRow>,
}

pub fn missed_run(due: Timestamp) -> String {
    format!("The run scheduled for {} was missed: it never started.", local(due))
}

/// `last` is the last run's number, start and ending. `rejected` are tasks whose reverts have not landed.
pub fn attention(
    program: &str,
    last: Option<(i64, Timestamp, &Ending)>,
    missed: Option<Timestamp>,
    rejected: &[TaskId],
    now: Timestamp,
) -> Vec<String> {
    let mut lines: Vec<String> = missed
        .map(|due| format!("{} `{program} schedule` shows the entry and its log.", missed_run(due)))
        .into_iter()
        .collect();
    match last {
        None => lines.push("This loop has not run yet.".into()),
        Some((run, _, Ending::Died)) => {
            lines.push(format!("Run {run} died with no stop. The next run saves its work and carries on."))
        }
        Some((run, _, Ending::Failed { error, .. })) => lines.push(format!("Run {run} failed: {error}")),
        Some((run, _, Ending::Stopped { stop, .. }))
            if stop.reason.exit_code(false) != 0 && stop.reason != StopReason::NeedsHuman =>
        {
            lines.push(format!("Run {run} stopped, {}: {}", stop.reason, stop.detail));
        }
        Some(_) => {}
    }
    if let Some((_, _, Ending::Stopped { at, .. })) = last
        && missed.is_none()
        && now.duration_since(*at) > STALE
    {
        lines.push(format!(
            "Nothing has run for {}, so this is not last night's report.",
            spoken(now.duration_since(*at).as_secs_f64())
        ));
    }
    lines.extend(
        rejected
            .iter()
            .map(|task| format!("`{task}` was rejected and is still on the base, as its revert did not land.")),
    );
    lines
}
