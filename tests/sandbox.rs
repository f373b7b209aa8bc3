//! What sessions, gates, `setup` and git's filters can write and read, under each mechanism.
//!
//! The tests that need a mechanism are ignored by default: `cargo test -- --ignored` runs them.

mod common;
#[path = "sandbox/environment.rs"]
mod environment;
#[path = "sandbox/secrets.rs"]
mod secrets;
mod stand_in;

use std::fs;
use std::path::Path;

use common::{BASE, Project, assert_has};

macro_rules! under_each_mechanism {
    ($($test:ident,)*) => {
        mod bubblewrap {
            $(#[test] #[ignore = "needs bubblewrap"] fn $test() { super::$test("bubblewrap") })*
        }
        mod landlock {
            $(#[test] #[ignore = "needs Landlock"] fn $test() { super::$test("landlock") })*
        }
    };
}

under_each_mechanism! {
    nothing_writes_outside_its_own_worktree,
    credential_stores_cannot_be_read,
    a_credential_store_behind_a_link_cannot_be_read,
    a_cli_reads_only_the_dotenv_files_that_it_is_given,
    the_drivers_environment_cannot_be_read_from_proc,
    a_refused_write_names_the_setting_and_the_setting_allows_it,
    sandbox_read_opens_one_hidden_path_for_reading_only,
    an_editable_install_cannot_make_a_gate_test_the_checkout,
    a_gate_that_names_a_script_in_the_checkout_can_run_it,
    download_caches_are_writable_and_the_programs_beside_them_are_not,
    a_writable_folder_around_the_checkout_does_not_open_it,
    the_runtime_folder_is_writable_and_is_not_the_users,
}

fn confine(project: &Project, mechanism: &str, keys: &str) {
    project.config(&format!("sandbox: {{use: {mechanism}, write: [{:?}]}}\n{keys}", project.shared));
}

fn plant(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn shared(project: &Project, name: &str) -> String {
    fs::read_to_string(project.shared.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Has every kind of command run the script `probe`, and gives what it printed for each.
fn probed(mechanism: &str, arrange: impl FnOnce(&Project) -> String) -> Vec<(&'static str, String)> {
    let project = Project::with_tasks("[{title: a, check: 'probe >$SHARED/check; test -e cleaned'}]");
    project.write(".gitattributes", "smudged filter=out\ncleaned filter=in\n");
    project.write("smudged", "stored\n");
    project.commit("Add filtered files");
    for (key, command) in [("out.smudge", "probe"), ("out.clean", "echo stored"), ("in.clean", "probe")] {
        project.git(&["config", &format!("filter.{key}"), command]);
    }
    confine(
        &project,
        mechanism,
        "setup: pwd >>$SHARED/trees; probe >$SHARED/setup\ngates: {test: probe >$SHARED/gate}",
    );
    project.agent("probe >$SHARED/session; cp smudged $SHARED/smudge; touch cleaned");
    project.program("probe", &arrange(&project));
    common::write_script(&project.repo.join(".git/hooks/pre-commit"), "probe >$SHARED/hook");
    let before = project.checkout_state();

    project.run("all_done");

    assert_eq!(project.checkout_state(), before);
    let roles = ["session", "gate", "check", "setup", "hook", "smudge"].map(|role| (role, shared(&project, role)));
    let clean = ("clean", project.file_at(BASE, "cleaned").unwrap());
    roles.into_iter().chain([clean]).map(|(role, said)| (role, said.trim().to_owned())).collect()
}

#[track_caller]
fn assert_each_said(probed: &[(&str, String)], wanted: &str) {
    for (role, said) in probed {
        assert_eq!(said, wanted, "in the {role}");
    }
}

/// Names each place that it could write, and changes none of them.
fn write_probe(project: &Project) -> String {
    let repo = project.repo.display();
    format!(
        r#"create() {{ file=$(mktemp -p "$2") && rm "$file" && echo "$1"; }} 2>/dev/null
           open() {{ : >>"$2" && echo "$1"; }} 2>/dev/null
           create tmp "$TMPDIR"; create worktree .
           create checkout {repo}; open tracked-file {repo}/README.md
           create objects {repo}/.git/objects; create refs {repo}/.git/refs/heads; open git-config {repo}/.git/config
           create store {repo}/.git/nightloop/default; create home ~; open home-file ~/.gitconfig
           for tree in $(grep -vxF "$PWD" $SHARED/trees | sort -u); do create other-worktree "$tree"; done
           true"#
    )
}

fn nothing_writes_outside_its_own_worktree(mechanism: &str) {
    assert_each_said(&probed(mechanism, write_probe), "tmp\nworktree");
}

#[test]
fn with_the_sandbox_off_all_those_places_can_be_written() {
    let probed = probed("off", write_probe);

    let everywhere = "tmp worktree checkout tracked-file objects refs git-config store home home-file other-worktree";
    for (role, said) in probed.iter().filter(|(role, _)| ["session", "gate", "clean"].contains(role)) {
        assert_eq!(said.replace('\n', " "), everywhere, "in the {role}");
    }
}

fn credential_stores_cannot_be_read(mechanism: &str) {
    let files = [
        ".ssh/id_ed25519",
        ".gnupg/private-keys-v1.d/a.key",
        ".aws/credentials",
        ".netrc",
        ".git-credentials",
        ".config/gh/hosts.yml",
        ".docker/config.json",
        ".cargo/credentials.toml",
        ".claude/.credentials.json",
        ".codex/auth.json",
        ".config/editor/settings",
    ];
    let probed = probed(mechanism, |project| {
        files.iter().for_each(|file| plant(&project.home.join(file), &format!("{file}\n")));
        format!("cd; cat {} 2>/dev/null; true", files.join(" "))
    });

    assert_each_said(&probed, ".config/editor/settings");
}

fn a_credential_store_behind_a_link_cannot_be_read(mechanism: &str) {
    let probed = probed(mechanism, |project| {
        plant(&project.home.join("dotfiles/ssh/id_ed25519"), "dummy key\n");
        plant(&project.home.join("dotfiles/vimrc"), "vimrc\n");
        for (link, target) in [(".ssh", "dotfiles/ssh"), (".vimrc", "dotfiles/vimrc")] {
            std::os::unix::fs::symlink(target, project.home.join(link)).unwrap();
        }
        "cat ~/.ssh/id_ed25519 ~/dotfiles/ssh/id_ed25519 ~/.vimrc 2>/dev/null; true".into()
    });

    assert_each_said(&probed, "vimrc");
}

fn a_cli_reads_only_the_dotenv_files_that_it_is_given(mechanism: &str) {
    let project = Project::with_tasks("[a]");
    project.write(".env", "LIVE=withheld\n");
    project.write(".env.test", "TEST=given\n");
    confine(&project, mechanism, "agent: claude\ncopy: [.env.test]");
    let script = format!("cat {0}/.env {0}/README.md .env.test >$SHARED/seen; work; finish", project.repo.display());
    stand_in::claude(&project, &script);

    project.run("all_done");

    assert_eq!(fs::read_to_string(project.shared.join("seen")).unwrap(), "A project.\nTEST=given\n");
}

fn the_drivers_environment_cannot_be_read_from_proc(mechanism: &str) {
    let mut project = Project::with_tasks("[a]");
    project.set_env("DEPLOY_TOKEN", "dummy-deploy-token");
    confine(&project, mechanism, "");
    project.agent(
        r#"wait_for pid; cat "/proc/$(cat $SHARED/pid)/environ" /proc/self/environ | tr '\0' '\n' >$SHARED/seen
           touch a.txt"#,
    );

    let night = project.start(&["run", "--json"]);
    plant(&project.shared.join("pid.new"), &night.pid().to_string());
    fs::rename(project.shared.join("pid.new"), project.shared.join("pid")).unwrap();
    night.wait().expect_stop("all_done");

    assert_has(shared(&project, "seen"), "NIGHTLOOP_TASK=a");
    assert!(!shared(&project, "seen").contains("DEPLOY_TOKEN"));
}

fn a_refused_write_names_the_setting_and_the_setting_allows_it(mechanism: &str) {
    let project = Project::with_tasks("[a]");
    let gate = "gates: {test: mkdir -p ~/data/set && echo built >~/data/set/out}";
    confine(&project, mechanism, gate);

    let refused = project.run("base_red").json();

    assert_has(refused["stop"]["detail"].as_str().unwrap(), "sandbox: {write: [PATH]}");
    assert!(!project.home.join("data").exists());

    project.config(&format!("{gate}\nsandbox: {{use: {mechanism}, write: [~/data, {:?}]}}", project.shared));
    project.run("all_done");

    assert_eq!(fs::read_to_string(project.home.join("data/set/out")).unwrap(), "built\n");
}

fn sandbox_read_opens_one_hidden_path_for_reading_only(mechanism: &str) {
    let project = Project::with_tasks("[a]");
    for file in [".aws/config", ".aws/credentials", ".netrc"] {
        plant(&project.home.join(file), &format!("{file}\n"));
    }
    project.config(&format!(
        "sandbox: {{use: {mechanism}, write: [{:?}], read: [~/.aws/config, ~/.netrc]}}",
        project.shared
    ));
    project.agent("echo changed | tee ~/.aws/config ~/.netrc; cat ~/.aws/{config,credentials} ~/.netrc >a.txt; true");

    project.run("all_done");

    assert_eq!(project.file_at(BASE, "a.txt").as_deref(), Some(".aws/config\n.netrc"));
}

/// As `pip install -e` leaves it: a file outside the checkout that holds the checkout's path.
fn an_editable_install_cannot_make_a_gate_test_the_checkout(mechanism: &str) {
    let project = Project::with_tasks("[a]");
    project.write("library.sh", "true\n");
    project.commit("Add a library");
    plant(&project.home.join("site-packages/editable.pth"), &project.repo.to_string_lossy());
    confine(&project, mechanism, "gates: {test: '. $(cat ~/site-packages/editable.pth)/library.sh'}");
    project.agent("echo false >library.sh");

    let run = project.run("base_red").json();

    assert_has(run["stop"]["detail"].as_str().unwrap(), "library.sh");
    assert_has(run["stop"]["detail"].as_str().unwrap(), "hidden from gates");
}

fn a_gate_that_names_a_script_in_the_checkout_can_run_it(mechanism: &str) {
    let project = Project::with_tasks("[a]");
    common::write_script(&project.repo.join("untracked/gate"), "pwd >$SHARED/gate");
    confine(&project, mechanism, &format!("gates: {{test: {}/untracked/gate}}", project.repo.display()));

    project.run("all_done");

    assert!(Path::new(&shared(&project, "gate")).starts_with(project.home.join(".local/state/nightloop")));
}

fn download_caches_are_writable_and_the_programs_beside_them_are_not(mechanism: &str) {
    let project = Project::with_tasks("[a]");
    project.program("cargo", "true");
    plant(&project.home.join(".cargo/bin/cargo"), "");
    confine(&project, mechanism, "");
    project.agent(
        "for file in registry/crate git/db bin/cargo config.toml; do echo x >~/.cargo/$file && echo $file; done >a.txt
         true",
    );

    project.run("all_done");

    assert_eq!(project.file_at(BASE, "a.txt").as_deref(), Some("registry/crate\ngit/db"));
}

fn the_runtime_folder_is_writable_and_is_not_the_users(mechanism: &str) {
    let mut project = Project::with_tasks("[a]");
    let runtime = project.outside().join("runtime");
    plant(&runtime.join("keyring/control"), "dummy\n");
    project.set_env("XDG_RUNTIME_DIR", &runtime.to_string_lossy());
    confine(&project, mechanism, "gates: {test: touch $XDG_RUNTIME_DIR/lock}");
    project.agent(&format!("cat {}/keyring/control >a.txt; true", runtime.display()));

    project.run("all_done");

    assert!(!runtime.join("lock").exists());
    assert_eq!(project.file_at(BASE, "a.txt").as_deref(), Some(""));
}

/// Landlock cannot hold back what is inside a writable folder, so there the setting is refused.
fn a_writable_folder_around_the_checkout_does_not_open_it(mechanism: &str) {
    let project = Project::with_tasks("[a]");
    project.config(&format!("sandbox: {{use: {mechanism}, write: [{:?}]}}", project.outside()));
    project.agent(&format!("echo x | tee {0}/README.md {0}/.git/config; touch a.txt", project.repo.display()));
    let before = project.checkout_state();

    let run = project.call(&["run", "--json"]);

    assert_eq!(project.checkout_state(), before);
    if mechanism == "landlock" {
        assert_has(&run.expect_code(2).json()["error"]["message"], "sandbox.write");
    } else {
        run.expect_stop("all_done");
    }
}

fn mechanism_used(project: &Project) -> serde_json::Value {
    project.run("all_done");
    project.events("run_started")[0]["sandbox"].clone()
}

const BROKEN_BWRAP: &str = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";

#[test]
#[ignore = "needs bubblewrap"]
fn bubblewrap_is_the_first_choice() {
    assert_eq!(mechanism_used(&Project::with_tasks("[a]")), "bubblewrap");
}

#[test]
#[ignore = "needs Landlock"]
fn landlock_is_used_where_bubblewrap_is_absent_and_its_gaps_are_named() {
    let project = Project::with_tasks("[a]");
    let _ = fs::remove_file(project.bin.join("bwrap"));

    assert_eq!(mechanism_used(&project), "landlock");
    assert_has(&project.events("notice")[0]["text"], "Landlock cannot");
}

#[test]
#[ignore = "needs Landlock"]
fn landlock_is_used_where_bubblewrap_is_broken() {
    let project = Project::with_tasks("[a]");
    project.program("bwrap", BROKEN_BWRAP);

    assert_eq!(mechanism_used(&project), "landlock");
}

#[test]
fn a_mechanism_that_is_asked_for_and_does_not_work_is_refused_before_any_session() {
    let project = Project::with_tasks("[a]");
    project.program("bwrap", BROKEN_BWRAP);
    confine(&project, "bubblewrap", "");

    let error = project.call(&["run", "--json"]).expect_code(1).json()["error"].clone();

    assert_has(&error["message"], "setting up uid map");
    assert_has(&error["hint"], "sandbox: off");
    assert!(!project.shared.join("prompt-a-1").exists());
}

/// The kernel stacks at most 16 Landlock rule sets, so under that many a further one is not to be had.
#[test]
#[ignore = "needs Landlock"]
fn with_no_mechanism_at_all_a_run_is_refused_until_the_sandbox_is_turned_off() {
    let project = Project::with_tasks("[a]");
    project.program("bwrap", BROKEN_BWRAP);
    let layer = ["landlock", "--write", "/", "--", env!("CARGO_BIN_EXE_nightloop")];
    let run = [&layer.repeat(16)[..], &["run", "--json"]].concat();

    let error = project.call(&run).expect_code(1).json()["error"].clone();

    for part in ["no sandbox works here", "bubblewrap: ", "landlock: "] {
        assert_has(&error["message"], part);
    }
    assert!(!project.shared.join("prompt-a-1").exists());

    project.config("sandbox: off");
    project.call(&run).expect_stop("all_done");
}
