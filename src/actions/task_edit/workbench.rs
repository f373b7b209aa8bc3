//! A loop's task files as the checkout has them, and the saving of changes to them.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use similar::TextDiff;
use tokio_util::sync::CancellationToken;

use super::NewTask;
use crate::error::{Code, Doing, Error, Result};
use crate::file_lock::FileLock;
use crate::loops::Loop;
use crate::model::ids::TaskId;
use crate::model::task::Task;
use crate::model::text::{one_line, suggest};
use crate::tasks::write::{self, Rewrite};
use crate::tasks::{MAX_FILE_BYTES, Source, split_tag};
use crate::{file_lock, files};

pub struct Workbench<'a> {
    pub lp: &'a Loop,
    pub sources: Vec<Source>,
    /// Each source's bytes; `None` where the checkout has no such file.
    saved: Vec<Option<Vec<u8>>>,
    _lock: Option<FileLock>,
}

fn bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    let read = files::read_up_to(path, MAX_FILE_BYTES + 1);
    files::if_there(read).doing("read", path)
}

impl<'a> Workbench<'a> {
    /// Waits for any other change to the repository's task files, which its loops may share.
    pub async fn open(lp: &'a Loop, cancel: Option<&CancellationToken>) -> Result<Self> {
        let path = lp.places.state.with_file_name("task-files.lock");
        let lock = file_lock::take_unless(&path, cancel.unwrap_or(&CancellationToken::new())).await?;
        Ok(Self { _lock: Some(lock), ..Self::look(lp)? })
    }

    /// With no lock, to show what a change would do.
    pub fn look(lp: &'a Loop) -> Result<Self> {
        let mut bench = Self { lp, sources: Vec::new(), saved: Vec::new(), _lock: None };
        for name in lp.task_file_names() {
            let saved = bytes(&lp.repo.checkout.join(split_tag(name).0))?;
            bench.sources.push(match &saved {
                Some(saved) if saved.len() as u64 <= MAX_FILE_BYTES => {
                    lp.source_from(name, files::decode(saved).map_err(|mistake| mistake.in_file(Code::TaskFile, name))?)
                }
                _ => lp.task_source(name)?.unwrap_or_else(|| lp.source_from(name, String::new())),
            });
            bench.saved.push(saved);
        }
        Ok(bench)
    }

    pub fn name(&self, file: usize) -> String {
        self.sources[file].name.clone()
    }

    fn path(&self, file: usize) -> PathBuf {
        self.lp.repo.checkout.join(split_tag(&self.sources[file].name).0)
    }

    pub fn saved(&self, file: usize) -> &[u8] {
        self.saved[file].as_deref().unwrap_or_default()
    }

    /// The task file called `name`, or else the first. The file of intents is never chosen.
    pub fn choose(&self, name: Option<&str>) -> Result<usize> {
        let (Some(name), names) = (name, &self.lp.settings.tasks) else { return Ok(0) };
        let typed = fs::canonicalize(name).ok();
        let is_same = |file: &usize| typed.is_some() && fs::canonicalize(self.path(*file)).ok() == typed;
        let found = names.iter().position(|known| known == name.trim_start_matches("./"));
        found.or_else(|| (0..names.len()).find(is_same)).ok_or_else(|| {
            let hint = suggest(name, names.iter().map(String::as_str), &format!("use one of: {}", names.join(", ")));
            Error::new(Code::Usage, format!("{} is not one of the loop's task files", one_line(name, 200)), hint)
        })
    }

    /// As they are written, in files that may be empty.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        write::written(&self.sources, &|| self.lp.landed())
    }

    /// The ids of the file's last tasks, if they have the titles of `new`.
    pub fn ending_with(&self, file: usize, new: &[NewTask]) -> Result<Option<Vec<TaskId>>> {
        let mut tasks = self.tasks()?;
        tasks.retain(|task| task.file.as_ref() == Some(&self.sources[file].name));
        let last = tasks.split_off(tasks.len().saturating_sub(new.len()));
        let is_same =
            last.iter().map(|task| task.title.clone()).eq(new.iter().map(|it| one_line(&it.title, usize::MAX)));
        Ok(is_same.then(|| last.into_iter().map(|task| task.id).collect()))
    }

    /// Why a change to the file does not count yet.
    pub fn note(&self, file: usize) -> Result<Option<String>> {
        Ok(self.lp.task_file_branch(&self.sources[file].name)?.map(|source| {
            format!(
                "This does not count yet: while another branch is checked out, the loop reads {} as it is committed \
                on {source}. Commit the change and bring it to {source}.",
                self.name(file)
            )
        }))
    }

    pub fn diff(&self, rewrite: &Rewrite) -> String {
        let Source { name, text, .. } = &self.sources[rewrite.file];
        let new = rewrite.applied_to(text);
        let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(text, &new);
        diff.unified_diff().header(name, name).to_string()
    }

    pub fn save(&self, rewrite: &Rewrite) -> Result<()> {
        self.save_all(std::slice::from_ref(rewrite))
    }

    /// Tags of one file are saved together.
    pub fn save_all(&self, rewrites: &[Rewrite]) -> Result<()> {
        let mut by_path: IndexMap<PathBuf, Rewrite> = IndexMap::new();
        for rewrite in rewrites {
            by_path
                .entry(self.path(rewrite.file))
                .and_modify(|first| first.join(rewrite))
                .or_insert_with(|| rewrite.clone());
        }
        for (path, rewrite) in by_path {
            let name = self.name(rewrite.file);
            if let (None, Some(source)) = (&self.saved[rewrite.file], self.lp.task_file_branch(&name)?) {
                let message = format!("{name} is on {source}, and not on the branch that is checked out");
                return Err(Error::refused(message, format!("check out {source}, then try again")));
            }
            replace(&path, self.saved[rewrite.file].as_deref(), &rewrite.apply(self.saved(rewrite.file)))?;
        }
        self.lp.wake_driver();
        Ok(())
    }
}

/// Readers see the old content or the new. A link stays a link, and the file keeps its mode and owner.
fn replace(path: &Path, old: Option<&[u8]>, new: &[u8]) -> Result<()> {
    let real = match files::if_there(fs::canonicalize(path)).doing("find", path)? {
        Some(real) => real,
        None => fs::read_link(path).map_or_else(|_| path.to_owned(), |target| path.with_file_name("").join(target)),
    };
    let found = files::if_there(real.metadata()).doing("inspect", path)?;
    if found.as_ref().is_some_and(|found| found.permissions().readonly() || !found.is_file()) {
        return Err(Error::refused(
            format!("{} is not a writable file", path.display()),
            "make it one, then try again",
        ));
    }
    files::make_parent(&real)?;
    let mut builder = tempfile::Builder::new();
    let builder = builder.permissions(Permissions::from_mode(if found.is_some() { 0o600 } else { 0o666 }));
    let mut draft = builder.tempfile_in(real.parent().unwrap_or(&real)).doing("write", path)?;
    if let Some(found) = found {
        // Only root can give a file away, and anyone else's save takes it over as an editor's would.
        let _ = fchown(draft.as_file(), Some(found.uid()), Some(found.gid()));
        draft.as_file().set_permissions(found.permissions()).doing("write", path)?;
    }
    draft.write_all(new).and_then(|()| draft.as_file().sync_data()).doing("write", path)?;
    // An editor takes no lock.
    if bytes(path)?.as_deref() != old {
        return Err(Error::refused(
            format!("{} was changed meanwhile, and is left as it is", path.display()),
            "try again",
        ));
    }
    draft.persist(&real).map(drop).doing("write", path)
}
