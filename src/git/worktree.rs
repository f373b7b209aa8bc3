//! One worktree, and its reset between attempts.
//!
//! A reset wipes all but the tracked files, the `cache` paths and what `setup` made. It must never
//! be called on a tree that holds unsaved work; the driver's note of the session in it says so.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::checkout::{Checkout, Scan};
use super::installed::Installed;
use super::template::Template;
use super::tidy::{Tidied, tidy};
use super::{Pool, Repo};

use crate::error::{Code, Error, Result};
use crate::files;
use crate::model::ids::{CommitId, TreeId, digest};
use crate::process::environment::Variables;
use crate::process::sandbox::Wrapper;

pub struct Worktree<'a> {
    pub(super) pool: &'a Pool<'a>,
    pub name: String,
    pub path: PathBuf,
    /// Writable by whatever runs in the tree, and emptied by each reset.
    pub tmp: PathBuf,
    /// A person is working in it, so a snapshot removes and moves nothing.
    pub is_handed_out: bool,
    /// The driver's own files about this tree, out of every sandbox's reach.
    pub(super) meta: PathBuf,
    pub(super) git_sandbox: Wrapper,
    /// Whether the driver's git directory has been made from this run's settings.
    pub(super) is_renewed: bool,
    pub(super) git_fence: Option<Vec<PathBuf>>,
    pub(super) env: Variables,
    pub(super) installed: Installed,
    /// How the files differ from the index, if nothing has run here since the last look.
    pub(super) scanned: Option<Scan>,
    /// The tree that the index has, if that is known.
    pub(super) indexed: Option<TreeId>,
}

