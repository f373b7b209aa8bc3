//! A loop's refs: their names, and changing several of them all or not at all.

use std::fmt::Write;

use super::{Repo, Signing};
use crate::error::Result;
use crate::files;
use crate::model::event::Kept;
use crate::model::ids::{CommitId, TaskId, TreeId};

#[derive(Clone, Debug)]
pub struct Refs {
    /// `nightloop/<loop>/`, under which are both the loop's branches and its hidden refs.
    stem: String,
}

impl Refs {
    pub fn new(name: &str) -> Self {
        Self { stem: format!("nightloop/{name}/") }
    }

    pub fn branch_ref(branch: &str) -> String {
        format!("refs/heads/{branch}")
    }

    pub fn base_branch(&self) -> String {
        format!("{}base", self.stem)
    }

    pub fn base(&self) -> String {
        Self::branch_ref(&self.base_branch())
    }

    pub fn failed_branch(&self, task: &TaskId, attempt: u32) -> String {
        format!("{}failed/{task}/{attempt}", self.stem)
    }

    pub fn archive_branch(&self, label: &str) -> String {
        format!("{}archive/{label}", self.stem)
    }

    /// Work that is saved and has no verdict yet.
    pub fn saved(&self, task: &TaskId, attempt: u32) -> String {
        format!("refs/{}saved/{task}/{attempt}", self.stem)
    }

    /// Keeps `git gc` off what a worktree borrows.
    pub fn pin(&self, worktree: &str) -> String {
        format!("refs/{}pins/{worktree}", self.stem)
    }

    /// The same, for a commit in the merge queue.
    pub fn candidate(&self, task: &TaskId) -> String {
        self.pin(&format!("queue/{task}"))
    }

    /// The same, for a tree that was handed to a person and outlives the run.
    pub fn handed_out(&self, worktree: &str) -> String {
        format!("refs/{}handed-out/{worktree}", self.stem)
    }

    /// The commit of `source` that the base last took in. Its name is how the source is remembered.
    pub fn synced(&self, source: &str) -> String {
        format!("refs/{}source/{source}", self.stem)
    }

    /// A commit that the source was at, until a force-push took it elsewhere.
    pub fn former_source(&self, commit: &str) -> String {
        format!("refs/{}former/{commit}", self.stem)
    }

    pub(super) fn merge_lock(&self) -> String {
        format!("refs/{}merge-lock", self.stem)
    }

    /// Branches whose mere existence would keep git from making this loop's.
    pub fn obstacles(&self) -> [String; 3] {
        ["nightloop".into(), self.stem.trim_end_matches('/').into(), format!("{}failed", self.stem)]
    }
}

/// Changes that git makes together, each only if the ref is still as expected.
#[derive(Clone, Debug, Default)]
pub struct Transaction(String);

impl Transaction {
    fn line(mut self, words: std::fmt::Arguments) -> Self {
        let _ = writeln!(self.0, "{words}");
        self
    }

    /// `from` is `None` for a ref that must not exist yet.
    pub fn swap(self, name: &str, from: Option<&str>, to: &str) -> Self {
        match from {
            Some(from) => self.line(format_args!("update {name} {to} {from}")),
            None => self.line(format_args!("create {name} {to}")),
        }
    }

    pub fn set(self, name: &str, to: &CommitId) -> Self {
        self.line(format_args!("update {name} {to}"))
    }

    pub fn delete(self, name: &str) -> Self {
        self.line(format_args!("delete {name}"))
    }

    pub fn delete_if(self, name: &str, from: &str) -> Self {
        self.line(format_args!("delete {name} {from}"))
    }
}

impl Repo {
    pub async fn update(&self, transaction: Transaction) -> Result<()> {
        if transaction.0.is_empty() {
            return Ok(());
        }
        // With `start` and `commit`, input cut short by the driver's death changes nothing.
        let git = || self.git(["update-ref", "-m", "nightloop", "--stdin"]);
        self.ref_writer.ask(git, format!("start\n{}commit\n", transaction.0).as_bytes(), 2).await.map(drop)
    }

    pub async fn set_ref(&self, name: &str, to: &CommitId) -> Result<()> {
        self.update(Transaction::default().set(name, to)).await
    }

    pub async fn delete_ref(&self, name: &str) -> Result<()> {
        self.update(Transaction::default().delete(name)).await
    }

    /// Puts `tree` on the ref `name`, as an unsigned child of `parent`.
    pub async fn commit_to(&self, name: &str, tree: &TreeId, parent: &CommitId, message: &str) -> Result<CommitId> {
        let commit = self.make_commit(tree, &[parent], message, Signing::Unsigned).await?;
        self.set_ref(name, &commit).await.map(|()| commit)
    }

    pub fn failed_attempts(&self, refs: &Refs) -> Result<Vec<(TaskId, Kept)>> {
        let found = self.attempts_under(&format!("refs/heads/{}failed/", refs.stem))?;
        Ok(found
            .into_iter()
            .map(|(task, attempt, commit)| {
                (task.clone(), Kept { attempt, branch: refs.failed_branch(&task, attempt), commit })
            })
            .collect())
    }

    pub fn saved_attempts(&self, refs: &Refs) -> Result<Vec<(TaskId, u32, CommitId)>> {
        self.attempts_under(&format!("refs/{}saved/", refs.stem))
    }

    /// By task, then by attempt.
    fn attempts_under(&self, prefix: &str) -> Result<Vec<(TaskId, u32, CommitId)>> {
        let parse = |(name, commit): (String, CommitId)| {
            let (task, attempt) = name.split_once('/')?;
            Some((TaskId::new(task), attempt.parse().ok()?, commit))
        };
        let mut found: Vec<_> = self.refs_under(prefix)?.into_iter().filter_map(parse).collect();
        found.sort();
        Ok(found)
    }

    /// The source that the loop last synced with, and its commit then.
    pub fn last_synced(&self, refs: &Refs) -> Result<Option<(String, CommitId)>> {
        // Any listing reads all of the repository's packed refs, so the usual answer is tried first.
        if let Some(branch) = self.current_branch()?
            && let Some(commit) = self.tip(&refs.synced(&branch))?
        {
            return Ok(Some((branch, commit)));
        }
        Ok(self.refs_under(&refs.synced(""))?.into_iter().next())
    }

    /// The source of any loop here, for when the config that would name the loops is not checked out.
    pub fn any_source(&self) -> Result<Option<String>> {
        let names = self.refs_under("refs/nightloop/")?;
        Ok(names.iter().find_map(|(name, _)| name.split_once('/')?.1.strip_prefix("source/")).map(str::to_owned))
    }

    pub async fn drop_pins(&self, refs: &Refs) -> Result<()> {
        let pins = self.refs_under(&refs.pin(""))?;
        self.update(pins.iter().fold(Transaction::default(), |all, (name, _)| all.delete(&refs.pin(name)))).await
    }

    /// Removes the lock files that a killed git left on this loop's refs. The caller must hold the
    /// driver lock, and have ended whatever the last driver left running.
    pub fn clear_stale_locks(&self, refs: &Refs) -> Result<()> {
        let folders = ["refs/heads", "refs"].map(|root| self.git_dir.join(root).join(&refs.stem));
        let entries = folders.into_iter().flat_map(walkdir::WalkDir::new).flatten();
        entries
            .filter(|entry| entry.path().extension().is_some_and(|ending| ending == "lock"))
            .try_for_each(|entry| files::remove(entry.path()))
    }
}
