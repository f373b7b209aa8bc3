//! `schema`, against real files and real answers.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{Project, assert_has};
use crate::pages;

/// As an editor reads it, to which `off` is text.
fn yaml(text: &str) -> Value {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true }).unwrap()
}

#[track_caller]
fn assert_fits(schema: &Value, value: &Value) {
    jsonschema::validate(schema, value).unwrap_or_else(|error| panic!("{}: {error}\n{value:#}", error.instance_path()));
}

#[test]
fn each_schema_is_sound_and_the_same_alone_as_with_the_others() {
    let project = Project::empty();
    let all = project.json(&["schema"]);
    assert_eq!(all.as_object().unwrap().len(), 3);
    for name in ["config", "tasks", "output"] {
        assert_eq!(project.call(&["schema", name]).expect_code(0).json(), all[name]);
        jsonschema::meta::validate(&all[name]).unwrap();
    }
    for keys in [&all["config"]["properties"], &all["tasks"]["definitions"]["Entry"]["properties"]] {
        for (key, schema) in keys.as_object().unwrap() {
            assert!(schema["description"].is_string(), "`{key}` needs a doc comment");
        }
    }
    assert_has(project.call(&["schema"]).expect_code(2).stderr, "`config`, `tasks` or `output`");
}

#[test]
fn an_editor_accepts_the_examples_and_marks_what_is_wrong() {
    let all = Project::empty().json(&["schema"]);
    for block in pages::blocks(&["yaml"]) {
        assert_fits(&all[if block.is_task_file() { "tasks" } else { "config" }], &yaml(&block.text));
    }
    assert_eq!(yaml("off"), "off");
    for right in ["hooks: off", "hooks: false", "sandbox: off", "sandbox: false", "copy: a, b", "loops: {docs: }"] {
        assert_fits(&all["config"], &yaml(right));
    }
    assert_fits(&all["tasks"], &yaml("tasks: [Plain, {id: 2, title: Full, needs: [1], done: yes}]"));
    let wrong = [
        ("config", "worker: 2"),
        ("config", "workers: many"),
        ("config", "hooks: never"),
        ("config", "sandbox: of"),
        ("config", "on_red: mend"),
        ("config", "agent: {use: claude, modle: opus}"),
        ("config", "gates: {test: {run: make, retry: 1}}"),
        ("config", "loops: {docs: {task: TODO.md}}"),
        ("tasks", "tasks: [{title: A, need: b}]"),
        ("tasks", "tasks: [{id: untitled}]"),
    ];
    for (name, text) in wrong {
        assert!(!jsonschema::is_valid(&all[name], &yaml(text)), "{text}");
    }
}

#[test]
fn real_answers_fit_their_definitions() {
    let project = Project::with_tasks("[good, bad, {title: later, needs: bad}]");
    project.config("attempts: 1");
    project.agent(r#"if [[ $NIGHTLOOP_TASK == bad ]]; then touch broken; else touch "$NIGHTLOOP_TASK.txt"; fi"#);
    let schema = project.json(&["schema", "output"]);
    let check = |name: &str, field: &str, mut answer: Value| {
        let own = json!({
            "$schema": schema["$schema"],
            "definitions": schema["definitions"],
            "allOf": [{"$ref": format!("#/definitions/{name}")}],
        });
        assert_fits(&schema, &answer);
        assert_fits(&own, &answer);
        answer.as_object_mut().unwrap().remove(field).unwrap_or_else(|| panic!("{name} has no {field}"));
        assert!(!jsonschema::is_valid(&own, &answer), "{name} fits with no {field}");
    };
    let steps = [
        ("status", "driver", "status"),
        ("report", "metrics", "report"),
        ("run", "order", "run --dry-run"),
        ("run", "landed", "run"),
        ("run-all", "runs", "run --all"),
        ("report", "metrics", "report --since 1d"),
        ("error", "error", "show nothing"),
        ("error", "error", "no-such-command"),
        ("task-list", "tasks", "task list"),
        ("claim", "expires", "claim extra --as ann"),
        ("task-list-graph", "graph", "task list --graph"),
        ("status", "queues", "status"),
    ];
    for (name, field, command) in steps {
        if name == "claim" {
            project.json(&["task", "add", "extra"]);
        }
        let answer = project.call(&command.split(' ').chain(["--json"]).collect::<Vec<_>>()).json();
        check(name, field, answer);
    }

    let mut server = project.nightloop(&["serve", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next();
    server.kill().unwrap();
    server.wait().unwrap();
    check("serve", "url", serde_json::from_str(&line.unwrap().unwrap()).unwrap());
}

#[test]
fn every_commands_answer_fits_the_definition_of_its_name() {
    let project = Project::with_tasks("[a, b]");
    let schema = project.json(&["schema", "output"]);
    crate::terminal::follow_story(&project, |args, code| {
        if ["--help", "mcp", "schema"].contains(&args[0]) || args.contains(&"--json") {
            return;
        }
        let words = |count: usize| {
            args.iter().take(count).map(|word| word.trim_start_matches('-')).collect::<Vec<_>>().join("-")
        };
        let own = Some(words(2)).filter(|name| schema["definitions"].get(name).is_some()).unwrap_or_else(|| words(1));
        let name = if code == 0 { &own } else { "error" };
        let own = json!({"definitions": schema["definitions"], "allOf": [{"$ref": format!("#/definitions/{name}")}]});
        let (validator, printed) =
            (jsonschema::draft7::new(&own).unwrap(), project.call(&[args, &["--json"]].concat()).stdout);
        assert!(!printed.is_empty() && !validator.is_valid(&json!([])), "{args:?}");
        for line in printed.lines() {
            validator
                .validate(&serde_json::from_str(line).unwrap())
                .unwrap_or_else(|error| panic!("{args:?}: {error}"));
        }
    });
}

#[test]
fn init_names_schemas_that_exist_outside_the_checkout_and_doctor_brings_them_back() {
    let project = Project::empty();
    project.json(&["init"]);
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "?? nightloop.yaml\n?? tasks.yaml");
    let all = project.json(&["schema"]);
    let check = || {
        for (file, name) in [("nightloop.yaml", "config"), ("tasks.yaml", "tasks")] {
            let text = fs::read_to_string(project.repo.join(file)).unwrap();
            let path = text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
            assert!(!path.starts_with('/'), "{path}");
            let schema: Value = serde_json::from_slice(&fs::read(project.repo.join(path)).unwrap()).unwrap();
            assert_eq!(schema, all[name]);
            assert_fits(&schema, &yaml(&text));
        }
    };
    check();
    project.commit("Start");
    fs::remove_dir_all(project.repo.join(".git/nightloop")).unwrap();
    project.call(&["doctor"]);
    check();

    project.git(&["worktree", "add", "--quiet", "../linked"]);
    project.json(&["-C", "../linked", "init"]);
    assert!(!fs::read_to_string(project.outside().join("linked/nightloop.yaml")).unwrap().contains("$schema"));
}
