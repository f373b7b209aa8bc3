//! A loop's board, kept in memory and brought up to date from the journal.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::Listed;
use crate::actions::tasks::StateName;
use crate::error::Result;
use crate::model::board::{Board, State};
use crate::model::ids::TaskId;
use crate::model::record::Records;
use crate::model::task::Task;
use crate::store::Store;

/// Its rows are those of a [`Board`]: the driver's own tasks, then the listed ones.
#[derive(Clone, Default)]
pub struct Picture {
    pub revision: i64,
    /// As [`Store::outline`] gives them.
    records: Records,
    filed: Vec<Task>,
    listed: Listed,
    states: Vec<State>,
    /// Ready tasks are in the order in which they would start.
    groups: HashMap<StateName, Vec<usize>>,
    positions: OnceLock<HashMap<TaskId, usize>>,
}

impl Picture {
    /// Reads only what has changed since `earlier`.
    pub fn of(listed: Listed, store: &Store, earlier: Option<Arc<Self>>) -> Result<Arc<Self>> {
        // Taken before the records are read, so that a change meanwhile shows next time.
        let revision = store.revision()?;
        let mut picture =
            match earlier.filter(|earlier| Arc::ptr_eq(&earlier.listed, &listed) && earlier.revision <= revision) {
                Some(earlier) if earlier.revision == revision => return Ok(earlier),
                Some(earlier) => {
                    let mut picture = Arc::unwrap_or_clone(earlier);
                    picture.records.extend(store.changed_since(picture.revision)?);
                    picture
                }
                None => Self { records: store.outline(&listed)?, listed, ..Self::default() },
            };
        picture.revision = revision;
        picture.arrange();
        Ok(Arc::new(picture))
    }

    fn arrange(&mut self) {
        let board = Board::new(&self.listed, &self.records);
        let filed = board.rows[..board.rows.len() - self.listed.len()].iter().map(|(task, _)| *task);
        if !filed.clone().eq(&self.filed) {
            (self.filed, self.positions) = (filed.cloned().collect(), OnceLock::new());
        }
        self.groups.clear();
        for (at, (_, state)) in board.rows.iter().enumerate() {
            self.groups.entry(state.into()).or_default().push(at);
        }
        self.groups.insert(StateName::Ready, board.ready_rows());
        self.states = board.rows.into_iter().map(|(_, state)| state).collect();
    }

    pub fn total(&self) -> usize {
        self.states.len()
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.filed.iter().chain(&*self.listed)
    }

    pub fn task(&self, at: usize) -> &Task {
        self.filed.get(at).unwrap_or_else(|| &self.listed[at - self.filed.len()])
    }

    pub fn state(&self, at: usize) -> &State {
        &self.states[at]
    }

    /// The rows in one state.
    pub fn group(&self, state: StateName) -> &[usize] {
        self.groups.get(&state).map_or(&[], Vec::as_slice)
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.positions.get_or_init(|| self.tasks().map(|task| task.id.clone()).zip(0..).collect()).get(id).copied()
    }

    pub fn title(&self, id: &TaskId) -> Option<String> {
        self.position(id.as_str()).map(|at| self.task(at).title.clone())
    }
}
