//! The tasks that the driver files: a milestone's gates, audits and their fixes, and a plan's parts.

use nightloop::model::attempt::Cause;
use nightloop::model::board::Board;
use nightloop::model::event::Event;
use nightloop::model::milestone::{due, proves, remedies, repair};
use nightloop::model::plan::{objection, part_of};
use nightloop::model::record::Records;
use nightloop::model::stage::{Audit, Duty, Field, Part, lacking};
use nightloop::model::task::{Mark, Task};

use crate::board::list;
use crate::events::*;
use crate::{id, task, words};

struct Loop {
    tasks: Vec<Task>,
    journal: Vec<Event>,
    has_gates: bool,
    audit: Option<Audit>,
}

impl Loop {
    fn new(tasks: &str, has_gates: bool, audit: Option<Audit>) -> Self {
        Self { tasks: list(tasks), journal: Vec::new(), has_gates, audit }
    }

    fn due(&self, is_idle: bool) -> Vec<Task> {
        let records = records(&self.journal);
        due(&Board::new(&self.tasks, &records), &records, self.has_gates, self.audit, is_idle)
    }

    fn land(&mut self, tasks: &str) {
        self.journal.extend(words(tasks).iter().map(|task| found(task, 1)));
    }

    /// Files the one task that is due.
    #[track_caller]
    fn file(&mut self) -> Task {
        let [task] = self.due(true).try_into().unwrap();
        self.journal.push(Event::filed(task.clone()));
        task
    }

    /// The same, and it ends with no commit.
    #[track_caller]
    fn pass(&mut self) -> Task {
        let task = self.file();
        self.journal.push(Event::Concluded { task: task.id.clone(), why: String::new() });
        task
    }
}

#[test]
fn a_milestones_gates_are_due_once_when_its_last_task_has_landed() {
    let mut night = Loop::new("a@m, b@m, loose", true, None);
    night.land("a loose");
    assert_eq!(night.due(true), []);

    night.land("b");

    let gates = night.pass();
    assert_eq!(gates.duty, Duty::Milestone { commits: vec![commit("a", 1), commit("b", 1)] });
    assert_eq!(
        (&gates.title[..], gates.milestone.as_deref(), gates.repair),
        ("Run the gates of milestone m", Some("m"), true)
    );
    assert_eq!(night.due(true), []);
}

#[test]
fn a_list_that_names_no_milestone_is_one() {
    for (has_gates, titles) in [(true, vec!["Run the gates of the finished work"]), (false, vec![])] {
        let mut night = Loop::new("a", has_gates, None);
        night.land("a");
        assert_eq!(night.due(false).iter().map(|task| &task.title).collect::<Vec<_>>(), titles);
    }
}

#[test]
fn a_repair_is_shown_the_failure_and_is_audited_with_the_work_that_it_mends() {
    let mut night = Loop::new("a@m", true, Some(Audit::Milestone));
    night.land("a");
    let gates = night.file();
    let mend = repair(&gates, &Cause::Gate.failure("e2e is red"));
    assert_eq!((&mend.id, &mend.title[..]), (&gates.id, "Make the gates of milestone m pass"));
    assert!(mend.description.contains("e2e is red"));

    night.land(gates.id.as_str());

    assert_eq!(
        night.pass().duty,
        Duty::Audit { commits: vec![commit(gates.id.as_str(), 1), commit("a", 1)], round: 1 }
    );
    assert_eq!(night.due(true), []);
}

#[test]
fn fixes_are_audited_in_turn_for_three_audits_in_all() {
    let mut night = Loop::new("a@m", false, Some(Audit::Milestone));
    night.land("a");
    let mut unaudited = commit("a", 1);
    for round in 1..=3 {
        let audit = night.pass();
        assert_eq!(audit.duty, Duty::Audit { commits: vec![unaudited], round });
        let [fix] = remedies(&audit, &[format!("hole {round}")], &Records::new()).try_into().unwrap();
        let records = records(&night.journal);
        assert!(proves(&fix, &records) && !proves(&night.tasks[0], &records));
        night.journal.push(Event::filed(fix.clone()));
        night.land(fix.id.as_str());
        unaudited = commit(fix.id.as_str(), 1);
    }
    assert_eq!(night.due(true), []);
}

