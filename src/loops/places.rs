//! Where a loop keeps its files.

use std::path::PathBuf;

use crate::error::Result;
use crate::git::Repo;
use crate::model::ids::{TaskId, digest, slug};
use crate::process::environment::{folder, home};

#[derive(Clone, Debug)]
pub struct Places {
    /// The store and the logs, in the repository's git directory.
    pub state: PathBuf,
    /// Outside the repository, so that no tool in a worktree finds the checkout above it.
    pub worktrees: PathBuf,
}

impl Places {
    pub fn new(repo: &Repo, name: &str) -> Result<Self> {
        let project = repo.git_dir.iter().rev().find(|part| *part != ".git").unwrap_or_default();
        let project = format!(
            "{}-{}",
            slug(&project.to_string_lossy()),
            &digest([repo.git_dir.as_os_str().as_encoded_bytes()])[..8]
        );
        let worktrees = Self::machine()?.join(project).join(name);
        Ok(Self { state: repo.git_dir.join("nightloop").join(name), worktrees })
    }

    /// The folder above every loop's worktrees.
    pub fn machine() -> Result<PathBuf> {
        Ok(folder("XDG_STATE_HOME", &home()?, ".local/state").join("nightloop"))
    }

    pub fn store(&self) -> PathBuf {
        self.state.join("store.db")
    }

    pub fn driver_lock(&self) -> PathBuf {
        self.state.join("driver.lock")
    }

    /// Shared by the repository's loops.
    pub fn exclusive_lock(&self) -> PathBuf {
        self.state.with_file_name(".exclusive.lock")
    }

    pub fn doorbell(&self) -> PathBuf {
        self.state.join("doorbell")
    }

    pub fn schedule(&self) -> PathBuf {
        self.state.join("schedule.json")
    }

    /// What a scheduled or detached run prints.
    pub fn unattended_log(&self) -> PathBuf {
        self.logs().join("unattended.log")
    }

    pub fn report(&self, run: i64) -> PathBuf {
        self.state.join("reports").join(format!("{run}.html"))
    }

    pub fn logs(&self) -> PathBuf {
        self.state.join("logs")
    }

    pub fn driver_logs(&self) -> PathBuf {
        self.logs().join("driver")
    }

    /// The gates' output from the last time that they ran on the base.
    pub fn base_log(&self) -> PathBuf {
        self.logs().join("base.log")
    }

    pub fn task_logs(&self, task: &TaskId) -> PathBuf {
        self.logs().join("tasks").join(task.as_str())
    }

    pub fn attempt_logs(&self, task: &TaskId, attempt: u32) -> PathBuf {
        self.task_logs(task).join(attempt.to_string())
    }

    /// Work that could not be saved to git. nightloop never deletes what is here.
    pub fn kept(&self) -> PathBuf {
        self.worktrees.join("kept")
    }
}
