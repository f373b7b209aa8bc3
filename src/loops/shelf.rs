//! Reads a loop's files from where they count.

use std::path::PathBuf;

use super::pack::{self, Fetched};
use crate::agent::adapter;
use crate::config::{self, FILE_NAME, LOCK_NAME, Settings, Written};
use crate::error::{Code, Error, Mistake, Result};
use crate::files;
use crate::git::{Refs, Repo};
use crate::model::change::{SYMLINK, Version};

/// Rules and tasks come from the checkout, except that tracked ones come from the source's tip
/// while another branch is checked out.
pub struct Shelf<'a> {
    pub repo: &'a Repo,
    pub source: Option<&'a str>,
}

/// What is written for all of a repository's loops.
pub struct Config {
    pub text: String,
    pub lock: Option<String>,
    pub pack: Option<Fetched>,
    pub loops: Vec<Settings>,
}

impl Shelf<'_> {
    fn tracked(&self, branch: &str, path: &str) -> Result<Option<Version>> {
        let (Some(tip), Some(path)) = (self.repo.tip(branch)?, from_root(self.repo, path)) else { return Ok(None) };
        Ok(self.repo.entry(&self.repo.tree_of(&tip)?, &path)?.filter(|entry| entry.mode != SYMLINK))
    }

    /// The source's version of `path`, if that is the one that counts.
    pub fn at_source(&self, path: &str) -> Result<Option<Version>> {
        match self.source {
            Some(source) if self.is_away()? => self.tracked(&Refs::branch_ref(source), path),
            _ => Ok(None),
        }
    }

    /// Whether a branch other than the source is checked out.
    pub fn is_away(&self) -> Result<bool> {
        Ok(self.source.is_some() && self.repo.current_branch()?.as_deref() != self.source)
    }

    /// The file in the checkout may look right, when the mistake is in the source's version.
    pub fn placed(&self, path: &str, mut error: Error) -> Error {
        if let (Some(source), Ok(Some(_))) = (self.source, self.at_source(path)) {
            error.message += &format!(" (as committed on {source}, which counts while another branch is checked out)");
        }
        error
    }

    /// The repository's own version of a prompt. Where the source has the rules, one that only
    /// another branch tracks is that branch's affair.
    pub fn prompt(&self, path: &str) -> Result<Option<String>> {
        if self.at_source(FILE_NAME)?.is_some()
            && self.at_source(path)?.is_none()
            && self.tracked("HEAD", path)?.is_some()
        {
            return Ok(None);
        }
        self.read(path, config::MAX_FILE_BYTES, Code::Config)
    }

    pub fn read(&self, path: &str, limit: u64, code: Code) -> Result<Option<String>> {
        let too_large = || {
            Error::new(
                code,
                format!("{path} is larger than the limit of {}", bytesize::ByteSize(limit)),
                "split it, or remove what is finished",
            )
        };
        let bytes = match self.at_source(path)? {
            Some(entry) => Some(self.repo.blob(&entry.blob, limit)?.ok_or_else(too_large)?),
            None => {
                let read = files::read_up_to(&self.repo.checkout.join(path), limit + 1);
                files::if_there(read).map_err(|cause| {
                    Error::new(code, format!("cannot read {path}: {cause}"), "make it a readable text file")
                })?
            }
        };
        let Some(bytes) = bytes else { return Ok(None) };
        if bytes.len() as u64 > limit {
            return Err(too_large());
        }
        files::decode(&bytes).map(Some).map_err(|mistake| mistake.in_file(code, path))
    }

    pub fn config(&self) -> Result<Config> {
        let (text, written) = self.written()?;
        let lock = written.extends().map(|_| self.lock()).transpose()?.flatten();
        let pack = written.extends().map(|extends| pack::locked(self.repo, extends, lock.as_deref())).transpose()?;
        let defaults = pack.as_ref().map(Fetched::defaults).transpose()?.unwrap_or_default();
        let loops = written.loops(&defaults).and_then(|loops| {
            let mut agents = loops.iter().flat_map(Settings::agents);
            agents.try_for_each(|(_, agent)| adapter(&agent.program).check(agent))?;
            drop(agents);
            Ok(loops)
        });
        Ok(Config { text, lock, pack, loops: loops.map_err(|mistake| self.in_config(mistake))? })
    }

    pub fn written(&self) -> Result<(String, Written)> {
        let missing = || {
            let message = format!("there is no {FILE_NAME} in {}", self.repo.checkout.display());
            Error::new(Code::Config, message, "run `nightloop init`")
        };
        let text = self.read(FILE_NAME, config::MAX_FILE_BYTES, Code::Config)?.ok_or_else(missing)?;
        Written::parse(&text).map(|written| (text, written)).map_err(|mistake| self.in_config(mistake))
    }

    pub fn lock(&self) -> Result<Option<String>> {
        self.read(LOCK_NAME, config::MAX_FILE_BYTES, Code::Config)
    }

    fn in_config(&self, mistake: Mistake) -> Error {
        self.placed(FILE_NAME, mistake.in_file(Code::Config, FILE_NAME))
    }
}

/// `path` as git spells it, if it lies inside the checkout.
pub fn from_root(repo: &Repo, path: &str) -> Option<String> {
    let whole: PathBuf = repo.checkout.join(path).components().collect();
    let inside = whole.strip_prefix(&repo.checkout).ok()?.to_str()?;
    (!inside.is_empty() && inside.split('/').all(|part| part != "..")).then(|| inside.to_owned())
}
