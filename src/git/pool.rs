//! A loop's worktrees: made once, and used again and again.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::fittings::Fittings;
use super::{Repo, Worktree};

use crate::error::{Doing, Result};
use crate::files;
use crate::model::paths::PathSet;
use crate::process::environment::Variables;
use crate::process::landlock::start_fenced;
use crate::process::policy::{Access, Policy};
use crate::process::sandbox::Sandbox;

/// What a loop's worktrees have in common.
pub struct Pool<'a> {
    pub(super) repo: &'a Repo,
    pub fittings: Fittings,
    pub(super) cache: PathSet,
    dir: &'a Path,
    sandbox: Sandbox,
    policy: Policy,
    env: Variables,

    pub(super) filled_in: Cell<Duration>,
}

impl<'a> Pool<'a> {
    /// `policy` and `env` are for git itself.
    pub fn new(
        repo: &'a Repo,
        fittings: Fittings,
        dir: &'a Path,
        sandbox: Sandbox,
        policy: Policy,
        env: Variables,
    ) -> Self {
        Self {
            repo,
            cache: PathSet::known(&fittings.cache),
            fittings,
            dir,
            sandbox,
            policy,
            env,
            filled_in: Cell::default(),
        }
    }

    /// How long the last worktree made from nothing took to fill.
    pub fn time_to_fill(&self) -> Duration {
        self.filled_in.get()
    }

    /// The names of the worktrees in `dir`.
    pub fn names(dir: &Path) -> Result<Vec<String>> {
        let metas = files::list(&dir.join(".meta"))?;
        Ok(metas.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect())
    }

    /// The folder for the driver's notes on a worktree.
    pub fn meta(dir: &Path, name: &str) -> PathBuf {
        dir.join(".meta").join(name)
    }

    /// Deletes a worktree outright.
    pub fn discard(dir: &Path, name: &str) -> Result<()> {
        let meta = Self::meta(dir, name);
        remove_old_tmp(&meta)?;
        // The index goes first: without it, whatever is left of the tree is never trusted again.
        [meta.join("git"), dir.join(name), meta].iter().try_for_each(|path| files::remove(path))
    }

    pub fn open(&'a self, name: &str) -> Result<Worktree<'a>> {
        let (path, meta) = (self.dir.join(name), Self::meta(self.dir, name));
        [&path, &meta.join("git")].into_iter().try_for_each(|folder| files::make_dir(folder))?;
        remove_old_tmp(&meta)?;
        let tmp = files::scratch()?.keep();
        std::os::unix::fs::symlink(&tmp, meta.join("tmp")).doing("link to", &tmp)?;
        let writable = vec![path.clone(), meta.join("git"), tmp.clone()];
        let git_sandbox = self.sandbox.wrapper(&self.policy.clone().with(Access::Write, &writable));
        let git_fence = start_fenced(&writable, || ())
            .is_ok()
            .then(|| [writable, vec![self.repo.git_dir.join("objects")]].concat());
        let mut env = self.env.clone();
        env.insert("TMPDIR".into(), tmp.clone().into());
        let installed = files::read_note(&meta.join("installed.json"))?
            .filter(|_| self.fittings.setup.is_some())
            .unwrap_or_default();
        Ok(Worktree {
            pool: self,
            name: name.to_owned(),
            path,
            tmp,
            is_handed_out: false,
            meta,
            git_sandbox,
            git_fence,
            is_renewed: false,
            env,
            installed,
            scanned: None,
            indexed: None,
        })
    }
}

fn remove_old_tmp(meta: &Path) -> Result<()> {
    let link = meta.join("tmp");
    // After a reboot the name may be someone else's, and then it is not ours to remove.
    let is_ours = |path: &PathBuf| {
        path.symlink_metadata()
            .is_ok_and(|found| std::os::unix::fs::MetadataExt::uid(&found) == rustix::process::geteuid().as_raw())
    };
    link.read_link().ok().filter(is_ours).into_iter().chain([link.clone()]).try_for_each(|path| files::remove(&path))
}

impl Drop for Worktree<'_> {
    fn drop(&mut self) {
        let _ = remove_old_tmp(&self.meta);
    }
}
