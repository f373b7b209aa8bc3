//! `logs` and `events`: streamed a line at a time, and followed for as long as a driver may add to them.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::{Target, View, store_of};
use crate::error::{Doing, Error, Result};
use crate::files;
use crate::loops::DriverLock;
use crate::model::board::State;
use crate::model::event::Entry;
use crate::model::text::shell_word;
use crate::store::Filter;

const POLL: Duration = Duration::from_millis(200);
/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: u64 = 1 << 20;
const ATTEMPT_LOGS: [&str; 5] = ["before.log", "session.log", "gates.log", "review-tests.log", "review.log"];

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Line<'a> {
    pub file: &'a Path,
    pub line: &'a str,
}

pub enum Which {
    Driver,
    /// The latest attempt, if none is given.
    Attempt {
        task: String,
        attempt: Option<u32>,
        prompt: bool,
    },
}

pub async fn logs(target: &Target, which: &Which, follow: bool, mut show: impl FnMut(Line)) -> Result<()> {
    let mut tails = Tails::default();
    let Which::Attempt { task, attempt, prompt } = which else {
        let lp = target.open()?;
        loop {
            let more = follow && DriverLock::holder(&lp)?.is_some();
            tails.read(&files::list(&lp.places.driver_logs())?, more, &mut show)?;
            if !more {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
    };
    let (view, task, _) = View::of_task(target, task).await?;
    let names: &[&str] = if *prompt { &["prompt.md"] } else { &ATTEMPT_LOGS };
    let mut reached = None;
    loop {
        let is_live = matches!(view.find(task.id.as_str())?.1, State::Running | State::Ready | State::Waiting { .. });
        let more = follow && is_live && DriverLock::holder(&view.lp)?.is_some();
        let numbers: BTreeSet<u32> = files::list(&view.lp.places.task_logs(&task.id))?
            .into_iter()
            .filter_map(|path| path.file_name()?.to_str()?.parse().ok())
            .filter(|number| attempt.is_none_or(|wanted| wanted == *number))
            .collect();
        let Some(&latest) = numbers.last() else {
            if more {
                tokio::time::sleep(POLL).await;
                continue;
            }
            let what = attempt.map_or_else(|| "no logs".into(), |attempt| format!("no logs of attempt {attempt}"));
            return Err(Error::refused(
                format!("`{}` has {what}", task.id),
                format!("`{} show {}` lists its attempts", view.lp.program, shell_word(task.id.as_str())),
            ));
        };
        // An attempt can end and the next begin between two looks.
        for &number in numbers.range(reached.replace(latest).unwrap_or(latest)..) {
            let folder = view.lp.places.attempt_logs(&task.id, number);
            let paths: Vec<PathBuf> = names.iter().map(|name| folder.join(name)).collect();
            tails.read(&paths, more && number == latest, &mut show)?;
        }
        if !more {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
    }
}

/// How far each file has been read.
#[derive(Default)]
struct Tails(HashMap<PathBuf, u64>);

impl Tails {
    /// If `more` may come, a line that has no end yet is left for next time.
    fn read(&mut self, paths: &[PathBuf], more: bool, show: &mut impl FnMut(Line)) -> Result<()> {
        for path in paths {
            let Some(mut file) = files::if_there(File::open(path)).doing("open", path)? else { continue };
            let offset = self.0.entry(path.clone()).or_default();
            file.seek(SeekFrom::Start(*offset)).doing("read", path)?;
            let (mut reader, mut line) = (BufReader::new(file), Vec::new());
            loop {
                line.clear();
                let length =
                    reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).doing("read", path)? as u64;
                if length == 0 || (more && !line.ends_with(b"\n") && length < MAX_LINE_BYTES) {
                    break;
                }
                *offset += length;
                show(Line { file: path, line: String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']) });
            }
        }
        Ok(())
    }
}

pub async fn events(
    target: &Target,
    task: Option<&str>,
    mut filter: Filter,
    follow: bool,
    mut show: impl FnMut(&Entry),
) -> Result<()> {
    let (lp, store) = if let Some(id) = task {
        let (view, task, _) = View::of_task(target, id).await?;
        filter.task = Some(task.id);
        (view.lp, view.store)
    } else {
        let lp = target.open()?;
        let store = store_of(&lp).await?;
        (lp, store)
    };
    // What was rebuilt in memory was never journalled.
    while lp.places.store().exists() {
        let more = follow && DriverLock::holder(&lp)?.is_some();
        store.each_entry(&filter.clone(), |entry| {
            filter.after = entry.seq;
            show(&entry);
            Ok(())
        })?;
        if !more {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
