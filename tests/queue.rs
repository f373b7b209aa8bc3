//! The speculative merge queue, and the order in which tasks are handed out.

mod common;

use std::collections::HashSet;
use std::fs;

use common::{BASE, Project, Running, assert_has};
use serde_json::json;

/// Sessions end in the order of `tasks`, each once the gate of the one before has begun. A gate
/// notes what it sees, waits for the sign `go`, and then runs `verdict`.
fn stacked(tasks: &[&str], verdict: &str) -> (Project, Running) {
    let project = Project::with_tasks(&json!(tasks).to_string());
    project.config(&format!("workers: {}\nattempts: 1\ngates: {{test: gate}}", tasks.len()));
    let waits: String = tasks.windows(2).map(|pair| format!("{}) wait_for gating-{} ;;\n", pair[1], pair[0])).collect();
    project.agent(&format!("touch \"$NIGHTLOOP_TASK.txt\"; case $NIGHTLOOP_TASK in\n{waits}esac"));
    project.program(
        "gate",
        &format!(
            r#"[[ -n $NIGHTLOOP_TASK ]] || exit 0
echo "$NIGHTLOOP_TASK:" *.txt >>"$SHARED/seen"; touch "$SHARED/gating-$NIGHTLOOP_TASK"
until [[ -e $SHARED/go ]]; do sleep 0.02; done
{verdict} && git rev-parse HEAD >>"$SHARED/passed""#
        ),
    );
    let night = project.start(&["run", "--json"]);
    night.wait_for_sign(&project, &format!("gating-{}", tasks[tasks.len() - 1]));
    (project, night)
}

fn lines(project: &Project, name: &str) -> Vec<String> {
    fs::read_to_string(project.shared.join(name)).unwrap_or_default().lines().map(str::to_owned).collect()
}

#[track_caller]
fn assert_each_landed_commit_passed(project: &Project) {
    let passed: HashSet<String> = lines(project, "passed").into_iter().collect();
    for commit in project.git(&["rev-list", &format!("main..{BASE}")]).lines() {
        assert!(passed.contains(commit), "{commit} was never gated");
    }
}

#[test]
fn candidates_are_stacked_and_gated_side_by_side_each_once() {
    let (project, night) = stacked(&["a", "b", "c"], "true");
    assert!(project.landed().is_empty());

    project.sign("go");

    night.wait().expect_stop("all_done");
    assert_eq!(lines(&project, "seen"), ["a: a.txt", "b: a.txt b.txt", "c: a.txt b.txt c.txt"]);
    assert_eq!(project.landed(), ["a", "b", "c"]);
    assert_each_landed_commit_passed(&project);
}

#[test]
fn those_behind_a_failure_are_rebuilt_with_no_new_session_and_no_charge() {
    let (project, night) = stacked(&["a", "bad", "c", "d"], "test ! -e bad.txt");

    project.sign("go");

    night.wait().expect_stop("needs_human");
    assert_eq!(project.landed(), ["a", "c", "d"]);
    assert_eq!(project.failed_branches(), ["bad/1"]);
    assert_eq!(project.events("attempt_started").len(), 4);
    assert_eq!(project.json(&["report"])["metrics"]["gate_failure_rate"]["value"], 0.25);
    assert_each_landed_commit_passed(&project);
}

#[test]
fn a_failure_on_work_that_never_lands_is_not_charged() {
    // `b` fails at once beside `a`, which fails by itself only later.
    let verdict =
        r#"if [[ $NIGHTLOOP_TASK == a ]]; then until [[ -e $SHARED/later ]]; do sleep 0.02; done; fi; test ! -e a.txt"#;
    let (project, night) = stacked(&["a", "b"], verdict);
    project.sign("go");
    night.wait_for_line("b: gate `test` failed");
    assert_eq!(project.task("b")["state"], "running");

    project.sign("later");

    night.wait().expect_stop("needs_human");
    assert_eq!((project.landed(), project.failed_branches()), (vec!["b".to_owned()], vec!["a/1".to_owned()]));
}

