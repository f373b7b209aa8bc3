//! A job that is lent for one session or one round of gates, and the talk with its worker.
//!
//! Nothing that a worker sends is trusted: it can fail its job, and never the run.

use std::fs::File;
use std::io::Write;

use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::fleet::{Fleet, Note};
use super::frames::encode;
use super::link::Link;
use super::ops::News;
use super::place::{Keeping, Trouble};
use super::protocol::{Order, Report};
use crate::error::{Doing, Result};
use crate::git::Repo;
use crate::model::ids::{CommitId, TreeId};
use crate::process::job::Flow;

/// How many commits a worker is first asked about. Each further question has eight times as many.
const FIRST_ASKED: usize = 16;
const MOST_ASKED: usize = 1 << 16;
/// A pack also holds folders, which `limits.added` does not count.
const PACK_SLACK: u64 = 64 << 20;

pub struct Lease {
    job: u64,
    /// The runner and the node, for messages.
    pub(super) label: String,
    link: Result<Box<Link>, String>,
    /// An order is under way, so the job cannot be given another.
    is_busy: bool,
    has_worked: bool,
    post: UnboundedSender<Note>,
}

/// What is done with all that a worker sends before its answer.
pub struct Hearing<'h> {
    pub repo: &'h Repo,
    pub fleet: &'h Fleet,
    pub keeping: Option<&'h mut Keeping>,
    pub cancel: &'h CancellationToken,
    pub hear: &'h mut dyn FnMut(News) -> Flow,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let outcome = match std::mem::replace(&mut self.link, Err(String::new())) {
            Ok(_) if self.is_busy => Err(None),
            Ok(link) => Ok((link, self.has_worked)),
            Err(why) => Err(Some(why)),
        };
        let _ = self.post.send(Note::Returned(self.job, outcome));
    }
}

impl Lease {
    pub(super) fn new(job: u64, runner: &str, link: Box<Link>, post: UnboundedSender<Note>) -> Self {
        let label = format!("{runner} on {}", link.node.name);
        Self { job, label, link: Ok(link), is_busy: false, has_worked: false, post }
    }

    /// Ends the job. The first reason stands.
    pub fn lose(&mut self, why: impl Into<String>) -> Trouble {
        let why = self.link.as_ref().err().cloned().unwrap_or_else(|| why.into());
        self.link = Err(why.clone());
        Trouble::Lost(format!("its job was lost ({}): {why}", self.label))
    }

    pub async fn send(&mut self, order: &Order) -> Result<(), Trouble> {
        let frame = encode(order)?;
        let Ok(link) = &mut self.link else { return Err(self.lose("")) };
        let report = tokio::select! {
            biased;
            Ok(()) = link.orders.send(frame) => return Ok(()),
            report = link.reports.recv() => report,
        };
        Err(self.lose(report.and_then(Result::err).unwrap_or_else(|| "the worker spoke out of turn".into())))
    }

    async fn receive(&mut self) -> Result<Report, Trouble> {
        let Ok(link) = &mut self.link else { return Err(self.lose("")) };
        link.reports.recv().await.unwrap_or_else(|| Err("the job was withdrawn".into())).map_err(|why| self.lose(why))
    }

    fn read<T: DeserializeOwned>(&mut self, report: Report) -> Result<T, Trouble> {
        let answer = if let Report::Answer(bytes) = report { postcard::from_bytes(&bytes).ok() } else { None };
        answer.ok_or_else(|| self.lose("the worker's answer makes no sense"))
    }

    async fn has(&mut self, ids: &[String]) -> Result<Vec<bool>, Trouble> {
        self.send(&Order::Has(ids.to_vec())).await?;
        let report = self.receive().await?;
        Some(self.read::<Vec<bool>>(report)?)
            .filter(|had| had.len() == ids.len())
            .ok_or_else(|| self.lose("the worker's answer makes no sense"))
    }

