//! Which events may happen to a task, and what each leaves for its next session.

use nightloop::model::attempt::Cause;
use nightloop::model::budget::Spend;
use nightloop::model::event::Event;
use nightloop::model::hold::{Hold, HoldReason};
use nightloop::model::record::{Phase, Record, Review};
use nightloop::model::stage::Part;

use crate::events::*;
use crate::{id, task};

fn hold_requested() -> Event {
    Event::HoldRequested { task: id("a"), why: "wait".into() }
}

fn audited(attempt: u32) -> Event {
    Event::Audited { task: id("a"), attempt, findings: Vec::new(), new: 0 }
}

fn unblocked(note: Option<&str>, fresh: bool, allow_test_changes: bool) -> Event {
    Event::Unblocked { task: id("a"), note: note.map(Into::into), fresh, allow_test_changes }
}

/// The record once its first attempt was held for `reason`, and `then` has followed.
fn after_hold(reason: HoldReason, then: &[Event]) -> Record {
    record(&[&[started("a", 1), failed("a", 1, Cause::Gate), held("a", reason)], then].concat())
}

#[test]
fn only_the_attempt_that_is_running_can_end() {
    let second = [started("a", 1), failed("a", 1, Cause::Gate), started("a", 2)];
    let endings =
        |n| [landing("a", n), landed("a", n), failed("a", n, Cause::Gate), planned("a", Some(n), &[]), audited(n)];
    for (attempt, is_taken) in [(1, false), (2, true), (3, false)] {
        for ending in endings(attempt) {
            assert_eq!(may_follow(&second, &ending), is_taken, "{ending:?}");
            assert!(!may_follow(&second[..2], &ending), "{ending:?} with nothing running");
        }
    }
}

#[test]
fn nothing_is_finished_over_a_note_or_a_hold_that_came_during_the_session() {
    for word in [told("a"), hold_requested()] {
        for ending in [landing("a", 1), planned("a", Some(1), &["b"]), audited(1)] {
            assert!(!may_follow(&[started("a", 1), word.clone()], &ending), "{ending:?} after {word:?}");
        }
    }
    assert!(may_follow(&[told("a"), started("a", 1)], &landing("a", 1)), "the prompt had that note");
}

#[test]
fn a_hold_on_a_running_task_takes_effect_once_its_work_is_kept() {
    let by_hand = Phase::Held(Hold { reason: HoldReason::ByHand, detail: "wait".into() });
    assert_eq!(record(&[hold_requested()]).phase, by_hand);
    assert_eq!(record(&[started("a", 1), hold_requested()]).phase, Phase::Running { attempt: 1 });

    let after = record(&[started("a", 1), hold_requested(), failed("a", 1, Cause::Interrupted)]);

    assert_eq!((after.phase, after.work, after.used), (by_hand, Some(kept("a", 1)), 0));
}

#[test]
fn a_person_accepts_a_plan_only_for_a_task_that_nobody_is_working_on() {
    let plan = planned("a", None, &["b", "c"]);
    assert!(!may_follow(&[started("a", 1)], &plan));
    assert!(!may_follow(&[found("a", 1)], &plan));

    let split = after_hold(HoldReason::Attempts, &[plan]);

    assert_eq!((split.phase, split.parts, split.work, split.used), (Phase::Open, vec![id("b"), id("c")], None, 0));
}

#[test]
fn kept_work_skips_the_session_only_if_the_unblock_asks_for_nothing_new() {
    use HoldReason::{Attempts, NoVerdict, TestsChanged};
    for (reason, then, resumes) in [
        (TestsChanged, vec![unblocked(None, false, true)], true),
        (TestsChanged, vec![unblocked(None, false, false)], false),
        (TestsChanged, vec![unblocked(None, true, true)], false),
        (TestsChanged, vec![unblocked(None, false, true), told("a")], false),
        (NoVerdict, vec![unblocked(None, false, false)], true),
        (NoVerdict, vec![unblocked(Some("use a map"), false, false)], false),
        (NoVerdict, vec![told("a"), unblocked(None, false, false)], false),
        (Attempts, vec![unblocked(None, false, true)], false),
    ] {
        let resumed = after_hold(reason, &then).apply(&Event::AttemptResumed { task: id("a"), attempt: 1 });
        assert_eq!(resumed.is_ok(), resumes, "{reason} {then:?}");
    }
    assert!(!record(&[held("a", TestsChanged), unblocked(None, false, true)]).resume, "there is no work");
}

#[test]
fn a_note_from_before_an_unblock_does_not_stop_the_work_that_it_allows() {
    let resumed = Event::AttemptResumed { task: id("a"), attempt: 1 };
    for notes in [vec![], vec![told("a")]] {
        let then = [notes, vec![unblocked(None, false, true), resumed.clone()]].concat();
        assert!(after_hold(HoldReason::TestsChanged, &then).apply(&landing("a", 1)).is_ok());
    }
    assert!(after_hold(HoldReason::Attempts, &[told("a"), unblocked(None, false, false)]).unread_note);
    assert!(!after_hold(HoldReason::Attempts, &[unblocked(None, false, false)]).unread_note);
}

#[test]
fn work_that_reached_its_review_needs_no_new_session_unless_a_note_came() {
    let cut_off = |meanwhile: &[Event]| {
        record(&[&[started("a", 1)], meanwhile, &[review_started("a", 1), failed("a", 1, Cause::UsageLimit)]].concat())
    };
    assert!(cut_off(&[]).resume);
    assert!(!cut_off(&[told("a")]).resume);
    assert!(!record(&[started("a", 1), review_started("a", 1), failed("a", 1, Cause::Review)]).resume);
}

