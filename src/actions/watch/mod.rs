//! What a person can ask while they keep watching a loop. A [`Watch`] remembers each loop's board from
//! one look to the next, so that an answer costs what it shows, however many tasks there are.

pub mod feed;
pub mod graph;
pub mod inbox;
mod picture;
pub mod runs;
pub mod sessions;
pub mod tasks;

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;

pub(super) use self::picture::Picture;
use super::{Target, store_of};
use crate::error::{Code, Error, Result};
use crate::loops::{DriverLock, Loop};
use crate::model::event::Entry;
use crate::model::task::Task;
use crate::store::{Filter, Store};

const MAX_PAGE: u32 = 500;
const USUAL_PAGE: u32 = 50;

/// By loop. Its clones share what it remembers.
#[derive(Clone, Default)]
pub struct Watch {
    lists: Arc<Mutex<HashMap<String, (String, Listed)>>>,
    pictures: Arc<Mutex<HashMap<String, Arc<Picture>>>>,
}

pub type Listed = Arc<Vec<Task>>;

/// A loop as it stands.
pub struct Look {
    pub(super) lp: Loop,
    pub(super) store: Store,
    pub(super) driver: Option<i32>,
    pub(super) picture: Arc<Picture>,
}

impl Target {
    /// The loop's task files, which are read again only if they may have changed.
    pub fn listed(&self, lp: &Loop) -> Result<Listed> {
        // Taken before the files are read, so that a change meanwhile shows next time.
        let stamp = stamp(lp)?;
        let mut lists = self.watch.lists.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, listed)) = lists.get(&lp.settings.name).filter(|(read_at, _)| *read_at == stamp) {
            return Ok(listed.clone());
        }
        let listed = Arc::new(lp.tasks()?);
        lists.insert(lp.settings.name.clone(), (stamp, listed.clone()));
        Ok(listed)
    }

    pub async fn look(&self) -> Result<Look> {
        let lp = self.open()?;
        // Asked before the store is read, or a run that stopped in between would seem to have died.
        let driver = DriverLock::holder(&lp)?;
        let store = store_of(&lp).await?;
        let mut pictures = self.watch.pictures.lock().unwrap_or_else(PoisonError::into_inner);
        let picture = Picture::of(self.listed(&lp)?, &store, pictures.remove(&lp.settings.name))?;
        pictures.insert(lp.settings.name.clone(), picture.clone());
        Ok(Look { driver: driver.or(DriverLock::holder(&lp)?), lp, store, picture })
    }
}

/// Changes with the rules, the task files wherever they are read from, and the store's file. With no
/// store, what is done is read from the base.
fn stamp(lp: &Loop) -> Result<String> {
    let store = lp.places.store().metadata().ok().map(|file| (file.ino(), file.created().ok()));
    let base = if store.is_none() { lp.repo.tip(&lp.refs.base())? } else { None };
    Ok(format!("{:?}", (&lp.rules, lp.tasks_stamp(), store, base)))
}

/// Which part of a list is wanted. `cursor` is the `next` of the page before.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Page {
    pub limit: Option<u32>,
    pub cursor: Option<u32>,
}

impl Page {
    /// This page of the journal's entries of one kind, newest first, and the next one's cursor.
    fn entries(self, store: &Store, filter: Filter, kind: &str) -> Result<(Vec<Entry>, Option<i64>)> {
        let limit = self.limit()?;
        let mut entries = store.all(&filter.kinds(&[kind]).before(self.cursor.map(i64::from)).newest(limit + 1))?;
        let has_more = entries.len() > limit as usize;
        entries.truncate(limit as usize);
        let next = entries.last().filter(|_| has_more).map(|last| last.seq);
        Ok((entries, next))
    }

    fn limit(self) -> Result<u32> {
        match self.limit.unwrap_or(USUAL_PAGE) {
            limit @ 1..=MAX_PAGE => Ok(limit),
            limit => Err(Error::new(
                Code::Usage,
                format!("a page cannot hold {limit} rows"),
                format!("give a `limit` from 1 to {MAX_PAGE}, and pass each page's `next` as `cursor`"),
            )),
        }
    }

    /// This page of `all`, and the next one's cursor.
    fn of<T>(self, all: &[T]) -> Result<(&[T], Option<usize>)> {
        let start = (self.cursor.unwrap_or(0) as usize).min(all.len());
        let end = (start + self.limit()? as usize).min(all.len());
        Ok((&all[start..end], (end < all.len()).then_some(end)))
    }
}
