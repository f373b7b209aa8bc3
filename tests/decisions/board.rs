//! What state each task is in, which goes next, and how that is drawn.

use nightloop::model::board::{Board, State, forecast};
use nightloop::model::drawing::draw;
use nightloop::model::event::Event;
use nightloop::model::graph::{Graph, sorted};
use nightloop::model::hold::HoldReason;
use nightloop::model::record::Records;
use nightloop::model::scope::apart;
use nightloop::model::stage::Duty;
use nightloop::model::stop::StopReason;
use nightloop::model::task::{Mark, Task};

use crate::events::*;
use crate::{id, ids, task, words};

/// From such as `a@m, b a`: each task's id, its milestone, and its needs.
pub fn list(text: &str) -> Vec<Task> {
    let row = |row: &str| {
        let words = words(row);
        let (name, milestone) =
            words[0].split_once('@').map_or((&words[0][..], None), |(name, of)| (name, Some(of.into())));
        Task { milestone, needs: words[1..].iter().map(|need| id(need)).collect(), ..task(name) }
    };
    text.split(',').map(row).collect()
}

fn state(name: &str, tasks: &[Task], events: &[Event]) -> State {
    Board::new(tasks, &records(events)).get(name).unwrap().1.clone()
}

fn waiting(on: &str) -> State {
    State::Waiting { on: words(on).iter().map(|need| id(need)).collect() }
}

fn part(name: &str, of: &str) -> Event {
    Event::filed(Task { origin: Some(id(of)), ..task(name) })
}

#[test]
fn a_task_waits_for_its_needs_and_is_held_if_one_is_skipped() {
    let mut tasks = list("a, b, c a b");
    assert_eq!(state("c", &tasks, &[found("a", 1)]), waiting("b"));
    tasks[1].mark = Mark::Done;
    assert_eq!(state("c", &tasks, &[found("a", 1)]), State::Ready);
    tasks[1].mark = Mark::Skipped;
    assert!(matches!(state("c", &tasks, &[]), State::Held(hold) if hold.reason == HoldReason::NeedsSkipped));
}

#[test]
fn a_tick_for_work_that_was_rejected_does_not_count() {
    for (mark, ticked, expected) in [
        (Mark::Done, true, State::Ready),
        (Mark::Done, false, State::Done { commit: None }),
        (Mark::Skipped, true, State::Skipped),
    ] {
        assert_eq!(state("a", &[Task { mark, ..task("a") }], &[found("a", 1), reverted("a", ticked)]), expected);
    }
}

#[test]
fn work_outside_a_milestone_waits_while_it_is_being_proved() {
    let tasks = list("a@m, b@m, after m, after-a a");
    let gates = Task { milestone: Some("m".into()), duty: Duty::Milestone { commits: Vec::new() }, ..task("gates") };
    let states = |events: &[Event]| ["after", "after-a"].map(|name| state(name, &tasks, events));
    assert_eq!(states(&[found("a", 1)]), [waiting("m"), State::Ready]);
    assert_eq!(states(&[found("a", 1), found("b", 1)]), [State::Ready, State::Ready]);
    assert_eq!(states(&[found("a", 1), Event::filed(gates.clone())]), [waiting("m"), State::Ready]);
    assert_eq!(states(&[found("a", 1), found("b", 1), Event::filed(gates.clone())]), [waiting("m"), waiting("m")]);
    assert_eq!(
        state("gates", &tasks, &[found("a", 1), found("b", 1), Event::filed(Task { needs: vec![id("a")], ..gates })]),
        State::Ready
    );
}

#[test]
fn a_split_task_is_done_when_its_parts_are_and_its_check_has_passed() {
    let split = [part("z", "a"), part("y", "a"), planned("a", None, &["z", "y"]), found("z", 1)];
    let (plain, checked) = ([task("a")], [Task { check: Some("true".into()), ..task("a") }]);
    assert_eq!(ids(Board::new(&plain, &records(&split)).rows.iter().map(|row| row.0)), ["z", "y", "a"]);
    assert_eq!(state("a", &plain, &split), waiting("y"));

    let mut events = [&split[..], &[found("y", 1)]].concat();
    assert_eq!(
        (state("a", &plain, &events), state("a", &checked, &events)),
        (State::Done { commit: None }, State::Ready)
    );
    events.push(Event::Concluded { task: id("a"), why: String::new() });
    assert_eq!(state("a", &checked, &events), State::Done { commit: None });
}

#[test]
fn the_drivers_tasks_are_listed_once_and_a_milestone_that_was_green_at_once_not_at_all() {
    let gates = |name| Event::filed(Task { duty: Duty::Milestone { commits: Vec::new() }, ..task(name) });
    let concluded = |name| Event::Concluded { task: id(name), why: String::new() };
    let flaky = [
        gates("flaky"),
        started("flaky", 1),
        failed("flaky", 1, nightloop::model::attempt::Cause::Gate),
        concluded("flaky"),
    ];
    let others = [
        gates("green"),
        concluded("green"),
        gates("due"),
        Event::filed(task("whole")),
        concluded("whole"),
        Event::filed(task("a")),
    ];
    let (tasks, records) = (list("a"), records(&[&flaky[..], &others].concat()));

    assert_eq!(ids(Board::new(&tasks, &records).rows.iter().map(|row| row.0)), ["due", "flaky", "whole", "a"]);
}

