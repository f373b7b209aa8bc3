//! Money, limits and outages. The CLI is a scripted stand-in.

mod common;
mod stand_in;

use common::{BASE, Project, assert_has};
use serde_json::json;
use stand_in::{NOTIFY, TOKENS, claude, notifications};

fn with_claude(tasks: &str, keys: &str, script: &str) -> Project {
    let project = Project::with_tasks(tasks);
    project.config(&if keys.contains("agent:") { keys.to_owned() } else { format!("agent: claude\n{keys}") });
    claude(&project, script);
    project
}

#[test]
fn a_limit_that_resets_before_the_deadline_is_waited_out_and_costs_no_attempt() {
    let project = with_claude(
        "[a]",
        "until: 1h\nfallback: {command: [agent]}",
        "if [[ -e half ]]; then work; finish; else touch half; limit 1; fi",
    );

    project.run("all_done");

    assert_eq!(project.task("a")["attempts"], 1);
    assert!(project.file_at(BASE, "half").is_some(), "the second session went on from the first");
    assert_eq!(project.events("waited").len(), 1);
    assert_has(project.git(&["log", "-1", BASE]), "Nightloop-Agent: claude");
}

#[test]
fn a_limit_that_outlasts_the_night_goes_to_the_fallback_or_stops_the_run() {
    let project = with_claude("[a, b]", "until: 1h", "limit 7200");
    project.run("usage_limit").expect_code(0);
    assert_eq!((project.task("a")["attempts"].clone(), project.task("b")["sessions"].clone()), (json!(0), json!(0)));

    project.config("agent: {use: claude, fallback: {command: [agent]}}\nuntil: 1h");
    project.run("all_done");
    let agents: Vec<_> = project.events("attempt_started").iter().map(|event| event["agent"].clone()).collect();
    assert_eq!(agents, ["claude", "claude", "command", "command"]);
}

#[test]
fn an_expired_login_is_one_stop_and_one_notification() {
    let project = with_claude("[a, b, c, d]", &format!("workers: 2\n{NOTIFY}"), "logged_out");

    project.run("agent_unavailable").expect_code(3);

    assert_eq!(project.events("attempt_started").len(), 2);
    assert_eq!(project.task("a")["attempts"], 0);
    let told = notifications(&project);
    assert_eq!((told.len(), &told[0]["event"], &told[0]["reason"]), (1, &json!("stop"), &json!("agent_unavailable")));
}

#[test]
fn an_outage_is_backed_off_from_and_then_stops_the_run() {
    let project = with_claude("[a]", "backoff: [10ms, 20ms]", "outage");

    project.run("agent_unavailable");

    let task = project.task("a");
    assert_eq!((&task["state"], &task["attempts"], &task["sessions"]), (&json!("ready"), &json!(0), &json!(3)));
}

#[test]
fn an_agent_that_fails_at_once_on_every_task_burns_no_attempts() {
    let project = Project::with_tasks("[a, b, c]");
    project.config("backoff: [10ms]\nattempts: 1");
    project.agent("echo 'cannot reach the proxy' >&2; exit 7");

    assert_has(&project.run("agent_unavailable").stdout, "cannot reach the proxy");

    for id in ["a", "b", "c"] {
        assert_eq!(
            (project.task(id)["state"].clone(), project.task(id)["attempts"].clone()),
            (json!("ready"), json!(0)),
            "{id}"
        );
    }
}

#[test]
fn an_agent_that_fails_at_once_on_one_task_only_uses_that_tasks_attempts() {
    let project = Project::with_tasks("[bad, good]");
    project.agent("[[ $NIGHTLOOP_TASK == good ]] && touch good");

    project.run("needs_human");

    assert_eq!(project.landed(), ["good"]);
    assert_eq!(
        (project.task("bad")["hold"]["reason"].clone(), project.task("bad")["sessions"].clone()),
        (json!("attempts"), json!(3))
    );
}

