//! Questions about the repository, answered in this process by libgit2. Nothing here writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use git2::{ErrorCode, Oid, Repository, Sort};

use super::Repo;
use crate::error::{Code, Error, Result};
use crate::model::change::{Change, FOLDER, Version};
use crate::model::ids::{BlobId, CommitId, TreeId};

/// Larger files are not searched for secrets, conflict markers or tests.
pub const MAX_TEXT_BYTES: u64 = 4 << 20;

pub struct Reader(Repository);

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: CommitId,
    pub tree: TreeId,
    pub parents: Vec<CommitId>,
    pub message: String,
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Self::new(Code::Git, format!("cannot read the repository: {}", error.message()), "check it with `git fsck`")
    }
}

/// `None` for "not there", which must not be mistaken for "could not look".
fn optional<T>(result: Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.code(), ErrorCode::NotFound | ErrorCode::InvalidSpec) => Ok(None),
        other => Ok(Some(other?)),
    }
}

impl Reader {
    /// The repository around `dir`, with its checkout (none if bare) and its shared git directory.
    pub fn discover(dir: &Path) -> Result<Option<(Self, Option<PathBuf>, PathBuf)>> {
        let found = optional(Repository::discover(dir))?;
        Ok(found.map(|repository| {
            let (checkout, git_dir) = (repository.workdir().map(Path::to_owned), repository.commondir().to_owned());
            (Self(repository), checkout, git_dir)
        }))
    }
}

impl Repo {
    fn oid(&self, id: &str) -> Result<Oid> {
        Ok(Oid::from_str_ext(id, self.reader.0.object_format())?)
    }

