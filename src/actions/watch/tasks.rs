//! Tasks a page at a time, one task in full, and the change that an attempt made.

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::{Look, Page};
use crate::actions::show::{Shown, attempts, shown};
use crate::actions::tasks::{StateName, TaskRow};
use crate::actions::unknown_task;
use crate::error::{Code, Error, Result};
use crate::model::board::State;
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::{Phase, Record};
use crate::model::task::Task;
use crate::model::text::suggest;

const MAX_DIFF_BYTES: usize = 256 << 10;

/// What is given must all hold.
#[derive(Debug, Default, Deserialize)]
pub struct Which {
    pub state: Option<String>,
    pub milestone: Option<String>,
    /// Part of an id or a title, in any letter case.
    pub search: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Tasks<T> {
    pub tasks: Vec<T>,
    pub total: usize,
    pub next: Option<usize>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub commit: CommitId,
    pub message: String,
    pub diff: String,
    /// It was too long, and this is its beginning.
    pub cut: bool,
}

impl Look {
    pub fn tasks(&self, which: &Which, page: Page) -> Result<Tasks<TaskRow>> {
        let rows = match which.state.as_deref() {
            Some(name) => self.picture.group(state_named(&name.to_lowercase())?).to_vec(),
            None => (0..self.picture.total()).collect(),
        };
        let search = which.search.as_deref().unwrap_or_default().trim().to_lowercase();
        let fits = |&at: &usize| {
            let task = self.picture.task(at);
            (which.milestone.is_none() || task.milestone == which.milestone)
                && (search.is_empty()
                    || [task.id.as_str(), &task.title].iter().any(|text| text.to_lowercase().contains(&search)))
        };
        Tasks::page(&rows.into_iter().filter(fits).collect::<Vec<_>>(), page, |&at| self.row(at))
    }

    pub fn task(&self, id: &str) -> Result<Shown> {
        let (task, state) = self.find(id)?;
        shown(&self.lp, &self.store, &task, &state)
    }

    /// A task on the board, or one that has left the task file since it landed and still wants a verdict.
    pub(super) fn find(&self, id: &str) -> Result<(Task, State)> {
        if let Some(at) = self.picture.position(id) {
            return Ok((self.picture.task(at).clone(), self.picture.state(at).clone()));
        }
        match self.store.record(&TaskId::new(id))? {
            Record { review: Some(_), phase: Phase::Done { commit }, .. } => {
                Ok((Task::new(TaskId::new(id), id), State::Done { commit: Some(commit) }))
            }
            _ => Err(unknown_task(&self.lp, self.picture.tasks(), id)),
        }
    }

    /// What `attempt` landed or left; with none, the task's commit on the base.
    pub async fn diff(&self, id: &str, attempt: Option<u32>) -> Result<Diff> {
        let (task, state) = self.find(id)?;
        let commit = match (attempt, state) {
            (Some(number), _) => {
                attempts(&self.lp, &self.store, &task.id)?.remove(&number).and_then(|row| row.landed.or(row.kept))
            }
            (None, State::Done { commit }) => commit,
            (None, _) => None,
        };
        let hint = format!("`{} show {id}` lists its commits and branches", self.lp.program);
        let commit = commit.ok_or_else(|| Error::refused(format!("`{id}` has no such change to show"), &hint))?;
        if !self.lp.repo.has_object(commit.as_str())? {
            return Err(Error::refused(format!("git no longer has the commit {}", commit.short()), hint));
        }
        let mut diff = self.lp.repo.patch(&commit).await?;
        let cut = diff.len() > MAX_DIFF_BYTES;
        diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
        Ok(Diff { message: self.lp.repo.commit(&commit)?.message, commit, diff, cut })
    }

    /// A verdict on `seen` must not fall on a later commit that nobody has looked at.
    pub fn has_not_landed_since(&self, id: &str, seen: &CommitId) -> Result<()> {
        match &self.find(id)?.1 {
            State::Done { commit: Some(commit) } if commit != seen => Err(Error::refused(
                format!("`{id}` is now on the base as {}, not {}", commit.short(), seen.short()),
                "look at that commit, then give your verdict again",
            )),
            _ => Ok(()),
        }
    }

    pub(in crate::actions) fn row(&self, at: usize) -> Result<TaskRow> {
        let task = self.picture.task(at);
        Ok(TaskRow::new(&self.lp, task, self.picture.state(at), &self.store.record(&task.id)?))
    }
}

impl<T> Tasks<T> {
    pub(super) fn page<K>(all: &[K], page: Page, row: impl Fn(&K) -> Result<T>) -> Result<Self> {
        let (shown, next) = page.of(all)?;
        Ok(Self { tasks: shown.iter().map(row).collect::<Result<_>>()?, total: all.len(), next })
    }
}

fn state_named(name: &str) -> Result<StateName> {
    name.parse().map_err(|_| {
        let names = StateName::VARIANTS;
        let hint = suggest(name, names.iter().copied(), &format!("give one of: {}", names.join(", ")));
        Error::new(Code::Usage, format!("there is no state `{name}`"), hint)
    })
}
