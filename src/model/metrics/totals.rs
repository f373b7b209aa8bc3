//! Where the money and the time went.

use std::collections::HashMap;

use super::{Metric, in_runs, measured, unmeasured};
use crate::model::event::{Entry, Event, Step};
use crate::model::usage::Usage;

fn total(values: impl Iterator<Item = f64>, otherwise: &str) -> Metric {
    let (sum, sample) = values.fold((0.0, 0), |(sum, sample), value| (sum + value, sample + 1));
    measured(sum, sample, otherwise)
}

/// The seconds and the usage of each that ended.
fn sessions(period: &[Entry]) -> impl Iterator<Item = (f64, &Usage)> {
    in_runs(period).filter_map(|event| {
        if let Event::SessionEnded { seconds, usage, .. } = event { Some((*seconds, usage)) } else { None }
    })
}

pub fn cost(period: &[Entry]) -> Metric {
    let priced: Vec<&Usage> =
        sessions(period).map(|(_, usage)| usage).filter(|usage| usage.cost_usd.is_some()).collect();
    let cost = (priced.iter().filter_map(|usage| usage.cost_usd).sum::<f64>() * 1e9).round() / 1e9;
    let estimated = priced.iter().filter(|usage| usage.estimated).count();
    spend(period, serde_json::Number::from_f64(cost), &priced, estimated, "its cost")
}

pub fn tokens(period: &[Entry]) -> Metric {
    let counted: Vec<&Usage> =
        sessions(period).map(|(_, usage)| usage).filter(|usage| usage.tokens.is_some()).collect();
    let tokens =
        counted.iter().filter_map(|usage| usage.tokens).fold(0_u64, |sum, tokens| sum.saturating_add(tokens.total()));
    spend(period, Some(tokens.into()), &counted, 0, "its tokens")
}

pub fn session_seconds(period: &[Entry]) -> Metric {
    total(sessions(period).map(|(seconds, _)| seconds), "no session ended")
}

pub fn step_seconds(period: &[Entry], wanted: fn(Step) -> bool, otherwise: &str) -> Metric {
    let seconds = in_runs(period).filter_map(|event| match event {
        Event::GateRan(run) if wanted(run.step) && !run.reused => Some(run.seconds),
        _ => None,
    });
    total(seconds, otherwise)
}

pub fn waiting_seconds(period: &[Entry]) -> Metric {
    let waits = in_runs(period)
        .filter_map(|event| if let Event::Waited { seconds, .. } = event { Some(*seconds) } else { None });
    total(waits, "no wait was recorded")
}

pub fn run_seconds(period: &[Entry]) -> Metric {
    let starts: HashMap<_, _> = period
        .iter()
        .filter(|entry| matches!(entry.event, Event::RunStarted { .. }))
        .map(|entry| (entry.run, entry.at))
        .collect();
    let ends = period.iter().filter(|entry| matches!(entry.event, Event::RunStopped { .. } | Event::RunFailed { .. }));
    let mut nights = total(
        ends.filter_map(|end| Some(end.at.duration_since(*starts.get(&end.run)?).as_secs_f64())),
        "no run has recorded its end",
    );
    if let Metric::Measured { sample, covers, .. } = &mut nights {
        *covers =
            (*sample < starts.len()).then(|| format!("{sample} of {} runs; the rest recorded no end", starts.len()));
    }
    nights
}

/// A sum over the sessions that reported it, saying how many of those started that is.
fn spend(
    period: &[Entry],
    value: Option<serde_json::Number>,
    reporting: &[&Usage],
    estimated: usize,
    what: &str,
) -> Metric {
    let started = in_runs(period)
        .filter(|event| matches!(event, Event::AttemptStarted { .. } | Event::ReviewStarted { .. }))
        .count()
        .max(sessions(period).count());
    let Some(value) = value.filter(|_| !reporting.is_empty()) else {
        return unmeasured(&if started == 0 { "no session ran".into() } else { format!("no session reported {what}") });
    };
    let partial = reporting.iter().filter(|usage| usage.partial).count();
    let caveats = [
        (reporting.len() < started)
            .then(|| format!("{} of {started} sessions; the rest did not report", reporting.len())),
        (partial > 0).then(|| format!("{partial} cut off, and counted up to their last report")),
        (estimated > 0).then(|| format!("{estimated} estimated from `prices`")),
    ];
    let covers = caveats.into_iter().flatten().reduce(|all, caveat| format!("{all}; {caveat}"));
    Metric::Measured { value, sample: reporting.len(), covers, estimate: estimated > 0 }
}