#[test]
fn failures_in_a_row_stop_the_run_before_every_task_is_spent_on() {
    let project = Project::with_tasks("[a, b, c, d]");
    project.config("failure_streak: 3\nattempts: 2");
    project.agent("touch broken");

    project.run("failure_streak").expect_code(3);

    assert_eq!(project.events("attempt_started").len(), 3);
}

#[test]
fn the_last_attempt_gets_the_stronger_agent() {
    let project = with_claude(
        "[a]",
        "agent: {use: claude, model: small, escalate: {use: claude, model: large}}",
        r#"if [[ $* == *--model=large* ]]; then rm broken; work; else touch broken; fi; finish"#,
    );

    project.run("all_done");

    let agents: Vec<_> = project.events("attempt_started").iter().map(|event| event["agent"].clone()).collect();
    assert_eq!(agents, ["claude (small)", "claude (small)", "claude (large)"]);
}

#[test]
fn a_budget_in_dollars_or_tokens_stops_the_run() {
    // Of each session's tokens all but 120 are cached, so a count that left those out would never get there.
    for budget in ["{usd: 0.5}".to_owned(), format!("{{tokens: {}}}", 2 * TOKENS + 1)] {
        let project = with_claude("[a, b, c, d]", &format!("budget: {budget}"), "work; finish");

        project.run("budget").expect_code(0);

        assert_eq!(project.landed()[..2], ["a", "b"], "{budget}");
        assert_eq!(project.task("d")["sessions"], 0, "{budget}");
    }
}

#[test]
fn sessions_side_by_side_are_given_shares_that_add_up_to_the_budget() {
    let project = with_claude(
        "[a, b]",
        "budget: {usd: 3}\nworkers: 2",
        r#"touch "$SHARED/$NIGHTLOOP_TASK"; until [[ -e $SHARED/a && -e $SHARED/b ]]; do sleep 0.02; done; work; finish"#,
    );

    project.run("all_done");

    assert_eq!(
        std::fs::read_to_string(project.shared.join("arguments")).unwrap().matches("--max-budget-usd=1.5000").count(),
        2
    );
}

#[test]
fn a_session_that_passes_the_budget_is_cut_off_with_its_work_saved() {
    let project = with_claude(
        "[a]",
        &format!("budget: {{tokens: {}}}", 3 * TOKENS),
        "work; while true; do answer; sleep 0.02; done",
    );

    project.run("budget");

    assert!(project.file_at("nightloop/default/failed/a/1", "a.txt").is_some());
    assert_eq!(project.task("a")["attempts"], 0);
    assert_has(&project.json(&["report"])["metrics"]["tokens"]["covers"], "cut off");
}

#[test]
fn a_task_that_uses_up_its_own_budget_is_held_and_the_rest_go_on() {
    let project = with_claude(
        "[a, b]",
        "budget: {task: {usd: 0.5}}\nattempts: 9",
        "work; [[ $NIGHTLOOP_TASK == b ]] || touch broken; finish",
    );

    project.run("needs_human");

    assert_eq!(
        (project.task("a")["hold"]["reason"].clone(), project.task("a")["sessions"].clone()),
        (json!("budget"), json!(2))
    );
    assert_eq!(project.landed(), ["b"]);
}

#[test]
fn a_session_that_dies_before_it_gives_its_cost_counts_against_its_tasks_budget() {
    let project = with_claude("[a]", "budget: {task: {usd: 0.5}}\nattempts: 9", "work; answer; exit 1");

    project.run("needs_human");

    let task = project.task("a");
    assert_eq!((&task["hold"]["reason"], &task["sessions"]), (&json!("budget"), &json!(1)));
    assert_eq!(project.json(&["report"])["metrics"]["cost_usd"]["status"], "unmeasured");
}

#[test]
fn a_budget_that_an_agent_cannot_measure_is_refused() {
    for (keys, says) in [
        ("budget: {tokens: 9}", "`command` agent"),
        ("agent: codex\nbudget: {usd: 9}", "reports no cost"),
        ("agent: claude\nfallback: gemini\nbudget: {task: {usd: 9}}", "reports no cost"),
    ] {
        let project = Project::with_tasks("[a]");
        project.config(keys);
        assert_has(project.call(&["run"]).expect_code(2).stderr, says);
    }
}

