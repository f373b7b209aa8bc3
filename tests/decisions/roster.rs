//! Waiting, falling back and giving up: every retry that is free has a bound.

use std::time::Duration;

use nightloop::model::attempt::Cause;
use nightloop::model::ids::ProcessId;
use nightloop::model::lease::{Lease, LeaseLimits};
use nightloop::model::roster::{Choice, Role, Roster};
use nightloop::model::runners::{Health, Outlook};
use nightloop::model::stop::StopReason;

use crate::at;

const DEADLINE: i64 = 10_000;

fn roster(others: &[Role]) -> Roster {
    Roster::new(others, &[Duration::from_secs(10), Duration::from_secs(60)], Some(at(DEADLINE)))
}

fn fail(roster: &mut Roster, role: Role, cause: Cause, now: i64) -> Option<StopReason> {
    roster.note(role, Some(&cause.failure("")), None, at(now)).map(|stop| stop.reason)
}

fn limit(roster: &mut Roster, resets: i64, now: i64) {
    assert_eq!(roster.note(Role::Agent, Some(&Cause::UsageLimit.failure("")), Some(at(resets)), at(now)), None);
}

fn next(roster: &Roster, now: i64) -> String {
    match roster.choose(at(now), false) {
        Choice::Use(role) => role.to_string(),
        Choice::Wait { until, .. } => format!("wait until {}", until.as_second()),
        Choice::Stop(stop) => stop.reason.to_string(),
    }
}

#[test]
fn a_limit_is_waited_out_only_if_it_ends_before_the_deadline() {
    for (others, resets, choice) in [
        (&[Role::Fallback][..], 100, "wait until 102"),
        (&[Role::Fallback], DEADLINE - 2, "fallback"),
        (&[], DEADLINE + 1, "usage_limit"),
    ] {
        let mut roster = roster(others);
        limit(&mut roster, resets, 0);
        assert_eq!(next(&roster, 0), choice);
    }
    let mut endless = Roster::new(&[], &[], None);
    limit(&mut endless, 100, 0);
    assert_eq!(next(&endless, 0), "usage_limit");
}

#[test]
fn five_limits_in_a_row_are_waited_out_however_many_workers_meet_each() {
    let mut roster = roster(&[]);
    for now in [0, 100, 200, 300, 400] {
        assert_eq!(next(&roster, now), "agent");
        (0..3).for_each(|_| limit(&mut roster, now + 98, now));
        assert_eq!(next(&roster, now + 99), format!("wait until {}", now + 100));
    }
    limit(&mut roster, 598, 500);
    assert_eq!(next(&roster, 600), "usage_limit");
}

#[test]
fn outages_back_off_and_then_stop_unless_a_session_works_in_between() {
    let mut roster = roster(&[]);
    let mut after = |cause, now| {
        (0..3).for_each(|_| assert_eq!(fail(&mut roster, Role::Agent, cause, now), None));
        next(&roster, now)
    };
    assert_eq!([after(Cause::Outage, 0), after(Cause::Gate, 10)], ["wait until 10", "agent"]);
    assert_eq!(
        [20, 30, 90].map(|now| after(Cause::Outage, now)),
        ["wait until 30", "wait until 90", "agent_unavailable"]
    );
}

#[test]
fn what_no_other_agent_could_avert_stops_the_run() {
    let mut roster = roster(&[Role::Fallback]);
    let mut after = |cause| fail(&mut roster, Role::Agent, cause, 0);
    assert_eq!(after(Cause::BaseSetup), Some(StopReason::BaseRed));
    assert_eq!(after(Cause::NoRunner), Some(StopReason::AgentUnavailable));
    assert_eq!([Cause::Lost; 9].map(&mut after), [None; 9]);
    assert_eq!(after(Cause::Lost), Some(StopReason::AgentUnavailable));
}

#[test]
fn the_stronger_agent_gets_only_a_last_attempt_and_only_while_it_can_work() {
    let mut roster = roster(&[Role::Escalate]);
    assert_eq!(
        [false, true].map(|is_last| roster.choose(at(0), is_last)),
        [Role::Agent, Role::Escalate].map(Choice::Use)
    );
    fail(&mut roster, Role::Escalate, Cause::Login, 0);
    assert_eq!(roster.choose(at(0), true), Choice::Use(Role::Agent));
}

#[test]
fn no_session_is_paid_for_while_the_reviewer_is_away_or_keeps_silent() {
    let mut roster = roster(&[Role::Fallback, Role::Reviewer]);
    let stops = [Cause::NoVerdict, Cause::Review, Cause::NoVerdict, Cause::NoVerdict]
        .map(|cause| fail(&mut roster, Role::Reviewer, cause, 0));
    assert_eq!(stops, [None, None, None, Some(StopReason::AgentUnavailable)]);
    assert_eq!([(); 2].map(|()| fail(&mut roster, Role::Agent, Cause::NoVerdict, 0)), [None; 2]);

    fail(&mut roster, Role::Reviewer, Cause::Login, 0);

    assert_eq!(next(&roster, 0), "agent_unavailable");
}

#[test]
fn the_merge_lock_lapses_with_its_holder_or_at_its_age_by_either_clock() {
    let lease = Lease { holder: ProcessId { pid: 2, started: 0, realm: String::new() }, taken: at(1000) };
    let limits = LeaseLimits { max_age: Duration::from_mins(2), wait: Duration::from_mins(5) };
    for (is_dead, now, watched, has_lapsed) in
        [(true, 1000, 0, true), (false, 1119, 119, false), (false, 1120, 0, true), (false, 0, 120, true)]
    {
        assert_eq!(lease.has_lapsed(is_dead, at(now), Duration::from_secs(watched), limits), has_lapsed, "{now}");
    }
}

#[test]
fn a_runner_that_has_started_nothing_backs_off_after_two_quick_tries_while_it_has_jobs_queued() {
    let (mut health, backoff) = (Health::default(), [5, 30].map(Duration::from_secs));
    let outlooks = [(); 4].map(|()| health.failed(health.wave(), true, &backoff));
    assert_eq!(outlooks, [0, 0, 5, 30].map(|seconds| Outlook::RetryAfter(Duration::from_secs(seconds))));
}
