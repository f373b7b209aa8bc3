//! What judges an attempt, and so must not be what the attempt changed in order to pass.

use nightloop::model::change::{Change, Version};
use nightloop::model::ids::BlobId;
use nightloop::model::inline_tests::Census;
use nightloop::model::manifest::{is_manifest, with_base_tests};
use nightloop::model::paths::{PathSet, declares_dependencies};
use nightloop::model::shell::bash_arguments;
use nightloop::model::test_files::Judges;

use crate::words;

/// The files that are put back before `check` runs again, if it does. In `changes`, `+` marks a new file.
fn put_back(check: &str, changes: &str) -> Option<String> {
    let change = |written: &String| {
        let path = written.trim_start_matches('+');
        let version = |blob| Version { mode: 0o100_644, blob: BlobId::new(blob) };
        let before = (path == written).then(|| version("old"));
        Change { raw_path: path.into(), path: path.into(), before, after: Some(version("new")) }
    };
    let all: Vec<Change> = words(changes).iter().map(change).collect();
    let judges = Judges { configured: None, gate_commands: Vec::new(), check: Some(check) };
    let undo = judges.undo(&all, false, |path| Ok::<_, ()>(words(changes).iter().any(|old| old == path))).unwrap();
    undo.for_check.map(|undone| undone.iter().map(|change| change.path.as_str()).collect::<Vec<_>>().join(" "))
}

#[test]
fn a_checks_own_script_is_put_back_and_the_work_that_it_names_is_not() {
    assert_eq!(put_back("bin/Verify app.py", "bin/Verify app.py bin/check").unwrap(), "bin/Verify");
}

#[test]
fn a_new_test_spares_a_check_its_second_run_only_if_the_check_asks_for_it_and_for_no_old_one() {
    for (check, changes, is_run_again) in [
        ("run week", "tests/common.py +tests/week.py", false),
        ("run week", "tests/common.py +tests/month.py", true),
        ("run week", "tests/week.py +tests/new/week.py", true),
        ("npm test", "tests/common.js +src/test.js", true),
    ] {
        assert_eq!(put_back(check, changes).is_some(), is_run_again, "{check}: {changes}");
    }
}

#[test]
fn a_check_that_hides_a_command_among_its_greps_does_not_only_read() {
    for check in ["grep -q \"$(./run)\" a", "grep -q `./run` a", "grep -q a b\n./run", "grep -q a b;./run"] {
        assert!(put_back(check, "tests/a.py").is_some(), "{check}");
    }
}

#[test]
fn each_kind_of_manifest_has_its_test_settings_put_back() {
    let (tested, emptied) = (r#"{"scripts": {"test": "phpunit"}}"#, r#"{"scripts": {"test": "true"}}"#);
    assert!(with_base_tests("composer.json", tested, emptied).unwrap().contains("phpunit"));
    assert_eq!(["composer.json", "Cargo.toml", "data.json"].map(is_manifest), [true, true, false]);
}

#[test]
fn a_test_is_missing_from_the_file_that_lost_it() {
    let (once, twice) = ("def test_a():\n", "def test_a():\n".repeat(2));
    let mut census = Census::default();
    census.count("lost.py", false, &twice, "");
    census.count("same.py", false, once, once);
    census.count("gained.py", false, "", once);
    census.count("tests/put_back.py", true, "def test_b():\n", "");

    assert_eq!(census.missing(), ["lost.py: test_a"]);
    assert_eq!(["a.py", "a.md"].map(Census::reads), [true, false]);
}

#[test]
fn only_a_module_of_tests_that_is_no_longer_compiled_is_cut_off() {
    for (before, after) in [
        ("#[cfg(test)]\nmod tests;\n", ""),
        ("#[cfg(test)]\nmod tests;\n", "mod tests;\n"),
        ("#[cfg(unix)]\nmod unix;\n", "fn a() {}\n"),
    ] {
        let mut census = Census::default();
        census.count("a.rs", false, before, after);
        assert_eq!(census.missing(), [""; 0], "{before}");
    }
}

#[test]
fn a_gate_of_several_lines_or_with_a_pipe_into_a_pager_can_fail() {
    for (command, options) in [
        ("make test\n", ""),
        ("make\nmake test", "-e"),
        ("make test |& tee log", "-o pipefail"),
        ("make test | head", "-o pipefail"),
        ("test -n \"$(ls | head -1)\"", ""),
        ("ls | grep -q a", ""),
    ] {
        assert_eq!(bash_arguments(command), [words(options), words("-c --"), vec![command.into()]].concat());
    }
}

#[test]
fn setup_runs_again_for_a_manifest_a_lock_file_or_a_list_of_requirements() {
    assert!(["go.mod", "uv.lock", "dev-requirements.txt"].into_iter().all(declares_dependencies));
    assert!(!["notes.txt", "requirements.md"].into_iter().any(declares_dependencies));
}

#[test]
fn a_pattern_of_any_length_is_checked() {
    for start in ["src/", &"src/".repeat(30)] {
        assert_eq!(["**", "["].map(|end| PathSet::check(&format!("{start}{end}")).is_ok()), [true, false]);
    }
}
