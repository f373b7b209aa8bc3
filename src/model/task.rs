//! A task as its author wrote it. What has happened to it is a [`super::record::Record`].

use serde::{Deserialize, Serialize};

use super::ids::{CommitId, TaskId};
use super::stage::Duty;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Task {
    pub id: TaskId,
    pub title: String,
    pub description: String,
    /// The heading, epic or project that the task stands under.
    pub section: Option<String>,
    /// What its file says around it, to all the tasks there.
    pub context: String,
    pub accept: Vec<String>,
    pub check: Option<String>,
    pub scope: Vec<String>,
    /// Each is a task's id or, if no task has it, a milestone's name.
    pub needs: Vec<TaskId>,
    pub priority: Option<i64>,
    pub milestone: Option<String>,
    pub repair: bool,
    pub changes_tests: bool,
    pub mark: Mark,
    /// Set on the repair task that the driver files when the source conflicts with the base.
    pub merge: Option<SourceMerge>,
    /// Task files never set it.
    pub duty: Duty,
    /// The task or intent that the driver filed it for. Task files never set it.
    pub origin: Option<TaskId>,
    /// The task file that lists it, as the config names it.
    pub file: Option<String>,
}

/// What the task file itself says about a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    #[default]
    Open,
    Done,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SourceMerge {
    /// The source's tip, which becomes the second parent of what lands.
    pub source: CommitId,
    /// The merge with its conflicts laid out, as a child of the base.
    pub laid_out: CommitId,
    pub conflicts: Vec<String>,
    pub promoted: Vec<CommitId>,
}

impl Task {
    pub fn new(id: TaskId, title: impl Into<String>) -> Self {
        Self {
            id,
            title: title.into(),
            description: String::new(),
            section: None,
            context: String::new(),
            accept: Vec::new(),
            check: None,
            scope: Vec::new(),
            needs: Vec::new(),
            priority: None,
            milestone: None,
            repair: false,
            changes_tests: false,
            mark: Mark::Open,
            merge: None,
            duty: Duty::Implement,
            origin: None,
            file: None,
        }
    }
}
