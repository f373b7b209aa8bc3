//! The report's figures. Each is computed from the journal alone, and with no event to go by it is
//! unmeasured, never 0.

mod rates;
mod totals;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::Serialize;

use super::event::{Entry, Event, Step};
use super::ids::{CommitId, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Metric {
    Measured {
        value: serde_json::Number,
        /// How many attempts, tasks, commits, sessions or commands it rests on.
        sample: usize,
        /// What it leaves out or assumes, if anything.
        covers: Option<String>,
        estimate: bool,
    },
    Unmeasured {
        why: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Rate,
    Usd,
    Tokens,
    Seconds,
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Figure {
    #[serde(flatten)]
    pub metric: Metric,
    pub unit: Unit,
    pub meaning: &'static str,
    /// The kinds of event that it is computed from.
    pub events: &'static [&'static str],
}

fn unmeasured(why: &str) -> Metric {
    Metric::Unmeasured { why: why.into() }
}

fn measured(value: f64, sample: usize, otherwise: &str) -> Metric {
    match serde_json::Number::from_f64(value) {
        Some(value) if sample > 0 => Metric::Measured { value, sample, covers: None, estimate: false },
        _ => unmeasured(otherwise),
    }
}

/// Without what people did by day.
fn in_runs(period: &[Entry]) -> impl Iterator<Item = &Event> {
    period.iter().filter(|entry| entry.run.is_some()).map(|entry| &entry.event)
}

/// `period` is the entries of the runs reported on, `tried_before` the tasks that had already used
/// an attempt when it began, and `verdicts` whether a person accepted each commit that they reviewed.
pub fn figures(
    period: &[Entry],
    tried_before: &HashSet<TaskId>,
    verdicts: &HashMap<CommitId, bool>,
) -> IndexMap<&'static str, Figure> {
    let mut all = IndexMap::new();
    let mut add = |name, metric, unit, meaning, events| _ = all.insert(name, Figure { metric, unit, meaning, events });
    add(
        "gate_failure_rate",
        rates::gate_failures(period),
        Unit::Rate,
        "attempts that failed a gate, of those that a gate judged",
        &["gate_ran", "attempt_failed"][..],
    );
    add(
        "first_try_rate",
        rates::first_tries(period, tried_before),
        Unit::Rate,
        "tasks that landed at once, of those that had their first verdict",
        &["landed", "attempt_failed"],
    );
    add(
        "human_rejection_rate",
        rates::rejections(period, verdicts),
        Unit::Rate,
        "commits that a person rejected, of those that one reviewed",
        &["landed", "reviewed"],
    );
    add("cost_usd", totals::cost(period), Unit::Usd, "cost at list price, whatever the plan", &["session_ended"]);
    add(
        "tokens",
        totals::tokens(period),
        Unit::Tokens,
        "input, output, cache reads and cache writes",
        &["session_ended"],
    );
    add(
        "run_seconds",
        totals::run_seconds(period),
        Unit::Seconds,
        "from start to stop",
        &["run_started", "run_stopped"],
    );
    let in_sessions = totals::session_seconds(period);
    add("session_seconds", in_sessions, Unit::Seconds, "in sessions, summed over workers", &["session_ended"]);
    let in_gates = totals::step_seconds(period, |step| step != Step::Setup, "no gate or check ran");
    add("gate_seconds", in_gates, Unit::Seconds, "in gates, checks and the hook", &["gate_ran"]);
    let in_setup = totals::step_seconds(period, |step| step == Step::Setup, "no setup ran");
    add("setup_seconds", in_setup, Unit::Seconds, "in setup", &["gate_ran"]);
    let waiting = totals::waiting_seconds(period);
    add("waiting_seconds", waiting, Unit::Seconds, "waiting out usage limits and outages", &["waited"]);
    all.extend(rates::of_stages(period));
    all
}