#[test]
fn a_cost_worked_out_from_prices_counts_and_is_called_an_estimate() {
    let project = Project::with_tasks("[a, b]");
    project.config("agent: {use: codex, prices: {input: 1000, output: 2000, cache_read: 100}}\nbudget: {usd: 0.5}");
    project.program(
        "codex",
        &format!(
            "[[ $1 == login ]] && exit; touch \"$NIGHTLOOP_TASK\"; cat {}/tests/streams/codex/success.jsonl",
            env!("CARGO_MANIFEST_DIR")
        ),
    );

    project.run("budget");

    let cost = &project.json(&["report"])["metrics"]["cost_usd"];
    // 200 input and 400 written to the cache at 1000, 40 output at 2000, 2000 read from it at 100.
    assert_eq!((&cost["value"], &cost["estimate"]), (&json!(0.88), &json!(true)));
    assert_has(project.call(&["report"]).stdout, "$0.8800 (estimate)");
}

#[test]
fn the_deadline_cuts_a_session_off_and_keeps_its_work() {
    let project = Project::with_tasks("[a]");
    project.agent("touch half; reached working; wait_for never");
    let mut runs = 0;
    // On a loaded machine the deadline can come before the session has begun.
    while !project.shared.join("working").exists() {
        runs += 1;
        project.call(&["run", "--json", "--until", &format!("{}s", 2 * runs)]).expect_stop("deadline").expect_code(0);
    }

    let kept = project.failed_branches().pop().unwrap();
    assert!(project.file_at(&format!("nightloop/default/failed/{kept}"), "half").is_some());
    assert_eq!(project.task("a")["attempts"], 0);
}

#[test]
fn each_hold_and_the_stop_are_notified_in_order_with_what_to_do() {
    let project = Project::with_tasks("[a, b]");
    project.config(NOTIFY);
    project.agent(r#"[[ $NIGHTLOOP_TASK == a ]] && echo '{"question": "Which \"one\"? $(touch pwned)"}' >"$NIGHTLOOP_REPLY" || touch b"#);

    project.run("needs_human");

    let told = notifications(&project);
    assert_eq!(told.iter().map(|event| event["event"].clone()).collect::<Vec<_>>(), ["hold", "stop"]);
    assert_eq!(
        (&told[0]["detail"], &told[0]["next"]),
        (&json!("Which \"one\"? $(touch pwned)"), &json!("nightloop unblock a -m ANSWER"))
    );
    assert_has(std::fs::read_to_string(told[1]["report"].as_str().unwrap()).unwrap(), "Needs a person");
}

#[test]
fn a_notifier_that_fails_or_hangs_harms_nothing() {
    for (notify, says) in [("echo no route >&2; exit 9", "it exited 9: no route"), ("sleep 1000", "did not finish")] {
        let project = Project::with_tasks("[a]");
        project.config(&format!("notify: '{notify}'"));

        assert_has(project.run("all_done").expect_code(0).stderr, says);
    }
}

#[test]
fn a_run_that_cannot_start_is_notified_too() {
    let project = Project::with_tasks("[{title: a, needs: nothing}]");
    project.config(NOTIFY);

    project.call(&["run"]).expect_code(2);

    assert_has(&notifications(&project)[0]["detail"], "tasks.yaml:1");
}

#[test]
fn a_session_that_dies_before_giving_its_cost_still_counts_against_the_dollars() {
    // The first session sets the run's price, at which the second takes up the rest of the budget.
    for (tasks, landed) in [("[dies, b]", 0), ("[a, dies, b]", 1)] {
        let project = with_claude(
            tasks,
            "budget: {usd: 0.5}",
            "work; if [[ $NIGHTLOOP_TASK == dies ]]; then answer; exit 1; fi; finish",
        );

        project.run("budget");

        assert_eq!((project.landed().len(), project.events("attempt_started").len()), (landed, landed + 1), "{tasks}");
    }
}
