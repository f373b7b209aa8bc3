//! Brings the source into the base, and finds out whether the result is fit to build on.
//! A result that fails its gates is not put on the base, unless a repair is about to start from it.

use jiff::Timestamp;

use super::failpoint::{Point, reach};
use super::queue::Queue;
use super::source_merge::Intake;
use super::{Catch, Driver, Halt, Miss};
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Merge, Refs, Transaction};
use crate::model::attempt::{Cause, Failure};
use crate::model::event::Event;
use crate::model::ids::CommitId;
use crate::model::record::Phase;
use crate::model::stop::StopReason;
use crate::model::task::SourceMerge;
use crate::model::trailers::{self, landings};
use crate::runner::Place;

/// How often a sync starts over because the base moved, or a helper was killed, under it.
const MAX_TRIES: usize = 10;

pub enum Health {
    Green,
    Red { pending: Pending, failure: Failure },
    Conflict { merge: SourceMerge, account: String },
}

/// The base with the source taken in, not yet on the branch.
pub struct Pending {
    from: CommitId,
    pub commit: CommitId,
    source: CommitId,
    promoted: Vec<CommitId>,
}

impl Driver<'_> {
    pub(super) async fn sync<'d>(&'d self, queue: &Queue<'d>) -> Result<Health, Halt> {
        let mut borrowed = self.borrow(queue).await?;
        let place = borrowed.place();
        self.settled(async || self.try_sync(place).await).await
    }

    /// Runs `step` until it gives something, for work on the base that belongs to no attempt.
    pub(super) async fn settled<T>(&self, mut step: impl AsyncFnMut() -> Result<Option<T>, Miss>) -> Result<T, Halt> {
        for _ in 0..MAX_TRIES {
            match step().await {
                Ok(Some(found)) => return Ok(found),
                Ok(None) | Err(Miss::Failed(Failure { cause: Cause::Lost | Cause::RunnerLost, .. })) => {}
                Err(Miss::Failed(failure)) => {
                    let reason = match failure.cause {
                        Cause::Interrupted => StopReason::Stopped,
                        Cause::NoRunner => StopReason::AgentUnavailable,
                        Cause::Conflict => StopReason::SourceConflict,
                        _ => StopReason::BaseRed,
                    };
                    return Err(reason.because(failure.in_full()).into());
                }
                Err(Miss::Error(error)) => return Err(error.into()),
            }
        }
        Err(Error::refused(
            "the base kept moving, or its gates kept being killed",
            "find what else is at work here, then try again",
        )
        .into())
    }

    async fn try_sync(&self, place: &mut Place<'_>) -> Result<Option<Health>, Miss> {
        let (repo, refs) = (&self.lp.repo, &self.lp.refs);
        let (name, source) = self.lp.source_tip()?;
        repo.download(&source, &[]).await?;
        if repo.tip(&refs.base())?.is_none() {
            repo.update(self.note_synced(Transaction::default(), &source)?.swap(&refs.base(), None, source.as_str()))
                .await?;
            reach(Point::BaseCreated);
        }
        let from = self.base()?;
        let (commit, promoted) = match self.intake(place, &from, &source).await? {
            Intake::Nothing => (from.clone(), Vec::new()),
            Intake::Replace => (source.clone(), Vec::new()),
            Intake::Unrelated => {
                let failure =
                    Cause::Conflict.failure(format!("{name} and {} have no history in common", refs.base_branch()));
                return Err(failure
                    .with_output(format!("`{} sync --restart` archives the base and starts it again.", self.lp.program))
                    .into());
            }
            Intake::Merge { merge, promoted, .. } if merge.is_clean() => (
                repo.make_commit(
                    &merge.tree,
                    &[&from, &source],
                    &trailers::synced(name, &refs.base_branch(), &promoted),
                    self.signing,
                )
                .await?,
                promoted,
            ),
            Intake::Merge { merge: Merge { tree, conflicts, account }, promoted, .. } => {
                let laid_out = repo.commit_to(&refs.pin("source"), &tree, &from, "Conflicts with the source\n").await?;
                return Ok(Some(Health::Conflict {
                    merge: SourceMerge { source, laid_out, conflicts, promoted },
                    account,
                }));
            }
        };
        if commit != from {
            repo.set_ref(&refs.pin("source"), &commit).await?;
        }
        let pending = Pending { from, commit, source, promoted };
        if let Some(failure) = self.gate_base(place, &pending.commit).await.verdict()? {
            return Ok(Some(Health::Red { pending, failure }));
        }
        reach(Point::SyncGated);
        Ok(self.put_on_base(&pending).await?.then_some(Health::Green))
    }

    pub(super) async fn gate_base(&self, place: &mut Place<'_>, commit: &CommitId) -> Result<(), Miss> {
        let trial = self.trial_of_base(commit)?;
        files::remove(&trial.log)?;
        let verdict = self.put_on_trial(place, &trial, commit, self.gates()).await;
        self.observer.activity(&self.lane(trial.slot), "");
        verdict
    }

    pub(super) async fn put_on_base(&self, pending: &Pending) -> Result<bool, Miss> {
        let Pending { from, commit, source, promoted } = pending;
        let noted = self.note_synced(Transaction::default(), source)?;
        if commit == from {
            self.lp.repo.update(noted).await?;
        } else if self.move_base(from, commit, noted, None).await? {
            self.record([Event::Synced { source: source.clone(), base: commit.clone(), promoted: promoted.clone() }])?;
        } else {
            return Ok(false);
        }
        self.catch_up().await?;
        Ok(true)
    }

    /// Adds to `transaction` that the base now has the source's commit `source`.
    pub(super) fn note_synced(&self, mut transaction: Transaction, source: &CommitId) -> Result<Transaction> {
        let (refs, (name, _)) = (&self.lp.refs, self.lp.source_tip()?);
        let last = self.lp.repo.last_synced(refs)?;
        if let Some((_, commit)) = &last
            && !self.lp.repo.is_ancestor(commit, source)?
        {
            transaction = transaction.set(&refs.former_source(commit.as_str()), commit);
        }
        Ok(match last {
            Some((old, commit)) if old == name && commit == *source => transaction,
            Some((old, _)) if old != name => transaction.delete(&refs.synced(&old)).set(&refs.synced(name), source),
            _ => transaction.set(&refs.synced(name), source),
        })
    }

    /// Archives the base and starts it again from the source. Tasks whose work the source does not
    /// have are open again.
    pub(super) async fn restart<'d>(&'d self, queue: &Queue<'d>) -> Result<(), Halt> {
        let (repo, refs) = (&self.lp.repo, &self.lp.refs);
        let mut borrowed = self.borrow(queue).await?;
        let place = borrowed.place();
        self.settled(async || {
            let (_, source) = self.lp.source_tip()?;
            let Some(old) = repo.tip(&refs.base())?.filter(|old| *old != source) else { return Ok(Some(())) };
            let left_behind = match self.intake(place, &old, &source).await? {
                Intake::Merge { unpromoted, .. } => unpromoted,
                Intake::Nothing | Intake::Replace | Intake::Unrelated => self.lp.unpromoted(&old, &[&source])?,
            };
            let archive = refs.archive_branch(&format!("{}-{}", Timestamp::now().strftime("%Y%m%d"), old.short()));
            if !self
                .move_base(
                    &old,
                    &source,
                    self.note_synced(Transaction::default(), &source)?.set(&Refs::branch_ref(&archive), &old),
                    None,
                )
                .await?
            {
                return Ok(None);
            }
            let records = self.store.all_records()?;
            let tasks = left_behind
                .iter()
                .flat_map(|commit| landings(&commit.message, &self.lp.settings.name))
                .map(|landing| landing.task);
            let reopened: std::collections::BTreeSet<_> = tasks
                .filter(|task| records.get(task).is_some_and(|record| matches!(record.phase, Phase::Done { .. })))
                .collect();
            self.record(
                [Event::BaseRestarted { archive, base: source.clone() }]
                    .into_iter()
                    .chain(reopened.into_iter().map(|task| Event::Reopened { task })),
            )?;
            self.store.set_known_base(&source)?;
            Ok(Some(()))
        })
        .await
    }
}
