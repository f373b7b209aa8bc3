//! What the dashboard and the report show of a run: its pace, each worker's time, and each runner's jobs.

use nightloop::model::attempt::Cause;
use nightloop::model::event::{Event, GateRun, Step};
use nightloop::model::pace::{Pace, Used, pace};
use nightloop::model::runners::{Roll, RunnerRow};
use nightloop::model::stage::Part;
use nightloop::model::timeline::{Doing, lanes};
use nightloop::model::usage::Usage;

use crate::events::*;
use crate::metrics::said;
use crate::{at, words};

/// Sessions from one second to another of a 20-minute run, whose 40 slices are 30 seconds each.
fn run(sessions: &[(i64, i64, Usage)]) -> Pace {
    let used = |&(from, to, usage): &(i64, i64, Usage)| Used { end: at(1000 + to), seconds: (to - from) as f64, usage };
    pace(&sessions.iter().map(used).collect::<Vec<_>>(), at(1000), at(2200))
}

#[test]
fn a_sessions_tokens_are_spread_evenly_over_its_length() {
    let pace = run(&[(45, 105, usage(Some(600), Some(1.0))), (60, 90, usage(Some(100), Some(2.0)))]);

    assert_eq!([&pace.tokens, &pace.cost_usd, &pace.tokens_a_minute].map(said), ["700 of 2", "3 of 2", "35 of 2"]);
    assert_eq!(pace.slices[..5], [0.0, 300.0, 600.0 + 200.0, 300.0, 0.0].map(Some));
    assert_eq!(pace.slices.len(), 40);
}

#[test]
fn a_session_that_reported_nothing_is_a_gap_and_not_a_lull() {
    let (silent, priced) = ((30, 90, usage(None, None)), Usage { estimated: true, ..usage(Some(100), Some(1.0)) });
    let pace = run(&[silent, (60, 90, priced)]);

    assert_eq!(pace.slices[..4], [Some(0.0), None, Some(200.0), Some(0.0)]);
    assert_eq!(said(&pace.cost_usd), "~1 of 1 (1 of 2 sessions)");
    assert_eq!(run(&[silent]).slices, []);
    assert_eq!(said(&run(&[silent]).tokens), "no session has reported its tokens");
    assert_eq!(said(&run(&[]).tokens), "no session has run");
}

#[test]
fn each_stretch_is_in_the_lane_where_it_ran_and_workers_come_first_by_number() {
    let ended = |task, role| session(task, 1, role, 1.0, Usage::default());
    let journal = entries([
        started_as("a", 1, Part::Implement, 9),
        started_as("b", 1, Part::Implement, 1),
        Event::GateRan(GateRun { step: Step::Setup, lane: "worker 2".into(), ..gate("b", 1) }),
        ended("a", Part::Implement),
        ended("b", Part::Implement),
        Event::GateRan(gate("a", 1)),
        review_started("a", 1),
        ended("a", Part::Review),
        landed("a", 1),
        Event::GateRan(GateRun { passed: false, ..gate("b", 1) }),
        failed("b", 1, Cause::Gate),
        Event::Waited { seconds: 1.0, why: String::new() },
    ]);

    let lanes = lanes(journal.iter());

    let doings =
        lanes.iter().map(|lane| (&lane.name[..], lane.stretches.iter().map(|stretch| stretch.doing).collect()));
    assert_eq!(
        doings.collect::<Vec<(_, Vec<_>)>>(),
        [
            ("worker 2", vec![Doing::Setup, Doing::Session]),
            ("worker 10", vec![Doing::Landed]),
            ("gate", vec![Doing::Passed, Doing::Review, Doing::Failed]),
            ("driver", vec![Doing::Waiting]),
        ]
    );
}

#[test]
fn each_runners_jobs_are_counted_by_what_became_of_them() {
    let runner = || String::from("cluster");
    let start = |job, node: &str| Event::JobStarted { runner: runner(), job, node: node.into(), queued_seconds: 2.5 };
    let end = |job, failed: bool| Event::JobEnded {
        runner: runner(),
        job,
        failure: failed.then(String::new),
        sent: 0,
        received: 0,
    };
    let mut roll = Roll::default();
    roll.note(&Event::RunnerSetAside { runner: "laptop".into(), why: "it is shut".into() });
    (1..=7).for_each(|job| roll.note(&Event::JobQueued { runner: runner(), job }));
    for event in
        [start(1, "n2"), start(2, "n1"), start(3, "n2"), start(4, "n1"), end(1, false), end(2, true), end(5, true)]
    {
        roll.note(&event);
    }

    let laptop = RunnerRow { name: "laptop".into(), set_aside: Some("it is shut".into()), ..RunnerRow::default() };
    let (name, nodes) = (runner(), words("n1 n2"));
    let cluster =
        RunnerRow { name, queued: 2, running: 2, started: 4, failed: 2, queued_seconds: 10.0, nodes, set_aside: None };
    assert_eq!(roll.rows, [laptop, cluster]);
}
