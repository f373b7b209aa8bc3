//! The merge lock: taken at once from the dead, waited out with the living, and useless once lost.

mod common;
mod watch;

use std::time::Duration;

use common::{BASE, Project, assert_has};
use jiff::Timestamp;
use nightloop::model::lease::Lease;
use nightloop::process::identity::this_process;
use rustix::process::Signal;
use watch::{assert_promises_kept, causes, crash_at, frozen_at, shared_lines, witnessed};

const LOCK: &str = "refs/nightloop/default/merge-lock";
/// Longer than any test waits.
const LONG: &str = "merge_lock: {max_age: 1h, wait: 2h}";
const SHORT: &str = "merge_lock: {max_age: 5s, wait: 1m}";

fn put_in_lock(project: &Project, content: &str) -> String {
    let file = project.shared.join("lease");
    std::fs::write(&file, content).unwrap();
    let blob = project.git(&["hash-object", "-w", &file.to_string_lossy()]);
    project.git(&["update-ref", LOCK, &blob]);
    blob
}

/// This test, which is certainly alive, becomes the holder.
fn hold_lock(project: &Project, taken: Timestamp) -> String {
    put_in_lock(project, &serde_json::to_string(&Lease { holder: this_process().unwrap(), taken }).unwrap())
}

fn holder(project: &Project) -> String {
    project.git(&["for-each-ref", "--format=%(objectname)", LOCK])
}

/// How long a driver that is about to land takes to do so, from when `hold` locks it out.
fn delay_from(hold: impl FnOnce(&Project)) -> Duration {
    let project = witnessed("[a]", SHORT, "");
    let night = frozen_at(&project, "gates_passed");
    let begun = Timestamp::now();
    hold(&project);
    night.signal(Signal::CONT);
    night.wait().expect_stop("all_done");

    assert_promises_kept(&project, &["a"]);
    assert_eq!(holder(&project), "");
    let landed: Timestamp = project.events("landed")[0]["at"].as_str().unwrap().parse().unwrap();
    landed.duration_since(begun).try_into().unwrap()
}

#[test]
fn a_dead_holders_lock_is_taken_at_once() {
    let project = witnessed("[a]", LONG, "");
    crash_at(&project, "lock_taken", 1);
    assert_ne!(holder(&project), "");

    project.run("all_done");

    assert_promises_kept(&project, &["a"]);
    assert_eq!(holder(&project), "");
}

#[test]
fn a_live_holder_is_waited_out_to_the_locks_age() {
    assert!(delay_from(|project| drop(hold_lock(project, Timestamp::now()))) >= Duration::from_secs(5));
}

#[test]
fn a_holder_whose_clock_runs_ahead_is_waited_out_all_the_same() {
    let tomorrow = Timestamp::now() + Duration::from_hours(24);
    assert!(delay_from(|project| drop(hold_lock(project, tomorrow))) >= Duration::from_secs(5));
}

#[test]
fn a_lock_that_cannot_be_read_is_given_the_full_age() {
    assert!(delay_from(|project| drop(put_in_lock(project, "no lease"))) >= Duration::from_secs(5));
}

#[test]
fn a_live_holder_that_is_past_the_age_is_not_waited_for() {
    let project = witnessed("[a]", LONG, "");
    hold_lock(&project, Timestamp::now() - Duration::from_mins(61));

    project.run("all_done");

    assert_promises_kept(&project, &["a"]);
}

#[test]
fn a_holder_that_was_frozen_while_its_lease_was_taken_cannot_land_on_it() {
    let project = witnessed("[a]", LONG, "");
    let night = frozen_at(&project, "intent_recorded");
    let ours = hold_lock(&project, Timestamp::now());

    night.signal(Signal::CONT);
    night.wait_for_line("the merge lock was taken over");

    assert_eq!(project.landed(), [""; 0]);
    assert_eq!(holder(&project), ours);
    project.git(&["update-ref", "-d", LOCK]);
    night.wait().expect_stop("all_done");
    assert_promises_kept(&project, &["a"]);
    assert_eq!(shared_lines(&project, "written"), ["a 1"]);
}

