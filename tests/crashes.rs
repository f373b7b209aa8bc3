//! The driver is killed at each named step, and `run` alone puts everything right.

mod common;
#[path = "crashes/moved_base.rs"]
mod moved_base;
mod watch;

use std::fs;

use common::{BASE, Project, assert_has};
use nightloop::driver::failpoint::Point;
use strum::VariantArray;
use watch::{assert_promises_kept, causes, crash_at, shared_lines, witnessed};

/// Breaks the gate until it is told that it did, so every task both fails and lands.
const FAILS_ONCE: &str = r#"if [[ $prompt == *"found it broken"* ]]; then rm -f broken; else touch broken; fi"#;

fn hits(point: Point) -> &'static [u32] {
    match point {
        Point::BaseCreated => &[1],
        // These come once a run, so their later hit is in the next one.
        Point::SyncGated | Point::WorktreesRescued | Point::LandingsSettled | Point::SavedWorkKept => &[1, 1],
        _ => &[1, 2],
    }
}

#[test]
fn a_crash_at_any_step_loses_nothing_and_lands_each_task_once() {
    let crash_and_recover = |point: Point| {
        // Two attempts are just enough, so a crash that used one would end in a hold.
        let project = witnessed("[a, {title: b, needs: a}, c]", "attempts: 2", FAILS_ONCE);
        let before = project.checkout_state();

        hits(point).iter().for_each(|&hit| crash_at(&project, point, hit));
        project.run("all_done").expect_code(0);

        assert_promises_kept(&project, &["a", "b", "c"]);
        assert_eq!(project.checkout_state(), before);
        for line in shared_lines(&project, "written") {
            let (task, attempt) = line.split_once(' ').unwrap();
            let landed = project.file_at(BASE, &format!("{task}.txt")).unwrap().ends_with(&line);
            let branch = format!("nightloop/default/failed/{task}/{attempt}");
            assert!(landed || project.file_at(&branch, &format!("{task}.txt")).unwrap().ends_with(&line));
        }
    };
    for some in Point::VARIANTS.chunks(4) {
        std::thread::scope(|scope| {
            for &point in some {
                let named = std::thread::Builder::new().name(point.to_string());
                named.spawn_scoped(scope, move || crash_and_recover(point)).unwrap();
            }
        });
    }
}

#[test]
fn a_crash_with_several_workers_under_way_saves_every_worktree() {
    let script = r#"reached "$NIGHTLOOP_TASK"; for task in a b c; do wait_for $task; done
[[ $NIGHTLOOP_TASK == a || $NIGHTLOOP_ATTEMPT != 1 ]] || wait_for never"#;
    let project = witnessed("[a, b, c]", "workers: 3\nattempts: 1", script);

    crash_at(&project, Point::BaseMoved, 1);
    project.run("all_done");

    assert_promises_kept(&project, &["a", "b", "c"]);
    assert_eq!(project.failed_branches(), ["b/1", "c/1"]);
}

#[test]
fn a_crash_at_every_step_of_recovery_itself_loses_nothing() {
    let project = witnessed("[a]", "attempts: 1", "");
    crash_at(&project, Point::SessionEnded, 1);

    for point in [
        Point::SnapshotTaken,
        Point::WorkCommitted,
        Point::WorkSaved,
        Point::NoteRemoved,
        Point::WorktreesRescued,
        Point::LandingsSettled,
        Point::FailureCommitted,
        Point::FailureKept,
        Point::SavedWorkKept,
    ] {
        crash_at(&project, point, 1);
        assert_eq!(shared_lines(&project, "written"), ["a 1"], "{point} came after recovery");
    }
    project.run("all_done");

    assert_promises_kept(&project, &["a"]);
    assert_eq!(project.failed_branches(), ["a/1"]);
    assert_eq!(causes(&project), ["interrupted"]);
}

#[test]
fn a_landing_that_the_store_never_heard_of_is_settled_with_no_new_session() {
    let project = witnessed("[a]", "", "");
    crash_at(&project, Point::BaseMoved, 1);

    crash_at(&project, Point::LandingsSettled, 1);
    project.run("all_done");

    assert_promises_kept(&project, &["a"]);
    assert_eq!(shared_lines(&project, "written"), ["a 1"]);
    assert_eq!(project.events("landed").len(), 1);
    assert_eq!(project.failed_branches(), [""; 0]);
}

#[test]
fn a_crash_while_the_source_is_merged_in_merges_it_once() {
    for point in [Point::SyncGated, Point::LockTaken, Point::BaseMoved] {
        let project = witnessed("[a]", "", "");
        project.run("all_done");
        project.write("daytime.txt", "mine\n");
        project.commit("Work by day");
        project.tasks("[a, b]");

        crash_at(&project, point, 1);
        project.run("all_done");

        assert_promises_kept(&project, &["a", "b"]);
        assert_eq!(project.file_at(BASE, "daytime.txt").as_deref(), Some("mine"));
        assert_eq!(project.git(&["rev-list", "--count", "--merges", BASE]), "1");
    }
}

