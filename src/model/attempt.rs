//! How an attempt that did not land ended, and what follows from that.

use serde::{Deserialize, Serialize};

use super::hold::{Hold, HoldReason};
use super::record::Record;

pub const MAX_CONFLICTS_IN_A_ROW: u32 = 5;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// A stop, or a crash of the driver.
    Interrupted,
    /// The warden was killed from outside.
    Lost,
    /// A runner's job was cancelled, or its node or connection failed.
    RunnerLost,
    /// Every runner that could have taken it is set aside.
    NoRunner,
    UsageLimit,
    Login,
    Outage,
    /// `setup` fails on the base too.
    BaseSetup,
    Question,
    Permission,
    Timeout,
    AgentError,
    /// Some of what the agent left cannot be part of a commit.
    Unsaved,
    NoChange,
    Conflict,
    Scope,
    Setup,
    Check,
    Gate,
    TestsChanged,
    Review,
    NoVerdict,
    /// A planner or an auditor gave no answer that could be used.
    Reply,
}

impl Cause {
    /// Whether this says anything about the task, and not only about the night around it.
    pub fn concerns_task(self) -> bool {
        !matches!(
            self,
            Self::Interrupted
                | Self::Lost
                | Self::RunnerLost
                | Self::NoRunner
                | Self::UsageLimit
                | Self::Login
                | Self::Outage
                | Self::BaseSetup
        )
    }

    pub fn uses_attempt(self) -> bool {
        self.concerns_task() && !matches!(self, Self::Question | Self::Permission | Self::Conflict | Self::NoVerdict)
    }

    pub fn failure(self, summary: impl Into<String>) -> Failure {
        Failure { cause: self, summary: summary.into(), output: String::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Failure {
    pub cause: Cause,
    pub summary: String,
    /// The evidence: the end of a gate's output, a list of paths, the agent's last words.
    pub output: String,
}

impl Failure {
    pub fn stopped() -> Self {
        Cause::Interrupted.failure("it was cut off by a stop, the deadline, a budget or a hold")
    }

    pub fn no_change() -> Self {
        Cause::NoChange.failure("the agent changed nothing")
    }

    pub fn unsaved(why: String) -> Self {
        Cause::Unsaved.failure("part of the work cannot be committed").with_output(why)
    }

    pub fn with_output(self, output: impl Into<String>) -> Self {
        Self { output: output.into(), ..self }
    }

    pub fn in_full(&self) -> String {
        format!("{}\n{}", self.summary, self.output).trim().to_owned()
    }
}

/// The hold that `failure` leads to, given the task's record before it. `None` means try again.
pub fn hold_after(failure: &Failure, record: &Record, max_attempts: u32) -> Option<Hold> {
    let (reason, opening) = match failure.cause {
        Cause::Question => (HoldReason::Question, String::new()),
        Cause::Permission => (HoldReason::Permission, String::new()),
        Cause::NoChange => (HoldReason::NoChange, String::new()),
        Cause::NoVerdict => (HoldReason::NoVerdict, String::new()),
        Cause::TestsChanged => (HoldReason::TestsChanged, String::new()),
        Cause::Conflict if record.conflicts + 1 >= MAX_CONFLICTS_IN_A_ROW => {
            (HoldReason::Conflict, format!("{MAX_CONFLICTS_IN_A_ROW} conflicts in a row; the last: "))
        }
        cause if cause.uses_attempt() && record.used + 1 >= max_attempts => {
            (HoldReason::Attempts, format!("attempt {} of {max_attempts} failed: ", record.used + 1))
        }
        _ => return None,
    };
    Some(Hold { reason, detail: opening + &failure.in_full() })
}

/// What is known once a session has ended and its work is saved.
#[derive(Debug, Default)]
pub struct SessionFacts {
    /// How the session failed, if it did: cut off, refused by the service, timed out or crashed.
    pub failure: Option<Failure>,
    pub question: Option<String>,
    pub denied_tools: Vec<String>,
    pub last_words: String,
    /// Why some of the files could not be saved, if so.
    pub unsaved: Option<String>,
    /// The tree differs from the one that the session was given.
    pub progressed: bool,
    /// The tree differs from the base's.
    pub changed: bool,
}

/// The failure of a session, by the first rule that fits. `None` sends its work on to be judged.
pub fn judge_session(facts: SessionFacts) -> Option<Failure> {
    if facts.failure.as_ref().is_some_and(|failure| !failure.cause.concerns_task()) {
        facts.failure
    } else if let Some(question) = facts.question {
        Some(Cause::Question.failure(question))
    } else if !facts.denied_tools.is_empty() && !facts.progressed {
        let summary = format!("the agent was denied {} and changed nothing", facts.denied_tools.join(", "));
        Some(Cause::Permission.failure(summary).with_output(facts.last_words))
    } else if facts.failure.is_some() {
        facts.failure
    } else if let Some(why) = facts.unsaved {
        Some(Failure::unsaved(why))
    } else if !facts.changed {
        Some(Failure::no_change().with_output(facts.last_words))
    } else {
        None
    }
}
