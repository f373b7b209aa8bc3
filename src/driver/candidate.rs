//! Builds the commit that would land, and has it judged.

use super::attempt::Attempt;
use super::trial::Trial;
use super::{Catch, Driver, Miss};
use crate::git::Signing;
use crate::model::attempt::{Cause, Failure};
use crate::model::event::Subject;
use crate::model::ids::CommitId;
use crate::model::record::Record;
use crate::runner::Place;

/// Saved work that is ready to be judged.
pub struct Offer<'o> {
    pub attempt: &'o Attempt<'o>,
    pub record: &'o Record,
    pub made_on: CommitId,
    pub work: CommitId,
    pub message: String,
}

impl Driver<'_> {
    pub(super) async fn build(
        &self,
        place: &mut Place<'_>,
        offer: &Offer<'_>,
        base: &CommitId,
    ) -> Result<CommitId, Miss> {
        let repo = &self.lp.repo;
        let merge = place.merge(&offer.made_on, base, &offer.work).await?;
        let source = offer.attempt.task.merge.as_ref().map(|merge| &merge.source);
        if !merge.is_clean() {
            return Err(Cause::Conflict
                .failure("it conflicts with work that landed meanwhile")
                .with_output(merge.account)
                .into());
        }
        if merge.tree == repo.tree_of(base)? && source.is_none() {
            return Err(Cause::NoChange.failure("work that landed meanwhile makes the same change").into());
        }
        let work = repo.commit(&offer.work)?;
        if work.parents == [base.clone()]
            && work.message == offer.message
            && source.is_none()
            && self.signing == Signing::Unsigned
        {
            return Ok(work.id);
        }
        let commit = repo
            .make_commit(
                &merge.tree,
                &[base].into_iter().chain(source).collect::<Vec<_>>(),
                &offer.message,
                self.signing,
            )
            .await?;
        repo.set_ref(&self.lp.refs.candidate(&offer.attempt.task.id), &commit).await?;
        Ok(commit)
    }

    pub(super) async fn examine(
        &self,
        place: &mut Place<'_>,
        slot: usize,
        offer: &Offer<'_>,
        base: &CommitId,
        commit: &CommitId,
    ) -> Result<(), Miss> {
        let Attempt { task, number, .. } = *offer.attempt;
        let repo = &self.lp.repo;
        let (base_tree, tree) = (repo.tree_of(base)?, repo.tree_of(commit)?);
        let mut changes = repo.changes(&base_tree, &tree)?;
        self.check_resolved(&changes)?;
        let mut before = base_tree.clone();
        if let Some(merge) = &task.merge {
            // The source's own changes are not the agent's doing, and nor is settling a conflicted file.
            before = repo.tree_of(&merge.laid_out)?;
            changes = repo.changes(&before, &tree)?;
            changes.retain(|change| !merge.conflicts.contains(&change.path));
        }
        self.check_paths(task, &before, &changes).await?;

        let log = self.lp.places.attempt_logs(&task.id, number).join("gates.log");
        let trial = Trial {
            attempt: Some((&task.id, number)),
            subject: Subject::Candidate,
            commit: commit.clone(),
            tree,
            slot,
            log,
        };
        let judged = self.put_on_trial(place, &trial, base, self.judges_of(task, &base_tree)?).await;
        if let Some(failure) = judged.catch_if(|cause| cause == Cause::Setup && !task.repair)? {
            let on_base = Trial { subject: Subject::Base, commit: base.clone(), tree: base_tree, ..trial };
            let on_base = self.prepare(place, &on_base).await.catch(Cause::Setup)?;
            return Err(on_base.map_or(failure, |failure| Failure { cause: Cause::BaseSetup, ..failure }).into());
        }
        let mut tests = None;
        if !self.may_change_tests(task, offer.record) {
            tests = self.check_tests(place, &trial, base, task, &before, &changes).await.catch(Cause::TestsChanged)?;
        }
        place.leave();
        self.review(&place.name, &trial, offer, tests).await
    }
}
