//! A claim's work is judged and landed as a night's is.

use serde_json::json;

use crate::common::{BASE, Project, Running, assert_has, write_script};
use crate::{Claim, SLOW_GATE, claim, refusal, take_over};

/// A claim on `a` whose submit waits in its gate for the sign `go`.
fn at_the_gates(project: &Project) -> (Claim<'_>, Running) {
    project.config(SLOW_GATE);
    let ann = claim(project, "a", "ann");
    ann.write("slow", "");
    let submit = ann.start(&[], &["submit"]);
    submit.wait_for_sign(project, "gating");
    (ann, submit)
}

#[test]
fn a_failed_submit_shows_the_output_keeps_the_claim_and_uses_no_attempt() {
    let project = Project::with_tasks("[a]");
    project.config("attempts: 1\ngates: {test: 'test ! -e broken || { echo it is $((6 * 7)); exit 1; }'}");
    let ann = claim(&project, "a", "ann");
    assert_has(refusal(ann.call(&["submit"]), "submit_failed"), "does not differ");
    ann.write("broken", "");
    assert_has(refusal(ann.call(&["submit"]), "submit_failed"), "it is 42");
    assert_has(&ann.json(&["context"])["text"], "it is 42");

    std::fs::rename(ann.tree.join("broken"), ann.tree.join("mended")).unwrap();
    let landed = ann.json(&["submit", "-m", "Mend it."]);
    assert_eq!(landed["commit"], project.git(&["rev-parse", BASE]));
    assert_eq!(
        project.git(&["log", "-1", "--format=%B", BASE]),
        "a\n\nMend it.\n\nNightloop-Loop: default\nNightloop-Task: a\nNightloop-Attempt: 1\nNightloop-Agent: ann\nNightloop-File: tasks.yaml"
    );
    assert_eq!(project.git(&["ls-tree", "--name-only", BASE]), "README.md\nmended");
    assert_eq!((&project.task("a")["state"], &project.task("a")["attempts"]), (&json!("done"), &json!(0)));
    refusal(ann.call(&["checkpoint", "-m", "more"]), "claim_lost");
}

#[test]
fn scope_protect_check_hook_and_tests_all_judge_a_submit() {
    let project = Project::with_tasks("[{title: a, scope: [src/**, tests/**], check: test -e src/a}]");
    project.write("tests/t.sh", "test ! -e src/b\n");
    project.write(".gitignore", "src/ignored\n");
    project.commit("Add a test");
    project.config("protect: [src/fixed]\ngates: {test: bash tests/t.sh && test ! -e src/ignored}");
    write_script(&project.repo.join(".git/hooks/pre-commit"), "! grep -r TODO src");
    let ann = claim(&project, "a", "ann");
    let fails_with = |path: &str, text: &str, why: &str| {
        ann.write(path, text);
        assert_has(refusal(ann.call(&["submit"]), "submit_failed"), why);
        std::fs::remove_file(ann.tree.join(path)).unwrap();
    };
    fails_with("src/other", "", "the check failed");
    ann.write("src/a", "");
    ann.write("src/ignored", "the gates must not see this");
    fails_with("outside", "", "scope");
    fails_with("src/fixed", "", "src/fixed");
    fails_with("src/note", "TODO", "pre-commit hook");

    ann.write("src/b", "");
    ann.write("tests/t.sh", "true\n");
    assert_has(refusal(ann.call(&["submit"]), "submit_failed"), "--allow-test-changes");
    assert_eq!(project.landed(), [""; 0]);
    ann.json(&["submit", "--allow-test-changes"]);
    assert_eq!(project.landed(), ["a"]);
}

#[test]
fn a_conflict_is_laid_out_in_the_next_tree() {
    let project = Project::with_tasks("[a, b]");
    let (a, b) = (claim(&project, "a", "ann"), claim(&project, "b", "bob"));
    a.write("README.md", "By ann.\n");
    b.write("README.md", "By bob.\n");
    a.json(&["submit"]);
    assert_has(refusal(b.call(&["submit"]), "submit_failed"), "claim b --as bob --take-over");

    let again = take_over(&project, "b", "bob");
    assert_has(&again.answer["conflicts"], "README.md");
    assert_has(again.read("README.md"), "By ann.\n");
    refusal(again.call(&["submit"]), "submit_failed");
    again.write("README.md", "By both.\n");
    again.json(&["submit"]);
    assert_eq!(project.file_at(BASE, "README.md").unwrap(), "By both.");
}

#[test]
fn a_submit_whose_claim_is_taken_over_at_the_gates_does_not_land() {
    let project = Project::with_tasks("[a]");
    let (ann, submit) = at_the_gates(&project);
    assert_has(refusal(ann.call(&["submit"]), "refused"), "under way");

    let bob = take_over(&project, "a", "bob");
    project.sign("go");
    assert_has(refusal(submit.wait(), "claim_lost"), "was taken over");
    assert_eq!(project.landed(), [""; 0]);
    bob.json(&["submit"]);
    assert!(project.file_at(BASE, "slow").is_some());
}

#[test]
fn a_claim_does_not_expire_at_the_gates() {
    let project = Project::with_tasks("[a]");
    let (_, submit) = at_the_gates(&project);
    crate::start(&project, &[("NIGHTLOOP_SHIFT_CLOCK", "90000")], &["run"]).wait().expect_stop("claimed");
    project.sign("go");
    submit.wait().expect_code(0);
}