    pub fn object_format(&self) -> &'static str {
        self.reader.0.object_format().str()
    }

    /// What a ref points at, whatever kind of object that is.
    pub(super) fn target(&self, name: &str) -> Result<Option<String>> {
        Ok(optional(self.reader.0.refname_to_id(name))?.map(|id| id.to_string()))
    }

    pub fn tip(&self, name: &str) -> Result<Option<CommitId>> {
        Ok(self.target(name)?.map(CommitId::new))
    }

    /// The refs under `prefix`, by the rest of their names.
    pub fn refs_under(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let mut found = Vec::new();
        for reference in self.reader.0.references_glob(&format!("{prefix}*"))? {
            let reference = reference?;
            if let (Some(rest), Some(id)) =
                (String::from_utf8_lossy(reference.name_bytes()).strip_prefix(prefix), reference.target())
            {
                found.push((rest.to_owned(), CommitId::new(id.to_string())));
            }
        }
        found.sort();
        Ok(found)
    }

    /// `None` while HEAD is detached. The branch may have no commit yet.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let head = self.reader.0.find_reference("HEAD")?;
        Ok(head.symbolic_target()?.and_then(|name| name.strip_prefix("refs/heads/")).map(str::to_owned))
    }

    /// Where the branch with this full name is checked out: in the main checkout or a linked worktree.
    pub fn checked_out_at(&self, name: &str) -> Result<Option<String>> {
        Ok(self.checkouts()?.remove(name))
    }

    /// The same for every branch that is checked out.
    pub fn checkouts(&self) -> Result<BTreeMap<String, String>> {
        let linked = crate::files::list(&self.git_dir.join("worktrees"))?;
        // Opening a repository costs more than all the rest, so the one that is open is used where it can be.
        let is_main = !self.reader.0.is_worktree();
        let others: Vec<Repository> = linked
            .iter()
            .chain((!is_main).then_some(&self.git_dir))
            .filter_map(|folder| optional(Repository::open(folder)).transpose())
            .collect::<Result<_>>()?;
        let mut checkouts = BTreeMap::new();
        for repository in others.iter().chain(is_main.then_some(&self.reader.0)) {
            if let Some(checkout) = repository.workdir()
                && let Some(branch) = repository.find_reference("HEAD")?.symbolic_target()?
            {
                checkouts.insert(branch.to_owned(), checkout.components().as_path().display().to_string());
            }
        }
        Ok(checkouts)
    }

    pub fn has_object(&self, id: &str) -> Result<bool> {
        Ok(optional(self.reader.0.odb()?.read_header(self.oid(id)?))?.is_some())
    }

    /// `None` if `git gc` has taken it since it was noted.
    pub fn present(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        Ok(self.has_object(commit.as_str())?.then(|| commit.clone()))
    }

    pub fn commit(&self, id: &CommitId) -> Result<Commit> {
        let commit = self.reader.0.find_commit(self.oid(id.as_str())?)?;
        Ok(Commit {
            id: id.clone(),
            tree: TreeId::new(commit.tree_id().to_string()),
            parents: commit.parent_ids().map(|parent| CommitId::new(parent.to_string())).collect(),
            message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
        })
    }

    pub fn tree_of(&self, id: &CommitId) -> Result<TreeId> {
        Ok(self.commit(id)?.tree)
    }

    /// A commit counts as its own ancestor.
    pub fn is_ancestor(&self, old: &CommitId, new: &CommitId) -> Result<bool> {
        Ok(old == new || self.reader.0.graph_descendant_of(self.oid(new.as_str())?, self.oid(old.as_str())?)?)
    }

    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        let base = optional(self.reader.0.merge_base(self.oid(one.as_str())?, self.oid(other.as_str())?))?;
        Ok(base.map(|id| CommitId::new(id.to_string())))
    }

    /// The commits that `tip` reaches and none of `hidden` does, parents first.
    pub fn commits(&self, tip: &CommitId, hidden: &[&CommitId]) -> Result<Vec<Commit>> {
        self.commit_ids(&[tip], hidden)?.iter().map(|id| self.commit(id)).collect()
    }

    /// The same for several tips. With a commit graph, no commit has to be read.
    pub fn commit_ids(&self, tips: &[&CommitId], hidden: &[&CommitId]) -> Result<Vec<CommitId>> {
        let mut walk = self.reader.0.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
        for tip in tips {
            walk.push(self.oid(tip.as_str())?)?;
        }
        for commit in hidden {
            walk.hide(self.oid(commit.as_str())?)?;
        }
        walk.map(|id| Ok(CommitId::new(id?.to_string()))).collect()
    }

    /// The file, link or folder at `path`.
    pub fn entry(&self, tree: &TreeId, path: &str) -> Result<Option<Version>> {
        self.entry_at(tree, Path::new(path))
    }

    pub(super) fn entry_at(&self, tree: &TreeId, path: &Path) -> Result<Option<Version>> {
        let entry = optional(self.reader.0.find_tree(self.oid(tree.as_str())?)?.get_path(path))?;
        Ok(entry.map(|entry| Version { mode: entry.filemode(), blob: BlobId::new(entry.id().to_string()) }))
    }

    /// `None` if it is larger than `limit`.
    pub fn blob(&self, id: &BlobId, limit: u64) -> Result<Option<Vec<u8>>> {
        let id = self.oid(id.as_str())?;
        if self.reader.0.odb()?.read_header(id)?.0 as u64 > limit {
            return Ok(None);
        }
        Ok(Some(self.reader.0.find_blob(id)?.content().to_owned()))
    }

    /// Empty for what is absent, a submodule, or too large to search.
    pub fn text_of(&self, version: Option<&Version>) -> Result<String> {
        let Some(version) = version.filter(|version| version.mode != crate::model::change::GITLINK) else {
            return Ok(String::new());
        };
        Ok(String::from_utf8_lossy(&self.blob(&version.blob, MAX_TEXT_BYTES)?.unwrap_or_default()).into_owned())
    }

    /// Folders that are the same on both sides are not entered, so this costs what changed.
    pub fn changes(&self, before: &TreeId, after: &TreeId) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let mut folders = vec![(Vec::new(), [Some(self.oid(before.as_str())?), Some(self.oid(after.as_str())?)])];
        while let Some((prefix, trees)) = folders.pop() {
            let mut entries: BTreeMap<Vec<u8>, [Option<(i32, Oid)>; 2]> = BTreeMap::new();
            for (side, tree) in trees.into_iter().enumerate().filter(|_| trees[0] != trees[1]) {
                let Some(tree) = tree else { continue };
                for entry in &self.reader.0.find_tree(tree)? {
                    entries.entry(entry.name_bytes().to_owned()).or_default()[side] =
                        Some((entry.filemode(), entry.id()));
                }
            }
            for (name, sides) in entries.into_iter().filter(|(_, sides)| sides[0] != sides[1]) {
                let raw_path = [&prefix[..], &name].concat();
                let inner = sides.map(|side| side.filter(|(mode, _)| *mode == FOLDER).map(|(_, id)| id));
                let [before, after] = sides.map(|side| {
                    side.filter(|(mode, _)| *mode != FOLDER)
                        .map(|(mode, id)| Version { mode, blob: BlobId::new(id.to_string()) })
                });
                if inner != [None, None] {
                    folders.push(([&raw_path[..], b"/"].concat(), inner));
                }
                if before != after {
                    changes.push(Change {
                        path: String::from_utf8_lossy(&raw_path).into_owned(),
                        raw_path,
                        before,
                        after,
                    });
                }
            }
        }
        changes.sort_by(|a, b| a.raw_path.cmp(&b.raw_path));
        Ok(changes)
    }
}