#[test]
fn attempts_used_before_a_crash_still_count_after_it() {
    let project = witnessed("[a]", "attempts: 3", "touch broken");

    crash_at(&project, Point::FailureRecorded, 1);
    crash_at(&project, Point::FailureRecorded, 1);
    project.run("needs_human");
    project.run("needs_human");

    assert_eq!(shared_lines(&project, "written"), ["a 1", "a 2", "a 3"]);
    assert_eq!(project.task("a")["hold"]["reason"], "attempts");
}

#[test]
fn lock_files_that_a_killed_git_left_are_cleared_and_the_users_are_not() {
    let project = witnessed("[a]", "", "");
    crash_at(&project, Point::SessionEnded, 1);
    let users = ["refs/heads/main.lock", "index.lock"];
    let ours = [
        "refs/heads/nightloop/default/base.lock",
        "refs/heads/nightloop/default/failed/a/1.lock",
        "refs/nightloop/default/merge-lock.lock",
        "refs/nightloop/default/saved/a/1.lock",
    ];
    ours.iter().chain(&users).for_each(|path| project.write(&format!(".git/{path}"), ""));

    project.run("all_done");

    users.iter().for_each(|path| fs::remove_file(project.repo.join(".git").join(path)).unwrap());
    assert_promises_kept(&project, &["a"]);
}

#[test]
fn a_stale_lock_that_may_be_the_users_is_named_before_any_session() {
    let project = witnessed("[a]", "", "");
    project.write(".git/packed-refs.lock", "");

    assert_has(project.call(&["run"]).expect_code(1).stderr, "packed-refs.lock");

    assert_eq!(shared_lines(&project, "written"), [""; 0]);
    fs::remove_file(project.repo.join(".git/packed-refs.lock")).unwrap();
    project.run("all_done");
}

#[test]
fn work_cut_off_by_a_crash_outlasts_a_git_gc_and_a_moved_source() {
    for point in [Point::SessionEnded, Point::SnapshotTaken, Point::WorkCommitted, Point::FailureCommitted] {
        let project = witnessed("[a]", "", FAILS_ONCE);
        crash_at(&project, point, 1);
        project.write("daytime.txt", "mine\n");
        project.commit("Work by day");
        // The second session is given a merge of the first one's work, which no branch holds.
        crash_at(&project, Point::SessionEnded, 1);
        project.git(&["gc", "--quiet", "--prune=now"]);

        project.run("all_done");

        assert_promises_kept(&project, &["a"]);
    }
}

#[test]
fn a_worktree_that_is_gone_after_a_crash_costs_no_earlier_work() {
    for gone in ["", "work-0"] {
        let project = witnessed("[a]", "", FAILS_ONCE);
        crash_at(&project, Point::SessionNoted, 2);
        let note = only_file(&project, "session.json", "");
        fs::remove_dir_all(note.ancestors().nth(3).unwrap().join(gone)).unwrap();

        project.run("all_done");

        assert_promises_kept(&project, &["a"]);
        assert_eq!(project.file_at(BASE, "README.md").as_deref(), Some("A project."));
    }
}

#[test]
fn a_worktree_whose_note_is_damaged_is_kept_whole_and_named() {
    let project = witnessed("[a]", "", "");
    crash_at(&project, Point::SessionEnded, 1);
    fs::write(only_file(&project, "session.json", ""), "{\"task\": \"").unwrap();

    let run = project.run("all_done");

    let kept = only_file(&project, "a.txt", "/kept/");
    assert_eq!(fs::read_to_string(&kept).unwrap(), "a 1\n");
    assert_has(run.stderr, &kept.parent().unwrap().to_string_lossy());
}

#[test]
fn a_tree_that_cannot_be_saved_on_a_low_disk_is_saved_once_there_is_room() {
    let project = witnessed("[a]", "", "");
    project.write(".gitattributes", "a.txt filter=disk\n");
    project.commit("Add a filter");
    project.git(&["config", "filter.disk.smudge", "cat"]);
    project.git(&["config", "filter.disk.clean", &format!("test ! -e {}/full && cat", project.shared.display())]);
    project.git(&["config", "filter.disk.required", "true"]);
    crash_at(&project, Point::SessionEnded, 1);
    project.sign("full");
    project.config("gates: {test: gate}\nlimits: {free_space: 1000PB}");
    assert_ne!(project.call(&["run"]).code, Some(0));

    fs::remove_file(project.shared.join("full")).unwrap();
    project.config("gates: {test: gate}");
    project.run("all_done");

    assert_promises_kept(&project, &["a"]);
}

fn only_file(project: &Project, name: &str, within: &str) -> std::path::PathBuf {
    let all = walkdir::WalkDir::new(&project.home).into_iter().map(|entry| entry.unwrap().into_path());
    let mut found: Vec<_> =
        all.filter(|path| path.ends_with(name) && path.to_string_lossy().contains(within)).collect();
    assert_eq!(found.len(), 1, "{found:?}");
    found.remove(0)
}
