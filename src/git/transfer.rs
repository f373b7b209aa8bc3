//! Moves objects between the user's repository and a node's cache, as packs: the body of a bundle,
//! with no refs that could be taken from it.
//!
//! A cache has no refs either. Every pack reaches it whole or not at all, so a commit that it has
//! comes with all its history and files.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Seek;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use super::Repo;
use super::command::{Git, records};
use crate::error::{Code, Doing, Error, Result};
use crate::model::change::GITLINK;
use crate::model::ids::{CommitId, TreeId};
use crate::{file_lock, files};

const PIECE_BYTES: u64 = 64 << 10;
/// Git looks into every pack for an object that it lacks.
const MAX_PACKS: usize = 40;

/// A pack that git is writing.
pub struct Packing<'a> {
    git: Git<'a>,
    child: Option<Child>,
}

impl Packing<'_> {
    /// `None` once the whole pack has been given.
    pub async fn next_piece(&mut self) -> Result<Option<Vec<u8>>> {
        let mut piece = Vec::new();
        if let Some(output) = self.child.as_mut().and_then(|child| child.stdout.as_mut()) {
            output.take(PIECE_BYTES).read_to_end(&mut piece).await.doing("read from", "git")?;
        }
        let Some(child) = self.child.take_if(|_| piece.is_empty()) else {
            return Ok(Some(piece).filter(|piece| !piece.is_empty()));
        };
        let output = child.wait_with_output().await.doing("wait for", "git")?;
        if output.status.success() { Ok(None) } else { Err(self.git.answer_from(output).error()) }
    }
}

impl Repo {
    /// Opens the cache at `dir`, which several jobs may be making at once.
    pub async fn cache(dir: &Path, object_format: &str) -> Result<Self> {
        if !dir.exists() {
            files::make_parent(dir)?;
            let draft = tempfile::tempdir_in(dir.parent().unwrap_or(dir)).doing("create", dir)?;
            Git::new(draft.path(), ["init", "--quiet", "--template=", "--object-format", object_format]).run().await?;
            files::rename(draft.path(), dir).or_else(|error| if dir.exists() { Ok(()) } else { Err(error) })?;
        }
        Self::discover(dir)
    }

    pub fn pack_count(&self) -> Result<usize> {
        let listed = files::list(&self.git_dir.join("objects/pack"))?;
        Ok(listed.iter().filter(|path| path.extension().is_some_and(|ending| ending == "idx")).count())
    }

    async fn packing(&self, options: &[&str], input: &[u8]) -> Result<Packing<'_>> {
        let git = self.git(["pack-objects", "--quiet", "--stdout", "--delta-base-offset"]).args(options);
        let mut child = git.start(Stdio::piped())?;
        if let Some(mut stdin) = child.stdin.take() {
            // Git reads all of this before it writes. If it stops reading, its exit code says why.
            let _ = stdin.write_all(input).await;
        }
        Ok(Packing { git, child: Some(child) })
    }

    /// All that `wanted` leads to and `had` does not.
    pub async fn pack_history(&self, wanted: &[String], had: &[String]) -> Result<Packing<'_>> {
        let lines = wanted.iter().map(|id| format!("{id}\n")).chain(had.iter().map(|id| format!("^{id}\n")));
        self.packing(&["--revs", "--thin"], lines.collect::<String>().as_bytes()).await
    }

    /// What someone who has `had` needs to have `tree` too.
    pub async fn pack_tree(&self, tree: &TreeId, had: &TreeId) -> Result<Packing<'_>> {
        // The dash offers a tree's objects as bases for deltas, and the paths say which to try.
        let mut input = format!("-{had}\n").into_bytes();
        for (path, id) in self.objects_since(had, tree)? {
            let name = path.split(|&byte| byte == b'\n').next().unwrap_or_default();
            input.extend([id.as_bytes(), b" ", name, b"\n"].concat());
        }
        self.packing(&[], &input).await
    }

    /// The files and folders of `tree` that differ from `before`, by path.
    fn objects_since(&self, before: &TreeId, tree: &TreeId) -> Result<BTreeMap<Vec<u8>, String>> {
        let mut objects = BTreeMap::from([(Vec::new(), tree.to_string())]);
        for change in self.changes(before, tree)? {
            for path in Path::new(OsStr::from_bytes(&change.raw_path)).ancestors() {
                if objects.contains_key(path.as_os_str().as_bytes()) {
                    break;
                }
                if let Some(entry) = self.entry_at(tree, path)?.filter(|entry| entry.mode != GITLINK) {
                    objects.insert(path.as_os_str().as_bytes().to_owned(), entry.blob.to_string());
                }
            }
        }
        Ok(objects)
    }

    /// Adds the driver's pack to a cache.
    pub async fn take_history(&self, mut pack: File) -> Result<()> {
        pack.rewind().doing("read", "a pack")?;
        self.git(["index-pack", "--stdin", "--fix-thin"]).input_file(pack).run().await?;
        if self.pack_count()? > MAX_PACKS
            && let Some(_alone) = file_lock::try_take(&self.git_dir.join("repack.lock"))?
        {
            // Unlike other kinds of repack, this keeps what no ref leads to.
            self.git(["repack", "-q", "-d", "-n", "--geometric=2"]).run().await?;
        }
        Ok(())
    }

    /// Takes in a worker's pack, which is said to hold what `tree` has and `given` lacks. Git hashes
    /// each object again, and refuses one that is malformed or has a path such as `.git` or `..`.
    pub async fn take_tree(&self, mut pack: File, tree: &TreeId, given: &TreeId) -> Result<()> {
        pack.rewind().doing("read", "a pack")?;
        self.git(["unpack-objects", "-q", "--strict"]).input_file(pack).run().await?;
        let is_id = tree.as_str().len() == given.as_str().len()
            && tree.as_str().bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let mut is_whole = is_id && self.has_object(tree.as_str())?;
        for id in if is_whole { self.objects_since(given, tree)? } else { BTreeMap::new() }.values() {
            is_whole &= self.has_object(id)?;
        }
        if is_whole { Ok(()) } else { Err(Error::new(Code::Git, "the work came with objects missing", "run again")) }
    }

    /// What keeps this repository from being worked on without its disk, if anything does.
    pub async fn cannot_travel(&self, source: &CommitId) -> Result<Option<String>> {
        if self.is_partial().await? {
            return Ok(Some("is a partial clone".into()));
        }
        let lfs = ["grep", "-qE", "^[^#]*[[:space:]]filter=lfs", source.as_str(), "--", ":(glob)**/.gitattributes"];
        if self.git(lfs).answer().await?.yes_or_no()? {
            return Ok(Some("uses Git LFS".into()));
        }
        let folders = self.git(["ls-tree", "-r", "-d", "-z", source.as_str()]).bytes().await?;
        let submodule = records(&folders)
            .filter_map(|record| record.strip_prefix(b"160000 ")?.splitn(2, |&byte| byte == b'\t').nth(1))
            .map(|path| Path::new(OsStr::from_bytes(path)))
            .find(|path| self.checkout.join(path).join(".git").exists());
        Ok(submodule.map(|path| format!("has the submodule {} checked out", path.display())))
    }
}
