//! The merge queue at work: takes an offer through the line that `model::line` orders, in worktrees
//! that no agent writes to.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::candidate::Offer;
use super::failpoint::{Point, reach};
use super::{Driver, Miss};
use crate::error::Result;
use crate::git::Pool;
use crate::model::attempt::{Cause, Failure};
use crate::model::ids::CommitId;
use crate::model::line::{Line, Parent, Ticket};
use crate::model::runners::Purpose;
use crate::runner::Place;

/// How often the head of the line is built again because someone else moved the base.
const MAX_REBUILDS: usize = 5;

pub struct Queue<'a> {
    line: RefCell<Line>,
    /// What calls off the gating of each admitted ticket.
    rounds: RefCell<HashMap<Ticket, CancellationToken>>,
    /// The gate worktrees not in use, by number, the most recently used last.
    free: RefCell<Vec<(usize, Place<'a>)>>,
    opened: Cell<usize>,
    changed: Notify,
}

/// One try at landing an offer.
struct Round {
    ticket: Ticket,
    parent: CommitId,
    cancel: CancellationToken,
}

enum RoundEnd {
    Landed,
    /// What it was built on has dropped out of the line.
    Void,
    /// From outside the line.
    BaseMoved,
}

/// A gate worktree, which goes back to the queue when dropped.
pub struct Borrowed<'q, 'a> {
    queue: &'q Queue<'a>,
    held: Option<(usize, Place<'a>)>,
}

impl<'a> Borrowed<'_, 'a> {
    pub fn number(&self) -> usize {
        self.held.as_ref().map_or(0, |(number, _)| *number)
    }

    pub fn place(&mut self) -> &mut Place<'a> {
        &mut self.held.as_mut().expect("it is held until it is dropped").1
    }
}

impl Drop for Borrowed<'_, '_> {
    fn drop(&mut self) {
        self.place().leave();
        self.queue.free.borrow_mut().extend(self.held.take());
        self.queue.changed.notify_waiters();
    }
}

impl Queue<'_> {
    /// Changes the line, and calls off the gating of the tickets that this voids.
    fn update(&self, change: impl FnOnce(&mut Line) -> Vec<Ticket>) {
        let voided = change(&mut self.line.borrow_mut());
        voided.iter().filter_map(|ticket| self.rounds.borrow_mut().remove(ticket)).for_each(|round| round.cancel());
        self.changed.notify_waiters();
    }

    async fn until<T>(&self, mut found: impl FnMut() -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = found() {
                return found;
            }
            changed.await;
        }
    }
}

