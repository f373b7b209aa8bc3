//! Ends claims: at their holder's word, at another's, or when their time is up. The work is saved first.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Driver;
use super::claimed_tree::{ClaimedTree, Work};
use crate::error::{Code, Error, Result};
use crate::file_lock::FileLock;
use crate::git::merge_lock::MergeLock;
use crate::git::{Refs, Transaction};
use crate::model::claim::{Claim, ClaimEnd};
use crate::model::event::{Event, Kept};
use crate::model::ids::TaskId;
use crate::{clock, file_lock};

/// A claim can be made at any time, and timers stand still while the machine sleeps.
const ROUND: Duration = Duration::from_secs(2);

/// A claim that has not ended, and that no other command can save or change meanwhile.
pub struct Grip {
    pub task: TaskId,
    pub claim: Claim,
    pub tree: ClaimedTree,
    pub is_being_submitted: bool,
    _lock: FileLock,
}

impl Grip {
    /// A claim does not expire while its work is at the gates.
    pub fn is_overdue(&self) -> bool {
        !self.is_being_submitted && self.claim.has_expired(clock::now())
    }
}

impl Driver<'_> {
    /// `None` if the claim that is the task's attempt `attempt` has ended.
    pub async fn grip(&self, task: &TaskId, attempt: u32, cancel: &CancellationToken) -> Result<Option<Grip>> {
        let current = || Ok::<_, Error>(self.store.record(task)?.claim().filter(|it| it.attempt == attempt).cloned());
        if current()?.is_none() {
            return Ok(None);
        }
        let tree = ClaimedTree::of(&self.lp.places.worktrees, task, attempt);
        let lock = file_lock::take_unless(&tree.lock_path(), cancel).await?;
        let is_being_submitted = tree.submit_lock()?.is_none();
        if !is_being_submitted {
            self.settle_landing(task)?;
        }
        Ok(current()?.map(|claim| Grip { task: task.clone(), claim, tree, is_being_submitted, _lock: lock }))
    }

    /// Records the landing of a submit that moved the base and got no further.
    pub(super) fn settle_landing(&self, task: &TaskId) -> Result<()> {
        let (repo, record) = (&self.lp.repo, self.store.record(task)?);
        let Some(Claim { attempt, landing: Some(commit), .. }) = record.claim().cloned() else { return Ok(()) };
        if repo.has_object(commit.as_str())? && repo.is_ancestor(&commit, &self.base()?)? {
            self.record_unless_overtaken([Event::Landed { task: task.clone(), attempt, commit }])?;
        }
        Ok(())
    }

    /// Saves the claim's tree. `None` if it has been deleted, or was never handed out.
    pub async fn save_progress(&self, grip: &Grip) -> Result<Option<Work>> {
        let Some(handover) = grip.tree.handover()? else { return Ok(None) };
        if grip.tree.is_gone()? {
            return Ok(None);
        }
        let saved_ref = self.lp.refs.saved(&grip.task, grip.claim.attempt);
        self.save_claimed(&grip.tree, &handover.start, &saved_ref, "Work in progress\n", false).await.map(Some)
    }

    /// Keeps the claim's work on a branch, then has `record` record its end, with whatever must follow at once.
    /// Says what could not be saved, if anything.
    pub async fn end_claim(
        &self,
        grip: &Grip,
        why: ClaimEnd,
        record: impl FnOnce(Event) -> Result<()>,
    ) -> Result<Option<String>> {
        let (lp, task, attempt) = (self.lp, &grip.task, grip.claim.attempt);
        let unsaved = match self.save_progress(grip).await {
            Ok(work) => work.and_then(|work| work.unsaved),
            Err(error) if why == ClaimEnd::Released => return Err(error),
            // The tree stays, and its last checkpoint is kept.
            Err(error) => Some(format!("{} could not be saved: {error}", grip.tree.path.display())),
        };
        let branch = lp.refs.failed_branch(task, attempt);
        self.keep_failed(task, attempt, &why.as_failure(&grip.claim.holder)).await?;
        // Asked of git, as a try that was cut off may have made the branch.
        let kept = lp.repo.tip(&Refs::branch_ref(&branch))?.map(|commit| Kept { attempt, branch, commit });

        // Under the merge lock a submit has either moved the base, or has yet to record that it will.
        let lock = MergeLock::take(&lp.repo, &lp.refs, lp.settings.merge_lock, &CancellationToken::new()).await?;
        let ended = self
            .settle_landing(task)
            .and_then(|()| record(Event::ClaimEnded { task: task.clone(), attempt, why, kept }));
        if let Some(lock) = lock {
            lock.commit(Transaction::default()).await?;
        }
        ended?;
        unsaved.as_ref().map_or(Ok(()), |why| self.notice(format!("{task}: {why}")))?;
        Ok(unsaved)
    }

    /// Ends the claims whose time is up, and finishes the landings of submits that died. One that
    /// another command has its hands on is left to that command.
    pub(super) async fn reap_claims(&self) -> Result<()> {
        let at_once = CancellationToken::new();
        at_once.cancel();
        for (task, claim) in self.store.claims()? {
            if claim.landing.is_none() && !claim.has_expired(clock::now()) {
                continue;
            }
            let reap = async {
                match self.grip(&task, claim.attempt, &at_once).await?.filter(Grip::is_overdue) {
                    Some(grip) => {
                        self.end_claim(&grip, ClaimEnd::Expired, |ended| self.record([ended])).await.map(drop)
                    }
                    None => Ok(()),
                }
            };
            match reap.await {
                Err(error) if error.code != Code::Refused => return Err(error),
                _ => self.shift.wake.notify_one(),
            }
        }
        Ok(())
    }

    /// Does `work`, and reaps claims meanwhile. A reaping that has begun runs to its end.
    pub(super) async fn tending_claims<T>(&self, work: impl Future<Output = T>) -> T {
        let over = CancellationToken::new();
        let tend = async {
            while over.run_until_cancelled(tokio::time::sleep(ROUND)).await.is_some() {
                if let Err(error) = self.reap_claims().await {
                    return self.wind_down(error);
                }
            }
        };
        let work = async {
            let _over = over.drop_guard_ref();
            work.await
        };
        tokio::join!(work, tend).0
    }
}
