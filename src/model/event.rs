//! The journal's vocabulary. A task's record is the sum of its events.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::attempt::Failure;
use super::claim::{Checkpoint, Claim, ClaimEnd};
use super::hold::Hold;
use super::ids::{CommitId, ProcessId, TaskId};
use super::stage::Part;
use super::stop::Stop;
use super::task::Task;
use super::usage::Usage;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, schemars::JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    RunStarted {
        driver: ProcessId,
        source: String,
        rules: String,
        sandbox: String,
        workers: usize,
        #[schemars(with = "Option<String>")]
        until: Option<Timestamp>,
    },
    /// A person asked the running driver to stop: at once, or when the attempts under way are over.
    StopRequested {
        drain: bool,
    },
    /// Ends a wait for a usage limit to reset or an outage to pass.
    Waited {
        seconds: f64,
        why: String,
    },
    Promoted {
        commit: CommitId,
        to: String,
    },
    RunStopped {
        stop: Stop,
    },
    RunFailed {
        error: String,
    },
    /// Something that a person may want to know, and that changes nothing.
    Notice {
        text: String,
    },
    /// A runner's prefix was started. Jobs are numbered within a run.
    JobQueued {
        runner: String,
        job: u64,
    },
    /// Its worker is ready.
    JobStarted {
        runner: String,
        job: u64,
        node: String,
        queued_seconds: f64,
    },
    /// `sent` and `received` are bytes.
    JobEnded {
        runner: String,
        job: u64,
        failure: Option<String>,
        sent: u64,
        received: u64,
    },
    /// It kept failing, and gets no more work in this run.
    RunnerSetAside {
        runner: String,
        why: String,
    },
    Synced {
        source: CommitId,
        base: CommitId,
        promoted: Vec<CommitId>,
    },
    BaseRestarted {
        archive: String,
        base: CommitId,
    },
    TaskFiled {
        task: TaskId,
        spec: Box<Task>,
    },
    /// The reason for a task that the driver filed has gone.
    TaskWithdrawn {
        task: TaskId,
    },
    AttemptStarted {
        task: TaskId,
        attempt: u32,
        worker: usize,
        /// The runner and its node, unless it is on this machine.
        #[serde(default)]
        node: Option<String>,
        role: Part,
        agent: String,
        base: CommitId,
    },
    SessionEnded {
        task: TaskId,
        attempt: u32,
        role: Part,
        seconds: f64,
        usage: Usage,
        summary: String,
        denied: Vec<String>,
    },
    /// A session gave no cost, and this much is counted against its task's budget. No metric includes it.
    CostAssumed {
        task: TaskId,
        usd: f64,
    },
    /// Work that a person allowed goes back to the gates, with no new session.
    AttemptResumed {
        task: TaskId,
        attempt: u32,
    },
    /// The attempt has passed its gates, and a reviewer's session begins.
    ReviewStarted {
        task: TaskId,
        attempt: u32,
        agent: String,
        lane: String,
        /// It is asked only whether the changes to tests are called for.
        about_tests: bool,
    },
    ReviewEnded {
        task: TaskId,
        attempt: u32,
        about_tests: bool,
        passed: bool,
        findings: Vec<String>,
    },
    /// Before a task's first session, where there is a `require`.
    ContractChecked {
        task: TaskId,
        met: bool,
    },
    /// A planner's reply was read.
    PlanChecked {
        task: TaskId,
        attempt: u32,
        valid: bool,
    },
    /// The task is done once `parts` are. With no attempt, a person accepted the plan.
    Planned {
        task: TaskId,
        attempt: Option<u32>,
        parts: Vec<TaskId>,
    },
    /// `new` of the findings became tasks; the rest had been found before.
    Audited {
        task: TaskId,
        attempt: u32,
        findings: Vec<String>,
        new: usize,
    },
    MilestoneGated {
        milestone: Option<String>,
        commit: CommitId,
        passed: bool,
    },
    /// It is done, with no commit of its own.
    Concluded {
        task: TaskId,
        why: String,
    },
    /// A gate, a task's check, the pre-commit hook or `setup` ran to its end.
    GateRan(GateRun),
    /// A gate passed on a commit on which it had just failed.
    Flake {
        gate: String,
        commit: CommitId,
        failures: u32,
    },
    LandingStarted {
        task: TaskId,
        attempt: u32,
        commit: CommitId,
    },
    Landed {
        task: TaskId,
        attempt: u32,
        commit: CommitId,
    },
    AttemptFailed {
        task: TaskId,
        attempt: u32,
        failure: Failure,
        kept: Option<Kept>,
    },
    Held {
        task: TaskId,
        hold: Hold,
    },
    /// These attempts turned out to have failed through the agent's fault.
    AttemptsRefunded {
        task: TaskId,
        attempts: u32,
    },
    /// A person holds a task. If it is running, that takes effect when its work has been saved.
    HoldRequested {
        task: TaskId,
        why: String,
    },
    Told {
        task: TaskId,
        note: String,
    },
    /// A person's verdict on a landed commit.
    Reviewed {
        task: TaskId,
        commit: CommitId,
        accepted: bool,
        why: Option<String>,
    },
    /// `commit` undoes the task's rejected landing.
    Reverted {
        task: TaskId,
        commit: CommitId,
        /// The task file marked it done at the time.
        ticked: bool,
        why: String,
    },
    Unblocked {
        task: TaskId,
        note: Option<String>,
        fresh: bool,
        allow_test_changes: bool,
    },
    DoneByHand {
        task: TaskId,
        commit: CommitId,
        why: String,
    },
    /// The base has a commit for a task that the store did not know to be done.
    DoneFound {
        task: TaskId,
        attempt: u32,
        commit: CommitId,
    },
    /// Git has a failed attempt that the store did not know.
    AttemptFound {
        task: TaskId,
        kept: Kept,
    },
    /// A done task's work is on neither the base nor the source any more.
    Reopened {
        task: TaskId,
    },
    Claimed {
        task: TaskId,
        #[serde(flatten)]
        claim: Claim,
    },
    /// The claim's holder has been shown the task's first `notes` notes.
    NotesRead {
        task: TaskId,
        attempt: u32,
        notes: usize,
    },
    Checkpointed {
        task: TaskId,
        #[serde(flatten)]
        checkpoint: Checkpoint,
        #[schemars(with = "String")]
        expires: Timestamp,
    },
    /// A claim's work goes to the gates.
    Submitted {
        task: TaskId,
        attempt: u32,
        allow_test_changes: bool,
        #[schemars(with = "String")]
        expires: Timestamp,
    },
    /// The claim stays.
    SubmitFailed {
        task: TaskId,
        attempt: u32,
        failure: Failure,
        #[schemars(with = "String")]
        expires: Timestamp,
    },
    /// It ended without a landing.
    ClaimEnded {
        task: TaskId,
        attempt: u32,
        why: ClaimEnd,
        kept: Option<Kept>,
    },
}

