//! A loop's board, kept in memory and brought up to date from the journal.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use super::Listed;
use crate::error::{Code, Error, Result};
use crate::loops::Loop;
use crate::model::board::{Board, State};
use crate::model::ids::TaskId;
use crate::model::record::{Phase, Records, Review};
use crate::model::task::Task;
use crate::model::text::suggest;
use crate::store::Store;

#[derive(Clone, Default)]
pub struct Picture {
    listed: Listed,
    pub revision: i64,
    pub records: Records,
    /// The board's rows, then landed tasks that have left the task file and still want a verdict.
    pub rows: Vec<(Task, State)>,
    position: HashMap<TaskId, usize>,
    /// Positions in `rows`, under each state's name and `all`, `unreviewed` and `rejected`. Ready
    /// tasks are in the order in which they would start.
    groups: HashMap<&'static str, Vec<usize>>,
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
                    for task in store.changed_since(picture.revision)? {
                        picture.records.insert(task.clone(), store.record(&task)?);
                    }
                    picture
                }
                None => Self { listed, records: (*store.records()?).clone(), ..Self::default() },
            };
        picture.revision = revision;
        picture.arrange();
        Ok(Arc::new(picture))
    }

    fn arrange(&mut self) {
        let board = Board::new(&self.listed, &self.records);
        let is_same = self.rows.len() == board.rows.len()
            && self.rows.iter().zip(&board.rows).all(|((kept, _), (task, _))| kept == *task);
        if is_same {
            self.rows.iter_mut().zip(&board.rows).for_each(|((_, kept), (_, state))| kept.clone_from(state));
        } else {
            self.rows = board.rows.iter().map(|(task, state)| ((*task).clone(), state.clone())).collect();
            self.position = self.rows.iter().enumerate().map(|(at, (task, _))| (task.id.clone(), at)).collect();
        }
        self.groups = HashMap::from([("all", (0..self.rows.len()).collect())]);
        for (at, (_, state)) in self.rows.iter().enumerate() {
            self.groups.entry(state.into()).or_default().push(at);
        }
        self.groups.insert("ready", board.ready().iter().map(|task| self.position[&task.id]).collect());

        for (id, record) in &self.records {
            let (Some(review), Phase::Done { commit }) = (record.review, &record.phase) else { continue };
            let at = self.position.get(id).copied().unwrap_or_else(|| {
                self.rows.push((Task::new(id.clone(), id.as_str()), State::Done { commit: Some(commit.clone()) }));
                self.position.insert(id.clone(), self.rows.len() - 1);
                self.rows.len() - 1
            });
            self.groups.entry(if review == Review::Awaited { "unreviewed" } else { "rejected" }).or_default().push(at);
        }
        for group in ["unreviewed", "rejected"] {
            let order = |&at: &usize| (at.min(board.rows.len()), &self.rows[at].0.id);
            self.groups.entry(group).or_default().sort_by_key(order);
        }
    }

    pub fn group(&self, name: &str) -> &[usize] {
        self.groups.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn rows_in(&self, group: &str) -> impl ExactSizeIterator<Item = (&Task, &State)> + use<'_> {
        self.group(group).iter().map(|&at| (&self.rows[at].0, &self.rows[at].1))
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.position.get(id).copied()
    }

    pub fn title(&self, id: &TaskId) -> Option<String> {
        self.position(id.as_str()).map(|at| self.rows[at].0.title.clone())
    }

    pub fn find(&self, id: &str) -> Result<usize> {
        self.position(id).ok_or_else(|| {
            let ids = self.rows.iter().map(|(task, _)| task.id.as_str());
            Error::new(
                Code::UnknownTask,
                format!("there is no task `{id}`"),
                suggest(id, ids, "the list of tasks shows the ids"),
            )
        })
    }
}

/// Changes with the rules, the task files wherever they are read from, and the store's file. With no
/// store, what is done is read from the base.
pub(super) fn stamp(lp: &Loop) -> Result<String> {
    let store = lp.places.store().metadata().ok().map(|file| (file.ino(), file.created().ok()));
    let base = if store.is_none() { lp.repo.tip(&lp.refs.base())? } else { None };
    Ok(format!("{:?}", (&lp.rules, lp.tasks_stamp(), store, base)))
}
