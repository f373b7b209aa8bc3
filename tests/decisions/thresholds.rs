//! What the journal says of `attempts`, `timeout` and `failure_streak`, and when it says anything.

use std::time::Duration;

use nightloop::model::attempt::Cause;
use nightloop::model::event::Event;
use nightloop::model::experience::{Experience, Threshold, confidence};
use nightloop::model::stage::Part;
use nightloop::model::usage::Usage;

use crate::events::*;
use crate::id;

fn learned(journal: &[Event]) -> Experience {
    let mut experience = Experience::default();
    journal.iter().for_each(|event| experience.learn(event));
    experience
}

/// With a `timeout` of 10 minutes and a `failure_streak` of 5.
fn threshold(name: &str, attempts: u32, journal: &[Event]) -> Threshold {
    let all = learned(journal).thresholds(attempts, Duration::from_mins(10), 5);
    all.into_iter().find(|threshold| threshold.name == name).unwrap()
}

/// The same story, for each of `count` tasks.
fn times<const N: usize>(count: usize, story: impl Fn(&str) -> [Event; N]) -> Vec<Event> {
    (0..count).flat_map(|number| story(&format!("t{number}"))).collect()
}

/// Tasks that all fail their first `attempt - 1` attempts, and of which `landing` land on the next.
fn last_attempts(attempt: u32, landing: usize, of: usize) -> Vec<Event> {
    let story = |number: usize| {
        let task = format!("t{number}");
        (1..=attempt).map(move |n| {
            if n == attempt && number < landing { landed(&task, n) } else { failed(&task, n, Cause::Gate) }
        })
    };
    (0..of).flat_map(story).collect()
}

#[test]
fn the_interval_is_wilsons() {
    // The bounds are the two roots of (rate - p)² = 1.96² p (1 - p) / n.
    for (hits, sample) in [(1, 3), (5, 20), (81, 263), (999, 1000)] {
        let (rate, (low, high)) = (hits as f64 / sample as f64, confidence(hits, sample));
        assert!(low < rate && rate < high);
        for p in [low, high] {
            assert!(((rate - p).powi(2) - 1.96_f64.powi(2) * p * (1.0 - p) / sample as f64).abs() < 1e-12, "{hits}");
        }
    }
}

#[test]
fn a_threshold_is_unfounded_below_twenty_cases() {
    let (few, enough) =
        (threshold("attempts", 3, &last_attempts(3, 0, 19)), threshold("attempts", 3, &last_attempts(3, 5, 20)));
    assert_eq!((few.founded, few.suggestion, enough.founded), (false, None, true));
    assert_eq!(few.basis, "unfounded: the journal has 19 of the 20 cases needed to speak to it");
    assert_eq!(enough.basis, "attempt 3 landed 5 of 20 times (11% to 47%, with 95% confidence)");
}

#[test]
fn other_attempts_are_suggested_only_if_the_whole_interval_is_below_20_or_above_30_percent() {
    for (attempts, landing, suggestion) in [
        (3, 0, Some("`attempts: 2` would lose little")),
        (3, 1, None),
        (3, 10, None),
        (3, 11, Some("the last attempt often lands, so try `attempts: 4`")),
        (1, 0, None),
    ] {
        let found = threshold("attempts", attempts, &last_attempts(attempts, landing, 20)).suggestion;
        assert_eq!(found.as_deref(), suggestion, "{landing} of 20");
    }
}

#[test]
fn free_refunded_and_planning_attempts_are_no_cases() {
    let journal = times(20, |task| {
        let [outage, reply, error] =
            [Cause::Outage, Cause::Reply, Cause::AgentError].map(|cause| failed(task, 1, cause));
        [outage, reply, error.clone(), error, refunded(task, 2), landed(task, 5)]
    });
    assert!(threshold("attempts", 1, &journal).basis.starts_with("attempt 1 landed 20 of 20 times"));
    assert!(threshold("attempts", 2, &journal).basis.contains("has 0 of the 20 cases"));
}

#[test]
fn a_persons_landing_is_no_case_but_the_nights_after_their_claim_is() {
    let cases = |attempt| times(20, |task| [failed(task, 1, Cause::Gate), claimed(task, 1, 2), landed(task, attempt)]);
    assert_eq!([2, 3].map(|attempt| threshold("attempts", 2, &cases(attempt)).founded), [false, true]);
    assert_eq!(learned(&cases(2)).used.get(&id("t0")), None);
}

#[test]
fn another_timeout_is_suggested_only_once_a_session_has_timed_out() {
    let timeout = |longest: f64, cause| {
        let ended = |task: &str, role, seconds| session(task, 1, role, seconds, Usage::default());
        let mut journal = vec![failed("x", 1, cause), ended("x", Part::Implement, longest), landed("x", 2)];
        journal.extend(times(20, |task| {
            [ended(task, Part::Implement, 5.0), ended(task, Part::Review, 599.0), landed(task, 1)]
        }));
        threshold("timeout", 3, &journal)
    };
    assert_eq!(timeout(90.0, Cause::Timeout).basis, "the longest of 21 sessions that landed took 1m 30s; 1 timed out");
    for (longest, suggestion) in [
        (10.0, Some("`timeout: 1m` would end stuck sessions sooner")),
        (120.0, Some("`timeout: 4m` would end stuck sessions sooner")),
        (150.0, None),
        (480.0, None),
        (481.0, Some("good sessions come close to it, so try `timeout: 15m`")),
    ] {
        assert_eq!(timeout(longest, Cause::Timeout).suggestion.as_deref(), suggestion, "{longest}");
        assert_eq!(timeout(longest, Cause::Gate).suggestion, None, "{longest}");
    }
}

#[test]
fn a_longer_streak_is_suggested_once_a_night_has_recovered_at_the_last_moment() {
    let streak = |failures, then: &[Event]| {
        let failures = times(failures, |task| [failed(task, 1, Cause::Gate)]);
        threshold("failure_streak", 3, &[&failures, then, &times(20, |task| [landed(task, 2)])].concat())
    };
    assert_eq!(streak(3, &[]).basis, "of 20 landings, none came after more than 3 failed attempts in a row");
    assert_eq!(streak(3, &[]).suggestion, None);
    assert!(streak(4, &[]).suggestion.unwrap().ends_with("try `failure_streak: 10`"));
    assert_eq!(streak(4, &[run_started()]).suggestion, None, "a streak ends with its run");
}

#[test]
fn automatic_promotion_is_advised_after_73_accepted_commits_and_no_sooner() {
    let advice = |accepted, more: &[Event]| {
        learned(&[&times(accepted, |task| [reviewed(task, 1, true)]), more].concat()).advice()
    };
    assert_eq!([advice(0, &[]), advice(72, &[]), advice(73, &[reviewed("x", 1, false)])].concat(), [""; 0]);
    assert!(advice(73, &[])[0].starts_with("People rejected 0 of 73 reviewed commits, so the rate is below 5.0%"));
}