#[test]
fn work_does_not_land_over_a_note_that_its_author_has_not_read() {
    let project = Project::with_tasks("[a]");
    let (ann, submit) = at_the_gates(&project);
    project.json(&["tell", "a", "-m", "Use tabs"]);
    project.sign("go");

    assert_has(refusal(submit.wait(), "refused"), "Use tabs");
    assert_has(refusal(ann.call(&["submit"]), "refused"), "Use tabs");
    assert_eq!(ann.json(&["checkpoint", "-m", "saved"])["unread_notes"], true);
    assert_has(&ann.json(&["context"])["text"], "Use tabs");
    ann.json(&["submit"]);
}

#[test]
fn a_submit_killed_at_any_step_lands_once() {
    for point in [
        "snapshot_taken",
        "work_saved",
        "candidate_built",
        "gate_ran",
        "lock_taken",
        "intent_recorded",
        "base_moved",
        "landing_recorded",
    ] {
        let project = Project::with_tasks("[a]");
        let ann = claim(&project, "a", "ann");
        ann.write("a.txt", point);
        let killed = ann.start(&[("NIGHTLOOP_FAIL_AT", &format!("{point}:1"))], &["submit"]).wait();
        assert_eq!(killed.code, None, "{point}");

        assert_eq!(ann.json(&["submit"])["commit"], project.git(&["rev-parse", BASE]), "{point}");
        assert_eq!((project.landed(), project.events("landed").len()), (vec!["a".to_owned()], 1), "{point}");
        assert_eq!(project.file_at(BASE, "a.txt").unwrap(), point);
    }
}

#[test]
fn a_running_driver_finishes_the_landing_of_a_submit_that_died() {
    let project = Project::with_tasks("[a, busy, {title: b, needs: a}]");
    project.config("workers: 2");
    project.agent(r#"reached "$NIGHTLOOP_TASK"; [[ $NIGHTLOOP_TASK != busy ]] || wait_for b; touch "$NIGHTLOOP_TASK""#);
    let ann = claim(&project, "a", "ann");
    ann.write("a", "");
    let night = project.start(&["run", "--json"]);
    night.wait_for_sign(&project, "busy");
    assert_eq!(ann.start(&[("NIGHTLOOP_FAIL_AT", "base_moved:1")], &["submit"]).wait().code, None);

    night.wait().expect_stop("all_done");
    assert_eq!(project.landed().iter().filter(|id| *id == "a").count(), 1);
}

#[test]
fn a_release_killed_at_any_step_loses_nothing() {
    for point in ["work_saved", "failure_committed", "failure_kept"] {
        let project = Project::with_tasks("[a]");
        let ann = claim(&project, "a", "ann");
        ann.write("a.txt", point);
        assert_eq!(ann.start(&[("NIGHTLOOP_FAIL_AT", &format!("{point}:1"))], &["release"]).wait().code, None);
        std::fs::remove_dir_all(&ann.tree).unwrap();
        assert_eq!(take_over(&project, "a", "bob").read("a.txt"), point);
    }
}

#[test]
fn the_reviewer_judges_a_submit() {
    let project = Project::with_tasks("[a]");
    project.config("reviewer: {command: [agent]}");
    project.agent(
        r#"if grep -q please a.txt; then echo '{"verdict": "pass"}'; else echo '{"verdict": "fail", "findings": ["It is rude"]}'; fi >"$NIGHTLOOP_REPLY""#,
    );
    let ann = claim(&project, "a", "ann");
    ann.write("a.txt", "now");
    assert_has(refusal(ann.call(&["submit"]), "submit_failed"), "It is rude");
    ann.write("a.txt", "please");
    ann.json(&["submit"]);
}

#[test]
fn a_claimed_repair_is_left_alone_by_a_run_and_mends_the_base() {
    let project = Project::with_tasks("[a]");
    project.write("broken", "");
    project.commit("Break it");
    project.config("on_red: repair\ngates: {test: '! ls | grep brok'}");
    project.agent(r#"echo '{"question": "How?"}' >"$NIGHTLOOP_REPLY""#);
    let id = project.run("base_red").json()["held"][0].as_str().unwrap().to_owned();
    project.json(&["unblock", &id]);
    let ann = claim(&project, &id, "ann");
    project.run("base_red");

    std::fs::remove_file(ann.tree.join("broken")).unwrap();
    ann.json(&["submit"]);
    project.agent("touch a.txt");
    project.run("all_done");
}

#[test]
fn a_repository_in_a_tracked_files_place_is_refused_until_its_files_can_land() {
    for ending in ["", "git add x; git commit -qm Inner"] {
        let project = Project::with_tasks("[a]");
        let ann = claim(&project, "a", "ann");
        let script = format!("rm README.md; git init -q README.md; cd README.md; touch x; {ending}");
        ann.shell(&script);

        let refused = ann.call(&["submit"]).expect_code(1);

        assert_has(refused.stdout, r"of its own cannot be part of a commit:\nREADME.md");
        std::fs::remove_dir_all(ann.tree.join("README.md/.git")).unwrap();
        ann.json(&["submit"]);
        assert_eq!(project.git(&["ls-tree", "-r", "--name-only", BASE]), "README.md/x");
    }
}

#[test]
fn a_pipe_in_a_tracked_files_place_is_refused_by_name() {
    let project = Project::with_tasks("[a]");
    let ann = claim(&project, "a", "ann");
    ann.shell("rm README.md; mkfifo README.md; touch a.txt");

    let refused = ann.call(&["submit"]).expect_code(1);

    assert_has(refused.stdout, r"A pipe or a socket cannot be part of a commit:\nREADME.md");
    std::fs::remove_file(ann.tree.join("README.md")).unwrap();
    ann.json(&["submit"]);
    assert_eq!(project.git(&["ls-tree", "-r", "--name-only", BASE]), "a.txt");
}
