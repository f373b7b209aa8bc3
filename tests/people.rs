//! People stepping in, with and without a driver running.

mod common;

use std::path::Path;

use common::{BASE, Project, Running, assert_has};
use rustix::process::Signal;
use serde_json::json;

/// Task `slow` works, then waits for the sign `go`. Every other task lands at once.
fn with_slow_task(tasks: &str) -> (Project, Running) {
    let project = Project::with_tasks(tasks);
    project.agent(r#"touch "$NIGHTLOOP_TASK.txt"; [[ $NIGHTLOOP_TASK != slow ]] || { reached working; wait_for go; }"#);
    let night = project.start(&["run", "--json"]);
    night.wait_for_sign(&project, "working");
    (project, night)
}

#[test]
fn stop_returns_once_the_session_has_ended_and_its_work_is_saved() {
    let (project, night) = with_slow_task("[slow, b]");

    assert_eq!(project.json(&["stop"])["stopped"], json!(["default"]));

    assert!(project.file_at("nightloop/default/failed/slow/1", "slow.txt").is_some());
    assert_eq!(project.json(&["status"])["driver"], json!(null));
    night.wait().expect_stop("stopped").expect_code(0);
    assert_eq!(project.json(&["stop"])["stopped"], json!([]));
}

#[test]
fn draining_lets_the_attempt_land_and_starts_no_other() {
    let (project, night) = with_slow_task("[slow, b]");

    let stop = project.start(&["stop", "--drain"]);
    night.wait_for_line("asked to stop once");
    project.sign("go");

    stop.wait().expect_code(0);
    assert_eq!(project.landed(), ["slow"]);
    night.wait().expect_stop("stopped");
}

#[test]
fn a_detached_run_is_under_way_when_the_command_returns() {
    let project = Project::with_tasks("[a]");
    project.agent("reached working; wait_for never");

    let detached = project.json(&["run", "--detach", "--until", "5m"]);

    assert_eq!(project.json(&["status"])["driver"]["pid"], detached["pid"]);
    project.call(&["run", "--detach"]).expect_code(4);
    project.json(&["stop"]);
    assert_has(std::fs::read_to_string(detached["log"].as_str().unwrap()).unwrap(), "run started");
}

#[test]
fn what_would_stop_a_detached_run_is_reported_at_once() {
    let project = Project::with_tasks("[a]");
    project.config("agent: claude");

    assert_has(project.call(&["run", "--detach"]).expect_code(1).stderr, "`claude` is not on PATH");
}

#[test]
fn holding_a_running_task_saves_its_work_and_the_night_goes_on() {
    let (project, night) = with_slow_task("[slow, b]");

    let held = project.json(&["hold", "slow", "-m", "wrong approach"]);

    assert_eq!(
        (&held["hold"]["reason"], &held["hold"]["detail"], &held["attempts"]),
        (&json!("by_hand"), &json!("wrong approach"), &json!(0))
    );
    assert!(project.file_at("nightloop/default/failed/slow/1", "slow.txt").is_some());
    night.wait().expect_stop("needs_human");
    assert_eq!(project.landed(), ["b"]);
}

#[test]
fn holding_a_task_whose_driver_died_saves_its_work_too() {
    let (project, night) = with_slow_task("[slow]");
    night.signal(Signal::KILL);
    night.wait();
    assert_eq!(project.json(&["status"])["last_run"]["state"], "died");
    assert_has(&project.json(&["report"])["attention"], "died");

    assert_eq!(project.json(&["hold", "slow"])["state"], "held");

    assert!(project.file_at("nightloop/default/failed/slow/1", "slow.txt").is_some());
}

#[test]
fn a_task_held_before_any_run_gets_no_session_until_it_is_unblocked() {
    let project = Project::with_tasks("[a]");
    project.json(&["hold", "a"]);
    project.run("needs_human");
    assert!(project.events("attempt_started").is_empty());

    project.json(&["unblock", "a"]);
    project.run("all_done");
}

#[test]
fn work_under_way_does_not_land_before_a_session_has_read_a_note() {
    let (project, night) = with_slow_task("[slow]");

    project.json(&["tell", "slow", "-m", "use tabs"]);
    project.sign("go");

    night.wait().expect_stop("all_done");
    assert_has(project.prompt("slow", 2), "use tabs");
    assert_eq!(project.task("slow")["attempts"], 1);
}

#[test]
fn a_running_task_can_be_marked_done_by_hand() {
    let (project, night) = with_slow_task("[slow, {title: b, needs: slow}]");

    assert_eq!(project.json(&["done", "slow", "--by-hand", "-m", "I did it upstream"])["state"], "done");

    night.wait();
    project.run("all_done");
    assert_eq!(project.landed(), ["slow", "b"]);
    assert_eq!(project.file_at(BASE, "slow.txt"), None);
    assert_has(project.git(&["log", BASE]), "A person marked this task done: I did it upstream");
}

fn with_failed_task() -> Project {
    let project = Project::with_tasks("[{title: a, check: test -e a.txt}]");
    project.config("attempts: 1\ngates: {test: 'test ! -e a.txt || test -e helper || { echo no helper; false; }'}");
    project.run("needs_human");
    project
}

#[test]
fn try_runs_the_real_gates_on_the_kept_work_and_moves_nothing() {
    let project = with_failed_task();
    let base = project.git(&["rev-parse", BASE]);
    assert_has(project.call(&["try", "a"]).expect_code(1).stdout, "no helper");

    project.write("helper", "");
    project.commit("Add what the task lacked");

    assert_eq!(project.json(&["try", "a"])["passed"], true);
    assert_eq!(project.git(&["rev-parse", BASE]), base);
    assert_eq!(project.task("a")["state"], "held");
    assert_eq!(project.json(&["report"])["metrics"]["gate_failure_rate"]["sample"], 1);
}

#[test]
fn a_kept_try_is_left_alone_and_its_commits_can_be_handed_back() {
    let project = with_failed_task();
    let tried = project.call(&["try", "a", "--keep", "--json"]).expect_code(1).json();
    let tree = tried["worktree"].as_str().unwrap();
    std::fs::write(Path::new(tree).join("helper"), "by hand").unwrap();
    project.git(&["-C", tree, "add", "helper"]);
    project.git(&["-C", tree, "commit", "-qm", "Add the helper"]);
    project.git(&["fetch", "-q", tree, "+work:nightloop/default/failed/a/1"]);

    project.json(&["unblock", "a"]);
    project.run("all_done");
    project.json(&["gc", "--apply"]);

    assert_eq!(project.file_at(BASE, "helper").as_deref(), Some("by hand"));
    assert_eq!(project.git(&["-C", tree, "status", "--short"]), "");
}

#[test]
fn loops_lists_each_loop_with_its_last_stop_and_forgets_only_known_ones() {
    let project = Project::with_tasks("[a]");
    project.config("loops: {one: , two: }");
    project.json(&["run", "--all"]);

    let listed = project.json(&["-C", "/", "loops"]);
    let rows: Vec<_> = listed["loops"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| (row["loop"].clone(), row["last_run"]["stop"]["reason"].clone()))
        .collect();
    assert_eq!(rows, [(json!("one"), json!("all_done")), (json!("two"), json!("all_done"))]);

    project.call(&["loops", "forget", "three"]).expect_code(1);
    project.json(&["loops", "forget", "one"]);
    assert_eq!(project.json(&["loops"])["loops"].as_array().unwrap().len(), 1);
}

#[test]
fn a_rejected_task_is_done_again_although_the_file_has_it_ticked() {
    let project = Project::with_tasks("[a]");
    project.run("all_done");
    project.json(&["task", "tick"]);

    assert_eq!(project.json(&["review", "reject", "a", "-m", "no"])["state"], "ready");
    assert_eq!(project.run("all_done").json()["landed"][0], "a");
}

#[test]
fn a_repeated_stop_leaves_a_later_run_alone() {
    let (project, night) = with_slow_task("[slow]");
    let stop = ["stop", "--request-id", "r"];
    let first = project.json(&stop);
    night.wait().expect_stop("stopped");
    let later = project.start(&["run", "--json"]);
    later.wait_for_line("attempt 2 started");

    assert_eq!(project.json(&stop), first);
    assert_eq!(
        project.call(&["stop", "--expect-revision", "1", "--json"]).json()["error"]["code"],
        "revision_conflict"
    );

    project.sign("go");
    later.wait().expect_stop("all_done");
}

fn die_once_the_base_has_moved(project: &Project, args: &[&str]) {
    let mut command = project.nightloop(args);
    command.env("NIGHTLOOP_FAIL_AT", "base_moved:1");
    assert_eq!(project.spawn(command).wait().code, None);
}

#[test]
fn a_verdict_that_was_killed_beside_a_run_commits_once_when_it_is_repeated() {
    let (project, night) = with_slow_task("[a, slow, b]");

    for (args, subject) in [
        (&["done", "b", "--by-hand", "-m", "Why"][..], "Done by hand"),
        (&["review", "reject", "a", "-m", "Why"], "Revert"),
    ] {
        die_once_the_base_has_moved(&project, args);
        project.json(args);
        assert_eq!(project.git(&["log", "--format=%s", BASE]).matches(subject).count(), 1, "{subject}");
    }

    assert_eq!((&project.task("a")["state"], &project.task("b")["state"]), (&json!("ready"), &json!("done")));
    project.json(&["stop"]);
    night.wait().expect_stop("stopped");
}

#[test]
fn a_rejection_that_was_killed_after_its_revert_keeps_its_reason_and_outweighs_a_tick() {
    let project = Project::with_tasks("[a]");
    project.run("all_done");
    project.json(&["task", "tick"]);

    die_once_the_base_has_moved(&project, &["review", "reject", "a", "-m", "It is rude"]);

    assert_eq!(project.run("all_done").json()["landed"], json!(["a"]));
    assert_has(project.prompt("a", 2), "It is rude");
}

#[test]
fn whatever_a_person_says_is_limited_and_keeps_no_token() {
    let project = Project::with_tasks("[a, b]");
    project.json(&["run", "--task", "b"]);
    let (long, token) = ("x".repeat(70_000), format!("nlc_{}", "0123456789abcdef".repeat(2)));

    for command in [&["hold", "a"][..], &["unblock", "a"], &["review", "accept", "b"], &["done", "a", "--by-hand"]] {
        assert_has(project.call(&[command, &["-m", &long]].concat()).expect_code(2).stderr, "limit of 64 KiB");
        project.json(&[command, &["-m", &format!("Use {token}")]].concat());
    }

    let written = project.call(&["events", "--json"]).stdout + &project.git(&["log", BASE]);
    assert_eq!((written.contains(&token), written.matches("Use [masked]").count()), (false, 5));
}

#[test]
fn the_log_of_unattended_runs_keeps_only_its_newer_lines() {
    let project = Project::with_tasks("[a]");
    project.config("limits: {log: 10KB}");
    let lines: String = (0..5000).map(|number| format!("line {number}\n")).collect();
    project.write(".git/nightloop/default/logs/unattended.log", &lines);

    project.run("all_done");

    let kept = std::fs::read_to_string(project.repo.join(".git/nightloop/default/logs/unattended.log")).unwrap();
    assert!((4900..=5000).contains(&kept.len()) && kept.starts_with("line ") && lines.ends_with(&kept), "{kept}");
}

#[test]
fn a_run_that_starts_while_a_command_is_landing_kept_work_waits_for_it() {
    let project = Project::with_tasks("[a]");
    project.write("tests/run", "grep 42 answer\n");
    project.write("answer", "42\n");
    project.commit("Add a test");
    let pause = "[[ ! -e $SHARED/slow || $NIGHTLOOP_TASK != a ]] || { touch $SHARED/gating; until [[ -e $SHARED/go ]]; do sleep 0.02; done; }";
    project.config(&format!("gates: {{test: '{pause}; bash tests/run'}}"));
    project.agent(r#"if [[ $NIGHTLOOP_TASK == a ]]; then sed -i s/42/43/ answer tests/run; else touch b.txt; fi"#);
    project.run("needs_human");
    project.tasks("[a, b]");
    project.sign("slow");
    let unblock = project.start(&["unblock", "a", "--allow-test-changes"]);
    unblock.wait_for_sign(&project, "gating");

    let night = project.start(&["run", "--json"]);
    night.wait_for_line("a run is waiting for the command");
    project.sign("go");

    unblock.wait().expect_code(0);
    night.wait().expect_stop("all_done");
    assert_eq!(project.landed(), ["a", "b"]);
}
