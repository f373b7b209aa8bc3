//! The worker: this binary on a runner's node, carrying out one driver's orders until it hangs up.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::Write;
use std::time::Duration;

use tokio::sync::mpsc::Receiver;
use tokio_util::sync::CancellationToken;

use super::node::{Seat, laid_under, node_name};
use super::ops::{Call, News, Op, Request, Save, Work, answer};
use super::protocol::{Node, Opening, Order, Report};
use super::wire::Wire;
use super::{Confinement, secrets, vet};
use crate::error::{Doing, Error, Result};
use crate::file_lock::FileLock;
use crate::git::{Pool, Repo, Worktree};
use crate::model::ids::TreeId;
use crate::model::runners::Purpose;
use crate::model::secrets::Mask;
use crate::process::job::{Flow, Stream};
use crate::process::log::Sieve;
use crate::process::signals;
use crate::{clock, file_lock, files};

/// Whether it ended with no fault of its own.
pub async fn serve() -> Result<bool> {
    let signalled = signals::stop_token()?;
    let (wire, mut orders) = Wire::open(signalled.child_token())?;
    let Some(Order::Open(opening)) = next(&wire, &mut orders).await else { return Ok(true) };
    let last_word = match work(&wire, &mut orders, *opening).await {
        Err(error) => format!("{}\n{}", error.message, error.hint),
        Ok(()) if signalled.is_cancelled() => "the job was ended by a signal".into(),
        Ok(()) => return Ok(true),
    };
    wire.send(&Report::Failed(last_word));
    Ok(false)
}

async fn next(wire: &Wire, orders: &mut Receiver<Order>) -> Option<Order> {
    wire.over.run_until_cancelled(orders.recv()).await.flatten()
}

async fn work(wire: &Wire, orders: &mut Receiver<Order>, opening: Opening) -> Result<()> {
    let Opening { kit, dir, save_every, .. } = opening;
    let seat = Seat::take(dir.as_deref(), &kit)?;
    let cache = Repo::cache(&seat.cache, &kit.object_format).await?;
    let git = cache.git_version().await?;
    let fittings = kit.fittings.received(&cache, &laid_under(&seat.carried(), &kit.terms.checkout));
    let mask = secrets(&fittings, &kit.variables)?;
    let confinement = Confinement::new(kit.terms, &cache, &seat.all).await?.on_node(seat.carried(), kit.variables);
    let mut agents = Vec::new();
    for agent in &kit.agents {
        agents.push(vet(&confinement, agent, kit.with_versions).await?.map_err(|why| mask.text(&why)));
    }
    let pool = confinement.pool(&cache, fittings, &seat.dir);
    let worker = Worker { wire, seat: &seat, cache: &cache, confinement: &confinement, mask: &mask, save_every };
    worker.check_space(kit.free_space)?;
    let (sandbox, sandbox_gaps) =
        (confinement.sandbox.mechanism.to_string(), confinement.sandbox.gaps().map(Into::into));
    wire.send(&Report::Ready(Node { name: node_name(), git, sandbox, sandbox_gaps, agents }));
    let served = worker.take_orders(orders, &pool, kit.free_space).await;
    served.map_err(|error| Error { message: mask.text(&error.message), ..error })
}

struct Worker<'w> {
    wire: &'w Wire,
    seat: &'w Seat,
    cache: &'w Repo,
    confinement: &'w Confinement,
    mask: &'w Mask,
    save_every: Duration,
}

/// The session whose work goes home, and the last tree that went.
struct Watched {
    work: Work,
    sent: TreeId,
}

