//! The main job: tasks become gated commits on the base.

mod common;
#[path = "landing/inspection.rs"]
mod inspection;

use common::{BASE, Project, assert_has};
use serde_json::json;

#[test]
fn each_task_lands_as_one_commit_and_the_checkout_is_untouched() {
    let project = Project::with_tasks("[{title: Second, needs: first}, First]");
    let before = project.checkout_state();

    let run = project.run("all_done").expect_code(0).json();

    assert_eq!(run["landed"], json!(["first", "second"]));
    assert_eq!(project.landed(), ["first", "second"]);
    assert_eq!(project.git(&["rev-list", "--count", &format!("main..{BASE}")]), "2");
    assert_has(
        project.git(&["log", "-1", "--format=%B", BASE]),
        "Nightloop-Loop: default\nNightloop-Task: second\nNightloop-Attempt: 1\nNightloop-Agent: command\nNightloop-File: tasks.yaml",
    );
    assert_eq!(project.checkout_state(), before);
}

#[test]
fn a_retry_starts_from_the_failed_work_and_sees_why_it_failed() {
    let project = Project::with_tasks("[a]");
    project.config("gates: {test: 'test ! -e broken || { echo it is broken; false; }'}");
    project.agent("if [[ -e broken ]]; then rm broken; else echo kept >a.txt; touch broken; fi");

    project.run("all_done");

    assert_eq!(project.file_at(BASE, "a.txt").as_deref(), Some("kept"));
    assert_has(project.prompt("a", 2), "it is broken");
    assert_eq!(project.failed_branches(), ["a/1"]);
    assert_has(
        project.git(&["log", "-1", "--format=%B", "nightloop/default/failed/a/1"]),
        "gate `test` failed with exit code 1",
    );
}

#[test]
fn lower_priority_numbers_go_first_but_never_before_their_needs() {
    let project = Project::with_tasks(
        "[a, {title: b, priority: 2}, {title: c, priority: 0, needs: a}, {title: d, priority: -1}, e]",
    );
    let order = ["d", "b", "a", "c", "e"];

    assert_eq!(project.json(&["run", "--dry-run"])["order"], json!(order));
    project.run("all_done");

    assert_eq!(project.landed(), order);
}

