//! Sessions a page at a time, and the transcript of one.

use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Look, Page};
use crate::actions::show::{AttemptRow, ReviewRow, attempts};
use crate::agent::transcript::{self, Place, Window};
use crate::error::{Doing, Error, Result};
use crate::files;
use crate::model::ids::TaskId;
use crate::model::record::Phase;
use crate::model::usage::Usage;
use crate::store::Filter;

pub(super) const SESSION_LOG: &str = "session.log";

#[derive(Debug, Default, Deserialize)]
pub struct Which {
    pub task: Option<TaskId>,
    pub run: Option<i64>,
}

#[derive(Debug, Serialize)]
pub struct Sessions {
    /// Newest first.
    pub sessions: Vec<Session>,
    pub next: Option<i64>,
}

#[derive(Debug, Serialize)]
pub struct Session {
    pub task: TaskId,
    /// Null if the task has left the task file.
    pub title: Option<String>,
    /// A running driver has the attempt in hand, with the agent or at the gates.
    pub live: bool,
    /// While the agent is at work, the usage is what it has reported so far.
    #[serde(flatten)]
    pub attempt: AttemptRow,
    /// The names in `logs` that a transcript can be read from.
    pub files: Vec<String>,
    /// When the last of those was written to.
    pub last_output: Option<Timestamp>,
}

impl Look {
    pub fn sessions(&self, which: Which, page: Page) -> Result<Sessions> {
        let filter = Filter { task: which.task, run: which.run, after: 0 };
        let (starts, next) = page.entries(&self.store, filter, "attempt_started")?;
        let named = starts.iter().filter_map(|start| start.event.task().zip(start.event.attempt()));
        Ok(Sessions {
            sessions: named.map(|(task, attempt)| self.session(task.as_str(), attempt)).collect::<Result<_>>()?,
            next,
        })
    }

    pub fn session(&self, id: &str, number: u32) -> Result<Session> {
        let task = TaskId::new(id);
        // An id that the journal has is safe in a path.
        let Some(mut attempt) = attempts(&self.lp, &self.store, &task)?.remove(&number) else {
            self.find(id)?;
            let hint = format!("`{} show {id}` lists its attempts", self.lp.program);
            return Err(Error::refused(format!("`{id}` has no attempt {number}"), hint));
        };
        if let (None, Some(started)) = (attempt.seconds, attempt.started) {
            attempt.usage = usage_so_far(&attempt.logs.join(SESSION_LOG), started);
        }
        let logs = readable(&attempt.logs)?;

        Ok(Session {
            title: self.picture.title(&task),
            last_output: logs.iter().filter_map(|path| written(path)).max(),
            files: logs.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect(),
            live: self.is_live(&task, number)?,
            task,
            attempt,
        })
    }

    pub(super) fn is_live(&self, task: &TaskId, attempt: u32) -> Result<bool> {
        Ok(self.driver.is_some() && self.store.record(task)?.phase == Phase::Running { attempt })
    }

    /// `file` is one of the session's `files`; with none, what the agent printed.
    pub fn transcript(&self, id: &str, number: u32, file: Option<&str>, place: Place) -> Result<Window> {
        let (session, name) = (self.session(id, number)?, file.unwrap_or(SESSION_LOG));
        if !session.files.iter().any(|known| known == name) {
            if session.live && file.is_none() {
                return Ok(Window::default());
            }
            let hint = match session.files.join(", ") {
                none if none.is_empty() => "it has no logs; `nightloop gc` removes old ones".into(),
                names => format!("it has: {names}"),
            };
            return Err(Error::refused(format!("attempt {number} of `{id}` has no log `{name}`"), hint));
        }
        let review = session.attempt.reviews.iter().rfind(|review| ReviewRow::log(review.about_tests) == name);
        let agent =
            review.map(|review| &review.agent).or(session.attempt.agent.as_ref().filter(|_| name == SESSION_LOG));
        let cli = agent.and_then(|label| label.split(' ').next()?.parse().ok());
        let (path, growing) = (session.attempt.logs.join(name), session.live && name.ends_with(".log"));
        File::open(&path).and_then(|log| transcript::read(log, cli, place, growing)).doing("read", &path)
    }
}

/// What the driver has noted beside the log of a session that has not ended. A note that is just being
/// written counts as none, as does one that an earlier session left.
pub(super) fn usage_so_far(log: &Path, started: Timestamp) -> Usage {
    let note = Some(log.with_extension("usage.json")).filter(|note| written(note) >= Some(started));
    note.and_then(|note| serde_json::from_slice(&std::fs::read(note).ok()?).ok()).unwrap_or_default()
}

fn written(path: &Path) -> Option<Timestamp> {
    path.metadata().and_then(|file| file.modified()).ok()?.try_into().ok()
}

fn readable(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_text = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "log" || ending == "md");
    Ok(files::list(folder)?.into_iter().filter(is_text).collect())
}