#[test]
fn repairs_go_first_then_low_priorities_then_long_chains_then_the_files_order() {
    let mut tasks = list("leaf, leaf2, short, long, later, soon, repair, s short, l1 long, l2 l1");
    (tasks[4].priority, tasks[5].priority, tasks[6].repair) = (Some(9), Some(1), true);

    assert_eq!(ids(Board::new(&tasks, &Records::new()).ready()), words("repair soon later long short leaf leaf2"));
    assert_eq!(ids(Board::new(&list("a, b, c b"), &Records::new()).ready()), ["b", "a"]);
}

#[test]
fn the_forecast_leaves_out_held_work_and_all_that_waits_on_it() {
    let tasks = list("last m c, a@m, b@m, done@m, c, stuck, behind stuck c");
    let order = forecast(&tasks, &records(&[found("done", 1), held("stuck", HoldReason::Question), started("a", 1)]));
    assert_eq!(order, ["c", "a", "b", "last"].map(id));
}

#[test]
fn a_run_with_nothing_to_do_counts_what_is_left() {
    let mut tasks = list("a, b, c, w1 a, w2 a, w3 a, skipped, done");
    tasks[6].mark = Mark::Skipped;
    let stop = |events: &[Event]| Board::new(&tasks, &records(&[events, &[found("done", 1)]].concat())).exhausted();
    let [a, b, c] = ["a", "b", "c"].map(|name| held(name, HoldReason::Question));
    assert_eq!(
        stop(&[a.clone(), b.clone(), found("c", 1)]),
        StopReason::NeedsHuman.because("2 held, 3 waiting on held work, 2 done")
    );
    assert_eq!(
        stop(&[claimed("a", 1, 1), b, c]),
        StopReason::Claimed.because("1 claimed, 2 held, 3 waiting on those, 1 done")
    );
    let all = ["a", "b", "c", "w1", "w2", "w3"].map(|name| found(name, 1));
    assert_eq!(stop(&all), StopReason::AllDone.because("7 done, 1 skipped, none left"));
}

#[test]
fn a_task_that_overlaps_one_under_way_is_taken_last() {
    let scoped = |name, scope| Task { scope: words(scope), ..task(name) };
    let running = scoped("running", "src/**");
    let ready =
        [scoped("date", "./src/date/*.rs"), scoped("docs", "docs/*.md"), scoped("page", "docs/a.md"), task("any")];
    let chosen = |room| ids(apart(ready.iter().collect(), vec![&running], room));
    assert_eq!((chosen(1), chosen(3)), (vec!["docs"], vec!["docs", "any", "date"]));
}

#[test]
fn a_cycle_is_named_without_the_tasks_that_only_lead_to_it() {
    let order = |text| {
        let tasks = list(text);
        let graph = Graph::new(&tasks);
        let names = |nodes: Vec<usize>| nodes.iter().map(|&node| graph.names[node]).collect::<Vec<_>>().join(" ");
        sorted(&graph.needs).map(names).map_err(names)
    };
    assert_eq!(order("c m, b@m a, a@m"), Ok("a b m c".into()));
    assert_eq!(order("free, outside a, a free b, b@m m2, c@m2 a"), Err("a b m2 c".into()));
    let tasks = list("a@b, b@m");
    assert_eq!(["b", "m", "x"].map(|name| Graph::new(&tasks).find(name)), [Some(1), Some(3), None]);
}

fn drawn(text: &str, events: &[Event]) -> String {
    draw(&Board::new(&list(text), &records(events))).split_once("\n\n").unwrap().1.to_owned()
}

#[test]
fn the_largest_branch_is_drawn_straight_down_and_other_needs_are_named() {
    let expected = "\
On their own:
▶ alone  ALONE

● root  ROOT
├─○ twig  TWIG
├─○ fork  FORK
│ ├─◌ f1  F1
│ ◌ f2  F2
○ trunk  TRUNK
◌ t1  T1
◌ t2  T2  (also needs twig)
◌ t3  T3
";
    let tasks =
        "alone@unneeded, root, trunk root, fork root, twig root, f1 fork, f2 fork, t1 trunk, t2 t1 trunk twig, t3 t2";
    assert_eq!(drawn(tasks, &[found("root", 1), started("alone", 1)]), expected);
}

#[test]
fn a_milestone_that_is_needed_is_drawn_and_a_cycle_of_finished_tasks_is_no_obstacle() {
    assert_eq!(drawn("a@m, b m", &[]), "○ a  A\n◆ m  all 1 of its tasks\n◌ b  B\n");
    let cycle = drawn("a b, b a, c b", &[found("a", 1), found("b", 1)]);
    assert_eq!(cycle, "On their own:\n● a  A\n\n● b  B\n○ c  C\n");
}

#[test]
fn a_task_hangs_from_the_need_that_will_be_met_last() {
    assert_eq!(drawn("a, b a, c, d b c", &[]), "On their own:\n○ c  C\n\n○ a  A\n◌ b  B\n◌ d  D  (also needs c)\n");
}
