//! The commands for looking, their JSON, and the demo.

mod common;

use std::process::Stdio;

use common::{Project, assert_has};
use serde_json::{Value, json};

#[track_caller]
fn assert_keys(object: &Value, keys: &str) {
    for key in keys.split(' ') {
        assert!(object.get(key).is_some(), "no {key} in {object}");
    }
}

/// `a` landed on its second attempt, `ask` is held, and `later` waits for it.
fn after_a_night() -> (Project, Value) {
    let project = Project::with_tasks("[a, ask, {title: later, needs: ask}]");
    project.agent(
        r#"echo "said in try $NIGHTLOOP_ATTEMPT"; case $NIGHTLOOP_TASK$NIGHTLOOP_ATTEMPT in
a1) touch broken;; a2) mv broken a.txt;; *) echo '{"question": "Which?"}' >"$NIGHTLOOP_REPLY";; esac"#,
    );
    let run = project.run("needs_human").json();
    (project, run)
}

#[test]
fn answers_have_their_promised_shapes() {
    let (project, run) = after_a_night();
    let (status, shown) = (project.json(&["status"]), project.json(&["show", "a"]));

    assert_keys(&run, "run loop stop landed held");
    assert_keys(&run["stop"], "reason detail");
    assert_keys(&project.task("later"), "id title state attempts needs hold");
    assert_keys(&project.task("ask")["hold"], "reason detail");
    assert_keys(&status, "loop revision driver done queues");
    assert_eq!((&status["done"], &status["driver"]), (&json!(1), &Value::Null));
    assert_eq!(
        ["running", "ready", "waiting", "held"].map(|name| status["queues"][name]["total"].clone()),
        [0, 0, 1, 1]
    );
    assert_eq!(shown["history"][0]["branch"], "nightloop/default/failed/a/1");
    assert_eq!(shown["history"][1]["landed"], shown["commit"]);
    for line in project.call(&["logs", "a", "--json"]).expect_code(0).stdout.split_terminator('\n') {
        assert_keys(&serde_json::from_str(line).unwrap(), "file line");
    }
}

#[test]
fn every_error_is_one_object_with_a_code_a_message_and_a_hint() {
    let project = Project::with_tasks("[parser]");
    let outside = project.home.to_str().unwrap();
    for (args, exit, code) in [
        (&["frobnicate"][..], 2, "usage"),
        (&["run", "--all", "--task", "parser"], 2, "usage"),
        (&["show", "parsr"], 2, "unknown_task"),
        (&["run", "--task", "nothing"], 2, "unknown_task"),
        (&["logs", "parser"], 1, "refused"),
        (&["unblock", "parser"], 1, "refused"),
        (&["status", "-C", outside], 2, "usage"),
        (&["status", "-C", "no/such/folder"], 2, "usage"),
    ] {
        let ended = project.call(&[args, &["--json"]].concat()).expect_code(exit);

        assert_keys(&ended.json()["error"], "code message hint");
        assert_eq!(ended.json()["error"]["code"], code, "{args:?}");
    }
}

