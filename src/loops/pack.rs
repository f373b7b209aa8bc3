//! Fetches the pack that `extends` names, locks it to a commit, and keeps it for nights with no network.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::prompts;
use crate::config::{self, Extends, FILE_NAME, LOCK_NAME, Pack};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::git::pack::Borrowed;
use crate::model::ids::{CommitId, digest};
use crate::{files, yaml};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    pub git: String,
    pub rev: String,
    pub commit: CommitId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fetched {
    pub lock: Lock,
    /// The config and the prompts, by their paths in the pack.
    pub files: BTreeMap<String, String>,
}

impl Fetched {
    /// How a message names one of its files.
    pub fn place(&self, path: &str) -> String {
        format!("pack {}, {path}", self.lock.commit.short())
    }

    pub fn defaults(&self) -> Result<Pack> {
        let text = self.files.get(FILE_NAME).map_or("", String::as_str);
        Pack::parse(text).map_err(|mistake| mistake.in_file(Code::Config, &self.place(FILE_NAME)))
    }

    /// Writes the lock file into the checkout.
    fn lock_in(&self, repo: &Repo) -> Result<()> {
        let Lock { git, rev, commit } = &self.lock;
        let [git, rev] = [git, rev].map(|text| serde_json::Value::from(text.as_str()));
        let text =
            format!("# Written by `nightloop extends`. Commit it.\ngit: {git}\nrev: {rev}\ncommit: \"{commit}\"\n");
        files::write_durably(&repo.checkout.join(LOCK_NAME), text)
    }
}

/// With no commit, the pack as it was when this repository first asked for it.
fn kept_at(repo: &Repo, extends: &Extends, commit: Option<&CommitId>) -> PathBuf {
    let key = digest([extends.git.as_str(), &extends.rev, commit.map_or("", CommitId::as_str)]);
    repo.git_dir.join("nightloop/.packs").join(format!("{key}.json"))
}

/// The pack at the lock file's commit. A run writes nothing into the checkout, so until there is a
/// lock file the first commit that was fetched holds.
pub fn locked(repo: &Repo, extends: &Extends, lock: Option<&str>) -> Result<Fetched> {
    let lock = lock.map(yaml::parse::<Lock>).transpose().map_err(|mistake| Error {
        hint: "`nightloop extends --update` writes it again".into(),
        ..mistake.in_file(Code::Config, LOCK_NAME)
    })?;
    let commit = lock.filter(|lock| lock.git == extends.git && lock.rev == extends.rev).map(|lock| lock.commit);
    match files::read_note(&kept_at(repo, extends, commit.as_ref()))? {
        Some(fetched) => Ok(fetched),
        // Opening a loop is not async, and this happens once for each commit.
        None => std::thread::scope(|scope| {
            let (checkout, commit) = (&repo.checkout, commit.as_ref());
            let work =
                move || crate::runtime::block_on(async { fetch(&Repo::discover(checkout)?, extends, commit).await });
            scope.spawn(work).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }),
    }
}

/// The pack at `commit`, or else wherever its `rev` now points.
async fn fetch(repo: &Repo, extends: &Extends, commit: Option<&CommitId>) -> Result<Fetched> {
    let unreachable = |error: Error| {
        Error::new(
            Code::Config,
            format!("{FILE_NAME}: cannot fetch the pack that `extends` names: {error}"),
            "correct `git` and `rev`, or connect once; `nightloop extends --update` locks it anew",
        )
    };
    let clone = Borrowed::clone(&repo.checkout, &extends.git).await.map_err(unreachable)?;
    let found = clone.resolve(commit.map_or(extends.rev.as_str(), CommitId::as_str)).await.map_err(unreachable)?;
    let lock = Lock { git: extends.git.clone(), rev: extends.rev.clone(), commit: found };
    let mut fetched = Fetched { lock, files: BTreeMap::new() };
    for path in prompts::paths_in_a_pack().chain([FILE_NAME.to_owned()]) {
        if let Some(text) = clone.text(&fetched.lock.commit, &path, config::MAX_FILE_BYTES).await? {
            fetched.files.insert(path, text);
        }
    }
    if fetched.files.is_empty() {
        return Err(Error::new(
            Code::Config,
            format!("{FILE_NAME}: the pack has neither a {FILE_NAME} nor prompts at `{}`", extends.rev),
            format!("put its {FILE_NAME} at its root and its prompts in prompts/, or correct `extends`"),
        ));
    }
    fetched.defaults()?;
    for key in [Some(&fetched.lock.commit), commit] {
        files::write_durably(&kept_at(repo, extends, key), serde_json::to_vec(&fetched)?)?;
    }
    Ok(fetched)
}

/// Locks the checkout's pack. With `update` it is locked to wherever its `rev` now points, and otherwise where it is.
pub async fn lock(repo: &Repo, update: bool) -> Result<Lock> {
    let shelf = super::shelf::Shelf { repo, source: None };
    let (_, written) = shelf.written()?;
    let none =
        || Error::new(Code::Config, format!("{FILE_NAME} extends no pack"), "add `extends: {git: URL, rev: REV}`");
    let extends = written.extends().ok_or_else(none)?;
    let fetched =
        if update { fetch(repo, extends, None).await? } else { locked(repo, extends, shelf.lock()?.as_deref())? };
    fetched.lock_in(repo)?;
    Ok(fetched.lock)
}
