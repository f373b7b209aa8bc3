//! A loop's task files, read in place.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;

use super::Loop;
use super::shelf::from_root;
use crate::config::FILE_NAME;
use crate::error::{Code, Error, Result};
use crate::model::ids::CommitId;
use crate::model::record::Records;
use crate::model::standing::standing;
use crate::model::task::Task;

use crate::tasks::{self, Fault, Landed, Message, Source, split_tag};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stamp {
    files: Vec<Option<(u64, u64, i64, i64)>>,
    source: Option<CommitId>,
}

impl Loop {
    pub fn tasks(&self) -> Result<Vec<Task>> {
        let source = |name: &str| {
            self.task_source(name)?.ok_or_else(|| {
                Error::new(
                    Code::TaskFile,
                    format!("the task file {} does not exist", split_tag(name).0),
                    format!("create it, or correct its name in {FILE_NAME}"),
                )
            })
        };
        let sources = self.task_file_names().map(source).collect::<Result<Vec<_>>>()?;
        let cache = self.places.state.join("tasks.cache");
        tasks::read_cached(&sources, &|| self.landed(), &|| self.era(), &cache).map_err(|fault: Fault| {
            let name = fault.file.clone();
            self.shelf().placed(split_tag(&name).0, fault.into())
        })
    }

    /// Differs whenever [`Self::landed`] may.
    fn era(&self) -> String {
        let kinds = ["landed", "done_by_hand", "done_found", "reverted", "reopened", "task_filed"];
        let last = self.store().ok().flatten().and_then(|store| store.latest(&kinds).ok()?);
        format!("{:?}", (last.map(|entry| (entry.seq, entry.at)), self.repo.tip(&self.refs.base()).ok()))
    }

    /// Differs whenever [`Self::tasks`] may.
    pub fn tasks_stamp(&self) -> Stamp {
        let of = |path| {
            let file = std::fs::metadata(self.repo.checkout.join(path)).ok()?;
            Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
        };
        let is_away = self.shelf().is_away().unwrap_or(true);
        let source = is_away.then(|| self.source_tip().ok().map(|(_, tip)| tip)).flatten();
        Stamp { files: self.task_file_names().map(|name| of(split_tag(name).0)).collect(), source }
    }

    /// From the store or, if that is lost or damaged, from the base's trailers.
    pub fn landed(&self) -> Result<Vec<Landed>> {
        let stored = self.store().ok().flatten().and_then(|store| store.landed().ok());
        let done = match (stored.filter(|landed| !landed.is_empty()), self.repo.tip(&self.refs.base())?) {
            (Some(landed), _) => landed,
            (None, Some(base)) => {
                let commits = self.repo.commits(&base, &[])?;
                let messages = commits.iter().map(|commit| (&commit.id, commit.message.as_str()));
                let landed = standing(messages, &self.settings.name, &Records::new()).landed;
                landed.into_iter().map(|(id, (_, commit))| (id, commit)).collect()
            }
            (None, None) => Vec::new(),
        };
        let mut messages = HashMap::new();
        let read = |commit: &_| self.repo.commit(commit).ok().map(|commit| Rc::new(Message::new(&commit.message)));
        let landed = |(id, commit)| Landed { id, message: messages.entry(commit).or_insert_with_key(read).clone() };
        let mut landed: Vec<Landed> = done.into_iter().map(landed).collect();
        landed.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(landed)
    }

    /// As the config has them, with the file of intents last.
    pub fn task_file_names(&self) -> impl Iterator<Item = &str> {
        self.settings.tasks.iter().chain(&self.settings.intents).map(String::as_str)
    }

    /// The version of a task file that counts, if there is one.
    pub fn task_source(&self, name: &str) -> Result<Option<Source>> {
        let text = self.shelf().read(split_tag(name).0, tasks::MAX_FILE_BYTES, Code::TaskFile)?;
        Ok(text.map(|text| self.source_from(name, text)))
    }

    pub fn source_from(&self, name: &str, text: String) -> Source {
        Source { name: name.to_owned(), text, intents: self.settings.intents.as_deref() == Some(name) }
    }

    /// The branch whose version of a task file counts, if the checkout's does not.
    pub fn task_file_branch(&self, name: &str) -> Result<Option<&str>> {
        Ok(self.shelf().at_source(split_tag(name).0)?.and(self.source.as_deref()))
    }

    /// The paths, from the repository's root, of those that are inside it.
    pub fn task_files_inside(&self) -> Vec<String> {
        self.task_file_names().filter_map(|name| from_root(&self.repo, split_tag(name).0)).collect()
    }
}