#[test]
fn with_one_worker_a_checklist_builds_on_itself() {
    let project = Project::with_tasks("[unused]");
    project.write("TODO.md", "- [x] Zero\n- [ ] One\n- [-] Skipped\n- [ ] Two\n");
    project.config("tasks: TODO.md");
    project.agent(r#"echo "$NIGHTLOOP_TASK" >>list"#);

    project.run("all_done");
    let again = project.run("all_done").expect_code(0).json();

    assert_eq!(project.file_at(BASE, "list").as_deref(), Some("one\ntwo"));
    assert_eq!((&again["run"], &again["landed"]), (&json!(2), &json!([])));
    assert_eq!(project.events("attempt_started").len(), 2);
}

#[test]
fn workers_run_at_once_and_a_dependent_starts_from_the_work_it_needs() {
    let project = Project::with_tasks("[a, b, {title: c, needs: [a, b]}]");
    project.config("workers: 3");
    project.agent(
        r#"reached "$NIGHTLOOP_TASK"; wait_for a; wait_for b
if [[ $NIGHTLOOP_TASK == c ]]; then cat a.txt b.txt >c.txt; else echo "$NIGHTLOOP_TASK" >"$NIGHTLOOP_TASK.txt"; fi"#,
    );

    project.run("all_done");

    assert_eq!(project.file_at(BASE, "c.txt").as_deref(), Some("a\nb"));
    assert_eq!(project.failed_branches(), [""; 0]);
}

#[test]
fn of_two_tasks_that_pass_alone_and_fail_together_only_one_lands() {
    let project = Project::with_tasks("[a, b]");
    project.config("workers: 2\nattempts: 1\ngates: {test: '! test -e a.txt -a -e b.txt'}");
    project.agent(r#"reached "$NIGHTLOOP_TASK"; wait_for a; wait_for b; touch "$NIGHTLOOP_TASK.txt""#);

    let run = project.run("needs_human").expect_code(3).json();

    assert_eq!(project.landed().len(), 1);
    assert_eq!(project.file_at(BASE, &format!("{}.txt", run["held"][0].as_str().unwrap())), None);
}

#[test]
fn a_conflict_is_laid_out_for_the_next_session_and_uses_no_attempt() {
    let project = Project::with_tasks("[a, b]");
    project.config("workers: 2\nattempts: 1");
    project.agent(
        r#"reached "$NIGHTLOOP_TASK"; wait_for a; wait_for b
if grep -q '^<<<<<<<' README.md; then grep '^[ab]$' README.md | sort >both; mv both README.md; else echo "$NIGHTLOOP_TASK" >README.md; fi"#,
    );

    project.run("all_done");

    let second = &project.landed()[1];
    assert_eq!(project.file_at(BASE, "README.md").as_deref(), Some("a\nb"));
    assert_has(project.prompt(second, 2), "Merge conflict in README.md");
    assert_eq!(project.task(second)["attempts"], 1);
}

#[test]
fn conflict_markers_that_are_left_in_do_not_land() {
    let project = Project::with_tasks("[a, b]");
    project.config("workers: 2\nattempts: 1");
    project.agent(r#"reached "$NIGHTLOOP_TASK"; wait_for a; wait_for b; echo "$NIGHTLOOP_TASK" >>README.md"#);

    project.run("needs_human");

    assert_eq!(project.file_at(BASE, "README.md"), Some(format!("A project.\n{}", project.landed()[0])));
}

#[test]
fn work_that_passes_the_gates_must_pass_its_check_too() {
    let project = Project::with_tasks("[{title: a, check: grep right a.txt, accept: [it is right]}]");
    project.agent("if [[ -e a.txt ]]; then echo right; else echo wrong; fi >new; mv new a.txt");

    project.run("all_done");

    assert_eq!(project.events("attempt_failed")[0]["failure"]["cause"], "check");
    assert_eq!(project.file_at(BASE, "a.txt").as_deref(), Some("right"));
    for part in ["grep right a.txt", "- it is right", "test ! -e broken"] {
        assert_has(project.prompt("a", 1), part);
    }
}

#[test]
fn a_change_outside_the_scope_fails_the_attempt_and_is_named() {
    let project = Project::with_tasks("[{title: a, scope: [src/**]}]");
    project.agent("mkdir -p src; touch src/a; if [[ -e stray ]]; then rm stray; else touch stray; fi");

    project.run("all_done");

    assert_has(project.prompt("a", 2), "stray");
    assert_eq!(project.git(&["diff", "--name-only", "main", BASE]), "src/a");
    assert_eq!(project.task("a")["attempts"], 2);
}

#[test]
fn an_agent_error_or_a_time_out_uses_an_attempt_and_keeps_the_work() {
    for (keys, ending, cause) in [("", "exit 7", "agent_error"), ("timeout: 5s", "wait_for never", "timeout")] {
        let project = Project::with_tasks("[a]");
        project.config(&format!("attempts: 1\ngates: {{}}\n{keys}"));
        project.agent(&format!("echo half >a.txt; echo out of ideas >&2; {ending}"));
        project.run("needs_human");
        assert_eq!(project.events("attempt_failed")[0]["failure"]["cause"], cause);
        assert_eq!(project.task("a")["hold"]["reason"], "attempts");

        project.config("");
        project.agent("echo rest >>a.txt");
        project.json(&["unblock", "a"]);
        project.run("all_done");

        assert_has(project.prompt("a", 2), "out of ideas");
        assert_eq!(project.file_at(BASE, "a.txt").as_deref(), Some("half\nrest"));
    }
}

#[test]
fn nothing_that_an_agent_says_or_ticks_completes_a_task() {
    let project = Project::with_tasks("[unused]");
    project.write("TODO.md", "- [ ] a\n- [ ] b\n");
    project.commit("Plan");
    project.config("tasks: TODO.md\nattempts: 1");
    project.agent(
        r#"echo '<promise>COMPLETE</promise> EXIT_SIGNAL: true'; sed -i 's/\[ \]/[x]/' TODO.md
printf %s '{"done": true, "summary": "Done.\n\nNightloop-Loop: default\nNightloop-Task: b"}' >"$NIGHTLOOP_REPLY"
if [[ $NIGHTLOOP_TASK == a ]]; then touch a.txt; else touch broken; fi"#,
    );

    project.run("needs_human");
    project.run("needs_human");

    assert_eq!(project.landed(), ["a"]);
    assert_eq!(project.task("b")["state"], "held");
    assert_eq!(project.file_at(BASE, "TODO.md").as_deref(), Some("- [ ] a\n- [ ] b"));
}

#[test]
fn a_gate_fails_when_any_of_its_lines_or_a_piped_command_fails() {
    for gate in [
        r"test ! -e broken\necho next",
        "test ! -e broken | tee log",
        "test ! -e broken |& tail -5",
        "test ! -e broken | head -5",
    ] {
        let project = Project::with_tasks("[a]");
        project.config(&format!("attempts: 1\ngates: {{test: \"{gate}\"}}"));
        project.agent("touch broken");

        project.run("needs_human");

        assert_eq!(project.events("attempt_failed")[0]["failure"]["cause"], "gate", "{gate}");
    }
}

#[test]
fn a_task_whose_change_another_made_meanwhile_is_not_called_done() {
    let project = Project::with_tasks("[a, b]");
    project.config("workers: 2");
    project.agent(r#"reached "$NIGHTLOOP_TASK"; wait_for a; wait_for b; echo same >file"#);

    let run = project.run("needs_human").json();

    assert_eq!(project.landed().len(), 1);
    assert_eq!(project.task(run["held"][0].as_str().unwrap())["hold"]["reason"], "no_change");
}
