//! Known secret values stay out of all that nightloop writes, and copied files out of all that lands.

use std::fs;

use crate::common::{BASE, Project, assert_has};

const SECRET: &str = "dummy-7f3a9c51e8b24d60";

/// Each file of the store and the logs, every commit message, and what the run printed.
fn all_that_was_written(project: &Project, printed: &[&str]) -> Vec<(String, String)> {
    let entries = walkdir::WalkDir::new(project.repo.join(".git/nightloop")).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file()).map(|entry| {
        (entry.path().display().to_string(), String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned())
    });
    let messages = project.git(&["log", "--all", "--format=%B"]);
    files.chain([("commit messages".into(), messages), ("output".into(), printed.concat())]).collect()
}

/// A night in which `say` prints a secret wherever an agent or a gate can.
#[track_caller]
fn assert_masked_everywhere(project: &Project, keys: &str, say: &str) {
    project.tasks("[fails-once, asks, crashes]");
    project.program("say", say);
    project.config(&format!("sandbox: off\nattempts: 2\nsetup: say\ngates: {{test: say; test ! -e broken}}\n{keys}"));
    project.agent(
        r#"say; say >&2
           case $NIGHTLOOP_TASK-$NIGHTLOOP_ATTEMPT in
               fails-once-1) touch broken ;;
               fails-once-2) mv broken mended; printf '{"summary": "%s"}' "$(say)" >"$NIGHTLOOP_REPLY" ;;
               asks-*) printf '{"question": "%s"}' "$(say)" >"$NIGHTLOOP_REPLY" ;;
               crashes-*) touch crashed; exit 1 ;;
           esac"#,
    );

    let run = project.run("needs_human");

    let written = all_that_was_written(project, &[&run.stdout, &run.stderr]);
    for (place, text) in &written {
        assert!(!text.contains(SECRET), "the secret is in {place}");
    }
    for place in ["base.log", "1/session.log", "fails-once/2/prompt.md", "commit messages"] {
        assert_has(&written.iter().find(|(name, _)| name.ends_with(place)).unwrap().1, "it is [masked].");
    }
    assert_has(project.prompt("fails-once", 2), "it is [masked].");
    assert_has(project.git(&["log", "-1", "--format=%B", BASE]), "it is [masked].");
    assert_has(&project.task("asks")["hold"]["detail"], "it is [masked].");
}

#[test]
fn a_secret_from_the_environment_is_masked_everywhere() {
    let mut project = Project::with_tasks("[]");
    project.set_env("API_TOKEN", SECRET);

    assert_masked_everywhere(&project, "env: [API_TOKEN]", r#"echo "it is $API_TOKEN.""#);
}

#[test]
fn the_password_in_a_url_is_masked_everywhere() {
    let mut project = Project::with_tasks("[]");
    project.set_env("DATABASE_URL", &format!("postgres://app:{SECRET}@db.invalid/app"));

    assert_masked_everywhere(
        &project,
        "env: [DATABASE_URL]",
        r#"login=${DATABASE_URL%@*}; echo "it is ${login##*:}.""#,
    );
}

fn with_dotenv(tasks: &str) -> Project {
    let project = Project::with_tasks(tasks);
    project.write(".gitignore", ".env\n");
    project.commit("Ignore .env");
    project.write(".env", &format!("# For the tests\nPORT=8080\nexport SERVICE_KEY=\"{SECRET}\"\n"));
    project
}

#[test]
fn a_secret_from_a_copied_dotenv_is_masked_everywhere() {
    assert_masked_everywhere(&with_dotenv("[]"), "copy: [.env]", r#". ./.env; echo "it is $SERVICE_KEY.""#);
}

#[test]
fn a_dotenv_secret_is_masked_however_the_file_is_saved_and_read() {
    let lines = [
        [b"# Caf\xe9\r\nSERVICE_KEY=", SECRET.as_bytes(), b"\r\n"].concat(),
        format!("SERVICE_KEY=pa$word-{SECRET}\n").into_bytes(),
        format!("SERVICE_KEY=two words {SECRET}\n").into_bytes(),
        format!("GREETING=it's\nSERVICE_KEY={SECRET}\n").into_bytes(),
    ];
    for content in lines {
        let project = with_dotenv("[a]");
        fs::write(project.repo.join(".env"), &content).unwrap();
        project.config("sandbox: off\ncopy: [.env]");
        project.agent(r#"line=$(grep -a SERVICE_KEY .env); echo "it is ${line#*=}"; touch a.txt"#);

        project.run("all_done");

        let log = project.call(&["logs", "a"]).stdout;
        assert!(log.contains("it is [masked]") && !log.contains(SECRET), "{}: {log}", content.escape_ascii());
    }
}

#[test]
fn a_secret_that_a_gate_prints_partly_in_colour_reaches_no_prompt_commit_or_log() {
    let mut project = Project::with_tasks("[a]");
    project.set_env("API_TOKEN", SECRET);
    project.program("say", r#"echo "it is $API_TOKEN." | grep --color=always dummy"#);
    project.config("sandbox: off\nenv: [API_TOKEN]\nattempts: 2\ngates: {test: say; test ! -e a.txt}");

    project.run("needs_human");

    let commit = project.git(&["log", "-1", "nightloop/default/failed/a/1"]);
    for text in [project.prompt("a", 2), commit, project.call(&["logs", "a"]).stdout] {
        assert_has(text, "it is [masked].");
    }
}

#[test]
fn a_secret_that_arrives_in_two_pieces_is_masked() {
    let mut project = Project::with_tasks("[a]");
    project.set_env("API_TOKEN", SECRET);
    project.config("sandbox: off\nenv: [API_TOKEN]");
    project
        .agent(r#"printf 'first\nit is %s' "${API_TOKEN:0:9}"; wait_for heard; echo "${API_TOKEN:9}."; touch a.txt"#);
    let log = || fs::read_to_string(project.repo.join(".git/nightloop/default/logs/tasks/a/1/session.log"));

    let night = project.start(&["run", "--json"]);
    night.wait_until("the first piece", || log().is_ok_and(|log| log.contains("first")));
    project.sign("heard");
    night.wait().expect_stop("all_done");

    assert_eq!(log().unwrap(), "first\nit is [masked].\n");
}

#[test]
fn a_copied_file_never_lands_even_if_the_agent_commits_it() {
    let project = with_dotenv("[a]");
    project.config("sandbox: off\ncopy: [.env]\ngates: {test: grep -q PORT .env}");
    project.agent("echo '*.tmp' >.gitignore; git add --force --all; git commit -m Everything");

    project.run("all_done");

    assert_eq!(project.file_at(BASE, ".gitignore").as_deref(), Some("*.tmp"));
    assert_eq!(project.git(&["log", "--all", "--format=%s", "--", ".env"]), "");
}

#[test]
fn a_secret_pasted_into_another_file_does_not_land() {
    let project = with_dotenv("[a]");
    project.config("sandbox: off\ncopy: [.env]\nattempts: 1");
    project.agent("cp .env settings.txt");

    project.run("needs_human");

    assert_eq!(project.file_at(BASE, "settings.txt"), None);
    assert_has(&project.task("a")["hold"]["detail"], "settings.txt holds the value of a secret");
}
