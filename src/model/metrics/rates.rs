//! How often things passed and failed.

use std::collections::{HashMap, HashSet};

use super::{Figure, Metric, Unit, in_runs, measured};
use crate::model::attempt::Cause;
use crate::model::event::{Entry, Event, Step, Subject};
use crate::model::ids::{CommitId, TaskId};
use crate::model::stage::Part;

fn rate(hits: usize, sample: usize, otherwise: &str) -> Metric {
    measured(hits as f64 / sample as f64, sample, otherwise)
}

pub fn gate_failures(period: &[Entry]) -> Metric {
    let gated: HashSet<_> = in_runs(period)
        .filter(|event| {
            matches!(event, Event::GateRan(run) if matches!(run.step, Step::Gate | Step::Hook) && run.subject == Subject::Candidate)
        })
        .map(|event| (event.task(), event.attempt()))
        .collect();
    let failed = in_runs(period)
        .filter(|event| matches!(event, Event::AttemptFailed { failure, .. } if failure.cause == Cause::Gate));
    let failed = failed.filter(|event| gated.contains(&(event.task(), event.attempt()))).count();
    rate(failed, gated.len(), "no gate judged an attempt")
}

pub fn first_tries(period: &[Entry], tried_before: &HashSet<TaskId>) -> Metric {
    let is_no_try = |event: &&Event| {
        matches!(event, Event::AttemptStarted { role: Part::Plan | Part::Security, .. } | Event::Submitted { .. })
    };
    let no_tries: HashSet<_> = period
        .iter()
        .map(|entry| &entry.event)
        .filter(is_no_try)
        .map(|event| (event.task(), event.attempt()))
        .collect();
    // A task that was rejected after it landed has a first try again.
    let (mut tried, mut first_tries): (HashSet<&TaskId>, Vec<(&TaskId, bool)>) =
        (tried_before.iter().collect(), Vec::new());
    for entry in period {
        match &entry.event {
            event if no_tries.contains(&(event.task(), event.attempt())) => {}
            Event::Landed { task, .. } if !tried.remove(task) => first_tries.push((task, true)),
            Event::AttemptFailed { task, failure, .. } if failure.cause.uses_attempt() && tried.insert(task) => {
                first_tries.push((task, false))
            }
            Event::AttemptsRefunded { task, .. } if !tried_before.contains(task) && tried.remove(task) => {
                first_tries.retain(|(of, landed)| *of != task || *landed)
            }
            _ => {}
        }
    }
    rate(first_tries.iter().filter(|(_, landed)| *landed).count(), first_tries.len(), "no task had its first verdict")
}

pub fn rejections(period: &[Entry], verdicts: &HashMap<CommitId, bool>) -> Metric {
    let landed: Vec<&CommitId> = period
        .iter()
        .filter_map(|entry| if let Event::Landed { commit, .. } = &entry.event { Some(commit) } else { None })
        .collect();
    let reviewed: Vec<bool> = landed.iter().filter_map(|commit| verdicts.get(*commit).copied()).collect();
    let mut rejections = rate(
        reviewed.iter().filter(|accepted| !**accepted).count(),
        reviewed.len(),
        if landed.is_empty() { "nothing landed" } else { "nobody has reviewed what landed" },
    );
    if let Metric::Measured { covers, .. } = &mut rejections {
        *covers = (reviewed.len() < landed.len())
            .then(|| format!("{} of {} landed commits; nobody has reviewed the rest", reviewed.len(), landed.len()));
    }
    rejections
}

/// Each stage's rate of refusals, over the verdicts that it gave.
pub fn of_stages(period: &[Entry]) -> [(&'static str, Figure); 5] {
    let figure = |is_refusal: fn(&Event) -> Option<bool>, otherwise, meaning, events| {
        let verdicts: Vec<bool> = period.iter().filter_map(|entry| is_refusal(&entry.event)).collect();
        let metric = rate(verdicts.iter().filter(|refused| **refused).count(), verdicts.len(), otherwise);
        Figure { metric, unit: Unit::Rate, meaning, events }
    };
    [
        (
            "review_failure_rate",
            figure(
                |event| match event {
                    Event::ReviewEnded { passed, .. } => Some(!passed),
                    _ => None,
                },
                "no reviewer gave a verdict",
                "reviews that sent the work back, of those that gave a verdict",
                &["review_ended"][..],
            ),
        ),
        (
            "contract_failure_rate",
            figure(
                |event| match event {
                    Event::ContractChecked { met, .. } => Some(!met),
                    _ => None,
                },
                "no task was checked against `require`",
                "tasks that lacked a required field, of those checked",
                &["contract_checked"],
            ),
        ),
        (
            "plan_failure_rate",
            figure(
                |event| match event {
                    Event::PlanChecked { valid, .. } => Some(!valid),
                    _ => None,
                },
                "no planner replied",
                "plans sent back as not valid, of those given",
                &["plan_checked"],
            ),
        ),
        (
            "milestone_failure_rate",
            figure(
                |event| match event {
                    Event::MilestoneGated { passed, .. } => Some(!passed),
                    _ => None,
                },
                "no milestone gate ran",
                "milestones found red, of those gated",
                &["milestone_gated"],
            ),
        ),
        (
            "security_finding_rate",
            figure(
                |event| match event {
                    Event::Audited { findings, .. } => Some(!findings.is_empty()),
                    _ => None,
                },
                "no audit ended",
                "audits with a finding, of those that ended",
                &["audited"],
            ),
        ),
    ]
}
