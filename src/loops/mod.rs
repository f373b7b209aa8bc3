//! A loop as it stands on disk, whether or not it is running: its rules, task files, places and driver lock.

mod lock;
pub mod pack;
mod places;
mod prompts;
mod shelf;
mod task_files;

use std::collections::HashSet;
use std::path::Path;

pub use self::lock::DriverLock;
pub use self::places::Places;
pub use self::prompts::Prompt;
use self::prompts::Prompts;
use self::shelf::{Config, Shelf};
pub use self::task_files::Stamp;

use crate::config::{self, FILE_NAME, Settings};
use crate::error::{Code, Error, Result};
use crate::git::{Commit, Refs, Repo};
use crate::model::ids::{CommitId, digest};
use crate::model::text::{shell_word, suggest};
use crate::model::trailers;
use crate::process::doorbell;
use crate::store::Store;

pub struct Loop {
    pub repo: Repo,
    pub settings: Settings,
    /// `None` if none is configured or remembered, and HEAD is detached.
    pub source: Option<String>,
    pub refs: Refs,
    pub places: Places,
    pub prompts: Prompts,
    /// The config and the lock file as they were read, and the pack that they name.
    written: Config,
    /// A digest of the config, its pack and the prompts.
    pub rules: String,
    /// How to call nightloop for this loop, for hints.
    pub program: String,
}

/// The config that counts for loop `name`, or for the repository if none is named.
fn config_for(repo: &Repo, name: Option<&str>) -> Result<Config> {
    let checked_out = Shelf { repo, source: None }.config();
    let loops = checked_out.as_ref().map_or(&[][..], |config| &config.loops);
    let settings = loops.iter().find(|each| name.is_none_or(|name| each.name == name));
    let remembered = name
        .or(settings.map(|each| each.name.as_str()))
        .map(|name| repo.last_synced(&Refs::new(name)))
        .transpose()?
        .flatten();
    let source = match (settings.and_then(|each| each.source.clone()), remembered) {
        (Some(source), _) | (None, Some((source, _))) => Some(source),
        (None, None) if settings.is_none() => repo.any_source()?,
        (None, None) => None,
    };
    if source.is_none() || source == repo.current_branch()? {
        checked_out
    } else {
        Shelf { repo, source: source.as_deref() }.config()
    }
}

impl Loop {
    pub fn names(dir: &Path) -> Result<Vec<String>> {
        Ok(config_for(&Repo::discover(dir)?, None)?.loops.into_iter().map(|each| each.name).collect())
    }

    /// `name` may be left out if there is only one loop.
    pub fn open(dir: &Path, name: Option<&str>) -> Result<Self> {
        let repo = Repo::discover(dir)?;
        let mut written = config_for(&repo, name)?;
        let mut loops = std::mem::take(&mut written.loops);
        let names: Vec<String> = loops.iter().map(|each| each.name.clone()).collect();
        let choose = format!("add --loop with one of: {}", names.join(", "));
        let at = match name {
            None if names.len() == 1 => 0,
            None => return Err(Error::new(Code::Usage, format!("{FILE_NAME} has {} loops", names.len()), choose)),
            Some(name) => names.iter().position(|known| known == name).ok_or_else(|| {
                Error::new(
                    Code::Usage,
                    format!("{FILE_NAME} has no loop `{name}`"),
                    suggest(name, names.iter().map(String::as_str), &choose),
                )
            })?,
        };
        let settings = loops.swap_remove(at);
        let refs = Refs::new(&settings.name);
        let source =
            settings.source.clone().or(repo.last_synced(&refs)?.map(|(source, _)| source)).or(repo.current_branch()?);

        let shelf = Shelf { repo: &repo, source: source.as_deref() };
        let prompts = Prompts::read(&shelf, &settings.prompts, written.pack.as_ref())?;
        prompts.check(&shelf, &settings.prompts)?;
        let pack = written.pack.as_ref().map(|pack| pack.lock.commit.as_str());
        let rules = digest([written.text.as_str()].into_iter().chain(pack).chain(prompts.texts()));

        let program = if names.len() == 1 {
            "nightloop".into()
        } else {
            format!("nightloop --loop {}", shell_word(&settings.name))
        };
        Ok(Self {
            places: Places::new(&repo, &settings.name)?,
            rules,
            repo,
            settings,
            source,
            refs,
            prompts,
            written,
            program,
        })
    }

    fn shelf(&self) -> Shelf<'_> {
        Shelf { repo: &self.repo, source: self.source.as_deref() }
    }

    /// Whether the rules on disk are still those that this loop was opened with.
    pub fn rules_stand(&self) -> bool {
        let (shelf, Config { text, lock, pack, .. }) = (self.shelf(), &self.written);
        shelf.read(FILE_NAME, config::MAX_FILE_BYTES, Code::Config).is_ok_and(|now| now.as_ref() == Some(text))
            && (pack.is_none() || shelf.lock().is_ok_and(|now| now == *lock))
            && Prompts::read(&shelf, &self.settings.prompts, pack.as_ref()).is_ok_and(|now| now == self.prompts)
    }

    /// `None` if there is none on disk, as looking must leave nothing behind.
    pub fn store(&self) -> Result<Option<Store>> {
        let path = self.places.store();
        path.exists().then(|| Store::open(&path)).transpose()
    }

    /// Has a running driver look at the store and the task files again.
    pub fn wake_driver(&self) {
        doorbell::ring(&self.places.doorbell());
    }

    /// The source's name and its tip.
    pub fn source_tip(&self) -> Result<(&str, CommitId)> {
        let set_source = format!("set `source` in {FILE_NAME} to the branch that work should start from");
        let source = self.source.as_deref().ok_or_else(|| {
            Error::refused(
                "HEAD is detached, so there is no branch to start from",
                format!("check one out, or {set_source}"),
            )
        })?;
        if source == self.refs.base_branch() {
            return Err(Error::refused(
                format!("{source} is this loop's base, and cannot be its source"),
                format!("switch branch, or {set_source}"),
            ));
        }
        match self.repo.tip(&Refs::branch_ref(source))? {
            Some(tip) => Ok((source, tip)),
            None if self.repo.current_branch()?.as_deref() == Some(source) => Err(Error::refused(
                format!("the branch {source} has no commit yet"),
                "commit your files, or for an empty project: git commit --allow-empty -m Start",
            )),
            None => {
                let why = if self.settings.source.is_none() { ", remembered from this loop's first run," } else { "" };
                Err(Error::new(Code::Config, format!("the source `{source}`{why} is not a local branch"), set_source))
            }
        }
    }

    /// The commits that `base` has and none of `hidden` does, less those that a sync found promoted in another form.
    pub fn unpromoted(&self, base: &CommitId, hidden: &[&CommitId]) -> Result<Vec<Commit>> {
        self.not_named_as_promoted(&self.repo.commit_ids(&[base], hidden)?)
    }

    /// Those of `commits`, parents first, that none of them names as promoted. The others are never merges, and are
    /// not read: where work is promoted by squash, they are all that has ever landed.
    pub fn not_named_as_promoted(&self, commits: &[CommitId]) -> Result<Vec<Commit>> {
        let (mut named, mut left) = (HashSet::new(), Vec::new());
        for id in commits.iter().rev() {
            if !named.contains(id) {
                let commit = self.repo.commit(id)?;
                named.extend(trailers::promoted(&commit.message));
                left.push(commit);
            }
        }
        Ok(left.into_iter().rev().filter(|commit| !named.contains(&commit.id)).collect())
    }
}
