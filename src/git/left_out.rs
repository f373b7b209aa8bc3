//! What a session left that cannot be part of a commit. It is moved aside and named, never dropped.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::Worktree;
use super::checkout::{Checkout, Scan};
use super::command::records;
use super::worktree::{is_real_folder, submodule};
use crate::error::Result;
use crate::files;
use crate::model::ids::{CommitId, TreeId};
use crate::model::paths::dependency_folder;
use crate::model::text::listing;

pub(super) enum Why {
    Worktree,
    NewSubmodule,
    Repository,
    Special,
    Oversize(ByteSize),
    InSubmodule,
    Name,
    Hidden,
}

impl Why {
    fn words(&self) -> String {
        let words = match self {
            Self::Worktree => "A git worktree inside this one is a copy of the project, and cannot be part of a commit",
            Self::NewSubmodule => "Only a person can add a submodule. Take these out of `.gitmodules`, or ask",
            Self::Repository => "A folder with a `.git` of its own cannot be part of a commit",
            Self::Special => "A pipe or a socket cannot be part of a commit",
            Self::Oversize(limit) => {
                &format!("New and changed files may come to {limit} (`limits.added`). These were left out")
            }
            Self::InSubmodule => "Changes inside a submodule belong to another repository, and cannot land in this one",
            Self::Name => "Git takes these names for its own, and stores no file under them",
            Self::Hidden => "No change can be seen to files that are hidden, so run `git sparse-checkout disable`",
        };
        words.to_owned()
    }
}

impl Worktree<'_> {
    /// Takes out of `added` what git must not be given. `links` are the tree's submodules.
    pub(super) async fn leave_out(
        &self,
        given: &TreeId,
        links: &[(PathBuf, CommitId)],
        added: &mut Vec<PathBuf>,
        deleted: &[PathBuf],
    ) -> Result<Vec<(Why, Vec<PathBuf>)>> {
        let worktrees = take_folders(added, self.inner_worktrees());
        let submodules = self.new_submodules(given, added).await?;
        let submodules = take_folders(added, submodules);
        // Tidying removes these two, but a tree that is handed out is not tidied.
        let is_repository = |path: &Path| {
            self.is_handed_out && is_real_folder(&self.path.join(path)) && self.path.join(path).join(".git").exists()
        };
        let is_special = |path: &Path| {
            let found = self.path.join(path).symlink_metadata();
            found.is_ok_and(|found| !(found.is_file() || found.is_symlink() || found.is_dir()))
        };
        let mut repositories: Vec<PathBuf> = added.extract_if(.., |path| is_repository(path)).collect();
        // One in a tracked file's place is listed only as that file, changed or deleted.
        repositories.extend(deleted.iter().filter(|path| is_repository(path)).cloned());
        let limit = self.pool.fittings.most_added;
        Ok(vec![
            (Why::Worktree, worktrees),
            (Why::NewSubmodule, submodules),
            (Why::Repository, repositories),
            (Why::Special, added.extract_if(.., |path| is_special(path)).collect()),
            (Why::Oversize(ByteSize(limit)), take_oversize(&self.path, added, limit)),
            (Why::InSubmodule, self.changed_in_submodules(&self.root(), links).await?),
        ])
    }

    async fn new_submodules(&self, given: &TreeId, added: &[PathBuf]) -> Result<Vec<PathBuf>> {
        const LIST: &str = ".gitmodules";
        let mut new = Vec::new();
        if added.iter().any(|path| path == Path::new(LIST)) && self.path.join(LIST).is_file() {
            let list = ["config", "-z", "--file", LIST, "--get-regexp", r"^submodule\..*\.path$"];
            let listed = self.root().git(list).bytes_so_far().await?;
            for record in records(&listed).map(String::from_utf8_lossy) {
                let path = record.split_once('\n').map_or("", |(_key, path)| path);
                if added.iter().any(|file| file.starts_with(path))
                    && !path.is_empty()
                    && self.pool.repo.entry(given, path)?.is_none()
                {
                    new.push(path.into());
                }
            }
        }
        Ok(new)
    }

    /// From the tree's root.
    async fn changed_in_submodules(&self, outer: &Checkout<'_>, links: &[(PathBuf, CommitId)]) -> Result<Vec<PathBuf>> {
        let mut changed = Vec::new();
        for (path, _) in links {
            let folder = outer.tree.join(path);
            let from_root = folder.strip_prefix(&self.path).unwrap_or(&folder);
            if !is_real_folder(&folder) {
                changed.push(from_root.to_owned());
            } else if let Some((repo, template)) = submodule(outer, path).await? {
                let inner = self.inner(outer, path, &repo, &template);
                let Scan { modified, deleted, untracked, .. } = inner.scan().await?;
                let paths = modified.iter().chain(&deleted).chain(&untracked).map(|path| from_root.join(path));
                changed.extend(
                    paths.filter(|path| !self.survives(path) && dependency_folder(&path.to_string_lossy()).is_none()),
                );
                changed.extend(Box::pin(self.changed_in_submodules(&inner, &inner.gitlinks().await?)).await?);
            } else if !files::list(&folder)?.is_empty() {
                changed.push(from_root.to_owned());
            }
        }
        Ok(changed)
    }

    /// Says why the files are not saved and where they are, if there are any.
    pub(super) fn put_aside(&self, left_out: &[(Why, Vec<PathBuf>)], aside: &Path) -> Result<Option<String>> {
        let mut lines = Vec::new();
        for (why, paths) in left_out.iter().filter(|(_, paths)| !paths.is_empty()) {
            let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
            lines.push(format!("{}:\n{}", why.words(), listing(&names)));
            let there: Vec<_> = paths.iter().filter(|path| self.path.join(path).symlink_metadata().is_ok()).collect();
            if there.is_empty() {
                continue;
            }
            if self.is_handed_out {
                lines.push(format!("They are still in {}", self.path.display()));
            } else {
                there.iter().try_for_each(|path| files::rename(&self.path.join(path), &files::clear(aside, path)?))?;
                lines.push(format!("They are kept in {}", aside.display()));
            }
        }
        Ok((!lines.is_empty()).then(|| lines.join("\n")))
    }
}

/// Takes what lies in `folders` out of `paths`, and gives the folders that had any. The others are ignored or empty.
fn take_folders(paths: &mut Vec<PathBuf>, mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    folders.retain(|folder| paths.extract_if(.., |path| path.starts_with(folder)).count() > 0);
    folders
}

/// Takes the largest files out of `paths` until the rest fit in `limit`.
pub(super) fn take_oversize(tree: &Path, paths: &mut Vec<PathBuf>, limit: u64) -> Vec<PathBuf> {
    let mut sized: Vec<(u64, PathBuf)> =
        paths.drain(..).map(|path| (tree.join(&path).symlink_metadata().map_or(0, |file| file.len()), path)).collect();
    sized.sort_by_key(|(size, _)| Reverse(*size));
    let mut total = sized.iter().fold(0_u64, |total, (size, _)| total.saturating_add(*size));
    let mut oversize = Vec::new();
    for (size, path) in sized {
        if total > limit {
            total = total.saturating_sub(size);
            oversize.push(path);
        } else {
            paths.push(path);
        }
    }
    paths.sort();
    oversize
}
