//! What a task is for, and the part that a session plays.

use serde::{Deserialize, Serialize};

use super::ids::CommitId;
use super::task::Task;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Duty {
    #[default]
    Implement,
    /// An intent: its session gives the tasks that make it up.
    Plan,
    /// Its session audits these commits. The first round looks at people's tasks, and each later one at the fixes.
    Audit { commits: Vec<CommitId>, round: u32 },
    /// Runs the milestone gates once these commits have landed, and has a session only if one fails.
    Milestone { commits: Vec<CommitId> },
}

impl Duty {
    /// An intent is planned once. If its parts leave its check failing, a session does the rest.
    pub fn part(&self, is_planned: bool) -> Part {
        match self {
            Self::Plan if !is_planned => Part::Plan,
            Self::Audit { .. } => Part::Security,
            _ => Part::Implement,
        }
    }
}

/// `NIGHTLOOP_ROLE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    #[default]
    Implement,
    Review,
    Plan,
    Security,
}

/// When `stages.security` audits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Audit {
    Milestone,
    #[serde(alias = "run")]
    Night,
}

/// What `require` can ask of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Field {
    Description,
    Accept,
    Check,
    Scope,
    Priority,
    Milestone,
}

/// Says which of the `required` fields a task lacks, if any.
pub fn lacking(task: &Task, required: &[Field]) -> Option<String> {
    let lacks = |field: &&Field| match field {
        Field::Description => task.description.trim().is_empty(),
        Field::Accept => task.accept.is_empty(),
        Field::Check => task.check.is_none(),
        Field::Scope => task.scope.is_empty(),
        Field::Priority => task.priority.is_none(),
        Field::Milestone => task.milestone.is_none(),
    };
    let names =
        required.iter().filter(lacks).map(|field| format!("`{field}`")).reduce(|all, name| format!("{all}, {name}"));
    names.map(|names| format!("`{}` lacks {names}, which `require` asks of every task", task.id))
}
