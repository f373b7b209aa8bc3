//! Reads the journal.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::{Params, ToSql, params_from_iter};

use super::{Store, damaged};
use crate::error::Result;
use crate::model::event::Entry;
use crate::model::ids::TaskId;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub task: Option<TaskId>,
    pub run: Option<i64>,
    /// Only entries with a greater `seq`.
    pub after: i64,
}

/// A [`Filter`], and which of its entries are wanted.
#[derive(Clone, Debug, Default)]
pub struct Query<'a> {
    filter: Filter,
    /// Any kind, if there is none.
    kinds: &'a [&'a str],
    before: Option<i64>,
    newest_first: bool,
    limit: Option<u32>,
}

impl Query<'_> {
    pub fn oldest(self, limit: u32) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// The last `limit`, newest first.
    pub fn newest(self, limit: u32) -> Self {
        Self { limit: Some(limit), newest_first: true, ..self }
    }

    /// Only entries with a smaller `seq`.
    pub fn before(self, seq: Option<i64>) -> Self {
        Self { before: seq, ..self }
    }
}

impl Filter {
    pub fn kinds<'a>(self, kinds: &'a [&'a str]) -> Query<'a> {
        Query { filter: self, kinds, ..Query::default() }
    }

    pub fn task(task: &TaskId) -> Self {
        Self { task: Some(task.clone()), ..Self::default() }
    }

    pub fn run(run: i64) -> Self {
        Self { run: Some(run), ..Self::default() }
    }

    pub fn after(after: i64) -> Self {
        Self { after, ..Self::default() }
    }
}

impl Store {
    /// Passes each matching entry to `visit`, oldest first, holding one at a time.
    pub fn each_entry(&self, filter: &Filter, visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.each(&Query { filter: filter.clone(), ..Query::default() }, visit)
    }

    pub fn each(&self, query: &Query, visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let Query { filter, kinds, before, newest_first, limit } = query;
        let (task, before) = (filter.task.as_ref().map(TaskId::as_str), before.unwrap_or(i64::MAX));
        let mut clauses = "seq > ? AND seq < ?".to_owned();
        let mut values: Vec<&dyn ToSql> = vec![&filter.after, &before];
        let columns: [(&str, Vec<&dyn ToSql>); 3] = [
            ("task", task.iter().map(|task| task as _).collect()),
            ("run", filter.run.iter().map(|run| run as _).collect()),
            ("kind", kinds.iter().map(|kind| kind as _).collect()),
        ];
        for (at, (column, wanted)) in columns.into_iter().filter(|(_, wanted)| !wanted.is_empty()).enumerate() {
            // The first is the narrowest. A plus keeps SQLite from using the index of another.
            let plus = if at == 0 { "" } else { "+" };
            clauses += &format!(" AND {plus}{column} IN ({})", vec!["?"; wanted.len()].join(", "));
            values.extend(wanted);
        }
        let (order, limit) = (if *newest_first { "DESC" } else { "ASC" }, limit.map_or(-1, i64::from));
        values.push(&limit);
        self.select(&format!("{clauses} ORDER BY seq {order} LIMIT ?"), params_from_iter(values), visit)
    }

    pub fn all(&self, query: &Query) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.each(query, |entry| {
            entries.push(entry);
            Ok(())
        })?;
        Ok(entries)
    }

    /// How many entries of each kind a run has.
    pub fn kinds_in(&self, run: i64) -> Result<BTreeMap<String, i64>> {
        let mut query = self.db.prepare_cached("SELECT kind, count(*) FROM events WHERE run = ? GROUP BY +kind")?;
        Ok(query.query_map([run], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
    }

    pub fn entries(&self, filter: &Filter) -> Result<Vec<Entry>> {
        self.all(&Query { filter: filter.clone(), ..Query::default() })
    }

    /// The newest entry of any of these kinds.
    pub fn latest(&self, kinds: &[&str]) -> Result<Option<Entry>> {
        let mut latest: Option<Entry> = None;
        for kind in kinds {
            let after = latest.as_ref().map_or(0, |entry| entry.seq);
            self.select("kind = ? AND seq > ? ORDER BY seq DESC LIMIT 1", (kind, after), |entry| {
                latest = Some(entry);
                Ok(())
            })?;
        }
        Ok(latest)
    }

    /// Grows with every change.
    pub fn revision(&self) -> Result<i64> {
        Ok(self.db.query_row("SELECT coalesce(max(seq), 0) FROM events", [], |row| row.get(0))?)
    }

    fn select(&self, condition: &str, values: impl Params, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let mut query = self.db.prepare_cached(&format!("SELECT seq, at, run, body FROM events WHERE {condition}"))?;
        let mut rows = query.query(values)?;
        while let Some(row) = rows.next()? {
            let event = serde_json::from_str(&row.get::<_, String>(3)?)?;
            visit(Entry { seq: row.get(0)?, at: timestamp(row.get(1)?)?, run: row.get(2)?, event })?;
        }
        Ok(())
    }
}

pub(super) fn timestamp(milliseconds: i64) -> Result<Timestamp> {
    Timestamp::from_millisecond(milliseconds).map_err(damaged)
}