#[test]
fn what_an_unblock_allows_outlasts_later_holds_and_nothing_else_allows_it() {
    let again = [held("a", HoldReason::Question), unblocked(None, false, false)];
    let allowed = |reason, allow| {
        let record = after_hold(reason, &[&[unblocked(None, false, allow)], &again[..]].concat());
        (record.check_waived, record.tests_allowed)
    };
    assert_eq!(allowed(HoldReason::AlreadyPasses, false), (true, false));
    assert_eq!(allowed(HoldReason::TestsChanged, true), (false, true));
    assert_eq!(allowed(HoldReason::TestsChanged, false), (false, false));
}

#[test]
fn an_unblock_gives_the_attempts_and_the_budget_again() {
    let paid = session("a", 1, Part::Implement, 1.0, usage(Some(10), Some(2.0)));
    let spent = after_hold(HoldReason::Budget, &[paid.clone(), paid.clone()]);
    assert_eq!((spent.used, spent.spent), (1, Spend { usd: 4.0, tokens: 20 }));

    let freed = after_hold(HoldReason::Budget, &[paid, unblocked(Some("go on"), false, false)]);

    assert_eq!((freed.used, freed.spent, freed.notes), (0, Spend::default(), vec!["go on".into()]));
}

#[test]
fn a_refund_lifts_only_the_hold_that_those_attempts_caused() {
    assert_eq!(after_hold(HoldReason::Attempts, &[refunded("a", 1)]).phase, Phase::Open);
    let asked = after_hold(HoldReason::Question, &[refunded("a", 2)]);
    assert_eq!((matches!(asked.phase, Phase::Held(_)), asked.used), (true, 0));
}

#[test]
fn an_interruption_does_not_hide_the_failure_that_was_being_mended() {
    let after = record(&[started("a", 1), failed("a", 1, Cause::Gate), started("a", 2), failed("a", 2, Cause::Outage)]);
    assert_eq!((after.failure.unwrap().cause, after.work, after.used), (Cause::Gate, Some(kept("a", 2)), 1));
}

#[test]
fn a_landing_uses_an_attempt_and_awaits_a_verdict_on_that_very_commit() {
    let done = [started("a", 1), failed("a", 1, Cause::Gate), started("a", 2), landed("a", 2)];
    let review = |then: &[Event]| record(&[&done, then].concat()).review;
    assert_eq!((record(&done).used, record(&done).work), (2, None));
    assert_eq!(review(&[]), Some(Review::Awaited));
    assert_eq!(review(&[reviewed("a", 2, true)]), None);
    assert_eq!(review(&[reviewed("a", 2, false)]), Some(Review::Rejected));
    assert!(!may_follow(&done, &reviewed("a", 1, true)));
}

#[test]
fn a_revert_reopens_the_task_with_the_reason_and_with_all_its_attempts() {
    let after = record(&[started("a", 1), landed("a", 1), reviewed("a", 1, false), reverted("a", false)]);
    assert_eq!((after.phase, after.used, after.review, after.rejected_through), (Phase::Open, 0, None, 1));
    assert_eq!(after.notes, ["it is wrong"]);
}

#[test]
fn what_git_knows_is_taken_in_and_its_numbers_are_not_given_out_again() {
    let branch = |attempt| Event::AttemptFound { task: id("a"), kept: kept("a", attempt) };
    assert_eq!(record(&[found("a", 2)]).review, Some(Review::Awaited));
    assert_eq!(record(&[found("a", 0)]).review, None, "work done by hand needs no review");
    assert_eq!(record(&[branch(2)]).work, Some(kept("a", 2)));
    assert_eq!(record(&[found("a", 1), branch(2)]).work, None);
    for (event, is_taken) in [(branch(1), false), (branch(2), false), (started("a", 2), false), (started("a", 3), true)]
    {
        assert_eq!(may_follow(&[branch(2)], &event), is_taken, "{event:?}");
    }
}

#[test]
fn a_repair_that_is_filed_again_starts_afresh_and_keeps_only_its_numbers() {
    let filed = Event::filed(task("a"));
    let fresh = Record { sessions: 3, epoch: 1, filed: Some(Box::new(task("a"))), ..Record::default() };
    assert_eq!(record(&[filed.clone(), claimed("a", 1, 3), told("a"), landed("a", 3), filed.clone()]), fresh);
    assert!(may_follow(&[Event::TaskWithdrawn { task: id("a") }], &filed));
    assert!(!may_follow(&[held("a", HoldReason::Attempts)], &filed));
}

#[test]
fn a_running_task_cannot_be_closed_from_outside() {
    for event in [
        Event::Concluded { task: id("a"), why: String::new() },
        Event::TaskWithdrawn { task: id("a") },
        Event::DoneByHand { task: id("a"), commit: commit("a", 0), why: String::new() },
        held("a", HoldReason::Budget),
        claimed("a", 1, 2),
    ] {
        assert!(may_follow(&[], &event) && !may_follow(&[started("a", 1)], &event), "{event:?}");
    }
}

#[test]
fn a_gate_is_journalled_whatever_has_become_of_its_task() {
    for before in [vec![], vec![started("a", 1)], vec![found("a", 1)], vec![claimed("a", 1, 1)]] {
        assert_eq!(record(&[&before[..], &[Event::GateRan(gate("a", 1))]].concat()), record(&before));
    }
}

#[test]
fn an_event_is_filed_under_the_attempt_that_it_belongs_to() {
    let branch = Event::AttemptFound { task: id("a"), kept: kept("a", 2) };
    for event in [started("a", 2), claimed("a", 1, 2), Event::GateRan(gate("a", 2)), planned("a", Some(2), &[]), branch]
    {
        assert_eq!((event.task(), event.attempt()), (Some(&id("a")), Some(2)), "{event:?}");
    }
    assert_eq!(told("a").attempt(), None);
}
