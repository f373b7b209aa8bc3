//! Works out what the base becomes when it takes in the source.
//!
//! The result is the source plus the base's work that the source has not taken. That is a three-way
//! merge whose ancestor is the source as last synced, plus the work that it has taken since, by
//! whatever means. So a squash with review edits wins, and what a force-push dropped stays dropped.

use std::collections::HashSet;

use super::Driver;
use crate::error::Result;
use crate::git::{Commit, Merge, Signing};
use crate::model::ids::CommitId;
use crate::model::promotion::{Edits, Sides};
use crate::model::trailers::{self, landings};
use crate::runner::Place;

pub enum Intake {
    /// The base has it all.
    Nothing,
    /// The base has nothing of its own, and becomes the source.
    Replace,
    Merge {
        merge: Merge,
        promoted: Vec<CommitId>,
        unpromoted: Vec<Commit>,
    },
    Unrelated,
}

/// What the base has that the source lacks, by history alone.
struct Divergence {
    fork: Option<CommitId>,
    /// The source as the base has it.
    anchor: CommitId,
    is_rewritten: bool,
    /// Parents first, merges too.
    own: Vec<CommitId>,
    /// Those of `own` that stay unless they turn out to be promoted.
    work: Vec<Commit>,
    /// Those of `own` whose changes `anchor` has, though the source was since rewritten.
    in_anchor: HashSet<CommitId>,
}