impl Worker<'_> {
    async fn take_orders<'p>(&self, orders: &mut Receiver<Order>, pool: &'p Pool<'p>, free_space: u64) -> Result<()> {
        let mut worktrees: HashMap<Purpose, Worktree> = HashMap::new();
        let (mut pack, mut first_fill, mut watched) = (None::<File>, None, None);
        while let Some(order) = next(self.wire, orders).await {
            match order {
                Order::Has(ids) => {
                    if first_fill.is_none() {
                        first_fill = self.wait_for_first_fill().await?;
                    }
                    let had: Vec<bool> = ids.iter().map(|id| self.cache.has_object(id)).collect::<Result<_>>()?;
                    self.wire.send(&Report::Answer(answer(&had)?));
                }
                Order::Pack(piece) => {
                    let dir = &self.seat.dir;
                    let file = pack.take().map_or_else(|| tempfile::tempfile_in(dir), Ok).doing("write in", dir)?;
                    pack.insert(file).write_all(&piece).doing("write in", dir)?;
                }
                Order::PackEnd => {
                    if let Some(pack) = pack.take() {
                        self.wire.over.run_until_cancelled(self.cache.take_history(pack)).await.transpose()?;
                    }
                    first_fill = None;
                }
                Order::Watch(work) => watched = Some(Watched { sent: work.given.clone(), work }),
                Order::Do(purpose, request) => {
                    if matches!(*request, Request::Reset(_)) {
                        (first_fill, watched) = (None, None);
                        self.check_space(free_space)?;
                    }
                    let worktree = match worktrees.entry(purpose) {
                        Entry::Occupied(open) => open.into_mut(),
                        Entry::Vacant(slot) => slot.insert(pool.open(&purpose.to_string())?),
                    };
                    let cancel = self.wire.over.child_token();
                    let heed = async {
                        while let Some(Order::Cancel) = orders.recv().await {
                            cancel.cancel();
                        }
                        self.wire.over.cancel();
                        std::future::pending().await
                    };
                    let answer = tokio::select! {
                        biased;
                        answer = self.carry_out(*request, worktree, &mut watched, &cancel) => answer?,
                        never = heed => never,
                    };
                    // A command that the end of the job cut short has given no verdict.
                    if !self.wire.over.is_cancelled() {
                        self.wire.send(&Report::Answer(answer));
                    }
                }
                Order::Beat | Order::Cancel | Order::Open(_) => {}
            }
        }
        Ok(())
    }

    /// Of the jobs that find the cache empty, one is sent the whole history while the rest wait.
    async fn wait_for_first_fill(&self) -> Result<Option<FileLock>> {
        if self.cache.pack_count()? > 0 {
            return Ok(None);
        }
        let path = self.cache.git_dir.join("first-fill.lock");
        let turn = self.wire.over.run_until_cancelled(file_lock::take(&path)).await.transpose()?;
        Ok(if self.cache.pack_count()? == 0 { turn } else { None })
    }

    fn check_space(&self, floor: u64) -> Result<()> {
        let shortage = files::shortage(&self.seat.dir, floor)?;
        shortage.map_or(Ok(()), |what| Err(Error::refused(what, "free some, or give the runner another `dir`")))
    }

    async fn carry_out(
        &self,
        request: Request,
        worktree: &mut Worktree<'_>,
        watched: &mut Option<Watched>,
        cancel: &CancellationToken,
    ) -> Result<Vec<u8>> {
        let mut sieve = Sieve::new(self.mask);
        let mut pass_on = |stream, bytes: &[u8], is_last| {
            self.wire.send(&Report::News(News::Output(stream, sieve.pass(stream, bytes, is_last).into())));
        };
        let tell = &mut |news: News| {
            match news {
                News::Output(stream, bytes) => pass_on(stream, &bytes, false),
                News::Activity(text) => self.wire.send(&Report::News(News::Activity(text))),
                News::Spent { usage, has_result } => self.wire.send(&Report::News(News::Spent { usage, has_result })),
            }
            Flow::Continue
        };
        let prints = matches!(request, Request::Command(_) | Request::Session(_));
        let call = Call { confinement: self.confinement, mask: self.mask, kept: &self.seat.kept(), cancel, tell };
        let answered = match (request, watched) {
            (Request::Session(session), Some(watched)) => {
                worktree.lend();
                let ended = CancellationToken::new();
                let run = async {
                    let _tells = ended.drop_guard_ref();
                    session.run(worktree, call).await
                };
                let (end, sent) = tokio::join!(run, self.send_at_intervals(worktree, watched, &ended));
                sent.and(end).and_then(|end| answer(&end))
            }
            (Request::Save(save), Some(watched)) => self.save(save, worktree, watched, call).await,
            (other, _) => other.carry_out(worktree, call).await,
        };
        if prints {
            [Stream::Out, Stream::Err].into_iter().for_each(|stream| pass_on(stream, &[], true));
        }
        answered
    }

    /// Also once more if the job is being ended, as a scheduler allows some seconds for that.
    async fn send_at_intervals(
        &self,
        worktree: &Worktree<'_>,
        watched: &mut Watched,
        ended: &CancellationToken,
    ) -> Result<()> {
        loop {
            let has_ended = tokio::time::timeout(self.save_every, ended.cancelled()).await.is_ok();
            // Files come and go under git while the agent works, and the next look may do better.
            if (!has_ended || self.wire.over.is_cancelled())
                && let Ok(tree) = worktree.glimpse(&watched.work.given, &watched.work.task_files).await
            {
                self.send_home(&tree, watched).await?;
            }
            if has_ended {
                return Ok(());
            }
        }
    }

    async fn save(
        &self,
        save: Save,
        worktree: &mut Worktree<'_>,
        watched: &mut Watched,
        call: Call<'_>,
    ) -> Result<Vec<u8>> {
        let mut snapshot = match save.carry_out(worktree, call).await {
            Ok(snapshot) => snapshot,
            Err(error) => {
                let to = self.seat.kept().join(format!("{}-{}", watched.work.label, clock::now().as_second()));
                worktree.set_aside(&to)?;
                let message =
                    format!("the worktree could not be saved, and is kept whole at {}: {error}", to.display());
                return Err(Error { message, ..error });
            }
        };
        snapshot.unsaved = snapshot
            .unsaved
            .or(self.leak(&watched.work.base, &snapshot.tree).await?)
            .map(|why| self.mask.text(&format!("On {}:\n{why}", node_name())));
        self.send_home(&snapshot.tree, watched).await?;
        answer(&snapshot)
    }

    /// The driver looks for its own secrets in the work, and cannot know this node's.
    async fn leak(&self, base: &TreeId, tree: &TreeId) -> Result<Option<String>> {
        for change in self.cache.changes(base, tree)? {
            if self.cache.leaks_into(base, &self.cache.text_of(change.after.as_ref())?, self.mask).await? {
                return Ok(Some(format!(
                    "{} holds the value of a secret. Read it at run time, and keep it out of tracked files.",
                    change.path
                )));
            }
        }
        Ok(None)
    }

    async fn send_home(&self, tree: &TreeId, watched: &mut Watched) -> Result<()> {
        if *tree != watched.sent {
            let mut packing = self.cache.pack_tree(tree, &watched.sent).await?;
            while let Some(piece) = packing.next_piece().await? {
                self.wire.send(&Report::Pack(piece));
            }
            self.wire.send(&Report::Sent(tree.clone()));
            watched.sent = tree.clone();
        }
        Ok(())
    }
}
