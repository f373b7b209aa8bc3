//! File operations with nightloop's errors, written for trees that an agent has had its hands on.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use rustix::fs::OFlags;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::error::{Doing, Mistake, Result};

/// Decodes a file that a person saved, with any byte-order mark and either line ending.
pub fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.lines().position(|line| malformed && line.contains(char::REPLACEMENT_CHARACTER)) {
        Some(at) => Err(Mistake::new(at as u64 + 1, "this line is not UTF-8 text", "save the file as UTF-8")),
        None => Ok(text.replace("\r\n", "\n")),
    }
}

/// The same, for a search that must not be stopped by a byte which is not text.
pub fn decode_lossy(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

/// `None` in place of a "not found" error.
pub fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Opens what an agent wrote, without following a link to a secret or waiting on a named pipe.
pub fn open_untrusted(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed()).open(path)
}

/// At most `limit` bytes from the start of a file.
pub fn read_start(file: File, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The same for a file that a person named, without hanging if it is a named pipe.
pub fn read_up_to(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_start(File::options().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(path)?, limit)
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_there(fs::read(path)).doing("read", path)
}

/// One of nightloop's own JSON files. `None` if it is absent or was cut short.
pub fn read_note<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    Ok(read(path)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}

/// Under the system's folder and with a short name, as tests put sockets in it and a socket's path must be short.
pub fn scratch() -> Result<TempDir> {
    tempfile::Builder::new().prefix("nl-").tempdir().doing("make a folder in", std::env::temp_dir())
}

pub fn make_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).doing("create", path)
}

pub fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), make_dir)
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    fs::write(path, content).doing("write", path)
}

/// Readers see the old content or the new, never a part, after a power cut too.
pub fn write_durably(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).doing("write", path)?;
    draft.write_all(content.as_ref()).and_then(|()| draft.as_file().sync_data()).doing("write", path)?;
    draft.persist(path).map(drop).doing("write", path)
}

/// The entries of a folder, sorted; none if it does not exist.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = if_there(fs::read_dir(folder)).doing("list", folder)?.into_iter().flatten();
    let mut paths =
        entries.map(|entry| entry.map(|entry| entry.path())).collect::<io::Result<Vec<_>>>().doing("list", folder)?;
    paths.sort();
    Ok(paths)
}

/// Removes a file, a link or a whole folder, whatever its permissions. Links are not followed.
pub fn remove(path: &Path) -> Result<()> {
    // A trailing slash would make the system follow a link.
    let path: PathBuf = path.components().collect();
    let Some(found) = if_there(path.symlink_metadata()).doing("inspect", &path)? else { return Ok(()) };
    if !found.is_dir() {
        return fs::remove_file(&path).doing("remove", &path);
    }
    if fs::remove_dir_all(&path).is_ok() {
        return Ok(());
    }
    fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).doing("remove", &path)?;
    list(&path)?.iter().try_for_each(|entry| remove(entry))?;
    fs::remove_dir(&path).doing("remove", &path)
}

/// Clears `relative` under `root` for writing: its parents become real folders and it is removed,
/// so that no link left by an agent can send the write elsewhere.
pub fn clear(root: &Path, relative: &Path) -> Result<PathBuf> {
    let mut path = root.to_owned();
    for part in relative.components() {
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove(&path)?;
            make_dir(&path)?;
        }
        path.push(part);
    }
    remove(&path)?;
    Ok(path)
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    make_parent(to)?;
    fs::rename(from, to).doing("move", from)
}

/// Copies a file with its modification time, which build tools and git's index go by.
pub fn copy_with_time(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        fs::copy(from, to)?;
        File::open(to)?.set_modified(fs::metadata(from)?.modified()?)
    };
    copy().doing("copy", from)
}

pub fn size_of(path: &Path) -> u64 {
    walkdir::WalkDir::new(path)
        .into_iter()
        .filter_map(|entry| entry.ok()?.metadata().ok())
        .filter(|found| found.is_file())
        .map(|file| file.len())
        .sum()
}

/// Bytes that an ordinary user may still write on the file system where `path` is or would be.
pub fn free_space(path: &Path) -> Result<u64> {
    let existing = path.ancestors().find(|path| path.exists()).unwrap_or(path);
    let system = rustix::fs::statvfs(existing).doing("measure the free space at", existing)?;
    Ok(system.f_bavail.saturating_mul(system.f_frsize))
}

/// Says how much is free at `path`, if that is below `floor`.
pub fn shortage(path: &Path, floor: u64) -> Result<Option<String>> {
    let (free, floor) = (ByteSize(free_space(path)?), ByteSize(floor));
    Ok((free < floor).then(|| format!("{free} is free at {}, below `limits.free_space` ({floor})", path.display())))
}
