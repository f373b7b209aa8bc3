//! How a session is judged, whose fault a failure is, and how a run ends.

use nightloop::model::attempt::{Cause, SessionFacts, hold_after, judge_session};
use nightloop::model::hold::HoldReason;
use nightloop::model::record::Record;
use nightloop::model::stop::StopReason;
use nightloop::model::streak::{Blame, Streak};

use crate::{id, words};

#[test]
fn a_session_ends_by_the_first_rule_that_fits() {
    for (facts, cause) in [
        ("limit question denied", Some(Cause::UsageLimit)),
        ("timeout question denied", Some(Cause::Question)),
        ("timeout denied changed", Some(Cause::Permission)),
        ("timeout unsaved", Some(Cause::Timeout)),
        ("unsaved", Some(Cause::Unsaved)),
        ("progressed", Some(Cause::NoChange)),
        ("denied progressed changed", None),
        ("changed", None),
    ] {
        let has = |fact| facts.contains(fact);
        let ending = has("limit").then_some(Cause::UsageLimit).or(has("timeout").then_some(Cause::Timeout));
        let judged = judge_session(SessionFacts {
            failure: ending.map(|cause| cause.failure("")),
            question: has("question").then(String::new),
            denied_tools: words(if has("denied") { "Bash" } else { "" }),
            last_words: String::new(),
            unsaved: has("unsaved").then(String::new),
            progressed: has("progressed"),
            changed: has("changed"),
        });
        assert_eq!(judged.map(|failure| failure.cause), cause, "{facts}");
    }
}

#[test]
fn a_hold_says_which_limit_was_reached_and_shows_the_evidence() {
    let record = Record { used: 2, conflicts: 4, ..Record::default() };
    let hold = |cause: Cause| hold_after(&cause.failure("it broke").with_output("line 7"), &record, 3).unwrap();
    assert_eq!(hold(Cause::Gate).detail, "attempt 3 of 3 failed: it broke\nline 7");
    assert_eq!(hold(Cause::Conflict).detail, "5 conflicts in a row; the last: it broke\nline 7");
    assert_eq!(hold(Cause::NoChange).reason, HoldReason::NoChange);
}

#[test]
fn a_holds_next_step_can_be_pasted() {
    assert_eq!(HoldReason::Question.next_step("nightloop", &id("a&b")), "nightloop unblock 'a&b' -m ANSWER");
}

#[test]
fn a_streak_counts_the_attempts_used_since_the_last_landing() {
    let mut streak = Streak::default();
    let counts = [Some(Cause::Gate), Some(Cause::Outage), Some(Cause::Timeout), None].map(|cause| {
        streak.verdict(cause.map(|cause| cause.failure("")).as_ref());
        streak.failed
    });
    assert_eq!(counts, [1, 1, 2, 0]);
}

#[test]
fn instant_failures_on_a_second_task_are_the_agents_and_the_first_is_refunded_once() {
    let mut streak = Streak::default();
    streak.failed = 3;
    assert_eq!([(); 2].map(|()| streak.session(&id("a"), true)), [Blame::Task, Blame::Task]);
    assert_eq!((streak.suspects(&id("a")), streak.suspects(&id("b"))), (true, false));

    assert_eq!(streak.session(&id("b"), true), Blame::Agent { refunds: vec![(id("a"), 2)] });

    assert_eq!(streak.failed, 1);
    assert_eq!(streak.session(&id("a"), true), Blame::Agent { refunds: Vec::new() });
}

#[test]
fn a_task_that_fails_instantly_while_the_agent_works_for_another_is_at_fault_itself() {
    let mut streak = Streak::default();
    for (task, failed_instantly) in [("a", true), ("b", false), ("c", true), ("a", true)] {
        assert_eq!(streak.session(&id(task), failed_instantly), Blame::Task, "{task}");
    }
}

#[test]
fn a_run_exits_0_only_if_it_ended_as_expected_and_nothing_is_held() {
    use StopReason::*;
    for reason in [AllDone, Deadline, Budget, UsageLimit, Stopped, Claimed] {
        assert_eq!((reason.exit_code(false), reason.exit_code(true)), (0, 3), "{reason}");
    }
    for reason in [NeedsHuman, BaseRed, SourceConflict, FailureStreak, RulesChanged, AgentUnavailable, DiskLow] {
        assert_eq!((reason.exit_code(false), reason.exit_code(true)), (3, 3), "{reason}");
    }
    assert_eq!([AllDone, Deadline, BaseRed, Stopped].map(StopReason::leaves_base_sound), [true, true, false, false]);
}