#[test]
fn looking_and_rehearsing_leave_nothing_behind() {
    let project = Project::with_tasks("[a, b, c, d, e, f, g]");
    project.config(r#"gates: {test: touch "$SHARED/gated"}"#);

    for args in
        [&["run", "--dry-run"][..], &["task", "list"], &["show", "a"], &["events"], &["logs", "--driver"], &["path"]]
    {
        project.call(args).expect_code(0);
    }
    let ready = &project.json(&["status"])["queues"]["ready"];

    assert_eq!((&ready["total"], ready["tasks"].as_array().unwrap().len()), (&json!(7), 5));
    assert_eq!(project.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert!(!project.repo.join(".git/nightloop").exists());
    let in_home = walkdir::WalkDir::new(&project.home).into_iter().flatten().filter(|it| !it.file_type().is_dir());
    assert_eq!(in_home.map(|file| file.file_name().to_owned()).collect::<Vec<_>>(), [".gitconfig"]);
    assert_eq!(project.shared.read_dir().unwrap().count(), 0);
}

#[test]
fn the_morning_after_can_be_read_from_any_folder() {
    let (project, _) = after_a_night();
    project.write("deep/er/file", "");
    let said = |args: &[&str]| project.call(&[&["-C", "deep/er"], args].concat()).expect_code(0).stdout;

    assert_has(said(&["status"]), "nightloop unblock ask -m");
    assert_has(said(&["show", "a"]), "gate `test` failed");
    assert_has(said(&["logs", "a"]), "said in try 2");
    assert_has(said(&["logs", "a", "--attempt", "1"]), "said in try 1");
    assert_has(said(&["logs", "a", "--prompt"]), "# Task: a");
    assert_has(said(&["logs", "--driver"]), "a: landed as");
    assert!(said(&["events", "--task", "ask"]).lines().all(|line| line.contains(" ask: ")));
    assert_has(said(&["events", "--task", "ask"]), "held, question");
    assert!(std::path::Path::new(said(&["path", "store"]).trim_end()).is_file());
}

#[test]
fn a_run_can_be_kept_to_named_tasks() {
    let project = Project::with_tasks("[a, {title: b, needs: a}, c]");

    assert_has(project.call(&["run", "--task", "b"]).expect_code(1).stderr, "add --task a");
    project.json(&["run", "--task", "b", "--task", "a"]);

    assert_eq!(project.landed(), ["a", "b"]);
    assert_eq!(project.task("c")["sessions"], 0);
}

#[test]
fn followers_see_every_attempt_and_end_with_the_run() {
    let project = Project::with_tasks("[a]");
    project.agent(
        r#"echo "begun $NIGHTLOOP_ATTEMPT"; reached begun; wait_for go; echo "ended $NIGHTLOOP_ATTEMPT"
if [[ -e broken ]]; then mv broken a.txt; else touch broken; fi"#,
    );
    let night = project.start(&["run"]);
    night.wait_for_sign(&project, "begun");
    let status = project.json(&["status"]);
    assert_eq!((&status["driver"]["pid"], &status["queues"]["running"]["total"]), (&json!(night.pid()), &json!(1)));
    let follow = |args: &str| {
        let mut command = project.command("bash");
        command.args(["-c", &format!(r#""$0" {args} -f >&2"#), env!("CARGO_BIN_EXE_nightloop")]);
        project.spawn(command)
    };
    let [logs, driver, events] = ["logs a", "logs --driver", "events"].map(follow);
    logs.wait_for_line("begun 1");
    driver.wait_for_line("attempt 1 started");
    events.wait_for_line("attempt 1 started");

    project.sign("go");

    let printed = night.wait().expect_code(0).stderr;
    assert!(printed.lines().all(|line| line[..19].parse::<jiff::civil::DateTime>().is_ok()), "{printed}");
    let logs = logs.wait().expect_code(0).stderr;
    assert_eq!(
        logs.lines().filter(|line| !line.starts_with('=')).collect::<Vec<_>>(),
        ["begun 1", "ended 1", "begun 2", "ended 2"]
    );
    assert_has(driver.wait().expect_code(0).stderr, "run stopped, all_done");
    assert_eq!(events.wait().expect_code(0).stderr, project.call(&["events"]).stdout);
}

#[test]
fn a_reader_that_has_gone_away_harms_nothing() {
    let project = Project::with_tasks("[a]");
    for args in
        [&["run"][..], &["task", "list"], &["events"], &["logs", "--driver"], &["status", "--json"], &["--help"]]
    {
        let (_, closed) = std::io::pipe().unwrap();

        let status = project.nightloop(args).stdout(closed.try_clone().unwrap()).stderr(Stdio::from(closed)).status();

        assert_eq!(status.unwrap().code(), Some(0), "{args:?}");
    }
    assert_eq!(project.landed(), ["a"]);
}

#[test]
fn the_demo_shows_a_landing_a_retry_and_a_hold_and_its_commands_work() {
    let project = Project::empty();
    std::fs::remove_file(project.home.join(".gitconfig")).unwrap();

    let ended = project.call(&["demo", "--json"]).expect_code(0);

    let demo = ended.json();
    assert_has(&ended.stderr, "the agent is scripted");
    assert_has(&ended.stderr, "count: attempt 1 did not land");
    assert_eq!((&demo["landed"], &demo["held"]), (&json!(["upper", "count"]), &json!(["shorten"])));
    for next in demo["next"].as_array().unwrap() {
        let mut pasted = project.command("bash");
        pasted.args(["-c", next["command"].as_str().unwrap()]);
        assert_ne!(project.spawn(pasted).wait().expect_code(0).stdout, "");
    }
    assert_eq!(project.json(&["status", "-C", demo["path"].as_str().unwrap()])["done"], 3);
}

#[test]
fn a_config_past_a_limit_is_refused_with_its_line() {
    let many: Vec<String> = (0..1001).map(|number| format!("src/{number}/*.rs")).collect();
    for (keys, says) in [
        (format!("protect: [{}]", many.join(", ")), "too many"),
        (format!("cache: [{}]", "a".repeat(1001)), "longer than 1000 bytes"),
        (format!("setup: {}", "a".repeat(101 << 10)), "longer than 100 KiB"),
        (r#"gates: {test: "a\0b"}"#.into(), "holds a NUL"),
    ] {
        let project = Project::with_tasks("[a]");
        project.config(&keys);
        let said = project.call(&["run"]).expect_code(2).stderr;
        assert_has(&said, "nightloop.yaml:1: ");
        assert_has(&said, says);
    }
}

#[test]
fn a_prompt_that_loops_without_end_is_refused_before_any_session() {
    let project = Project::with_tasks("[a]");
    project.write(
        ".nightloop/prompts/implement.md",
        &("{% for n in range(9999) %}".repeat(3) + &"{% endfor %}".repeat(3)),
    );

    assert_has(project.call(&["run"]).expect_code(2).stderr, "implement.md:1: ");
}
