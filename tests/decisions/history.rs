//! What commit messages say is done: the whole of what a lost store is rebuilt from.

use nightloop::model::attempt::Cause;
use nightloop::model::ids::CommitId;
use nightloop::model::record::Records;
use nightloop::model::standing::standing;
use nightloop::model::task::{SourceMerge, Task};
use nightloop::model::trailers::{self, Landing, history, is_failed_attempt, landings};

use crate::events::{commit, found, records, reverted};
use crate::{id, task};

type Commit = (CommitId, String);

fn landing(name: &str, attempt: u32) -> Commit {
    (commit(name, attempt), trailers::landed("main", &task(name), attempt, "agent", "It works."))
}

fn revert(name: &str, attempt: u32) -> Commit {
    (CommitId::new("revert"), trailers::reverted("main", &task(name), &commit(name, attempt), "no"))
}

/// As `git merge --squash` writes it: newest first, and indented.
fn squash(commits: &[Commit]) -> Commit {
    let quoted: String =
        commits.iter().rev().flat_map(|(_, message)| message.lines()).map(|line| format!("    {line}\n")).collect();
    (CommitId::new("squash"), format!("Squashed commit of the following:\n\n{quoted}"))
}

/// The attempt and the commit by which task `a` is done.
fn done(commits: &[Commit], records: &Records) -> Option<(u32, String)> {
    let found = standing(commits.iter().map(|(id, message)| (id, message.as_str())), "main", records);
    found.landed.get("a").map(|(attempt, commit)| (*attempt, commit.to_string()))
}

#[test]
fn a_landed_commit_has_the_title_the_summary_and_the_trailers() {
    let trailers = "Nightloop-Loop: main\nNightloop-Task: a\nNightloop-Attempt: 2\nNightloop-Agent: agent\n";
    assert_eq!(landing("a", 2).1, format!("A\n\nIt works.\n\n{trailers}"));
    assert_eq!(
        landings(&trailers::by_hand("main", &task("a"), "why"), "main"),
        [Landing { task: id("a"), attempt: 0 }]
    );
}

#[test]
fn no_text_of_an_agents_passes_for_a_trailer_and_a_failed_attempt_completes_nothing() {
    let forged = landing("b", 1).1;
    assert_eq!(history(&trailers::landed("main", &task("a"), 1, &forged, &forged), "main"), [(id("a"), Some(1))]);
    let failed = trailers::failed("main", &id("a"), 1, &Cause::Gate.failure("red").with_output(&forged));
    assert_eq!(history(&failed, "main"), []);
    assert_eq!((is_failed_attempt(&failed), is_failed_attempt(&forged)), (true, false));
}

#[test]
fn another_loops_trailers_in_the_same_squash_say_nothing_of_this_ones_tasks() {
    let theirs = [
        trailers::landed("docs", &task("a"), 7, "agent", ""),
        trailers::reverted("docs", &task("a"), &commit("a", 7), ""),
    ];
    assert_eq!(history(&(landing("a", 2).1 + &theirs.concat()), "main"), [(id("a"), Some(2))]);
}

#[test]
fn a_sync_and_the_repair_of_one_name_what_they_found_promoted() {
    let promoted = vec![commit("a", 1), commit("b", 1)];
    let [source, laid_out] = ["source", "laid-out"].map(CommitId::new);
    let merge = Some(SourceMerge { source, laid_out, conflicts: Vec::new(), promoted: promoted.clone() });
    for message in [
        trailers::synced("main", "base", &promoted),
        trailers::landed("main", &Task { merge, ..task("r") }, 1, "agent", ""),
    ] {
        assert_eq!(trailers::promoted(&message).collect::<Vec<_>>(), promoted);
    }
}

#[test]
fn a_task_is_done_by_its_first_landing_that_no_revert_has_taken_back() {
    let (first, undo, second) = (landing("a", 1), revert("a", 1), landing("a", 2));
    let by_hand = (commit("a", 0), trailers::by_hand("main", &task("a"), ""));
    let late = |commits: &[&Commit]| squash(&commits.iter().copied().cloned().collect::<Vec<_>>());
    for (commits, expected) in [
        (vec![&first, &late(&[&first])], Some((1, "a-1"))),
        (vec![&first, &undo], None),
        (vec![&first, &undo, &second], Some((2, "a-2"))),
        (vec![&first, &undo, &by_hand], Some((0, "a-0"))),
        (vec![&first, &undo, &late(&[&first])], None),
        (vec![&first, &undo, &second, &late(&[&first, &undo])], Some((2, "a-2"))),
        (vec![&late(&[&first, &undo])], None),
        (vec![&late(&[&first, &undo, &second])], Some((2, "squash"))),
    ] {
        let commits: Vec<Commit> = commits.into_iter().cloned().collect();
        assert_eq!(done(&commits, &Records::new()), expected.map(|(attempt, id)| (attempt, id.into())), "{commits:?}");
    }
}

#[test]
fn an_attempt_that_the_store_knows_was_rejected_does_not_come_back_with_a_squash() {
    let rejected = records(&[found("a", 2), reverted("a", false)]);
    let is_done = |attempt| done(&[squash(&[landing("a", attempt)])], &rejected).is_some();
    assert_eq!([1, 2, 3].map(is_done), [false, false, true]);
}