#[test]
fn what_landed_while_the_holder_was_frozen_is_kept_and_the_result_gated_again() {
    let project = witnessed("[a]", LONG, "");
    let night = frozen_at(&project, "intent_recorded");
    project.write("theirs.txt", "theirs\n");
    project.commit("Land something else");
    project.git(&["branch", "--force", BASE, "main"]);
    project.git(&["update-ref", "-d", LOCK]);

    night.signal(Signal::CONT);
    night.wait().expect_stop("all_done");

    assert_eq!(project.file_at(BASE, "theirs.txt").as_deref(), Some("theirs"));
    assert_promises_kept(&project, &["a"]);
}

#[test]
fn a_stop_while_waiting_for_the_lock_keeps_the_work_and_leaves_the_lock() {
    let project = witnessed("[a]", LONG, "");
    let ours = hold_lock(&project, Timestamp::now());
    let night = frozen_at(&project, "gates_passed");

    night.signal(Signal::CONT);
    night.signal(Signal::TERM);
    night.wait().expect_stop("stopped");

    assert_eq!(holder(&project), ours);
    assert_eq!(project.failed_branches(), ["a/1"]);
    assert_eq!(causes(&project), ["interrupted"]);
}

#[test]
fn a_wait_that_could_end_before_the_lock_may_be_taken_is_refused() {
    let project = witnessed("[a]", "merge_lock: {max_age: 5m, wait: 2m}", "");

    assert_has(project.call(&["run"]).expect_code(2).stderr, "does not exceed `max_age`");
}

#[test]
fn a_lock_that_git_refuses_for_a_moment_is_asked_for_again() {
    let project = witnessed("[a]", LONG, "");
    let (git, refused) = (which::which("git").unwrap(), project.shared.join("refused"));
    // As when another takes the lock and lets it go again: git refuses, and yet nobody holds it.
    project.program(
        "git",
        &format!(
            r#"[[ $* == *"update-ref -m nightloop --stdin" ]] || exec {git:?} "$@"
exec {git:?} "$@" < <(while read -r line; do
  if [[ $line == "create {LOCK} "* && -e {shared:?}/written ]] && mkdir {refused:?} 2>/dev/null; then line="verify refs/heads/main"; fi
  echo "$line"
done)"#,
            shared = project.shared
        ),
    );

    project.run("all_done");

    assert!(refused.exists());
    assert_promises_kept(&project, &["a"]);
}

#[test]
fn a_lock_that_git_keeps_refusing_ends_the_run_with_the_reason_and_loses_nothing() {
    let project = witnessed("[a]", LONG, "");
    let (night, obstacle) = (frozen_at(&project, "gates_passed"), format!("{LOCK}/in-the-way"));
    project.git(&["update-ref", &obstacle, "main"]);

    night.signal(Signal::CONT);

    assert_has(night.wait().expect_code(1).stdout, "in-the-way");
    project.git(&["update-ref", "-d", &obstacle]);
    project.run("all_done");
    assert_promises_kept(&project, &["a"]);
}

#[test]
fn a_lock_that_never_stays_with_one_holder_ends_the_wait_and_loses_nothing() {
    let project = witnessed("[a]", "merge_lock: {max_age: 5s, wait: 6s}", "");
    let night = frozen_at(&project, "gates_passed");
    let tomorrow = || Timestamp::now() + Duration::from_hours(24);
    hold_lock(&project, tomorrow());

    night.signal(Signal::CONT);
    night.wait_until("the wait to end", || {
        hold_lock(&project, tomorrow());
        night.progress().contains("kept passing between others")
    });

    night.wait().expect_code(1);
    assert_eq!(project.landed(), [""; 0]);
    project.git(&["update-ref", "-d", LOCK]);
    project.run("all_done");
    assert_promises_kept(&project, &["a"]);
}