impl Worktree<'_> {
    pub(super) fn root(&self) -> Checkout<'_> {
        Checkout {
            repo: self.pool.repo,
            template: &self.pool.fittings.template,
            sandbox: &self.git_sandbox,
            fence: self.git_fence.as_deref(),
            env: &self.env,
            tree: self.path.clone(),
            git_dir: self.meta.join("git/root"),
        }
    }

    /// Brings the files to `tree`, with a fresh `.git` whose HEAD is `head`.
    pub async fn reset(&mut self, head: &CommitId, tree: &TreeId) -> Result<()> {
        let scanned = self.scanned.take();
        let is_indexed = self.indexed.take().as_ref() == Some(tree);
        if !self.root().index().exists() || self.fill(&self.root(), head, tree, scanned, is_indexed).await.is_err() {
            // Whatever state an agent or a crash left, starting from nothing gets past it.
            self.empty()?;
            let begun = Instant::now();
            self.fill(&self.root(), head, tree, Some(Scan::default()), false).await?;
            self.pool.filled_in.set(begun.elapsed());
        }
        for path in &self.pool.fittings.copies {
            let source = self.pool.fittings.copies_from.join(path);
            // Links are followed, so that what lies here never leads back to the checkout.
            if source.is_file() && self.pool.repo.entry(tree, &path.to_string_lossy())?.is_none() {
                files::copy_with_time(&source, &files::clear(&self.path, path)?)?;
            }
        }
        self.make_empty_folders()?;
        files::list(&self.tmp)?.iter().try_for_each(|path| files::remove(path))?;
        (self.scanned, self.indexed, self.is_renewed) = (Some(Scan::default()), Some(tree.clone()), true);
        Ok(())
    }

    /// Does the slow half of the next reset now. If it fails, that reset does it again.
    pub async fn look_over(&mut self) {
        if self.scanned.is_none() && self.root().index().exists() {
            let look = async { self.survey(&self.root(), &self.root().gitlinks().await?).await };
            self.scanned = look.await.ok();
        }
    }

    /// To be called before anything else runs in the tree.
    pub fn lend(&mut self) {
        self.scanned = None;
    }

    /// Makes the tree's own `.git` anew, with HEAD at `head` and the files as they are staged.
    pub fn set_head(&self, head: &CommitId) -> Result<()> {
        self.pool.fittings.template.write_for_tenant(&self.path.join(".git"), head, &self.root().index())
    }

    /// Undoes changes to tracked files, and leaves what was built.
    pub async fn restore_tracked(&mut self, tree: &TreeId) -> Result<Scan> {
        self.restore(&self.root(), tree).await
    }

    async fn restore(&self, checkout: &Checkout<'_>, tree: &TreeId) -> Result<Scan> {
        let scan = checkout.scan().await?;
        if scan.tracked_files_differ() {
            checkout.switch(tree, true).await?;
            checkout.template.write_for_tenant(&checkout.tree.join(".git"), &checkout.head()?, &checkout.index())?;
        }
        for (path, commit) in checkout.gitlinks().await? {
            let Some((repo, template)) = submodule(checkout, &path).await? else { continue };
            let inner = self.inner(checkout, &path, &repo, &template);
            if !is_real_folder(&inner.tree) {
                files::make_dir(&files::clear(&checkout.tree, &path)?)?;
            }
            Box::pin(self.restore(&inner, &repo.tree_of(&commit)?)).await?;
        }
        Ok(scan)
    }

    /// Looks at a tree that something has run in. `links` are its submodules.
    pub(super) async fn survey(&self, checkout: &Checkout<'_>, links: &[(PathBuf, CommitId)]) -> Result<Scan> {
        // Git looks while the folders are read here, and looks again in the rare case that this mattered.
        let (scan, tidied) = tokio::join!(biased; checkout.scan(), async { self.tidy(checkout, links) });
        if tidied?.uncovered { checkout.scan().await } else { scan }
    }

    pub(super) fn tidy(&self, checkout: &Checkout<'_>, links: &[(PathBuf, CommitId)]) -> Result<Tidied> {
        if self.is_handed_out {
            return Ok(Tidied::default());
        }
        tidy(&checkout.tree, &|path| {
            self.survives(path.strip_prefix(&self.path).unwrap_or(path))
                || links.iter().any(|(link, _)| checkout.tree.join(link) == path)
        })
    }

    fn empty(&mut self) -> Result<()> {
        self.note_installed(Installed::default())?;
        files::remove(&self.root().git_dir)?;
        files::remove(&self.meta.join("git/modules"))?;
        files::remove(&self.path)
    }

    async fn fill(
        &self,
        checkout: &Checkout<'_>,
        head: &CommitId,
        tree: &TreeId,
        scanned: Option<Scan>,
        is_indexed: bool,
    ) -> Result<()> {
        checkout.renew(head, scanned.is_some() && checkout.index().exists() && self.is_renewed)?;
        let old_links = checkout.gitlinks().await?;
        let scan = match scanned {
            Some(scan) => scan,
            None => self.survey(checkout, &old_links).await?,
        };
        for stray in scan.strays() {
            let path = checkout.tree.join(stray);
            self.wipe(&path)?;
            let _ = path
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != checkout.tree)
                .try_for_each(std::fs::remove_dir);
        }
        if !is_indexed || scan.tracked_files_differ() {
            checkout.switch(tree, scan.tracked_files_differ()).await?;
        }
        checkout.template.write_for_tenant(&checkout.tree.join(".git"), head, &checkout.index())?;

        let links = checkout.gitlinks().await?;
        for (path, _) in old_links.iter().filter(|(old, _)| links.iter().all(|(path, _)| path != old)) {
            // Git leaves the files of a submodule that is gone, and they would pass for new work.
            files::clear(&checkout.tree, path)?;
            checkout.switch(tree, true).await?;
        }
        for (path, commit) in links {
            let Some((repo, template)) = submodule(checkout, &path).await? else {
                files::make_dir(&files::clear(&checkout.tree, &path)?)?;
                continue;
            };
            if !repo.has_object(commit.as_str())? {
                return Err(Error::new(
                    Code::Git,
                    format!("the submodule {} lacks commit {}", path.display(), commit.short()),
                    "run `git submodule update --init --recursive` in your checkout",
                ));
            }
            let inner = self.inner(checkout, &path, &repo, &template);
            if !inner.index().exists() || !is_real_folder(&inner.tree) {
                files::clear(&checkout.tree, &path)?;
            }
            Box::pin(self.fill(&inner, &commit, &repo.tree_of(&commit)?, None, false)).await?;
        }
        Ok(())
    }

    pub(super) fn inner<'c>(
        &'c self,
        outer: &Checkout<'_>,
        path: &Path,
        repo: &'c Repo,
        template: &'c Template,
    ) -> Checkout<'c> {
        let tree = outer.tree.join(path);
        let git_dir = self.meta.join("git/modules").join(&digest([tree.as_os_str().as_encoded_bytes()])[..16]);
        Checkout {
            repo,
            template,
            sandbox: &self.git_sandbox,
            fence: self.git_fence.as_deref(),
            env: &self.env,
            tree,
            git_dir,
        }
    }

    /// Whether `path`, from the tree's root, outlives a reset.
    pub(super) fn survives(&self, path: &Path) -> bool {
        let made = |path: &Path| self.installed.made.contains(path.to_string_lossy().trim_end_matches('/'));
        self.pool.cache.has(&path.to_string_lossy()) || path.ancestors().any(made)
    }

    fn wipe(&self, path: &Path) -> Result<()> {
        let path: PathBuf = path.components().collect();
        if self.survives(path.strip_prefix(&self.path).unwrap_or(&path)) {
            return Ok(());
        }
        match is_real_folder(&path).then(|| files::list(&path)) {
            // Something further down may be cached.
            Some(Ok(entries)) if entries.iter().try_for_each(|entry| self.wipe(entry)).is_ok() => {
                drop(std::fs::remove_dir(&path))
            }
            _ => files::remove(&path)?,
        }
        Ok(())
    }

    /// Moves the whole tree out of the pool, for when its work could not be saved.
    pub fn set_aside(&mut self, to: &Path) -> Result<()> {
        files::rename(&self.path, to)?;
        self.scanned = None;
        self.empty()?;
        files::make_dir(&self.path)
    }
}

pub(super) fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// The user's copy of a submodule. One that they have not checked out stays empty here too.
pub(super) async fn submodule(outer: &Checkout<'_>, path: &Path) -> Result<Option<(Repo, Template)>> {
    let theirs = outer.repo.checkout.join(path);
    if !theirs.join(".git").exists() {
        return Ok(None);
    }
    let repo = Repo::discover(&theirs)?;
    let template = Template::of(&repo).await?;
    Ok(Some((repo, template)))
}
