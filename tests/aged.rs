//! What reads only a part of a loop's past must answer as if it had read it all.

mod common;

use common::{Project, assert_has};
use nightloop::model::board::{Board, in_play, widens_play};
use nightloop::model::ids::{CommitId, TaskId};
use nightloop::model::record::{Phase, Record, Records};
use nightloop::model::stage::Duty;
use nightloop::model::task::Task;
use serde_json::{Value, json};

const BASE: &str = "nightloop/default/base";

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn a_task_that_has_left_the_file_still_awaits_its_verdict() {
    let project = Project::with_tasks("[b, a, c]");
    project.run("all_done");
    project.json(&["review", "accept", "c"]);
    project.tasks("[d]");

    assert_eq!(project.json(&["status"])["done"], 0);
    assert_eq!(project.json(&["report"])["unreviewed"], 2);
    let pending = &project.json(&["review"])["commits"];
    assert_eq!(column(pending, "task"), json!(["b", "a"]));
    for (commit, file) in pending.as_array().unwrap().iter().zip(["b.txt", "a.txt"]) {
        let shown = ["show", "--format=", "--patch-with-stat", commit["commit"].as_str().unwrap()];
        assert_eq!(commit["diff"].as_str().unwrap().trim(), project.git(&shown).trim());
        assert_has(&commit["diff"], file);
    }
    assert_eq!(project.json(&["show", "a"])["review"], "awaited");
    assert_eq!(project.call(&["show", "c", "--json"]).expect_code(2).json()["error"]["code"], "unknown_task");
}

#[test]
fn a_task_that_comes_back_to_the_file_during_a_run_is_not_done_again() {
    let project = Project::with_tasks("[a]");
    project.run("all_done");
    project.tasks("[b]");
    project.agent(r#"reached "$NIGHTLOOP_TASK"; wait_for edited; echo x >"$NIGHTLOOP_TASK.txt""#);

    let night = project.start(&["run", "--json"]);
    night.wait_for_sign(&project, "b");
    project.tasks("[a, b, {title: c, needs: a}]");
    project.sign("edited");

    assert_eq!(night.wait().expect_stop("all_done").json()["landed"], json!(["b", "c"]));
}

#[test]
fn a_list_too_long_for_look_ups_has_the_same_states() {
    let project = Project::with_tasks("[a, b]");
    project.json(&["hold", "b"]);
    project.run("needs_human");
    let rest: String = (0..5001).map(|number| format!(", t{number}")).collect();
    project.tasks(&format!("[a, b, {{title: c, needs: a}}, {{title: d, needs: b}}{rest}]"));

    let status = project.json(&["status"]);

    assert_eq!(status["done"], 1);
    let totals = ["ready", "waiting", "held"].map(|state| status["queues"][state]["total"].clone());
    assert_eq!(totals, [5002, 1, 1]);
    assert_eq!(project.json(&["show", "a"])["sessions"], 1);
}

#[test]
fn a_report_counts_what_is_left_to_promote_after_a_squash() {
    let project = Project::with_tasks("[a, b]");
    project.commit("List the tasks");
    project.run("all_done");
    project.git(&["merge", "--squash", BASE]);
    project.git(&["commit", "--no-edit"]);
    project.tasks("[c, d, e]");
    project.run("all_done");

    assert_eq!(project.json(&["report"])["unpromoted"], 3);
    assert_eq!(project.json(&["report", "--since", "1d"])["unpromoted"], 3);
}

#[test]
fn a_numbered_list_that_is_kept_parsed_is_read_again_once_something_has_landed() {
    let project = Project::with_tasks("[unused]");
    project.config("tasks: prd.json");
    let list = |title: &str| {
        let story = json!({"id": "US-001", "title": title, "description": "Long. ".repeat(3000), "passes": false});
        project.write("prd.json", &json!({"userStories": [story]}).to_string());
    };
    let cache = project.repo.join(".git/nightloop/default/tasks.cache");
    project.json(&["sync"]);
    list("Print invoices");
    assert_eq!(column(&project.json(&["task", "list"])["tasks"], "id"), json!(["US-001"]));
    let before = std::fs::read(&cache).unwrap();

    list("Accept week dates");
    project.run("all_done");
    list("Print invoices");
    std::fs::write(&cache, before).unwrap();

    let tasks = &project.json(&["task", "list"])["tasks"];
    assert_eq!((column(tasks, "id"), column(tasks, "state")), (json!(["US-001--2"]), json!(["ready"])));
}

#[test]
fn a_task_of_an_earlier_run_that_is_rejected_during_this_one_is_done_again() {
    let project = Project::with_tasks("[a, z]");
    project.run("all_done");
    project.tasks("[a, z, b]");
    project.agent(r#"reached "$NIGHTLOOP_TASK"; wait_for rejected; echo x >"$NIGHTLOOP_TASK.txt""#);

    let night = project.start(&["run", "--json"]);
    night.wait_for_sign(&project, "b");
    project.json(&["review", "reject", "a", "-m", "No"]);
    project.sign("rejected");

    let outcome = night.wait().expect_stop("all_done").json();
    assert_eq!(outcome["landed"], json!(["b", "a"]));
    assert_has(&outcome["stop"]["detail"], "3 done");
}

#[test]
fn the_tasks_in_play_have_the_states_that_they_have_among_all() {
    let filed = |task: Task| Record { filed: Some(Box::new(task)), ..Record::default() };
    let task = |id: &str, milestone: Option<&str>, need: Option<&str>| Task {
        milestone: milestone.map(Into::into),
        needs: need.into_iter().map(TaskId::new).collect(),
        ..Task::new(TaskId::new(id), id)
    };
    let done = Record { phase: Phase::Done { commit: CommitId::new("c") }, ..Record::default() };
    let gates = Task { duty: Duty::Milestone { commits: Vec::new() }, ..task("gates", Some("m"), None) };
    let listed = ["old", "needed", "needed-by-part"].map(|id| task(id, Some("m"), None));
    let mut records: Records = listed.iter().map(|task| (task.id.clone(), done.clone())).collect();
    let listed = [&listed[..], &[task("next", None, Some("needed"))]].concat();
    let part = task("part", None, Some("needed-by-part"));
    records.extend([gates, part].map(|task| (task.id.clone(), filed(task))));
    let open = |tasks: &[Task]| -> Vec<_> {
        let rows = Board::new(tasks, &records).rows.into_iter().filter(|(_, state)| state.is_open());
        rows.map(|(task, state)| (task.id.clone(), <&str>::from(state))).collect()
    };

    let few = in_play(&listed, &records);

    assert_eq!(few, listed[1..]);
    assert_eq!(open(&few), open(&listed));
    assert_eq!(open(&few).iter().filter(|(_, state)| *state == "waiting").count(), 2);
    assert!(widens_play(None, &records["part"]) && widens_play(Some(&done), &Record::default()));
    assert!(!widens_play(Some(&records["part"]), &records["part"]) && !widens_play(None, &done));
}
