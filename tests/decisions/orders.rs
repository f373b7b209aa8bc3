//! Drives a `World` through random orders of sessions, crashes and people stepping in.

use nightloop::model::attempt::Cause;
use nightloop::model::ids::TaskId;
use nightloop::model::stop::StopReason;
use nightloop::model::task::{Mark, Task};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use strum::VariantArray;

use crate::seeded;
use crate::world::{Ending, World};

#[derive(Clone, Debug)]
enum Step {
    Start,
    End(Index, Ending),
    WaitEnds,
    /// `moved` is a turn whose landing reached git and not the store.
    Crash {
        moved: Option<Index>,
        loses_store: bool,
    },
    Unblock {
        task: Index,
        fresh: bool,
        allow_test_changes: bool,
    },
    DoneByHand(Index),
    Tell(Index),
    Hold(Index),
    Refund {
        task: Index,
        attempts: u32,
    },
    Revert(Index),
    Repeat(Index),
}

fn tasks() -> impl Strategy<Value = Vec<Task>> {
    let mark = prop_oneof![10 => Just(Mark::Open), 1 => Just(Mark::Done), 1 => Just(Mark::Skipped)];
    let id = |at: usize| TaskId::new(format!("t{at}"));
    let rows = vec((vec(any::<Index>(), 0..3), proptest::option::of(0..3_i64), mark), 1..7);
    let task = move |(at, (needs, priority, mark)): (usize, (Vec<Index>, _, _))| Task {
        needs: needs.iter().filter(|_| at > 0).map(|need| id(need.index(at))).collect(),
        priority,
        mark,
        ..Task::new(id(at), "A task")
    };
    rows.prop_map(move |rows| rows.into_iter().enumerate().map(task).collect::<Vec<_>>()).prop_shuffle()
}

fn ending() -> impl Strategy<Value = Ending> {
    let often = [Cause::Conflict, Cause::Lost, Cause::Outage, Cause::Gate, Cause::TestsChanged];
    let cause = prop_oneof![select(Cause::VARIANTS), select(often.to_vec())];
    let fails = (cause, any::<bool>()).prop_map(|(cause, changed)| Ending::Fails { cause, changed });
    prop_oneof![1 => Just(Ending::Lands), 6 => fails]
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        16 => Just(Step::Start),
        14 => (any::<Index>(), ending()).prop_map(|(which, ending)| Step::End(which, ending)),
        3 => Just(Step::WaitEnds),
        2 => any::<(Option<Index>, bool)>().prop_map(|(moved, loses_store)| Step::Crash { moved, loses_store }),
        8 => any::<(Index, bool, bool)>()
            .prop_map(|(task, fresh, allow_test_changes)| Step::Unblock { task, fresh, allow_test_changes }),
        1 => any::<Index>().prop_map(Step::DoneByHand),
        2 => any::<Index>().prop_map(Step::Tell),
        2 => any::<Index>().prop_map(Step::Hold),
        2 => (any::<Index>(), 1..3_u32).prop_map(|(task, attempts)| Step::Refund { task, attempts }),
        3 => any::<Index>().prop_map(Step::Revert),
        4 => any::<Index>().prop_map(Step::Repeat),
    ]
}

fn take(world: &mut World, step: Step) {
    let tasks: Vec<TaskId> = world.tasks.iter().map(|task| task.id.clone()).collect();
    match step {
        Step::Start => drop(world.start()),
        Step::End(which, ending) => world.end(which, ending),
        Step::WaitEnds => world.night.wait(),
        Step::Crash { moved, loses_store } => world.crash(moved, loses_store),
        Step::Unblock { task, fresh, allow_test_changes } => world.unblock(task.get(&tasks), fresh, allow_test_changes),
        Step::DoneByHand(task) => world.do_by_hand(task.get(&tasks)),
        Step::Tell(task) => world.tell(task.get(&tasks)),
        Step::Hold(task) => world.hold(task.get(&tasks)),
        Step::Refund { task, attempts } => world.refund(task.get(&tasks), attempts),
        Step::Revert(task) => world.revert(task.get(&tasks)),
        Step::Repeat(which) => world.repeat(which),
    }
    world.begin_next_run_if_stopped();
}

fn after(tasks: Vec<Task>, workers: usize, attempts: u32, steps: Vec<Step>) -> World {
    let mut world = World::new(tasks, workers, attempts);
    for step in steps {
        take(&mut world, step);
        world.check();
    }
    world
}

proptest! {
    #![proptest_config(seeded(1))]

    #[test]
    fn no_order_of_events_breaks_a_promise_and_the_run_always_ends(
        tasks in tasks(),
        workers in 1..5_usize,
        attempts in 1..4_u32,
        steps in vec(step(), 0..100),
        endings in vec((any::<Index>(), ending()), 1..4),
    ) {
        after(tasks, workers, attempts, steps).run_to_its_end(&endings);
    }

    #[test]
    fn whatever_went_before_every_task_that_can_land_does_once_it_is_unblocked(
        tasks in tasks(),
        workers in 1..5_usize,
        steps in vec(step(), 0..100),
        which in any::<Index>(),
    ) {
        let mut world = after(tasks, workers, 2, steps);
        world.crash(None, false);
        for task in world.tasks.clone() {
            world.unblock(&task.id, false, false);
        }

        world.run_to_its_end(&[(which, Ending::Lands)]);

        let left: Vec<&Task> = world.tasks.iter().filter(|task| task.mark == Mark::Open && !world.is_done(&task.id)).collect();
        prop_assert!(left.iter().all(|task| task.needs.iter().any(|need| !world.is_done(need))));
        let reason = if left.is_empty() { StopReason::AllDone } else { StopReason::NeedsHuman };
        prop_assert_eq!(world.board().exhausted().reason, reason);
    }
}
