//! A worker's files on its node: a cache of objects that the node's jobs share, and a seat with warm
//! worktrees that is this job's alone.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::Kit;
use crate::error::{Doing, Result};
use crate::file_lock::FileLock;
use crate::process::environment::{expanded, folder, home};
use crate::process::identity::Mark;
use crate::{file_lock, files};

pub struct Seat {
    pub cache: PathBuf,
    /// Holds every seat of every loop.
    pub all: PathBuf,
    pub dir: PathBuf,
    _lock: FileLock,
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

pub fn node_name() -> String {
    std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| host_name())
}

/// Where a file from the driver's machine is laid out under `carried`.
pub fn laid_under(carried: &Path, path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => _ = inside.pop(),
            _ => {}
        }
    }
    carried.join(inside)
}

impl Seat {
    /// The first that no other job has.
    pub fn take(dir: Option<&Path>, kit: &Kit) -> Result<Self> {
        let home = home()?;
        let project = match dir {
            Some(dir) => expanded(dir, &home),
            // Nodes often share a home directory, where one's lock may not keep out another.
            None => folder("XDG_STATE_HOME", &home, ".local/state").join("nightloop-worker").join(node_name()),
        }
        .join(&kit.project);
        files::make_dir(&project)?;
        std::fs::set_permissions(&project, Permissions::from_mode(0o700)).doing("close off", &project)?;
        let project = project.canonicalize().doing("find", &project)?;
        let (all, mut number) = (project.join("seats"), 0);
        let seat = loop {
            let dir = all.join(format!("{}-{number}", kit.terms.name));
            match file_lock::try_take(&dir.join("lock"))? {
                Some(lock) => break Self { cache: project.join("cache"), all, dir, _lock: lock },
                None => number += 1,
            }
        };
        // The sessions of a worker that was killed take a moment to end, and would write among this one's files.
        if let Some(mark) = std::fs::read_to_string(seat.mark()).ok().and_then(|text| text.parse().ok()) {
            Mark(mark).end_bearers();
        }
        files::write_durably(&seat.mark(), Mark::ours().0.to_string())?;
        files::remove(&seat.carried())?;
        files::make_dir(&seat.carried())?;
        for (path, (mode, content)) in &kit.files {
            let path = laid_under(&seat.carried(), path);
            files::write(&path, content)?;
            std::fs::set_permissions(&path, Permissions::from_mode(*mode)).doing("write", &path)?;
        }
        Ok(seat)
    }

    fn mark(&self) -> PathBuf {
        self.dir.join("mark")
    }

    pub fn carried(&self) -> PathBuf {
        self.dir.join("carried")
    }

    /// Work that could not be saved to git. nightloop never deletes what is here.
    pub fn kept(&self) -> PathBuf {
        self.dir.join("kept")
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let _ = [self.carried(), self.mark()].iter().try_for_each(|path| files::remove(path));
    }
}
