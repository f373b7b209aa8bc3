//! What a candidate is asked besides its gates, and who is blamed when that is cut short.

use serde_json::json;

use crate::common::{BASE, Project, assert_has};

#[test]
fn a_file_that_holds_conflict_markers_on_purpose_can_be_edited() {
    let project = Project::with_tasks("[a]");
    project.write("sample", &format!("<<<<<<< {}\n", "a".repeat(40)));
    project.commit("Add a sample");
    project.agent("echo more >>sample");

    project.run("all_done");

    assert_has(project.file_at(BASE, "sample").unwrap(), "more");
}

#[test]
fn the_repair_of_a_conflict_may_settle_a_protected_file_and_touch_no_other() {
    let project = Project::with_tasks("[a]");
    project.run("all_done");
    project.write("a.txt", "mine\n");
    project.commit("Work by day");
    project.config("protect: [a.txt, rules]");
    project.agent("echo both >a.txt; if [[ -e rules ]]; then rm rules; else touch rules; fi");

    project.run("all_done");

    assert_eq!(project.events("attempt_failed")[0]["failure"]["summary"], "it changed the protected path rules");
    assert_eq!(project.git(&["diff", "--name-only", "main", BASE]), "a.txt");
}

#[test]
fn setup_is_tried_on_the_base_only_when_it_is_setup_that_failed() {
    for (files, subject) in [("unfit.lock", "base"), ("broken fit.lock", "candidate")] {
        let project = Project::with_tasks("[a]");
        project.config("setup: test ! -e unfit.lock\nattempts: 1");
        project.agent(&format!("touch {files}"));

        project.run("needs_human");

        let last = project.events("gate_ran").pop().unwrap();
        let is_on_base = last["commit"] == project.git(&["rev-parse", BASE]);
        assert_eq!((&last["subject"], is_on_base), (&json!(subject), subject == "base"));
    }
}

/// The agent rewrites a test, and the gate runs `with_old_test` when it is given the base's version.
fn rewriting_a_test(with_old_test: &str) -> Project {
    let project = Project::with_tasks("[a]");
    project.write("tests/t", "old\n");
    project.commit("Add a test");
    project.agent("echo new >tests/t; touch work");
    project.program("gate", &format!("if [[ -n $NIGHTLOOP_TASK && $(<tests/t) == old ]]; then {with_old_test}; fi"));
    project.config("gates: {test: gate}");
    project
}

#[test]
fn a_run_with_the_bases_tests_is_journalled_as_that_and_not_as_the_commit_that_lands() {
    let project = rewriting_a_test("true");

    project.run("all_done");

    let landed = project.git(&["rev-parse", BASE]);
    let runs = project.events("gate_ran").into_iter().filter(|run| run["task"] == "a");
    let runs: Vec<_> = runs.map(|run| (run["subject"].clone(), run["commit"] == landed)).collect();
    assert_eq!(runs, [(json!("candidate"), true), (json!("base_tests"), false)]);
}

#[test]
fn a_stop_while_the_bases_tests_run_is_not_taken_for_their_failure() {
    let project = rewriting_a_test(r#"touch "$SHARED/running"; sleep 600"#);
    project.config("gates: {test: gate}\nreviewer: {command: [agent]}");
    let night = project.start(&["run", "--json"]);
    night.wait_for_sign(&project, "running");

    project.json(&["stop"]);

    night.wait().expect_stop("stopped");
    assert_eq!(project.events("attempt_failed")[0]["failure"]["cause"], "interrupted");
    assert_eq!((project.task("a")["state"].clone(), project.events("review_started").len()), (json!("ready"), 0));
}

#[test]
fn a_run_leaves_no_ref_but_the_base_and_the_memory_of_its_source() {
    let project = rewriting_a_test("true");

    project.run("all_done");

    let refs = project.git(&["for-each-ref", "--format=%(refname)"]);
    assert_eq!(refs, format!("refs/heads/main\nrefs/heads/{BASE}\nrefs/nightloop/default/source/main"));
}

#[test]
fn gates_run_a_second_time_only_for_a_changed_test_and_a_milestones_not_early() {
    for (agent, runs) in [("touch work", 1), ("echo new >tests/t; touch work", 2)] {
        let project = rewriting_a_test("true");
        project.config("gates: {test: gate, e2e: {run: 'true', when: milestone}}");
        project.agent(agent);

        project.run("all_done");

        let gates = project.events("gate_ran").into_iter().filter(|run| run["task"] == "a");
        assert_eq!(gates.map(|run| run["name"].clone()).collect::<Vec<_>>(), vec!["test"; runs]);
    }
}

#[test]
fn with_a_tests_key_a_manifests_script_is_the_tasks_to_change() {
    let project = Project::with_tasks("[a]");
    project.write("package.json", r#"{"scripts": {"test": "old"}}"#);
    project.commit("Add a manifest");
    project.config("tests: [spec]\ngates: {test: gate}");
    project.program("gate", "[[ -z $NIGHTLOOP_TASK ]] || grep -q new package.json");
    project.agent("sed -i s/old/new/ package.json");

    project.run("all_done");

    assert_eq!(project.landed(), ["a"]);
}

#[test]
fn a_pointer_to_a_repository_that_was_added_to_the_earlier_work_does_not_land() {
    let project = Project::with_tasks("[a]");
    project.config("attempts: 1");
    project.agent("if [[ -e broken ]]; then rm broken; touch a.txt; else touch broken; fi");
    project.run("needs_human");
    project.git(&["switch", "--quiet", "nightloop/default/failed/a/1"]);
    project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},lib", "1".repeat(40))]);
    project.git(&["commit", "--quiet", "--amend", "--no-edit"]);
    project.git(&["switch", "--quiet", "main"]);
    project.json(&["unblock", "a"]);

    project.run("needs_human");

    assert_has(&project.events("attempt_failed")[1]["failure"]["summary"], "lib is a repository of its own");
}
