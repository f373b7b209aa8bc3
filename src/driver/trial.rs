//! What is put on trial, and which commands judge it.

use std::path::PathBuf;
use std::time::Duration;

use super::Driver;
use super::outset::Start;
use crate::config::Gate;
use crate::error::Result;
use crate::model::event::{Step, Subject};
use crate::model::ids::{CommitId, TaskId, TreeId};
use crate::model::stage::Duty;
use crate::model::task::Task;
use crate::model::text::shell_word;

/// A tree under judgement, and where the verdicts go.
#[derive(Clone)]
pub struct Trial<'t> {
    pub attempt: Option<(&'t TaskId, u32)>,
    pub subject: Subject,
    /// What HEAD is in the worktree.
    pub commit: CommitId,
    pub tree: TreeId,

    pub slot: usize,
    pub log: PathBuf,
}

/// One command to judge by.
pub struct Judge {
    pub step: Step,
    pub name: String,
    pub command: String,
    pub timeout: Duration,
    pub retries: u32,
    pub exclusive: bool,
}

impl From<&Gate> for Judge {
    fn from(gate: &Gate) -> Self {
        let Gate { name, run, timeout, retries, exclusive, .. } = gate.clone();
        Self { step: Step::Gate, name, command: run, timeout, retries, exclusive }
    }
}

impl Driver<'_> {
    /// Of a commit that belongs to no attempt, in the first gate worktree.
    pub(super) fn trial(&self, subject: Subject, commit: &CommitId, log: PathBuf) -> Result<Trial<'static>> {
        let (commit, tree) = (commit.clone(), self.lp.repo.tree_of(commit)?);
        Ok(Trial { attempt: None, subject, commit, tree, slot: self.gate_slot(0), log })
    }

    pub(super) fn trial_of_base(&self, commit: &CommitId) -> Result<Trial<'static>> {
        self.trial(Subject::Base, commit, self.lp.places.base_log())
    }

    /// Of the files that a session or a claim is about to be given.
    pub(super) fn trial_of_start<'t>(&self, task: &'t TaskId, attempt: u32, start: &Start, slot: usize) -> Trial<'t> {
        let log = self.lp.places.attempt_logs(task, attempt).join("before.log");
        let (commit, tree) = (start.base.clone(), start.tree.clone());
        Trial { attempt: Some((task, attempt)), subject: Subject::Worktree, commit, tree, slot, log }
    }

    /// All that `task`'s work has to pass on top of `base`, in order.
    pub(super) fn judges_of(&self, task: &Task, base: &TreeId) -> Result<Vec<Judge>> {
        Ok(self.check(task.check.as_deref()).into_iter().chain(self.gates_for(task)).chain(self.hook(base)?).collect())
    }

    pub(super) fn judge(&self, step: Step, name: &str, command: &str) -> Judge {
        Judge {
            step,
            name: name.into(),
            command: command.into(),
            timeout: self.lp.settings.timeout,
            retries: 0,
            exclusive: false,
        }
    }

    pub(super) fn check(&self, command: Option<&str>) -> Option<Judge> {
        command.map(|command| self.judge(Step::Check, "check", command))
    }

    pub(super) fn gates(&self) -> impl Iterator<Item = Judge> {
        self.lp.settings.gates.iter().map(Judge::from)
    }

    /// The gates that judge `task`: a milestone's repair has to pass that milestone's too.
    pub(super) fn gates_for(&self, task: &Task) -> impl Iterator<Item = Judge> {
        let mends = matches!(task.duty, Duty::Milestone { .. });
        self.gates().chain(self.lp.settings.milestone_gates.iter().filter(move |_| mends).map(Judge::from))
    }

    /// A tracked hook runs from the tree being judged, as it may find its way by its own path.
    pub(super) fn hook(&self, base: &TreeId) -> Result<Option<Judge>> {
        let Some(hook) = &self.hook else { return Ok(None) };
        let inside = hook.strip_prefix(&self.lp.repo.checkout).map(|path| path.to_string_lossy().into_owned()).ok();
        let path = match inside {
            Some(path) if !path.contains("..") && self.lp.repo.entry(base, &path)?.is_some() => format!("./{path}"),
            _ => hook.to_string_lossy().into_owned(),
        };
        Ok(Some(self.judge(Step::Hook, "pre-commit", &shell_word(&path))))
    }
}