impl<'a> Driver<'a> {
    pub(super) fn queue(&self) -> Queue<'_> {
        Queue {
            line: RefCell::new(Line::new(self.lp.settings.gate_workers)),
            rounds: RefCell::default(),
            free: RefCell::default(),
            opened: Cell::new(0),
            changed: Notify::new(),
        }
    }

    /// A free gate worktree. One that has never been filled is opened only after a wait as long as
    /// filling it would take, so quick gates on a large repository share one.
    pub(super) async fn borrow<'q, 'd>(&'d self, queue: &'q Queue<'d>) -> Result<Borrowed<'q, 'd>> {
        let begun = Instant::now();
        loop {
            let changed = queue.changed.notified();
            if let Some(held) = queue.free.borrow_mut().pop() {
                return Ok(Borrowed { queue, held: Some(held) });
            }
            let number = queue.opened.get();
            let name = self.gate_tree(number);
            let is_cheap =
                number == 0 || self.runners.is_some() || Pool::meta(&self.lp.places.worktrees, &name).exists();
            let worth_waiting = if is_cheap { Duration::ZERO } else { self.pool.time_to_fill() };
            if number >= self.lp.settings.gate_workers {
                changed.await;
            } else if begun.elapsed() < worth_waiting {
                let _ = tokio::time::timeout_at(begun + worth_waiting, changed).await;
            } else {
                queue.opened.set(number + 1);
                return Ok(Borrowed { queue, held: Some((number, self.place(&name, Purpose::Gates)?)) });
            }
        }
    }

    /// Lands the offer, or says why not.
    pub(super) async fn offer<'d>(&'d self, queue: &Queue<'d>, offer: &Offer<'_>) -> Result<(), Miss> {
        let ticket = queue.line.borrow_mut().join();
        let verdict = self.wait_in_line(queue, offer, ticket).await;
        queue.rounds.borrow_mut().remove(&ticket);
        queue.update(|line| match &verdict {
            Ok(()) => {
                line.leave_landed(ticket);
                Vec::new()
            }
            Err(_) => line.leave(ticket),
        });
        verdict
    }

    async fn wait_in_line<'d>(&'d self, queue: &Queue<'d>, offer: &Offer<'_>, ticket: Ticket) -> Result<(), Miss> {
        let task = &offer.attempt.task.id;
        let (cancel, mut rebuilds) = (self.token(Some(task)), 0);
        while rebuilds < MAX_REBUILDS {
            let admitted = cancel.run_until_cancelled(queue.until(|| queue.line.borrow_mut().admit(ticket))).await;
            let parent = match admitted.ok_or_else(Failure::stopped)? {
                Parent::Base => self.base()?,
                Parent::Candidate(commit) => commit,
            };
            let round = Round { ticket, parent, cancel: cancel.child_token() };
            queue.rounds.borrow_mut().insert(ticket, round.cancel.clone());
            self.shift.rounds.borrow_mut().insert(task.clone(), round.cancel.clone());
            let mut tree = None;
            let verdict = self.build_and_examine(queue, offer, &round, &mut tree).await;
            self.shift.rounds.borrow_mut().remove(task);
            match tokio::join!(self.act_on(verdict, queue, offer, &round), self.give_back(tree)).0? {
                RoundEnd::Landed => return Ok(()),
                RoundEnd::Void => {}
                RoundEnd::BaseMoved => rebuilds += 1,
            }
        }
        Err(Cause::Conflict.failure("something else kept moving the base while the gates ran").into())
    }

    async fn build_and_examine<'q, 'd>(
        &'d self,
        queue: &'q Queue<'d>,
        offer: &Offer<'_>,
        round: &Round,
        tree: &mut Option<Borrowed<'q, 'd>>,
    ) -> Result<CommitId, Miss> {
        let tree =
            tree.insert(round.cancel.run_until_cancelled(self.borrow(queue)).await.ok_or_else(Failure::stopped)??);
        // Before the merge, or the job that the session gave back would go to the next session.
        tree.place().ask_for_job();
        let commit = self.build(tree.place(), offer, &round.parent).await?;
        reach(Point::CandidateBuilt);
        queue.update(|line| {
            line.stack(round.ticket, commit.clone());
            Vec::new()
        });
        let slot = self.gate_slot(tree.number());
        self.examine(tree.place(), slot, offer, &round.parent, &commit).await?;
        reach(Point::GatesPassed);
        Ok(commit)
    }

    /// Looking over a tree for its next use takes as long as a reset, so it is done beside the landing.
    async fn give_back(&self, tree: Option<Borrowed<'_, '_>>) {
        let Some(mut tree) = tree else { return };
        self.observer.activity(&self.lane(self.gate_slot(tree.number())), "");
        if let Some(worktree) = tree.place().worktree() {
            worktree.look_over().await;
        }
    }

    /// Waits for the head of the line. There the commit lands, or its failure stands, if the base is still its parent.
    async fn act_on(
        &self,
        verdict: Result<CommitId, Miss>,
        queue: &Queue<'_>,
        offer: &Offer<'_>,
        round: &Round,
    ) -> Result<RoundEnd, Miss> {
        let Round { ticket, ref parent, ref cancel } = *round;
        let verdict = match verdict {
            Err(Miss::Error(error)) => return Err(error.into()),
            _ if queue.line.borrow().is_void(ticket) => return Ok(RoundEnd::Void),
            // A `setup` that fails on the parent too counts only if the parent lands.
            Err(Miss::Failed(failure)) if failure.cause.concerns_task() || failure.cause == Cause::BaseSetup => {
                queue.update(|line| line.fail(ticket));
                Err(failure)
            }
            other => Ok(other?),
        };
        cancel.run_until_cancelled(queue.until(|| queue.line.borrow().is_head(ticket).then_some(()))).await;
        if cancel.is_cancelled() {
            return Ok(RoundEnd::Void);
        }
        if self.base()? == *parent {
            let is_costly = |cause| matches!(cause, Cause::Gate | Cause::Check | Cause::Setup | Cause::TestsChanged);
            if verdict.as_ref().is_err_and(|failure| is_costly(failure.cause)) {
                queue.line.borrow_mut().narrow();
            }
            if self.land(offer, parent, verdict?).await? {
                return Ok(RoundEnd::Landed);
            }
        }
        queue.update(|line| line.rebuild(ticket));
        Ok(RoundEnd::BaseMoved)
    }
}
