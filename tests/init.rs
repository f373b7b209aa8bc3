//! `init` writes a config that fits the project, and that a run accepts.

mod common;

use std::fs;

use common::{BASE, Project, assert_has};
use serde_json::{Value, json};

const NODE: (&str, &str) = ("package.json", r#"{"scripts": {"test": "vitest run"}}"#);
const PYTHON: (&str, &str) = ("pyproject.toml", "[project]\nname = 'x'\n");
const A_TEST: (&str, &str) = ("tests/test_x.py", "");
const PYTEST: &str = ". .venv/bin/activate && python -m pytest";

fn init(files: &[(&str, &str)]) -> (Project, Value) {
    let project = Project::empty();
    files.iter().for_each(|(path, text)| project.write(path, text));
    project.commit("Start");
    let found = init_in(&project);
    project.json(&["task", "list"]);
    (project, found)
}

/// What `init` says, which must be what the config says.
fn init_in(project: &Project) -> Value {
    let found = project.json(&["init"]);
    let written = fs::read_to_string(project.repo.join("nightloop.yaml")).unwrap();
    let settings = nightloop::config::parse(&written).unwrap().remove(0);
    assert_eq!(found["setup"], json!(settings.setup));
    assert!(settings.gates.iter().all(|gate| found["gates"][&gate.name] == gate.run));
    assert_eq!(found["gates"].as_object().unwrap().len(), settings.gates.len());
    assert_eq!(
        [&found["cache"], &found["copy"], &found["env"]],
        [&json!(settings.cache), &json!(settings.copy), &json!(settings.env)]
    );
    found
}

#[track_caller]
fn assert_finds(files: &[(&str, &str)], test: &str, setup: Option<&str>) {
    let (_, found) = init(files);
    assert_eq!(found["gates"], json!({"test": test}), "{files:?}");
    match setup {
        Some(setup) => assert_has(found["setup"].as_str().unwrap(), setup),
        None => assert_eq!(found["setup"], Value::Null),
    }
}

#[test]
fn rust_go_and_make() {
    assert_finds(&[("Cargo.toml", "[workspace]\n")], "cargo test --workspace", None);
    assert_finds(&[("go.mod", "module x\n")], "go test ./...", None);
    assert_finds(&[("Makefile", ".PHONY: test\nall test: x\n\t./t\n"), ("go.mod", "")], "make test", None);
    assert_finds(
        &[("Makefile", "test := 1\ntest ::= 1\n# to test it: see below\ncheck:\n\t./t\n")],
        "make check",
        None,
    );
    let (_, rust) = init(&[("Cargo.toml", "[package]\n")]);
    assert_eq!((&rust["gates"]["test"], &rust["cache"]), (&json!("cargo test"), &json!(["target"])));
}

#[test]
fn node_with_each_package_manager() {
    assert_finds(&[NODE, ("package-lock.json", "{}")], "npm test", Some("npm ci"));
    assert_finds(&[NODE], "npm test", Some("npm install --no-package-lock"));
    assert_finds(&[NODE, ("pnpm-lock.yaml", "")], "pnpm test", Some("pnpm install --frozen-lockfile"));
    assert_finds(&[NODE, ("yarn.lock", "")], "yarn test", Some("yarn install --frozen-lockfile"));
    assert_finds(&[NODE, ("yarn.lock", "__metadata:\n")], "yarn test", Some("yarn install --immutable"));
    let declared = r#"{"packageManager": "pnpm@9.0.0", "scripts": {"test": "x"}}"#;
    assert_finds(&[("package.json", declared)], "pnpm test", Some("pnpm install --no-lockfile"));
}

#[test]
fn java_with_and_without_a_wrapper() {
    assert_finds(&[("pom.xml", "")], "mvn --batch-mode test", None);
    assert_finds(&[("pom.xml", ""), ("mvnw", "")], "sh ./mvnw --batch-mode test", None);
    assert_finds(&[("settings.gradle.kts", ""), ("gradlew", "")], "sh ./gradlew --no-daemon test", None);
}

#[test]
fn a_make_target_that_starts_a_container_is_passed_over() {
    assert_finds(&[("Makefile", "test:\n\tdocker compose run test\n"), ("go.mod", "")], "go test ./...", None);
}

#[test]
fn a_test_script_that_would_watch_for_ever_is_run_once() {
    for (scripts, gate) in [
        (json!({"test": "jest --watch", "test:ci": "jest"}), "npm run test:ci"),
        (json!({"test": "jest --watchAll"}), "npm test -- --watchAll=false"),
        (json!({"test": "ng test"}), "npm test -- --watch=false"),
        (json!({"test": "react-scripts test"}), "CI=true npm test"),
        (json!({"test:unit": "vitest"}), "npm run test:unit"),
    ] {
        assert_finds(&[("package.json", &json!({"scripts": scripts}).to_string())], gate, Some("npm"));
    }
}

#[test]
fn a_workspace_is_built_first_if_its_members_import_build_output() {
    let (root, member) = (("package.json", r#"{"workspaces": ["p/*"]}"#), ("p/app/package.json", NODE.1));
    let built = ("p/lib/package.json", r#"{"main": "dist/index.js", "scripts": {"build": "tsc"}}"#);
    let pnpm = ("pnpm-workspace.yaml", "");
    assert_finds(&[root, member], "npm run test --workspaces --if-present", Some("npm install"));
    assert_finds(&[root, member, ("bun.lock", "")], "bun run --filter '*' test", Some("bun install"));
    assert_finds(&[root, pnpm, member, built], "pnpm --recursive run build && pnpm --recursive run test", Some("pnpm"));
    assert_finds(&[NODE, pnpm, built, ("turbo.json", "")], "pnpm test", Some("pnpm"));
    // With no member that has tests, `--if-present` would be a gate that cannot fail.
    assert_finds(&[root, ("p/app/package.json", "{}")], "bash test.sh", Some("npm install"));
}

#[test]
fn a_project_with_no_tests_is_told_what_its_gate_is_worth() {
    let (_, found) = init(&[("package.json", r#"{"scripts": {"build": "vite build"}}"#)]);
    assert_eq!(found["gates"], json!({"build": "npm run build"}));
    assert_has(&found["next"], "whatever builds will land");

    let repairs =
        |project: Project| fs::read_to_string(project.repo.join("nightloop.yaml")).unwrap().contains("on_red");
    assert!(repairs(init(&[PYTHON]).0));
    assert!(!repairs(init(&[PYTHON, A_TEST]).0));
    assert_finds(&[("go.mod", ""), ("requirements.txt", "mkdocs\n")], "go test ./...", None);
    assert!(repairs(init(&[("package.json", "{}"), ("bun.lock", "")]).0));
}

#[test]
fn python_with_each_way_of_installing() {
    let pip = "python3 -m venv .venv && .venv/bin/pip install --quiet pytest";
    assert_finds(&[PYTHON], PYTEST, Some(&format!("{pip} -e .")));
    assert_finds(&[A_TEST], PYTEST, Some(pip));
    assert_finds(&[("setup.py", "setup(extras_require={'tests': ['mock']})")], PYTEST, Some("-e '.[tests]'"));
    let grouped = ("pyproject.toml", "[project]\n[dependency-groups]\ntest = []\ndocs = []\n[tool.uv.workspace]\n");
    assert_finds(
        &[grouped, ("uv.lock", "")],
        PYTEST,
        Some("uv sync --frozen --all-packages --all-extras --group test &&"),
    );
    assert_finds(&[("pyproject.toml", "[tool.poetry.group.test]\n")], PYTEST, Some("install --all-extras --with test"));
    let django = ". .venv/bin/activate && python manage.py test";
    assert_finds(&[("requirements.txt", ""), ("manage.py", "")], django, Some("-r requirements.txt"));
    assert_finds(&[("requirements/dev.txt", "pytest-django"), ("manage.py", "")], PYTEST, Some("requirements/dev.txt"));
    assert_finds(&[PYTHON, ("Makefile", "test:\n\tpytest\n")], ". .venv/bin/activate && make test", Some("venv"));
}

#[test]
fn the_python_of_the_persons_own_virtualenv_is_used() {
    let project = Project::empty();
    project.write(PYTHON.0, PYTHON.1);
    project.write("venv/pyvenv.cfg", "home = /opt\nversion = 3.77.1\n");
    project.program("python3.77", "");
    assert_has(&init_in(&project)["setup"], "python3.77 -m venv");
}

#[test]
fn projects_in_folders_are_found_when_the_root_has_none() {
    let (_, found) = init(&[("api, v2/Cargo.toml", ""), ("web/package.json", NODE.1), ("examples/go.mod", "")]);
    assert_eq!(found["gates"], json!({"api--v2": "cd 'api, v2' && cargo test", "web": "cd web && npm test"}));
    assert_eq!(found["setup"], "(cd web && npm install --no-package-lock)");
    assert_eq!(found["cache"], json!(["api, v2/target"]));
}

#[test]
fn only_committed_files_count_unless_there_is_nothing_else_to_go_by() {
    let (_, found) = init(&[NODE, ("package-lock.json", "{}"), (".gitignore", "package-lock.json\n")]);
    assert_eq!(found["setup"], "npm install --no-package-lock");
    assert!(!found["next"].to_string().contains("git add"));

    let project = Project::empty();
    project.write("README", "");
    project.commit("Start");
    project.write("go.mod", "");
    let found = init_in(&project);
    assert_eq!(found["gates"]["test"], "go test ./...");
    assert_has(&found["next"], "git add");
}

#[test]
fn settings_for_this_machine_are_passed_on_and_other_secrets_are_not() {
    let mut project = Project::empty();
    project.write(".env.testing", "A=1\n");
    project.commit("Start");
    project.write(".env.test", "DATABASE_URL=postgres://a:b@localhost:5432/c\r\nSECRET_KEY=own\r\nMAIL_PASSWORD=\r\n");
    project.write(".env", "GEMINI_API_KEY=billed\n");
    project.write(".env.local", "DATABASE_URL=postgres://a:b@localhost.example.invalid/c\n");
    std::fs::write(project.repo.join(".env.test.local"), b"# Caf\xe9\nSTRIPE_KEY=billed\n").unwrap();
    project.set_env("QUEUE_URL", "amqp://a:b@127.0.0.1");
    project.set_env("LIVE_URL", "postgres://a:b@db.example.invalid/c");
    project.set_env("OTHER_URL", "postgres://a:b@/c?host=db.example.invalid");

    let found = init_in(&project);

    assert_eq!((&found["copy"], &found["env"]), (&json!([".env.test"]), &json!(["QUEUE_URL"])));
    assert_has(&found["next"], ".env is not copied to the worktrees, as GEMINI_API_KEY");
    assert_has(&found["next"], ".env.local is not copied");
    assert_has(&found["next"], ".env.test.local is not copied to the worktrees, as STRIPE_KEY");
}

#[test]
fn a_project_in_two_languages_gets_a_gate_for_each() {
    assert_eq!(init(&[NODE, ("go.mod", "")]).1["gates"], json!({"node": "npm test", "go": "go test ./..."}));
}

#[test]
fn an_existing_checklist_is_used_and_a_mistake_in_it_is_pointed_out() {
    let (_, found) = init(&[("ROADMAP.md", "Only prose.\n"), ("docs/TODO.md", "- [ ] a\n")]);
    assert_eq!((&found["tasks"], &found["created"]), (&json!("docs/TODO.md"), &json!(["nightloop.yaml"])));

    let project = Project::empty();
    project.write("TODO.md", "- [ ] a\n  - needs: b\n");
    let found = project.json(&["init"]);
    assert_eq!(found["tasks"], "TODO.md");
    assert_has(&found["next"], "TODO.md:2");
}

#[test]
fn the_installed_cli_is_chosen_and_having_none_is_said() {
    assert_has(&init(&[]).1["next"], "install a coding CLI");

    let project = Project::empty();
    project.program("codex", "");
    assert_eq!(project.json(&["init"])["agent"], "codex");
}

#[test]
fn of_two_clis_the_one_that_is_logged_in_is_chosen() {
    let mut project = Project::empty();
    project.program("claude", "");
    project.program("codex", "");
    let home = project.outside().to_owned();
    fs::write(home.join("auth.json"), "{}").unwrap();
    project.set_env("CODEX_HOME", home.to_str().unwrap());
    assert_eq!(project.json(&["init"])["agent"], "codex");
}

#[test]
fn nothing_is_overwritten() {
    let project = Project::empty();
    project.write("tasks.yaml", "someone: else's\n");
    assert_eq!(project.json(&["init"])["created"], json!(["nightloop.yaml"]));
    let before = project.checkout_state();

    assert_has(project.call(&["init"]).expect_code(1).stderr, "exists already");

    assert_eq!(project.checkout_state(), before);
    assert_eq!(fs::read_to_string(project.repo.join("tasks.yaml")).unwrap(), "someone: else's\n");
}

#[test]
fn an_empty_project_gets_its_scaffold_from_the_first_night() {
    let project = Project::empty();
    assert_has(&project.json(&["init"])["next"], "git commit");
    let written = fs::read_to_string(project.repo.join("nightloop.yaml")).unwrap();
    project.config(&written.replace("agent: claude", "agent: {command: [agent]}"));
    project.tasks("[Say hello]");
    project.commit("Start");
    project.agent("if [[ -e test.sh ]]; then echo hello >hello; else echo 'test -e test.sh' >test.sh; fi");

    let run = project.run("all_done").json();

    let repair = run["landed"][0].as_str().unwrap();
    assert_has(project.prompt(repair, 1), "Say hello");
    assert_eq!(project.task(repair)["state"], "done");
    assert_eq!(project.git(&["ls-tree", "--name-only", BASE]), "hello\ntest.sh");
}
