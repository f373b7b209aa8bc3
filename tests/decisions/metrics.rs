//! The report's figures, from journals that are small enough to count by eye.

use std::collections::{HashMap, HashSet};

use nightloop::model::attempt::Cause;
use nightloop::model::event::{Entry, Event, GateRun, Step, Subject};
use nightloop::model::metrics::{Metric, figures};
use nightloop::model::stage::Part;
use nightloop::model::stop::StopReason;
use nightloop::model::usage::Usage;

use crate::events::*;
use crate::{at, id, words};

/// Such as `0.5 of 4`, with `~` for an estimate and what it covers in brackets; or why it is unmeasured.
pub fn said(metric: &Metric) -> String {
    match metric {
        Metric::Unmeasured { why } => why.clone(),
        Metric::Measured { value, sample, covers, estimate } => {
            let covers = covers.as_ref().map(|covers| format!(" ({covers})")).unwrap_or_default();
            format!("{}{} of {sample}{covers}", if *estimate { "~" } else { "" }, value.as_f64().unwrap())
        }
    }
}

fn of_entries(name: &str, period: &[Entry]) -> String {
    said(&figures(period, &HashSet::from([id("tried")]), &HashMap::new())[name].metric)
}

/// The task `tried` had used an attempt before these events.
fn figure(name: &str, events: &[Event]) -> String {
    of_entries(name, &entries(events.to_vec()))
}

fn paid(usage: Usage) -> Event {
    session("a", 1, Part::Implement, 1.0, usage)
}

#[test]
fn with_no_event_to_go_by_nothing_is_measured() {
    let all = figures(&[], &HashSet::new(), &HashMap::new());
    assert_eq!(all.len(), 15);
    assert!(all.values().all(|figure| matches!(figure.metric, Metric::Unmeasured { .. })), "{all:?}");
}

#[test]
fn the_gate_failure_rate_is_over_attempts_that_a_gate_or_the_hook_judged() {
    let journal = [
        Event::GateRan(gate("twice", 1)),
        Event::GateRan(gate("twice", 1)),
        failed("twice", 1, Cause::Gate),
        Event::GateRan(gate("twice", 2)),
        landed("twice", 2),
        Event::GateRan(GateRun { step: Step::Hook, ..gate("hooked", 1) }),
        Event::GateRan(gate("sent-back", 1)),
        failed("sent-back", 1, Cause::Review),
        // No gate judged the work of these three.
        Event::GateRan(GateRun { step: Step::Check, ..gate("checked", 1) }),
        Event::GateRan(GateRun { subject: Subject::Base, ..gate("base", 1) }),
        failed("unjudged", 1, Cause::Gate),
    ];
    assert_eq!(figure("gate_failure_rate", &journal), "0.25 of 4");
}

#[test]
fn a_first_try_is_a_tasks_first_used_attempt() {
    let gate = |task, attempt| failed(task, attempt, Cause::Gate);
    let submitted = Event::Submitted { task: id("a"), attempt: 1, allow_test_changes: false, expires: at(0) };
    let none = "no task had its first verdict";
    for (journal, rate) in [
        (vec![gate("a", 1), gate("a", 2), landed("a", 3), landed("b", 1)], "0.5 of 2"),
        (vec![failed("a", 1, Cause::Outage), failed("a", 2, Cause::Conflict), landed("a", 3)], "1 of 1"),
        (vec![gate("tried", 2), landed("tried", 3)], none),
        (vec![started_as("a", 1, Part::Plan, 0), failed("a", 1, Cause::Reply)], none),
        (vec![submitted, landed("a", 1)], none),
        // A refunded attempt was no try, and takes back nothing else.
        (vec![gate("b", 1), gate("a", 1), refunded("a", 1), landed("a", 2)], "0.5 of 2"),
        (vec![landed("a", 1), reverted("a", false), gate("a", 2), refunded("a", 1)], "1 of 1"),
        (vec![gate("tried", 2), refunded("tried", 1), landed("tried", 3)], none),
        (vec![gate("a", 1), landed("a", 2), refunded("a", 1)], "0 of 1"),
    ] {
        assert_eq!(figure("first_try_rate", &journal), rate, "{journal:?}");
    }
}

