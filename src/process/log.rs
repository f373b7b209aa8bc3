//! A command's output on disk: masked, and capped by keeping its head and its tail.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::job::Stream;
use crate::error::{Doing, Result};
use crate::files;
use crate::model::secrets::Mask;
use crate::model::text::excerpt;

const TAIL_BYTES: usize = 256 << 10;
const EXCERPT_BYTES: usize = 12 << 10;

/// Masks a command's two streams piece by piece.
pub struct Sieve<'a> {
    mask: &'a Mask,
    /// For each stream, what may be the start of a secret.
    undecided: [Vec<u8>; 2],
}

impl<'a> Sieve<'a> {
    pub fn new(mask: &'a Mask) -> Self {
        Self { mask, undecided: Default::default() }
    }

    pub fn pass(&mut self, stream: Stream, bytes: &[u8], is_last: bool) -> Vec<u8> {
        let undecided = &mut self.undecided[stream as usize];
        undecided.extend_from_slice(bytes);
        let mut masked = Vec::with_capacity(undecided.len());
        let taken = self.mask.take(undecided, is_last, &mut masked);
        undecided.drain(..taken);
        masked
    }
}

pub struct Log<'a> {
    file: File,
    sieve: Sieve<'a>,
    head_room: u64,
    tail_room: usize,
    /// What did not fit in the head; only its end is kept.
    tail: VecDeque<u8>,
    dropped: u64,
    opening: Vec<u8>,
    ending: VecDeque<u8>,
}

impl<'a> Log<'a> {
    /// Appends at most `limit` bytes, after `title`.
    pub fn open(path: &Path, title: &str, limit: u64, mask: &'a Mask) -> Result<Self> {
        files::make_parent(path)?;
        let mut file = File::options().create(true).append(true).open(path).doing("open", path)?;
        file.write_all(mask.text(title).as_bytes()).doing("write", path)?;
        let tail_room = TAIL_BYTES.min(usize::try_from(limit / 2).unwrap_or(usize::MAX));
        Ok(Self {
            file,
            sieve: Sieve::new(mask),
            head_room: limit - tail_room as u64,
            tail_room,
            tail: VecDeque::new(),
            dropped: 0,
            opening: Vec::new(),
            ending: VecDeque::new(),
        })
    }

    pub fn write(&mut self, stream: Stream, bytes: &[u8]) {
        self.settle(stream, bytes, false);
    }

    /// Writes out the tail, and returns an excerpt fit for a prompt or a commit message.
    pub fn close(mut self) -> String {
        self.settle(Stream::Out, &[], true);
        self.settle(Stream::Err, &[], true);
        if self.dropped > 0 {
            let _ =
                writeln!(self.file, "\n[nightloop: {} bytes left out here; `limits.log` sets the cap]", self.dropped);
        }
        let _ = self.file.write_all(self.tail.make_contiguous());
        self.opening.extend(self.ending);
        // Taking out a control character can join the halves of a secret.
        self.sieve.mask.text(&excerpt(&String::from_utf8_lossy(&self.opening), EXCERPT_BYTES))
    }

    fn settle(&mut self, stream: Stream, bytes: &[u8], is_last: bool) {
        let masked = self.sieve.pass(stream, bytes, is_last);
        let (head, rest) = masked.split_at(masked.len().min(usize::try_from(self.head_room).unwrap_or(usize::MAX)));
        self.head_room -= head.len() as u64;
        // A full disk must not cost the session its work; the driver's watch on free space stops the run.
        let _ = self.file.write_all(head);
        self.dropped += keep_end(&mut self.tail, rest, self.tail_room) as u64;

        let (opening, rest) = masked.split_at(masked.len().min(EXCERPT_BYTES - self.opening.len()));
        self.opening.extend_from_slice(opening);
        keep_end(&mut self.ending, rest, EXCERPT_BYTES);
    }
}

/// Cuts a log that every night adds to down to its newer half, once it is past `limit`. That is done in
/// place, as this process may be appending to it.
pub fn trim(path: &Path, limit: u64) -> io::Result<()> {
    let mut file = BufReader::new(File::open(path)?);
    let size = file.get_ref().metadata()?.len();
    if size <= limit {
        return Ok(());
    }
    let mut kept = Vec::new();
    file.seek(SeekFrom::Start(size - limit / 2))?;
    file.skip_until(b'\n')?;
    file.read_to_end(&mut kept)?;
    std::fs::write(path, kept)
}

/// Returns how many bytes fell off the front.
fn keep_end(kept: &mut VecDeque<u8>, more: &[u8], room: usize) -> usize {
    let excess = (kept.len() + more.len()).saturating_sub(room);
    let from_kept = excess.min(kept.len());
    kept.drain(..from_kept);
    kept.extend(&more[excess - from_kept..]);
    excess
}