#[test]
fn a_nightly_audit_waits_for_all_else_and_takes_fifty_commits_at_a_time() {
    let names: Vec<String> = (0..51).map(|number| format!("t{number}")).collect();
    let mut night = Loop::new(&names.join(","), true, Some(Audit::Night));
    night.land(&names.join(" "));
    assert!(matches!(night.pass().duty, Duty::Milestone { .. }));
    assert_eq!(night.due(false), []);

    let size = |task: &Task| if let Duty::Audit { commits, .. } = &task.duty { commits.len() } else { 0 };
    assert_eq!(night.due(true).iter().map(size).collect::<Vec<_>>(), [50, 1]);
}

#[test]
fn the_same_finding_never_becomes_a_task_twice() {
    let audit = Task { milestone: Some("m".into()), ..task("audit") };
    let findings = ["SQL injection\nin find()", "sql  injection in FIND()"].map(String::from);

    let [fix] = remedies(&audit, &findings, &Records::new()).try_into().unwrap();

    assert_eq!((&fix.title[..], &fix.milestone), ("Fix: SQL injection", &audit.milestone));
    assert!(fix.description.contains("in find()"));
    assert_eq!(remedies(&audit, &findings, &records(&[Event::filed(fix)])), []);
}

#[test]
fn an_intent_is_planned_once() {
    let audit = Duty::Audit { commits: Vec::new(), round: 1 };
    assert_eq!(
        [Duty::Plan.part(false), Duty::Plan.part(true), audit.part(false)],
        [Part::Plan, Part::Implement, Part::Security]
    );
}

#[test]
fn a_plan_is_sent_back_if_it_is_too_long_needs_its_whole_or_does_what_only_a_person_may() {
    let whole = &list("whole@m")[0];
    let is_sent_back = |plan: &[Task]| objection(plan, whole, &[]).is_some();
    assert_eq!([99, 100, 101, 102].map(|count| is_sent_back(&vec![task("a"); count])), [false, false, true, true]);
    assert_eq!(["a, b a", "a whole", "a m"].map(|plan| is_sent_back(&list(plan))), [false, true, true]);
    for wrong in [
        Task { repair: true, ..task("a") },
        Task { changes_tests: true, ..task("a") },
        Task { mark: Mark::Done, ..task("a") },
    ] {
        assert!(is_sent_back(&[task("b"), wrong]));
    }
    assert_eq!(objection(&[task("a")], whole, &[Field::Milestone]), None, "it takes the whole's");
    assert!(objection(&[task("a")], whole, &[Field::Check]).is_some());
}

#[test]
fn a_part_cannot_widen_what_its_whole_allows() {
    let with = |name, scope, milestone: &str, priority| Task {
        scope: words(scope),
        milestone: Some(milestone.into()),
        priority: Some(priority),
        ..task(name)
    };
    let (whole, proposed) = (Task { changes_tests: true, ..with("whole", "src", "m", 5) }, with("a", "**", "other", 1));
    let origin = Some(id("whole"));
    assert_eq!(
        part_of(&whole, proposed.clone()),
        Task { origin: origin.clone(), changes_tests: true, ..with("a", "src", "m", 5) }
    );
    assert_eq!(part_of(&task("whole"), proposed.clone()), Task { origin, ..proposed });
}

#[test]
fn a_task_is_told_just_the_required_fields_that_it_lacks() {
    let blank = Task { description: " \n".into(), accept: words("works"), ..task("a") };
    assert_eq!(lacking(&blank, &[Field::Accept]), None);
    assert!(
        lacking(&blank, &[Field::Description, Field::Accept, Field::Scope])
            .unwrap()
            .starts_with("`a` lacks `description`, `scope`,")
    );
}
