use crate::common::{BASE, Project, assert_has};
use crate::stand_in::{COST, claude};
use crate::{asked, metric, roles, roles_played, sessions};

const REVIEWED: &str = "reviewer: {command: [agent]}";

fn reviewed(tasks: &str, keys: &str, cases: &str) -> Project {
    let project = Project::with_tasks(tasks);
    project.config(&format!("{REVIEWED}\n{keys}"));
    roles(&project, cases);
    project
}

#[test]
fn findings_go_to_the_retry_and_nothing_that_the_reviewer_writes_lands() {
    let project = reviewed(
        "[{id: a, title: Add a, accept: [it is polite]}]",
        "",
        r#"review) echo x >broken; echo x >a.txt; git commit -qam meddle
  if ((turn == 1)); then reply '{"verdict": "fail", "findings": ["a.txt:1 is rude"]}'; else reply '{"verdict": "PASS"}'; fi;;"#,
    );
    project.run("all_done").expect_code(0);

    assert_eq!(roles_played(&project), ["implement", "review", "implement", "review"]);
    assert_has(asked(&project, "review", 1), "it is polite");
    assert_has(asked(&project, "review", 1), "+++ b/a.txt");
    assert_has(asked(&project, "implement", 2), "a.txt:1 is rude");
    assert_has(asked(&project, "review", 2), "a.txt:1 is rude");
    assert_eq!((project.file_at(BASE, "a.txt").as_deref(), project.file_at(BASE, "broken")), (Some("2"), None));
    assert_eq!(project.failed_branches(), ["a/1"]);
    let shown = project.call(&["show", "a"]).stdout;
    assert_has(&shown, "failed it (tokens not reported, cost not reported)");
    assert_has(&shown, "passed it (");
    assert_eq!(metric(&project, "review_failure_rate")["value"], 0.5);
    assert_eq!(metric(&project, "gate_failure_rate")["value"], 0.0);
}

#[test]
fn work_that_fails_a_gate_is_not_reviewed() {
    let project = reviewed("[a]", "attempts: 1", "implement) touch broken;;");
    project.run("needs_human");
    assert_eq!(sessions(&project), ["implement a"]);
    assert_eq!(metric(&project, "review_failure_rate")["status"], "unmeasured");
}

#[test]
fn no_verdict_is_no_pass_and_costs_neither_an_attempt_nor_the_work() {
    let silences = r#"review) case $turn in
  1) echo 'verdict: pass';; 2) reply '{"verdict": "pass"}'; exit 1;; 3) reply '{"findings": []}';; *) reply '{"verdict": "pass"}';; esac;;"#;
    let project = reviewed("[a]", "", silences);
    project.run("needs_human").expect_code(3);
    let held = project.task("a");
    assert_eq!((&held["hold"]["reason"], &held["attempts"]), (&"no_verdict".into(), &0.into()));
    assert!(project.landed().is_empty());

    project.json(&["unblock", "a"]);
    assert_eq!(project.landed(), ["a"]);
    assert_eq!(roles_played(&project), ["implement", "review", "review", "review", "review"]);
}

#[test]
fn a_reviewer_that_never_answers_stops_the_night() {
    let project = reviewed("[a, b, c]", "", "review) ;;");
    project.run("agent_unavailable").expect_code(3);
    assert_eq!(project.task("c")["sessions"], 0);
}

#[test]
fn a_missing_reviewer_is_found_before_any_session() {
    let project = Project::with_tasks("[a]");
    project.config("reviewer: {command: [nobody]}");
    assert_has(project.run("agent_unavailable").stdout, "nobody");
    assert!(project.events("attempt_started").is_empty());
}

#[test]
fn a_review_that_is_cut_off_is_done_again_with_no_new_session() {
    for signal in [rustix::process::Signal::TERM, rustix::process::Signal::KILL] {
        let cases =
            r#"review) if ((turn == 1)); then reached reviewing; wait_for never; fi; reply '{"verdict": "pass"}';;"#;
        let project = reviewed("[a]", "", cases);
        let night = project.start(&["run"]);
        night.wait_for_sign(&project, "reviewing");
        night.signal(signal);
        night.wait();
        assert!(project.landed().is_empty());

        project.run("all_done");
        assert_eq!(roles_played(&project), ["implement", "review", "review"]);
    }
}

#[test]
fn the_reviewer_rules_on_changed_tests_when_asked_about_exactly_that() {
    for (verdict, stop) in [("pass", "all_done"), ("fail", "needs_human")] {
        let cases = format!(
            r#"implement) echo new >word; echo 'grep -q new word' >tests/word.sh;;
review) if ((turn == 1)); then reply '{{"verdict": "{verdict}", "findings": ["about word.sh"]}}'; else reply '{{"verdict": "pass"}}'; fi;;"#
        );
        let project = reviewed("[a]", "gates: {test: bash tests/word.sh}", &cases);
        project.write("word", "old\n");
        project.write("tests/word.sh", "grep -q old word\n");
        project.commit("Test the word");
        project.run(stop);

        assert_has(asked(&project, "review", 1), "it passes only with its changes to tests/word.sh");
        if verdict == "pass" {
            assert_has(asked(&project, "review", 2), "Would this project's maintainer merge it");
        } else {
            let hold = &project.task("a")["hold"];
            assert_eq!(hold["reason"], "tests_changed");
            assert_has(&hold["detail"], "about word.sh");
        }
    }
}

#[test]
fn work_that_is_rebuilt_behind_a_failure_is_reviewed_once() {
    let project = reviewed(
        "[a, b]",
        "workers: 2\nattempts: 1",
        r#"implement) [[ $NIGHTLOOP_TASK == a ]] || wait_for reviewing-a; touch "$NIGHTLOOP_TASK.txt";;
review) reached "reviewing-$NIGHTLOOP_TASK"
  if [[ $NIGHTLOOP_TASK == a ]]; then wait_for reviewing-b; reply '{"verdict": "fail", "findings": ["no"]}'; else reply '{"verdict": "pass"}'; fi;;"#,
    );
    project.run("needs_human");
    assert_eq!((project.landed(), project.file_at(BASE, "a.txt")), (vec!["b".to_owned()], None));
    assert_eq!(sessions(&project).iter().filter(|line| *line == "review b").count(), 1);
}

#[test]
fn a_reviewer_at_its_usage_limit_has_passed_nothing_and_uses_no_attempt() {
    let project = Project::with_tasks("[a, b]");
    project.config("reviewer: claude");
    claude(&project, "limit 3600");
    project.run("usage_limit").expect_code(0);
    assert!(project.landed().is_empty());
    assert_eq!((&project.task("a")["attempts"], &project.task("b")["sessions"]), (&0.into(), &0.into()));

    claude(&project, r#"echo '{"verdict": "pass"}' >"$NIGHTLOOP_REPLY"; finish"#);
    project.run("all_done");
    assert_eq!(project.task("a")["sessions"], 1);
}

#[test]
fn reviews_count_against_the_budget_and_none_starts_once_it_is_spent() {
    let project = Project::with_tasks("[a, b]");
    project.config(&format!("agent: claude\nreviewer: claude\nbudget: {{usd: {}}}", 3.0 * COST));
    claude(&project, r#"work; echo '{"verdict": "pass"}' >"$NIGHTLOOP_REPLY"; finish"#);
    project.run("budget");
    assert_eq!((project.landed(), &metric(&project, "cost_usd")["value"]), (vec!["a".into()], &(3.0 * COST).into()));

    project.run("all_done");
    assert_eq!(metric(&project, "cost_usd")["value"], COST);
}
