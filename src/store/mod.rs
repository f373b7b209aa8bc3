//! One SQLite file a loop: the journal, and each task's record. A change and its event are one
//! transaction, synced to disk before it counts.

mod claims;
mod journal;
mod open;
mod records;
mod requests;
mod runners;

use std::cell::Cell;

use rusqlite::{Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior, params};

pub use self::journal::Filter;
pub use self::requests::{Admission, Receipt, revision_conflict};
use crate::error::{Code, Error, Result};
use crate::model::event::{Entry, Event};
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::{Phase, Record};

pub struct Store {
    db: Connection,

    /// How many events have been appended through this connection.
    appended: Cell<i64>,
}

impl Store {
    /// Appends `events` and applies them to their tasks, all or none. An event that does not fit
    /// its task's state is refused, which is what lets only one of two racers claim a task.
    pub fn append(&self, run: Option<i64>, events: Vec<Event>) -> Result<Vec<Entry>> {
        self.append_if(Admission::default(), run, events)
    }

    pub fn append_if(&self, admission: Admission, run: Option<i64>, events: Vec<Event>) -> Result<Vec<Entry>> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        self.admit(admission)?;
        let at = crate::clock::now().as_millisecond();
        let mut entries = Vec::new();

        for event in events {
            let kind: &str = (&event).into();
            if let Some(task) = event.task() {
                let mut record = self.record(task)?;
                record.apply(&event).map_err(|_| {
                    Error::refused(
                        format!("task `{task}` changed meanwhile, so `{kind}` no longer applies to it"),
                        "look at it with `nightloop show`, then try again",
                    )
                })?;
                self.db.prepare_cached("REPLACE INTO tasks VALUES (?, ?, ?, ?)")?.execute(params![
                    task.as_str(),
                    done_commit(&record),
                    record.claim().is_some(),
                    serde_json::to_string(&record)?
                ])?;
            }
            if let Event::Landed { commit, .. } | Event::DoneByHand { commit, .. } | Event::Reverted { commit, .. } =
                &event
            {
                self.set_known_base(commit)?;
            }
            let row = params![at, run, kind, event.task().map(TaskId::as_str), serde_json::to_string(&event)?];
            let seq = self.db.prepare_cached("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)")?.insert(row)?;
            entries.push(Entry { seq, at: journal::timestamp(at)?, run, event });
        }
        transaction.commit()?;
        self.appended.update(|count| count + entries.len() as i64);

        Ok(entries)
    }

    /// The last commit of the base whose trailers the records are known to agree with.
    pub fn known_base(&self) -> Result<Option<CommitId>> {
        let value = self.db.query_row("SELECT value FROM facts WHERE name = 'base'", [], |row| row.get::<_, String>(0));
        Ok(value.optional()?.map(CommitId::new))
    }

    pub fn set_known_base(&self, commit: &CommitId) -> Result<()> {
        self.db.execute("REPLACE INTO facts VALUES ('base', ?)", [commit.as_str()])?;
        Ok(())
    }
}

fn done_commit(record: &Record) -> Option<&str> {
    match (&record.phase, &record.filed) {
        (Phase::Done { commit }, None) => Some(commit.as_str()),
        _ => None,
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match (&error, error.sqlite_error_code()) {
            (rusqlite::Error::Utf8Error(..), _) | (_, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) => {
                damaged(error)
            }
            _ => Self::new(
                Code::Store,
                format!("cannot use the loop's store: {error}"),
                "check the free space and permissions of the repository's git directory, then try again",
            ),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        damaged(error)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::StoreDamaged,
        format!("the loop's store is damaged: {cause}"),
        "`nightloop run` sets it aside and rebuilds what is done from git",
    )
}
