//! What a person can ask for, each written once. Views format the answers and add no logic.

pub mod claims;
pub mod demo;
pub mod detach;
pub mod doctor;
mod editors;
pub mod extends;
pub mod gc;
pub mod handoff;
pub mod init;
pub mod logs;
pub mod loops;
mod notify;
pub mod person;
pub mod plan;
pub mod promote;
pub mod report;
pub mod request;
pub mod review;
pub mod run;
pub mod schedule;
pub mod show;
pub mod skill;
pub mod status;
pub mod step_in;
pub mod task_edit;
pub mod task_issues;
pub mod tasks;
pub mod watch;

use std::path::PathBuf;

use self::tasks::TaskRow;
use self::watch::{Listed, Watch};
use crate::driver::{ClaimedTree, learn_from_git};
use crate::error::{Code, Error, Result};
use crate::loops::Loop;
use crate::model::board::{Board, State};
use crate::model::record::Records;
use crate::model::task::Task;
use crate::model::text::suggest;
use crate::store::Store;

/// Which loop is meant.
#[derive(Clone)]
pub struct Target {
    pub dir: PathBuf,
    pub name: Option<String>,
    watch: Watch,
}

impl Target {
    fn new(dir: PathBuf, name: Option<String>) -> Self {
        Self { dir, name, watch: Watch::default() }
    }

    /// Another loop of the same repository.
    pub fn named(&self, name: Option<String>) -> Self {
        Self { name, ..self.clone() }
    }

    /// A claim's worktree is a repository of its own, but whoever stands in it means the loop that it came from.
    pub fn of(dir: PathBuf, name: Option<String>) -> Self {
        match ClaimedTree::around(&dir) {
            Some(handover) => Self::new(handover.checkout, name.or(Some(handover.name))),
            None => Self::new(dir, name),
        }
    }

    pub fn open(&self) -> Result<Loop> {
        Loop::open(&self.dir, self.name.as_deref())
    }

    /// The named loop, or else every loop.
    pub fn each(&self) -> Result<Vec<Self>> {
        if self.name.is_some() {
            return Ok(vec![self.clone()]);
        }
        Ok(Loop::names(&self.dir)?.into_iter().map(|name| self.named(Some(name))).collect())
    }

    /// Among several loops, a task's id is enough if only one of them has it.
    pub async fn with_task(&self, id: &str) -> Result<Self> {
        let loops = self.each()?;
        if loops.len() == 1 {
            return Ok(self.clone());
        }
        let mut having = Vec::new();
        for target in loops {
            let view = View::of(&target).await?;
            if Board::new(&view.listed, &view.store.outline(&view.listed)?).get(id).is_some() {
                having.push(target);
            }
        }
        if having.is_empty() {
            return Err(Error::new(
                Code::UnknownTask,
                format!("no loop has a task `{id}`"),
                "`nightloop --loop NAME task list` shows a loop's ids",
            ));
        }
        Ok(having.pop().filter(|_| having.is_empty()).unwrap_or_else(|| self.clone()))
    }
}

/// A loop with its tasks and store, whether or not a driver is running.
pub struct View {
    pub lp: Loop,
    pub listed: Listed,
    pub store: Store,
}

impl View {
    pub async fn of(target: &Target) -> Result<Self> {
        let lp = target.open()?;
        Ok(Self { listed: target.listed(&lp)?, store: store_of(&lp).await?, lp })
    }

    pub async fn of_task(target: &Target, id: &str) -> Result<(Self, Task, State)> {
        let view = Self::of(&target.with_task(id).await?).await?;
        let (task, state) = view.find(id)?;
        Ok((view, task, state))
    }

    /// The task as it stands after a change, which may have been the first to leave a store on disk.
    async fn afresh(&self, id: &str) -> Result<TaskRow> {
        let store = store_of(&self.lp).await?;
        let (task, state) = self.find_in(&store, id)?;
        Ok(TaskRow::new(&self.lp, &task, &state, &store.record(&task.id)?))
    }

    pub fn find(&self, id: &str) -> Result<(Task, State)> {
        self.find_in(&self.store, id)
    }

    fn find_in(&self, store: &Store, id: &str) -> Result<(Task, State)> {
        // A task that waits for nothing has a state of its own, which spares reading the others' records.
        if let Some(task) = self.listed.iter().find(|task| task.id.as_str() == id && task.needs.is_empty()) {
            let own = Records::from([(task.id.clone(), store.record(&task.id)?)]);
            if own.values().all(|record| record.parts.is_empty() && record.filed.is_none()) {
                return Ok((task.clone(), Board::new(std::slice::from_ref(task), &own).rows.remove(0).1));
            }
        }
        let records = store.outline(&self.listed)?;
        let board = Board::new(&self.listed, &records);
        let found = board.get(id).ok_or_else(|| unknown_task(&self.lp, board.rows.iter().map(|(task, _)| *task), id));
        found.map(|(task, state)| ((*task).clone(), state.clone()))
    }
}

fn unknown_task<'a>(lp: &Loop, known: impl Iterator<Item = &'a Task>, id: &str) -> Error {
    let ids = known.map(|task| task.id.as_str());
    let hint = suggest(id, ids, &format!("`{} task list` shows the ids", lp.program));
    Error::new(Code::UnknownTask, format!("there is no task `{id}`"), hint)
}

/// Looking leaves nothing behind: with no store on disk, this is what git knows, in memory.
pub async fn store_of(lp: &Loop) -> Result<Store> {
    if let Some(store) = lp.store()? {
        return Ok(store);
    }
    let store = Store::in_memory()?;
    learn_from_git(lp, &store).await?;
    Ok(store)
}
