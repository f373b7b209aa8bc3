//! The ways in which a step ends short: a failure of the work, a stop of the run, or an error.

use crate::error::{Code, Error, Result};
use crate::model::attempt::{Cause, Failure};
use crate::model::stop::Stop;
use crate::runner::Trouble;

/// Why the driver cannot go on.
#[derive(Clone, Debug)]
pub enum Halt {
    Stop(Stop),
    Error(Error),
}

/// Why something did not pass.
#[derive(Debug)]
pub(super) enum Miss {
    Failed(Failure),
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        if error.code == Code::Killed { Self::Failed(Cause::Lost.failure(error.message)) } else { Self::Error(error) }
    }
}

impl Miss {
    /// For a person's command, where there is no attempt to record a failure against.
    pub(super) fn refusal(self, hint: &str) -> Error {
        match self {
            Self::Failed(failure) => Error::refused(failure.summary, hint),
            Self::Error(error) => error,
        }
    }

    /// For when the store refuses a result because a person has stepped in. `what` says what had been achieved.
    pub(super) fn overtaken(error: Error, what: &str) -> Self {
        let summary = format!("{what}, but a person had held the task or left a note for it meanwhile");
        if error.code == Code::Refused { Cause::Interrupted.failure(summary).into() } else { error.into() }
    }
}

impl From<Trouble> for Miss {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Lost(why) => Cause::RunnerLost.failure(why).into(),
            Trouble::NoRunner(why) => Cause::NoRunner.failure(why).into(),
            Trouble::Stopped => Failure::stopped().into(),
            Trouble::Error(error) => error.into(),
        }
    }
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Error(error) => error,
            Halt::Stop(stop) => {
                let (what, next) = stop.detail.rsplit_once('\n').unwrap_or((&stop.detail, "try again"));
                Self::refused(format!("{}: {what}", stop.reason), next)
            }
        }
    }
}

/// Takes out of a result the failure that its caller deals with, and leaves the rest to `?`.
pub(super) trait Catch: Sized {
    fn catch_if(self, is_wanted: impl Fn(Cause) -> bool) -> Result<Option<Failure>, Miss>;

    fn catch(self, wanted: Cause) -> Result<Option<Failure>, Miss> {
        self.catch_if(|cause| cause == wanted)
    }

    /// Any failure that speaks of the work itself.
    fn verdict(self) -> Result<Option<Failure>, Miss> {
        self.catch_if(Cause::concerns_task)
    }
}

impl Catch for Result<(), Miss> {
    fn catch_if(self, is_wanted: impl Fn(Cause) -> bool) -> Result<Option<Failure>, Miss> {
        match self {
            Err(Miss::Failed(failure)) if is_wanted(failure.cause) => Ok(Some(failure)),
            other => other.map(|()| None),
        }
    }
}

/// Runs `work` again, a few times, when a helper process was killed under it.
pub(super) async fn despite_kills<T>(mut work: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    for _ in 0..4 {
        match work().await {
            Err(error) if error.code == Code::Killed => {}
            other => return other,
        }
    }
    work().await
}
