//! Whatever was done to the base between runs, git has the last word on what is done.

use nightloop::driver::failpoint::Point;

use crate::common::{BASE, assert_has};
use crate::watch::{assert_promises_kept, crash_at, shared_lines, witnessed};

#[test]
fn a_deleted_base_is_restored_and_nothing_is_done_again() {
    let project = witnessed("[a]", "", "");
    project.run("all_done");
    project.git(&["branch", "-D", BASE]);
    project.tasks("[a, b]");

    assert_has(project.run("all_done").stderr, "was deleted, and is restored");

    assert_promises_kept(&project, &["a", "b"]);
    assert_eq!(shared_lines(&project, "written"), ["a 1", "b 1"]);
}

#[test]
fn a_rewound_base_reopens_only_the_tasks_that_it_dropped() {
    let project = witnessed("[a, b]", "", "");
    project.run("all_done");
    project.git(&["branch", "--force", BASE, &format!("{BASE}~")]);

    project.run("all_done");

    assert_eq!(project.landed(), ["a", "b"]);
    assert_eq!(shared_lines(&project, "written"), ["a 1", "b 1", "b 2"]);
    assert_eq!(project.file_at(BASE, "b.txt").as_deref(), Some("b 2"));
}

#[test]
fn a_rewound_base_whose_commits_were_pruned_reopens_them_too() {
    let project = witnessed("[a, b, c]", "", "");
    project.run("all_done");
    project.git(&["branch", "--force", BASE, &format!("{BASE}~2")]);
    project.git(&["reflog", "expire", "--expire=now", "--all"]);
    project.git(&["gc", "--quiet", "--prune=now"]);

    project.run("all_done");

    assert_eq!(project.landed(), ["a", "b", "c"]);
    assert_eq!(shared_lines(&project, "written"), ["a 1", "b 1", "c 1", "b 2", "c 2"]);
}

#[test]
fn saved_work_that_a_person_put_on_the_base_is_done_and_is_no_failed_attempt() {
    let project = witnessed("[a]", "", "");
    crash_at(&project, Point::GatesPassed, 1);
    project.git(&["branch", "--force", BASE, "refs/nightloop/default/saved/a/1"]);

    project.run("all_done");

    assert_promises_kept(&project, &["a"]);
    assert_eq!(
        project.git(&["for-each-ref", "refs/nightloop/default/saved", "refs/heads/nightloop/default/failed"]),
        ""
    );
}

#[test]
fn a_landing_that_turns_up_under_a_claim_is_the_claims_only_if_it_has_its_number() {
    for (attempt, kind) in [(1, "landed"), (7, "done_found")] {
        let project = witnessed("[a]", "", "");
        project.json(&["claim", "a", "--as", "me"]);
        let message = format!("A\n\nNightloop-Loop: default\nNightloop-Task: a\nNightloop-Attempt: {attempt}");
        let commit = project.git(&["commit-tree", "-m", &message, "-p", BASE, "main^{tree}"]);
        project.git(&["branch", "--force", BASE, &commit]);

        project.run("all_done");

        assert_eq!(project.events(kind)[0]["commit"], commit);
    }
}

#[test]
fn a_rewound_base_does_not_reopen_what_was_promoted_before_it_was_restarted() {
    let project = witnessed("[a]", "", "");
    project.run("all_done");
    project.git(&["merge", "--squash", BASE]);
    project.commit("Take the night's work");
    project.json(&["sync", "--restart"]);
    project.tasks("[a, b]");
    project.run("all_done");
    project.git(&["branch", "--force", BASE, &format!("{BASE}~")]);

    project.run("all_done");

    assert_eq!(shared_lines(&project, "written"), ["a 1", "b 1", "b 2"]);
}

#[test]
fn a_persons_commit_on_the_base_is_restored_with_it() {
    let project = witnessed("[a]", "", "");
    project.run("all_done");
    let mine = project.git(&["commit-tree", "-m", "Mine", "-p", BASE, &format!("{BASE}^{{tree}}")]);
    project.git(&["branch", "--force", BASE, &mine]);
    crash_at(&project, Point::LandingsSettled, 1);
    project.git(&["branch", "-D", BASE]);

    project.run("all_done");

    assert_eq!(project.git(&["rev-parse", BASE]), mine);
}