/// An attempt's work, on its failed-attempt branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Kept {
    pub attempt: u32,
    pub branch: String,
    pub commit: CommitId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Setup,
    Check,
    Gate,
    Hook,
}

/// What was being judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Base,
    /// The tree that a session is about to get.
    Worktree,
    /// The commit that would land.
    Candidate,
    /// That commit with the base's version of the tests that it changed.
    BaseTests,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct GateRun {
    pub task: Option<TaskId>,
    pub attempt: Option<u32>,
    pub step: Step,
    pub name: String,
    pub subject: Subject,
    pub commit: CommitId,
    /// The worker or gate worktree that it ran in.
    pub lane: String,
    pub passed: bool,
    pub seconds: f64,
    /// It had passed on this very tree earlier in the run, and was not run again.
    pub reused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Entry {
    pub seq: i64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// `None` for what a person did outside a run.
    pub run: Option<i64>,
    #[serde(flatten)]
    pub event: Event,
}

impl Step {
    pub fn label(self, name: &str) -> String {
        match self {
            Self::Setup => "setup".into(),
            Self::Check => "the check".into(),
            Self::Gate => format!("gate `{name}`"),
            Self::Hook => "the pre-commit hook".into(),
        }
    }
}

impl Event {
    pub fn filed(task: Task) -> Self {
        Self::TaskFiled { task: task.id.clone(), spec: Box::new(task) }
    }

    pub fn task(&self) -> Option<&TaskId> {
        match self {
            Self::RunStarted { .. }
            | Self::RunStopped { .. }
            | Self::RunFailed { .. }
            | Self::Notice { .. }
            | Self::Flake { .. }
            | Self::JobQueued { .. }
            | Self::JobStarted { .. }
            | Self::JobEnded { .. }
            | Self::RunnerSetAside { .. }
            | Self::MilestoneGated { .. }
            | Self::StopRequested { .. }
            | Self::Waited { .. }
            | Self::Promoted { .. }
            | Self::Synced { .. }
            | Self::BaseRestarted { .. } => None,
            Self::GateRan(run) => run.task.as_ref(),
            Self::TaskFiled { task, .. }
            | Self::TaskWithdrawn { task }
            | Self::AttemptStarted { task, .. }
            | Self::SessionEnded { task, .. }
            | Self::CostAssumed { task, .. }
            | Self::AttemptResumed { task, .. }
            | Self::LandingStarted { task, .. }
            | Self::Landed { task, .. }
            | Self::AttemptFailed { task, .. }
            | Self::Held { task, .. }
            | Self::AttemptsRefunded { task, .. }
            | Self::HoldRequested { task, .. }
            | Self::Told { task, .. }
            | Self::Reviewed { task, .. }
            | Self::Reverted { task, .. }
            | Self::Unblocked { task, .. }
            | Self::DoneByHand { task, .. }
            | Self::DoneFound { task, .. }
            | Self::AttemptFound { task, .. }
            | Self::ReviewStarted { task, .. }
            | Self::ReviewEnded { task, .. }
            | Self::PlanChecked { task, .. }
            | Self::Planned { task, .. }
            | Self::Audited { task, .. }
            | Self::Concluded { task, .. }
            | Self::ContractChecked { task, .. }
            | Self::Claimed { task, .. }
            | Self::NotesRead { task, .. }
            | Self::Checkpointed { task, .. }
            | Self::Submitted { task, .. }
            | Self::SubmitFailed { task, .. }
            | Self::ClaimEnded { task, .. }
            | Self::Reopened { task } => Some(task),
        }
    }

    /// The attempt of its task that this belongs to.
    pub fn attempt(&self) -> Option<u32> {
        match self {
            Self::AttemptStarted { attempt, .. }
            | Self::SessionEnded { attempt, .. }
            | Self::AttemptResumed { attempt, .. }
            | Self::LandingStarted { attempt, .. }
            | Self::Landed { attempt, .. }
            | Self::ReviewStarted { attempt, .. }
            | Self::ReviewEnded { attempt, .. }
            | Self::PlanChecked { attempt, .. }
            | Self::Audited { attempt, .. }
            | Self::NotesRead { attempt, .. }
            | Self::Submitted { attempt, .. }
            | Self::SubmitFailed { attempt, .. }
            | Self::ClaimEnded { attempt, .. }
            | Self::AttemptFailed { attempt, .. } => Some(*attempt),
            Self::Claimed { claim, .. } => Some(claim.attempt),
            Self::Checkpointed { checkpoint, .. } => Some(checkpoint.attempt),
            Self::GateRan(run) => run.attempt,
            Self::Planned { attempt, .. } => *attempt,
            Self::AttemptFound { kept, .. } => Some(kept.attempt),
            _ => None,
        }
    }
}