#[test]
fn a_commit_that_nobody_looked_at_is_no_approval() {
    let rate = |tasks: &str| {
        let verdicts = [("a", true), ("b", true), ("c", true), ("bad", false), ("earlier", false)];
        let verdicts = verdicts.map(|(task, accepted)| (commit(task, 1), accepted)).into();
        let period = entries(words(tasks).iter().map(|task| landed(task, 1)));
        said(&figures(&period, &HashSet::new(), &verdicts)["human_rejection_rate"].metric)
    };
    assert_eq!(rate("a b c bad"), "0.25 of 4");
    assert_eq!(rate("a unseen"), "0 of 1 (1 of 2 landed commits; nobody has reviewed the rest)");
    assert_eq!(rate("unseen"), "nobody has reviewed what landed");
}

#[test]
fn spend_says_what_it_leaves_out_and_what_it_assumes() {
    let (dime, silent) = (usage(Some(10), Some(0.1)), usage(None, None));
    let cost = |journal: &[Event]| figure("cost_usd", journal);
    assert_eq!(cost(&[paid(dime), paid(dime), paid(dime)]), "0.3 of 3");
    assert_eq!(cost(&[paid(Usage { estimated: true, ..dime })]), "~0.1 of 1 (1 estimated from `prices`)");
    assert_eq!((cost(&[]), cost(&[paid(silent)])), ("no session ran".into(), "no session reported its cost".into()));
    assert_eq!(
        figure(
            "tokens",
            &[
                started("a", 1),
                started("b", 1),
                review_started("a", 1),
                paid(dime),
                paid(Usage { partial: true, ..dime })
            ]
        ),
        "20 of 2 (2 of 3 sessions; the rest did not report; 1 cut off, and counted up to their last report)"
    );
}

#[test]
fn time_is_summed_by_what_it_went_on_and_a_reused_verdict_took_none() {
    let ran = |step, seconds, reused| Event::GateRan(GateRun { step, seconds, reused, ..gate("a", 1) });
    let journal = [
        ran(Step::Gate, 2.0, false),
        ran(Step::Check, 3.0, false),
        ran(Step::Gate, 100.0, true),
        ran(Step::Setup, 7.0, false),
        session("a", 1, Part::Implement, 20.0, Usage::default()),
        session("a", 1, Part::Review, 30.0, Usage::default()),
        Event::Waited { seconds: 60.0, why: String::new() },
    ];
    let seconds = ["gate", "setup", "session", "waiting"].map(|what| figure(&format!("{what}_seconds"), &journal));
    assert_eq!(seconds, ["5 of 2", "7 of 1", "50 of 2", "60 of 1"]);

    let by_day: Vec<Entry> = entries(journal).into_iter().map(|entry| Entry { run: None, ..entry }).collect();
    assert_eq!(of_entries("gate_seconds", &by_day), "no gate or check ran");
}

#[test]
fn a_run_that_died_has_no_length() {
    let entry = |run, second, event| Entry { seq: second, at: at(second), run: Some(run), event };
    let stopped = Event::RunStopped { stop: StopReason::AllDone.because("") };
    let period = [entry(1, 10, run_started()), entry(1, 70, stopped), entry(2, 100, run_started())];
    assert_eq!(of_entries("run_seconds", &period[..2]), "60 of 1");
    assert_eq!(of_entries("run_seconds", &period), "60 of 1 (1 of 2 runs; the rest recorded no end)");
    assert_eq!(of_entries("run_seconds", &period[2..]), "no run has recorded its end");
}

#[test]
fn each_stages_rate_is_its_refusals_over_its_verdicts() {
    let verdicts = |passed: bool| {
        let (task, findings) = (id("a"), words(if passed { "" } else { "a-finding" }));
        [
            Event::ReviewEnded { task: task.clone(), attempt: 1, about_tests: false, passed, findings: Vec::new() },
            Event::ContractChecked { task: task.clone(), met: passed },
            Event::PlanChecked { task: task.clone(), attempt: 1, valid: passed },
            Event::MilestoneGated { milestone: None, commit: commit("a", 1), passed },
            Event::Audited { task, attempt: 1, findings, new: 0 },
        ]
    };
    let journal = [true, false, true, true].map(verdicts).concat();
    for stage in words("review_failure contract_failure plan_failure milestone_failure security_finding") {
        assert_eq!(figure(&format!("{stage}_rate"), &journal), "0.25 of 4", "{stage}");
    }
}
