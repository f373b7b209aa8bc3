//! A person's claim: only its own events count, and none of them uses one of the night's attempts.

use jiff::SignedDuration;
use nightloop::model::attempt::Cause;
use nightloop::model::claim::{Checkpoint, ClaimEnd, expiry, task_digest, token, token_digest, without_tokens};
use nightloop::model::event::{Event, Kept};
use nightloop::model::record::{Phase, Record, Review};
use nightloop::model::task::Task;

use crate::events::*;
use crate::{at, id, task};

fn under_claim(events: &[Event]) -> Record {
    record(&[&[claimed("a", 1, 1)], events].concat())
}

fn ended(attempt: u32, kept: Option<Kept>) -> Event {
    Event::ClaimEnded { task: id("a"), attempt, why: ClaimEnd::Released, kept }
}

fn refused(attempt: u32, cause: Cause) -> Event {
    Event::SubmitFailed { task: id("a"), attempt, failure: cause.failure("no"), expires: at(90) }
}

/// Each puts the expiry off to second 90.
fn signs_of_life(attempt: u32) -> [Event; 3] {
    let [author, note] = Default::default();
    let checkpoint = Checkpoint { author, attempt, written: at(30), note, next: None, open: Vec::new(), commit: None };
    [
        Event::Checkpointed { task: id("a"), checkpoint, expires: at(90) },
        Event::Submitted { task: id("a"), attempt, allow_test_changes: false, expires: at(90) },
        refused(attempt, Cause::Gate),
    ]
}

#[test]
fn a_claim_takes_the_next_epoch_and_an_unused_attempt_number() {
    let released = [claimed("a", 1, 2), ended(2, None)];
    for (epoch, attempt, is_taken) in [(2, 3, true), (2, 2, false), (2, 1, false), (1, 3, false), (3, 3, false)] {
        assert_eq!(may_follow(&released, &claimed("a", epoch, attempt)), is_taken, "{epoch} {attempt}");
    }
}

#[test]
fn the_holder_of_an_earlier_claim_can_do_nothing() {
    let second = [claimed("a", 1, 1), ended(1, None), claimed("a", 2, 2)];
    for (attempt, is_taken) in [(1, false), (2, true)] {
        for event in signs_of_life(attempt).into_iter().chain([
            landing("a", attempt),
            landed("a", attempt),
            ended(attempt, None),
        ]) {
            assert_eq!(may_follow(&second, &event), is_taken, "{event:?}");
        }
    }
    assert!(!may_follow(&second, &started("a", 3)));
}

#[test]
fn a_claim_expires_on_the_second_and_each_sign_of_life_puts_that_off() {
    assert_eq!([59, 60, 61].map(|now| claim(1, 1).has_expired(at(now))), [false, true, true]);
    assert_eq!(claim(1, 1).renewed(at(30)), at(90));
    assert_eq!(expiry(at(30), SignedDuration::MAX), jiff::Timestamp::MAX);
    for sign in signs_of_life(1) {
        assert_eq!(under_claim(&[sign]).claim().unwrap().expires, at(90));
    }
}

#[test]
fn work_lands_only_once_its_holder_has_been_shown_every_note() {
    let read = |notes| Event::NotesRead { task: id("a"), attempt: 1, notes };
    for (before, lands) in [
        (vec![told("a")], false),
        (vec![told("a"), read(1)], true),
        (vec![told("a"), told("a"), read(1)], false),
        (vec![told("a"), read(1), read(0)], true),
    ] {
        assert_eq!(under_claim(&before).apply(&landing("a", 1)).is_ok(), lands, "{before:?}");
    }
}

#[test]
fn a_refused_submit_is_free_and_leaves_its_failure_only_if_that_is_about_the_work() {
    for (cause, left) in [(Cause::Gate, Some(Cause::Gate)), (Cause::NoChange, None), (Cause::Outage, None)] {
        let after = under_claim(&[landing("a", 1), refused(1, cause)]);
        assert_eq!((after.used, &after.claim().unwrap().landing), (0, &None));
        assert_eq!(after.failure.map(|failure| failure.cause), left);
    }
}

#[test]
fn a_claim_that_ends_with_nothing_leaves_the_nights_work() {
    let night = [started("a", 1), failed("a", 1, Cause::Gate), claimed("a", 1, 2)];
    let work = |kept| record(&[&night[..], &[ended(2, kept)]].concat()).work;
    assert_eq!((work(None), work(Some(kept("a", 2)))), (Some(kept("a", 1)), Some(kept("a", 2))));
}

#[test]
fn a_claimed_task_can_turn_out_done_and_only_an_agents_commit_awaits_review() {
    let by_hand = Event::DoneByHand { task: id("a"), commit: commit("a", 0), why: String::new() };
    for (event, attempt, review) in
        [(found("a", 4), 4, Some(Review::Awaited)), (found("a", 0), 0, None), (by_hand, 0, None)]
    {
        let after = under_claim(&[event]);
        assert_eq!((after.phase, after.review), (Phase::Done { commit: commit("a", attempt) }, review));
    }
    assert_eq!(under_claim(&[Event::filed(task("a"))]), under_claim(&[]));
}

#[test]
fn a_token_is_kept_out_of_the_journal_and_known_only_by_its_digest() {
    let [mine, theirs] = ["0a", "0b"].map(|pair| token(&pair.repeat(16)));
    assert_eq!(without_tokens(&format!("use {mine} here")), "use [masked] here");
    assert_ne!(token_digest(&mine), token_digest(&theirs));
}

#[test]
fn a_claimed_task_has_changed_if_its_work_has_and_not_if_its_turn_has() {
    assert_ne!(task_digest(&task("a")), task_digest(&Task { check: Some("true".into()), ..task("a") }));
    assert_eq!(task_digest(&task("a")), task_digest(&Task { priority: Some(1), ..task("a") }));
}