#[test]
fn a_failure_on_work_that_then_lands_is_charged_without_gating_again() {
    let (project, night) = stacked(&["a", "b"], "test ! -e a.txt -o ! -e b.txt");

    project.sign("go");

    night.wait().expect_stop("needs_human");
    assert_eq!(project.task("b")["hold"]["reason"], "attempts");
    assert_eq!(lines(&project, "seen").len(), 2);
}

#[test]
fn holding_the_head_of_the_line_lets_the_rest_land_without_it() {
    let (project, night) = stacked(&["a", "b"], "true");

    project.json(&["hold", "a"]);
    project.sign("go");

    night.wait().expect_stop("needs_human");
    assert_eq!((project.landed(), project.file_at(BASE, "a.txt")), (vec!["b".to_owned()], None));
    assert_each_landed_commit_passed(&project);
}

#[test]
fn workers_move_on_while_their_attempts_are_gated() {
    let project = Project::with_tasks("[a, b, c, d]");
    project.config(r#"workers: 2
gates: {test: '[[ -z $NIGHTLOOP_TASK ]] || until [[ -e $SHARED/prompt-c-1 && -e $SHARED/prompt-d-1 ]]; do sleep 0.02; done'}"#);

    project.run("all_done");

    assert_eq!(project.landed().len(), 4);
}

#[test]
fn an_exclusive_gate_runs_one_at_a_time_while_others_run_side_by_side() {
    let project = Project::with_tasks("[a, b, c]");
    project.config("workers: 3\nattempts: 1\ngates: {together: together, alone: {run: alone, exclusive: true}}");
    project.program("together", r#"[[ -z $NIGHTLOOP_TASK ]] && exit; touch "$SHARED/$NIGHTLOOP_TASK"; cd "$SHARED"; until [[ -e a && -e b && -e c ]]; do sleep 0.02; done"#);
    project.program(
        "alone",
        r#"mkdir "$SHARED/floor" || exit; for _ in $(seq 100); do ls >/dev/null; done; rm -r "$SHARED/floor""#,
    );

    project.run("all_done");
}

#[test]
fn a_gate_that_passes_on_its_retry_is_journalled_as_a_flake() {
    let project = Project::with_tasks("[a]");
    project.config(r#"gates: {test: {run: '[[ -z $NIGHTLOOP_TASK ]] || ! mkdir "$SHARED/once"', retries: 1}}"#);

    project.run("all_done");

    assert_eq!((project.task("a")["attempts"].clone(), project.events("flake").len()), (json!(1), 1));
}

#[test]
fn a_gate_does_not_run_again_on_a_tree_that_it_passed_unless_a_later_one_needs_what_it_builds() {
    for (first, runs) in [("true", 1), ("touch built", 2)] {
        let project = Project::with_tasks("[a]");
        project.config(&format!(
            r#"gates:
  first: '{first}; echo "$NIGHTLOOP_TASK" >>"$SHARED/first"'
  second: '[[ $NIGHTLOOP_ATTEMPT != 1 ]] && {{ [[ "{first}" == true ]] || test -e built; }}'"#
        ));

        project.run("all_done");

        assert_eq!(project.task("a")["attempts"], 2);
        assert_eq!(lines(&project, "first").iter().filter(|task| *task == "a").count(), runs, "{first}");
    }
}

#[test]
fn the_longest_chain_goes_first_within_a_priority() {
    let project = Project::with_tasks(
        "[leaf, short, long, {title: urgent, priority: 1}, {title: s1, needs: short}, {title: l1, needs: long}, {title: l2, needs: l1}]",
    );

    assert_eq!(
        project.json(&["run", "--dry-run"])["order"],
        json!(["urgent", "long", "short", "l1", "leaf", "s1", "l2"])
    );
    project.run("all_done");
    assert_eq!(project.landed(), ["urgent", "long", "short", "l1", "leaf", "s1", "l2"]);
}

#[test]
fn tasks_whose_scopes_overlap_do_not_start_together_while_other_work_is_ready() {
    let project = Project::with_tasks(
        "[{title: a, scope: 'src/**'}, {title: b, scope: 'src/date/*.rs'}, {title: c, scope: 'docs/**'}]",
    );
    project.config("workers: 2");
    project.agent("reached \"$NIGHTLOOP_TASK\"; wait_for never");

    let night = project.start(&["run"]);
    night.wait_for_sign(&project, "a");
    night.wait_for_sign(&project, "c");

    assert_eq!(project.task("b")["state"], "ready");
    project.json(&["stop"]);
}

#[test]
fn files_that_did_not_change_keep_their_times_from_task_to_task() {
    let project = Project::with_tasks("[a, b, c]");
    project.config(r#"gates: {test: 'stat -c "%y %i" README.md >>"$SHARED/gate"'}"#);
    project.agent(r#"touch "$NIGHTLOOP_TASK"; stat -c '%y %i' README.md >>"$SHARED/session""#);

    project.run("all_done");

    for (name, looks) in [("gate", 4), ("session", 3)] {
        let seen = lines(&project, name);
        assert_eq!((seen.len(), seen.iter().collect::<HashSet<_>>().len()), (looks, 1), "{name}");
    }
}

#[test]
fn a_large_task_file_is_read_anew_when_it_changes() {
    let titles = |last: &str| {
        json!((0..2000).map(|number| format!("task {number}")).chain([last.into()]).collect::<Vec<_>>()).to_string()
    };
    let project = Project::with_tasks(&titles("aaa"));
    project.json(&["run", "--task", "aaa"]);
    assert_eq!(project.json(&["status"])["done"], 1);

    project.tasks(&titles("bbb"));

    assert_eq!(project.json(&["status"])["done"], 0);
    fs::write(project.repo.join(".git/nightloop/default/tasks.cache"), "damaged").unwrap();
    assert_has(project.json(&["show", "bbb"]), "ready");
}

#[test]
fn a_base_that_keeps_moving_is_chased_five_times_and_that_uses_no_attempt() {
    let project = Project::with_tasks("[a]");
    project.config("sandbox: off\nattempts: 1\ngates: {test: gate}");
    project.program(
        "gate",
        &format!(
            r#"[[ $NIGHTLOOP_ATTEMPT == 1 ]] || exit 0
echo moved >>"$SHARED/moves"; cd {:?}; git update-ref refs/heads/{BASE} "$(git commit-tree -m Mine -p {BASE} {BASE}^{{tree}})"
exit 1"#,
            project.repo
        ),
    );
    project.agent("echo $NIGHTLOOP_ATTEMPT >a.txt");

    project.run("all_done");

    assert_eq!(lines(&project, "moves").len(), 5);
    assert_eq!(project.events("attempt_failed")[0]["failure"]["cause"], "conflict");
}

#[test]
fn candidates_that_are_gated_side_by_side_have_slots_of_their_own() {
    let (project, night) = stacked(&["a", "b", "c"], r#"echo "$NIGHTLOOP_SLOT" >>"$SHARED/slots""#);

    project.sign("go");

    night.wait().expect_stop("all_done");
    assert_eq!(lines(&project, "slots").iter().collect::<HashSet<_>>().len(), 3);
}

#[test]
fn a_stacked_candidate_outlasts_a_git_gc() {
    let (project, night) = stacked(&["a", "b"], "true");
    project.git(&["gc", "--quiet", "--prune=now"]);

    project.sign("go");

    night.wait().expect_stop("all_done");
    assert_eq!(project.failed_branches(), [""; 0]);
    assert_each_landed_commit_passed(&project);
}

#[test]
fn setup_that_fails_on_work_that_never_lands_does_not_make_the_base_red() {
    let project = Project::with_tasks("[a, b]");
    project.config("workers: 2\nattempts: 1\nsetup: setup");
    project.agent("[[ $NIGHTLOOP_TASK == a ]] || wait_for gating-a; touch $NIGHTLOOP_TASK.lock");
    project.program(
        "setup",
        r#"[[ -e a.lock ]] || exit 0
if [[ $NIGHTLOOP_TASK == a ]]; then touch "$SHARED/gating-a"; until [[ -e $SHARED/go ]]; do sleep 0.02; done; fi; exit 1"#,
    );
    let night = project.start(&["run", "--json"]);
    night.wait_for_line("setup failed on the base");

    project.sign("go");

    night.wait().expect_stop("needs_human");
    assert_eq!((project.landed(), project.failed_branches()), (vec!["b".to_owned()], vec!["a/1".to_owned()]));
}