impl Driver<'_> {
    pub(super) async fn intake(&self, place: &mut Place<'_>, base: &CommitId, source: &CommitId) -> Result<Intake> {
        let repo = &self.lp.repo;
        let Some((anchor, fork)) = self.anchor(base, source)? else { return Ok(Intake::Unrelated) };
        if anchor == *source {
            return Ok(Intake::Nothing);
        }
        let apart = self.divergence(base, source, anchor, fork)?;
        let Divergence { anchor, fork, work, .. } = &apart;
        if work.is_empty() && anchor == base {
            return Ok(Intake::Replace);
        }

        let ids: Vec<CommitId> = work.iter().map(|commit| commit.id.clone()).collect();
        repo.download(anchor, &ids).await?;
        if let Some(fork) = fork.as_ref().filter(|fork| *fork != anchor) {
            repo.download(fork, &[]).await?;
        }
        let plain = place.merge(anchor, base, source).await?;
        let is_promoted = self.promoted(work, fork.as_ref().unwrap_or(anchor), base, source, &plain)?;
        let promoted: Vec<CommitId> =
            ids.into_iter().zip(is_promoted).filter(|(_, is)| *is).map(|(id, _)| id).collect();
        let taken: HashSet<&CommitId> = promoted.iter().collect();

        let Some(ancestor) = self.ancestor(place, &apart, &taken).await? else { return Ok(Intake::Unrelated) };
        let merge = if ancestor == *anchor { plain } else { place.merge(&ancestor, base, source).await? };
        let unpromoted = work.iter().filter(|commit| !taken.contains(&commit.id)).cloned().collect();
        Ok(Intake::Merge { merge, promoted, unpromoted })
    }

    /// The source as the base has it, and where the two histories part. They differ after a force-push.
    fn anchor(&self, base: &CommitId, source: &CommitId) -> Result<Option<(CommitId, Option<CommitId>)>> {
        let repo = &self.lp.repo;
        let fork = repo.merge_base(base, source)?;
        if let Some((_, last)) = repo.last_synced(&self.lp.refs)?
            && fork.as_ref() != Some(&last)
            && repo.is_ancestor(&last, base)?
        {
            if !repo.is_ancestor(&last, source)? {
                return Ok(Some((last, fork)));
            }
            // The base's history still has commits that it gave up with the source, which may since have them back.
            for (_, former) in repo.refs_under(&self.lp.refs.former_source(""))? {
                if let Some(fork) = &fork
                    && repo.is_ancestor(fork, &former)?
                {
                    return Ok(Some((last.clone(), Some(last))));
                }
            }
        }
        Ok(fork.map(|fork| (fork.clone(), Some(fork))))
    }

    fn divergence(
        &self,
        base: &CommitId,
        source: &CommitId,
        anchor: CommitId,
        fork: Option<CommitId>,
    ) -> Result<Divergence> {
        let repo = &self.lp.repo;
        let own = repo.commit_ids(&[base], &[source])?;
        let own_ids: HashSet<&CommitId> = own.iter().collect();
        let mut in_anchor: HashSet<CommitId> = repo.commit_ids(&[&anchor], &[source])?.into_iter().collect();
        let former = repo.refs_under(&self.lp.refs.former_source(""))?;
        let mut dropped = in_anchor.clone();
        dropped.extend(repo.commit_ids(&former.iter().map(|(_, tip)| tip).collect::<Vec<_>>(), &[source])?);

        // A promotion stands for as long as the source keeps the commit in which it was found.
        let mut settled = HashSet::new();
        for commit in self.lp.not_named_as_promoted(&own)? {
            match commit.parents.get(1) {
                Some(found_in) if in_anchor.contains(found_in) => in_anchor.extend(trailers::promoted(&commit.message)),
                Some(found_in) if !own_ids.contains(found_in) => settled.extend(trailers::promoted(&commit.message)),
                _ => {}
            }
        }
        // What a rewritten source once had is its to drop, except for this loop's landings.
        let is_work = |commit: &Commit| {
            commit.parents.len() == 1
                && (!dropped.contains(&commit.id) || !landings(&commit.message, &self.lp.settings.name).is_empty())
        };
        let unsettled = own.iter().filter(|id| !settled.contains(*id)).map(|id| repo.commit(id));
        let mut work = unsettled.collect::<Result<Vec<_>>>()?;
        work.retain(is_work);
        Ok(Divergence { is_rewritten: fork.as_ref() != Some(&anchor), fork, anchor, own, work, in_anchor })
    }

    /// The anchor with exactly the work that is `taken`. `None` if there is no safe one.
    async fn ancestor(
        &self,
        place: &mut Place<'_>,
        apart: &Divergence,
        taken: &HashSet<&CommitId>,
    ) -> Result<Option<CommitId>> {
        let (repo, Divergence { anchor, work, in_anchor, .. }) = (&self.lp.repo, apart);
        let mut ancestor = anchor.clone();
        let mut has = in_anchor.clone();
        // Where all was taken up to some commit, that commit is the ancestor, with what repairs settled on the way.
        let first_kept = work.iter().find(|commit| !taken.contains(&commit.id));
        let all_taken = apart.own.iter().take_while(|id| first_kept.is_none_or(|kept| kept.id != **id));
        if let Some(last) = all_taken.last().filter(|_| !apart.is_rewritten)
            && repo.is_ancestor(anchor, last)?
        {
            let reached = repo.commit_ids(&[last], &[anchor])?;
            if reached.iter().any(|id| taken.contains(id)) {
                ancestor = last.clone();
                has.extend(reached);
            }
        }

        let undo = work.iter().rev().filter(|commit| has.contains(&commit.id) && !taken.contains(&commit.id));
        for (from, to) in joined(undo.map(|commit| (&commit.id, &commit.parents[0]))) {
            match self.step(place, &ancestor, from, to).await? {
                Some(next) => ancestor = next,
                // Work left in the ancestor would be lost. Merging by history keeps it, and what the source dropped.
                None => return Ok(apart.fork.clone()),
            }
        }
        let redo = work.iter().filter(|commit| !has.contains(&commit.id) && taken.contains(&commit.id));
        for (from, to) in joined(redo.map(|commit| (&commit.parents[0], &commit.id))) {
            // Leaving one of these out can only lead to a conflict, never to lost work.
            ancestor = self.step(place, &ancestor, from, to).await?.unwrap_or(ancestor);
        }
        Ok(Some(ancestor))
    }

    /// `onto` with the change from one commit to another, unless that conflicts.
    async fn step(
        &self,
        place: &mut Place<'_>,
        onto: &CommitId,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Option<CommitId>> {
        let merge = place.merge(from, onto, to).await?;
        if !merge.is_clean() {
            return Ok(None);
        }
        self.lp.repo.make_commit(&merge.tree, &[onto], "Ancestor for a sync\n", Signing::Unsigned).await.map(Some)
    }

    /// Which of `work` the source has taken, by position. `plain` is the merge that assumes none.
    fn promoted(
        &self,
        work: &[Commit],
        fork: &CommitId,
        base: &CommitId,
        source: &CommitId,
        plain: &Merge,
    ) -> Result<Vec<bool>> {
        let (repo, name) = (&self.lp.repo, &self.lp.settings.name);
        let taken = repo.commits(source, &[base])?;
        let undone: Vec<&str> = taken.iter().flat_map(|commit| trailers::undone(&commit.message)).collect();
        let quotes: Vec<_> = taken.iter().flat_map(|commit| landings(&commit.message, name)).collect();
        let is_quoted = |commit: &Commit| {
            let own = landings(&commit.message, name);
            (!own.is_empty() && own.iter().all(|landing| quotes.contains(landing)))
                || trailers::undone(&commit.message).any(|commit| undone.contains(&commit))
        };
        let quoted: Vec<bool> = work.iter().map(is_quoted).collect();
        if !quoted.contains(&false) {
            return Ok(quoted);
        }

        let edits = |before: &CommitId, after: &CommitId, wanted: &dyn Fn(&str) -> bool| -> Result<Edits> {
            let mut edits = Edits::default();
            let changes = repo.changes(&repo.tree_of(before)?, &repo.tree_of(after)?)?;
            for change in changes.iter().filter(|change| wanted(&change.path)) {
                let before = change.before.as_ref().map(|version| repo.text_of(Some(version))).transpose()?;
                edits.note(&change.path, before.as_deref(), &repo.text_of(change.after.as_ref())?);
            }
            Ok(edits)
        };
        let commits: Vec<Edits> =
            work.iter().map(|commit| edits(&commit.parents[0], &commit.id, &|_| true)).collect::<Result<_>>()?;
        let is_touched = |path: &str| commits.iter().any(|commit| commit.touches(path));
        let mut sides = Sides::new(edits(fork, base, &is_touched)?, edits(fork, source, &is_touched)?);
        for path in &plain.conflicts {
            sides.note_conflict(path, &repo.text_of(repo.entry(&plain.tree, path)?.as_ref())?);
        }
        Ok(sides.promoted(&commits, &quoted))
    }
}

/// Changes from one commit to another, with neighbours made into one.
fn joined<'c>(steps: impl Iterator<Item = (&'c CommitId, &'c CommitId)>) -> Vec<(&'c CommitId, &'c CommitId)> {
    let mut joined: Vec<(&CommitId, &CommitId)> = Vec::new();
    for (from, to) in steps {
        match joined.last_mut() {
            Some((_, end)) if *end == from => *end = to,
            _ => joined.push((from, to)),
        }
    }
    joined
}
