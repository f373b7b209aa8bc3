//! Reads tasks' records. There is one for every task that the loop has ever had, so most readers ask for a few.

use rusqlite::{OptionalExtension, Params};

use super::Store;
use crate::error::Result;
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::{Phase, Record, Records, Review};
use crate::model::task::Task;

/// For a longer list, one pass over all the records is quicker than a look-up for each task.
const MOST_LOOK_UPS: usize = 5000;
const WITH_IDS: &str = "id IN (SELECT value FROM json_each(?))";
/// As the index `tasks_by_review` has it.
const REVIEW: &str = "iif(json_valid(record), record ->> 'review', NULL)";

impl Store {
    pub fn record(&self, task: &TaskId) -> Result<Record> {
        let mut query = self.db.prepare_cached("SELECT record FROM tasks WHERE id = ?")?;
        let json: Option<String> = query.query_row([task.as_str()], |row| row.get(0)).optional()?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
    }

    /// A task to which nothing has happened has none.
    pub fn records_of<'a>(&self, tasks: impl IntoIterator<Item = &'a TaskId>) -> Result<Records> {
        let tasks: Vec<&TaskId> = tasks.into_iter().collect();
        let query = format!("SELECT id, NULL, record FROM tasks WHERE {WITH_IDS}");
        self.collect(&query, [serde_json::to_string(&tasks)?], tasks.len())
    }

    pub fn all_records(&self) -> Result<Records> {
        self.collect("SELECT id, NULL, record FROM tasks", [], self.count()?)
    }

    /// What a board of `listed` needs: their records, and those of the tasks that the driver filed. A listed task
    /// that is done may have nothing but its commit.
    pub fn outline(&self, listed: &[Task]) -> Result<Records> {
        let all = "SELECT id, done, record FROM tasks";
        if listed.len() > MOST_LOOK_UPS {
            return self.collect(all, [], self.count()?);
        }
        let ids = serde_json::to_string(&listed.iter().map(|task| &task.id).collect::<Vec<_>>())?;
        self.collect(&format!("{all} WHERE done IS NULL UNION ALL {all} WHERE {WITH_IDS}"), [ids], listed.len())
    }

    /// The records that have changed since `revision`.
    pub fn changed_since(&self, revision: i64) -> Result<Records> {
        let changed = "SELECT task FROM events NOT INDEXED WHERE seq > ?";
        self.collect(&format!("SELECT id, NULL, record FROM tasks WHERE id IN ({changed})"), [revision], 0)
    }

    /// The tasks that are done with a commit, by id.
    pub fn landed(&self) -> Result<Vec<(TaskId, CommitId)>> {
        let mut landed = Vec::new();
        self.each_record("SELECT id, done, record FROM tasks ORDER BY id", [], |task, record| {
            if let Phase::Done { commit } = record.phase {
                landed.push((task, commit));
            }
        })?;
        Ok(landed)
    }

    /// The landed tasks whose review stands so, by id.
    pub fn with_review(&self, review: Review) -> Result<Vec<TaskId>> {
        let mut query = self.db.prepare(&format!("SELECT id FROM tasks WHERE {REVIEW} = ? ->> '$' ORDER BY id"))?;
        let ids = query.query_map([serde_json::to_string(&review)?], |row| row.get::<_, String>(0).map(TaskId::new))?;
        Ok(ids.collect::<Result<_, _>>()?)
    }

    /// Fails if any cannot be read.
    pub(super) fn check_records(&self, condition: &str) -> Result<()> {
        self.each_record(&format!("SELECT id, NULL, record FROM tasks WHERE {condition}"), [], |_, _| {})
    }

    fn count(&self) -> Result<usize> {
        Ok(self.db.query_row("SELECT count(*) FROM tasks", [], |row| row.get::<_, u32>(0))? as usize)
    }

    fn collect(&self, query: &str, values: impl Params, expected: usize) -> Result<Records> {
        let mut records = Records::with_capacity(expected);
        self.each_record(query, values, |task, record| _ = records.insert(task, record))?;
        Ok(records)
    }

    /// `query` gives an id, a commit and a record. Where there is a commit, the record is not read.
    fn each_record(&self, query: &str, values: impl Params, mut visit: impl FnMut(TaskId, Record)) -> Result<()> {
        let mut query = self.db.prepare_cached(query)?;
        let mut rows = query.query(values)?;
        while let Some(row) = rows.next()? {
            let record = match row.get::<_, Option<String>>(1)? {
                Some(commit) => Record { phase: Phase::Done { commit: CommitId::new(commit) }, ..Record::default() },
                None => serde_json::from_str(&row.get::<_, String>(2)?)?,
            };
            visit(TaskId::new(row.get::<_, String>(0)?), record);
        }
        Ok(())
    }
}
