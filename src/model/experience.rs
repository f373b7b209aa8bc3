//! What the whole journal says about the thresholds, and the advice that it can bear.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::Serialize;

use super::attempt::Cause;
use super::calendar::spoken;
use super::event::Event;
use super::ids::{TaskId, digest};
use super::stage::Part;

/// Below this many cases the journal is not asked for a threshold.
const ENOUGH: usize = 20;
/// Promotion is said to be safe to automate only if rejections are rarer than this, with 95% confidence.
const RARE_REJECTIONS: f64 = 0.05;

/// The kinds of event that [`Experience::learn`] reads.
pub const KINDS: &[&str] =
    &["claimed", "session_ended", "attempt_failed", "attempts_refunded", "landed", "reviewed", "run_started"];

#[derive(Debug, Default, Serialize, serde::Deserialize)]
pub struct Experience {
    /// Attempts used by each task since it last landed.
    pub used: HashMap<TaskId, u32>,
    /// Whether each reviewed commit was accepted, by a digest that is far quicker to load than its id.
    verdicts: HashMap<u64, bool>,
    /// By a task's nth used attempt: how many landed, and how many there were.
    by_attempt: BTreeMap<u32, (usize, usize)>,
    /// The attempt of each task's latest claim, which says nothing of the night's thresholds.
    claimed: HashMap<TaskId, u32>,
    last_session: HashMap<TaskId, f64>,
    /// The sessions whose work landed: how many, and the longest.
    landed_sessions: (usize, f64),
    timeouts: usize,
    streak: u32,
    /// The longest streak of failures that a landing followed.
    longest_recovered: u32,
    landings: usize,
}

#[derive(Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Threshold {
    pub name: &'static str,
    pub value: String,
    /// Whether the journal has enough cases to speak to it.
    pub founded: bool,
    pub basis: String,
    pub suggestion: Option<String>,
}

/// The 95% Wilson score interval of a rate.
pub fn confidence(hits: usize, sample: usize) -> (f64, f64) {
    let (z, n) = (1.96_f64, sample as f64);
    let rate = hits as f64 / n;
    let (centre, spread) = (rate + z * z / (2.0 * n), z * (rate * (1.0 - rate) / n + z * z / (4.0 * n * n)).sqrt());
    let scale = 1.0 + z * z / n;
    (((centre - spread) / scale).max(0.0), ((centre + spread) / scale).min(1.0))
}

impl Experience {
    pub fn learn(&mut self, event: &Event) {
        match event {
            Event::RunStarted { .. } => self.streak = 0,
            Event::SessionEnded { task, seconds, role: Part::Implement, .. } => {
                _ = self.last_session.insert(task.clone(), *seconds)
            }
            Event::AttemptFailed { task, failure, .. }
                if failure.cause.uses_attempt() && failure.cause != Cause::Reply =>
            {
                let used = self.used.entry(task.clone()).or_default();
                *used += 1;
                self.by_attempt.entry(*used).or_default().1 += 1;
                self.timeouts += usize::from(failure.cause == Cause::Timeout);
                self.streak += 1;
            }
            Event::AttemptsRefunded { task, attempts } => {
                let used = self.used.entry(task.clone()).or_default();
                for _ in 0..(*attempts).min(*used) {
                    self.by_attempt.entry(*used).and_modify(|(_, tried)| *tried -= 1);
                    *used -= 1;
                }
            }
            Event::Claimed { task, claim } => _ = self.claimed.insert(task.clone(), claim.attempt),
            Event::Landed { task, attempt, .. } if self.claimed.remove(task) == Some(*attempt) => {
                _ = self.used.remove(task)
            }
            Event::Landed { task, .. } => {
                let (landed, tried) = self.by_attempt.entry(self.used.remove(task).unwrap_or(0) + 1).or_default();
                (*landed, *tried) = (*landed + 1, *tried + 1);
                if let Some(seconds) = self.last_session.remove(task) {
                    self.landed_sessions = (self.landed_sessions.0 + 1, self.landed_sessions.1.max(seconds));
                }
                self.longest_recovered = self.longest_recovered.max(std::mem::take(&mut self.streak));
                self.landings += 1;
            }
            Event::Reviewed { commit, accepted, .. } => {
                let key = u64::from_str_radix(&digest([commit.as_str()])[..16], 16).unwrap_or_default();
                self.verdicts.insert(key, *accepted);
            }
            _ => {}
        }
    }

    pub fn thresholds(&self, attempts: u32, timeout: Duration, failure_streak: u32) -> Vec<Threshold> {
        let threshold = |name, value: String, cases: usize, evidence: String, suggestion: Option<String>| {
            let founded = cases >= ENOUGH;
            let basis = if founded {
                evidence
            } else {
                format!("unfounded: the journal has {cases} of the {ENOUGH} cases needed to speak to it")
            };
            Threshold { name, value, founded, basis, suggestion: suggestion.filter(|_| founded) }
        };
        let (landed, tried) = self.by_attempt.get(&attempts).copied().unwrap_or_default();
        let (low, high) = confidence(landed, tried.max(1));
        let other_attempts = match (high < 0.2 && attempts > 1, low > 0.3) {
            (true, _) => Some(format!("`attempts: {}` would lose little", attempts - 1)),
            (_, true) => Some(format!("the last attempt often lands, so try `attempts: {}`", attempts + 1)),
            _ => None,
        };
        let ((sessions, longest), limit) = (self.landed_sessions, timeout.as_secs_f64());
        let other_timeout =
            match (self.timeouts > 0 && longest * 4.0 < limit, self.timeouts > 0 && longest > limit * 0.8) {
                (true, _) => Some(format!(
                    "`timeout: {}` would end stuck sessions sooner",
                    spoken((longest * 2.0).max(60.0).ceil())
                )),
                (_, true) => Some(format!("good sessions come close to it, so try `timeout: {}`", spoken(limit * 1.5))),
                _ => None,
            };
        let recovered = self.longest_recovered;
        vec![
            threshold(
                "attempts",
                attempts.to_string(),
                tried,
                format!(
                    "attempt {attempts} landed {landed} of {tried} times ({:.0}% to {:.0}%, with 95% confidence)",
                    low * 100.0,
                    high * 100.0
                ),
                other_attempts,
            ),
            threshold(
                "timeout",
                spoken(limit),
                sessions,
                format!(
                    "the longest of {sessions} sessions that landed took {}; {} timed out",
                    spoken(longest),
                    self.timeouts
                ),
                other_timeout,
            ),
            threshold(
                "failure_streak",
                failure_streak.to_string(),
                self.landings,
                format!(
                    "of {} landings, none came after more than {recovered} failed attempts in a row",
                    self.landings
                ),
                (recovered + 1 >= failure_streak).then(|| {
                    format!("nights have recovered at the last moment, so try `failure_streak: {}`", failure_streak * 2)
                }),
            ),
        ]
    }

    /// Commits that nobody reviewed count for nothing here.
    pub fn advice(&self) -> Vec<String> {
        let (rejected, reviewed) = (self.verdicts.values().filter(|accepted| !**accepted).count(), self.verdicts.len());
        let (_, high) = confidence(rejected, reviewed.max(1));
        let text = format!(
            "People rejected {rejected} of {reviewed} reviewed commits, so the rate is below {:.1}% with 95% confidence: promotion could be automatic (`promote: auto`).",
            high * 100.0
        );
        (high < RARE_REJECTIONS).then_some(text).into_iter().collect()
    }
}
