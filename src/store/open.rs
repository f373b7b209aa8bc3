//! Opens a store, brings its format up to date, and sets a damaged one aside.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use super::{Filter, Store, damaged};
use crate::error::{Code, Error, Result};
use crate::files;

const MIGRATIONS: &[&str] = &[include_str!("../../state/0001.sql"), include_str!("../../state/0002.sql")];

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        files::make_parent(path)?;
        // SQLite would take an empty file for a new store, and delete the log. The log is measured
        // first, as a store that is being created has its first page before it has a log.
        let size = |ending| companion(path, ending).metadata().map(|file| file.len()).ok();
        if size("-wal") > Some(0) && size("") == Some(0) {
            return Err(damaged("it is empty, and its write-ahead log is not"));
        }
        let db = Connection::open(path)?;
        // Closing folds the log into the main file, which must wait until that is known to be sound.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, size("-wal") > Some(0))?;
        Self::prepare(db)
    }

    /// For looking at a loop that has no store, without leaving one behind.
    pub fn in_memory() -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?)
    }

    /// Opens the store after checking it. A damaged one is moved to the path that is returned, and
    /// an empty one takes its place. The caller must hold the driver lock.
    pub fn open_or_replace(path: &Path, checks_journal: bool) -> Result<(Self, Option<PathBuf>)> {
        let light = || Self::open(path).and_then(|store| store.check_records("done IS NULL").map(|()| store));
        match if checks_journal { Self::open_checked(path) } else { light() } {
            Err(error) if error.code == Code::StoreDamaged => {
                let aside =
                    path.with_added_extension(format!("damaged-{}", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")));
                // The main file goes last: a log left without it would be replayed into the new store.
                for ending in ["-wal", "-shm", ""] {
                    let [from, to] = [path, &aside].map(|path| companion(path, ending));
                    if from.exists() {
                        files::rename(&from, &to)?;
                    }
                }
                Ok((Self::open(path)?, Some(aside)))
            }
            other => Ok((other?, None)),
        }
    }

    fn open_checked(path: &Path) -> Result<Self> {
        let store = Self::open(path)?;
        let verdict: String = store.db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(damaged(verdict));
        }
        // SQLite checks its own structure, and not what the rows hold.
        store.check_records("TRUE")?;
        store.each_entry(&Filter::default(), |_| Ok(()))?;
        store.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        Ok(store)
    }

    fn prepare(mut db: Connection) -> Result<Self> {
        db.busy_timeout(Duration::from_secs(30))?;
        db.pragma_update(None, "synchronous", "FULL")?;
        // On macOS a plain sync leaves the data in the drive's cache.
        db.pragma_update(None, "fullfsync", true)?;
        let format = |db: &Connection| {
            db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|format| format as usize)
        };
        let found = format(&db)?;
        if found > MIGRATIONS.len() {
            return Err(Error::refused(
                format!(
                    "the loop's store has format {found}, and this nightloop knows formats up to {}",
                    MIGRATIONS.len()
                ),
                "upgrade nightloop",
            ));
        }
        if found < MIGRATIONS.len() {
            db.pragma_update(None, "journal_mode", "WAL")?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Asked again under the write lock, as another process may have got here first.
            for migration in MIGRATIONS.iter().skip(format(&transaction)?) {
                transaction.execute_batch(migration)?;
            }
            transaction.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
            transaction.commit()?;
        }
        Ok(Self { db, appended: 0.into() })
    }
}

fn companion(store: &Path, ending: &str) -> PathBuf {
    let mut name = store.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