    /// Sends what the node lacks of `commit`, and for a job's first work, of the user's tags.
    pub async fn supply(&mut self, repo: &Repo, fleet: &Fleet, commit: &CommitId) -> Result<(), Trouble> {
        self.is_busy = true;
        let (mut wanted, mut had) = (Vec::new(), Vec::new());
        let (mut next, mut count) = (Some(commit.clone()), FIRST_ASKED);
        while next.is_some() && had.is_empty() {
            let mut ids = Vec::new();
            while let Some(id) = next.take_if(|_| ids.len() < count) {
                // The history of a shallow clone ends in a parent that is not there.
                next = repo.commit(&id)?.parents.first().map_or(Ok(None), |parent| repo.present(parent))?;
                ids.push(id.to_string());
            }
            had.extend(self.has(&ids).await?.into_iter().zip(ids).find(|(has, _)| *has).map(|(_, id)| id));
            count = MOST_ASKED.min(count * 8);
        }
        wanted.extend(Some(commit.to_string()).filter(|commit| !had.contains(commit)));
        if self.link.as_mut().is_ok_and(|link| !std::mem::replace(&mut link.has_tags, true)) {
            for ids in fleet.tagged.chunks(MOST_ASKED) {
                for (has, id) in self.has(ids).await?.into_iter().zip(ids) {
                    if has { &mut had } else { &mut wanted }.extend(repo.has_object(id)?.then(|| id.clone()));
                }
            }
        }
        if !wanted.is_empty() {
            let mut packing = repo.pack_history(&wanted, &had).await?;
            while let Some(piece) = packing.next_piece().await? {
                self.send(&Order::Pack(piece)).await?;
            }
            self.send(&Order::PackEnd).await?;
        }
        self.is_busy = false;
        Ok(())
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, order: &Order, mut hearing: Hearing<'_>) -> Result<T, Trouble> {
        self.is_busy = true;
        self.send(order).await?;
        let (mut pack, mut packed) = (None::<File>, 0);
        let cancel = hearing.cancel.child_token();
        let mut to_tell = self.link.as_ref().ok().map(|link| link.orders.clone());
        loop {
            let room_to_tell = async {
                cancel.cancelled().await;
                to_tell.clone()?.reserve_owned().await.ok()
            };
            let report = tokio::select! {
                biased;
                Some(room) = room_to_tell => {
                    room.send(encode(&Order::Cancel)?);
                    to_tell = None;
                    continue;
                }
                report = self.receive() => report?,
            };
            match (report, &mut hearing.keeping) {
                (Report::News(news), _) => {
                    if (hearing.hear)(news) == Flow::End {
                        cancel.cancel();
                    }
                }
                (Report::Pack(piece), Some(_)) => {
                    packed += piece.len() as u64;
                    if packed > hearing.fleet.most_added.saturating_add(PACK_SLACK) {
                        return Err(self.lose("the worker sent more than `limits.added` allows"));
                    }
                    let dir = &hearing.repo.git_dir;
                    let file = pack.take().map_or_else(|| tempfile::tempfile_in(dir), Ok).doing("write in", dir)?;
                    pack.insert(file).write_all(&piece).doing("write in", dir)?;
                }
                (Report::Sent(tree), Some(keeping)) => {
                    let pack = pack.take().ok_or_else(|| self.lose("the worker named work that it did not send"))?;
                    packed = 0;
                    let taken = hearing.repo.take_tree(pack, &tree, &keeping.work.given).await;
                    taken.map_err(|error| self.lose(format!("its work was refused: {error}")))?;
                    // A command that is still running may be lost with all that it has not sent.
                    if keeping.is_running {
                        keep(hearing.repo, keeping, &tree).await?;
                    }
                    keeping.received = tree;
                }
                (report, _) => {
                    let answer = self.read(report)?;
                    (self.is_busy, self.has_worked) = (false, true);
                    return Ok(answer);
                }
            }
        }
    }
}

async fn keep(repo: &Repo, keeping: &Keeping, tree: &TreeId) -> Result<()> {
    repo.commit_to(&keeping.saved_as, tree, &keeping.base, "Work in progress\n").await.map(drop)
}
