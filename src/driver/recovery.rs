//! Settles what a dead driver left half done. Git has the last word: the store is brought to agree with it.

use super::failpoint::{Point, reach};
use super::{Driver, promotion};
use crate::error::Result;
use crate::git::{Commit, Pool, Transaction};
use crate::loops::Loop;
use crate::model::attempt::{Cause, Failure};
use crate::model::event::{Event, Kept};
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::Phase;
use crate::model::standing::{Standing, standing};
use crate::model::trailers;
use crate::store::{Filter, Store};

fn cut_off() -> Failure {
    Cause::Interrupted.failure("it was cut off by a crash of the driver")
}

impl Driver<'_> {
    pub(super) async fn recover(&self) -> Result<()> {
        let (repo, refs) = (&self.lp.repo, &self.lp.refs);
        self.notices.iter().try_for_each(|text| self.notice(text))?;
        repo.clear_stale_locks(refs)?;
        // A landing deletes refs, which takes a lock that all of git shares and that is not ours to
        // clear. If a killed git left that one, this fails before a session is paid for.
        repo.delete_ref(&refs.pin("trial")).await?;
        if let Some(known) = known_base(self.lp, &self.store)?
            && repo.tip(&refs.base())?.is_none()
        {
            repo.update(Transaction::default().swap(&refs.base(), None, known.as_str())).await?;
            self.notice(format!(
                "{} was deleted, and is restored; `{} sync --restart` starts it again from the source",
                refs.base_branch(),
                self.lp.program
            ))?;
        }
        for name in Pool::names(&self.lp.places.worktrees)? {
            self.rescue(&name).await?;
        }
        reach(Point::WorktreesRescued);
        self.catch_up().await?;
        reach(Point::LandingsSettled);

        for (task, attempt, _) in repo.saved_attempts(refs)? {
            let record = self.store.record(&task)?;
            if matches!(record.phase, Phase::Done { .. }) && record.sessions == attempt {
                repo.delete_ref(&refs.saved(&task, attempt)).await?;
            } else if record.claim().is_none_or(|claim| claim.attempt != attempt) {
                self.keep_failed(&task, attempt, &cut_off()).await?;
            }
        }
        reach(Point::SavedWorkKept);
        let failed = repo.failed_attempts(refs)?;
        let interrupted: Vec<Event> = (self.records()?.iter())
            .filter_map(|(task, record)| match record.phase {
                Phase::Running { attempt } => Some(Event::AttemptFailed {
                    task: task.clone(),
                    attempt,
                    failure: cut_off(),
                    kept: failed
                        .iter()
                        .find(|(of, kept)| of == task && kept.attempt == attempt)
                        .map(|(_, kept)| kept.clone()),
                }),
                _ => None,
            })
            .collect();
        self.record(interrupted)?;
        self.record(unknown_attempts(failed, &self.store)?)?;
        self.reap_claims().await
    }

    /// After the base has taken in commits from elsewhere, which may carry this loop's trailers.
    pub(super) async fn catch_up(&self) -> Result<()> {
        if self.is_beside_a_run()? {
            return Ok(());
        }
        // A submit may record its own landing in between.
        if !self.record_unless_overtaken(done_on_base(self.lp, &self.store).await?)? {
            self.record(done_on_base(self.lp, &self.store).await?)?;
        }
        self.note_base()
    }

    fn note_base(&self) -> Result<()> {
        self.lp.repo.tip(&self.lp.refs.base())?.map_or(Ok(()), |base| self.store.set_known_base(&base))
    }
}

/// Fills an empty store with what git knows: which tasks are done, and the failed attempts.
pub async fn learn_from_git(lp: &Loop, store: &Store) -> Result<()> {
    store.append(None, done_on_base(lp, store).await?)?;
    store.append(None, unknown_attempts(lp.repo.failed_attempts(&lp.refs)?, store)?).map(drop)
}

fn known_base(lp: &Loop, store: &Store) -> Result<Option<CommitId>> {
    store.known_base()?.map_or(Ok(None), |known| lp.repo.present(&known))
}

/// The events that make "done" in the store mean what the base's trailers say.
async fn done_on_base(lp: &Loop, store: &Store) -> Result<Vec<Event>> {
    let repo = &lp.repo;
    let Some(base) = repo.tip(&lp.refs.base())? else { return Ok(Vec::new()) };
    let known = known_base(lp, store)?;
    let (commits, is_whole_history) = match &known {
        Some(known) if repo.is_ancestor(known, &base)? => (repo.commits(&base, &[known])?, false),
        _ => (repo.commits_with_trailers(&base).await?, true),
    };
    // A revert reopens every task that was done with the commit that it names.
    let records = if is_whole_history || commits.iter().any(|commit| trailers::undone(&commit.message).next().is_some())
    {
        store.all_records()?
    } else {
        let named: Vec<_> =
            commits.iter().flat_map(|commit| trailers::history(&commit.message, &lp.settings.name)).collect();
        store.records_of(named.iter().map(|(task, _)| task))?
    };
    let Standing { landed, reverted, undone } =
        standing(commits.iter().map(|commit| (&commit.id, commit.message.as_str())), &lp.settings.name, &records);
    let mut events = Vec::new();
    for (task, (attempt, commit)) in
        reverted.into_iter().filter(|(task, _)| !records.contains_key(task) && !landed.contains_key(task))
    {
        // The store has never heard of it, and must not give out its attempt numbers again.
        events.extend([Event::DoneFound { task: task.clone(), attempt, commit }, Event::Reopened { task }]);
    }
    let is_undone = |phase: &Phase| matches!(phase, Phase::Done { commit } if undone.contains(commit.as_str()));
    for (task, record) in records
        .iter()
        .filter(|(task, record)| (is_whole_history || is_undone(&record.phase)) && !landed.contains_key(*task))
    {
        // Work that was promoted before a restart of the base has no trailer on it, and stays done.
        let Phase::Done { commit } = &record.phase else { continue };
        let was_on_base = match &known {
            Some(known) => repo.has_object(commit.as_str())? && repo.is_ancestor(commit, known)?,
            None => true,
        };
        if was_on_base {
            events.push(taken_back(store, task, commit, &commits)?);
        }
    }
    for (task, (attempt, commit)) in landed {
        events.extend(match records.get(&task).map(|record| &record.phase) {
            Some(Phase::Done { .. }) => None,
            Some(&Phase::Running { attempt }) => Some(Event::Landed { task, attempt, commit }),
            Some(Phase::Claimed(claim)) if claim.attempt == attempt => Some(Event::Landed { task, attempt, commit }),
            _ => Some(Event::DoneFound { task, attempt, commit }),
        });
    }
    events.sort_by(|a, b| a.task().cmp(&b.task()));
    Ok(events)
}

/// For a done task whose work the base has lost. If a person rejected it, its next session is told why.
fn taken_back(store: &Store, task: &TaskId, landed: &CommitId, commits: &[Commit]) -> Result<Event> {
    let verdict = store.all(&Filter::task(task).kinds(&["reviewed"]).newest(1))?.pop().map(|entry| entry.event);
    Ok(match (verdict, commits.iter().find(|commit| trailers::undoes(&commit.message, landed))) {
        // The task file is not at hand, and a mark in it must not make rejected work count as done.
        (Some(Event::Reviewed { commit, accepted: false, why: Some(why), .. }), Some(revert)) if commit == *landed => {
            promotion::reverted(task, landed, &revert.id, true, &why)
        }
        _ => Event::Reopened { task: task.clone() },
    })
}

fn unknown_attempts(failed: Vec<(TaskId, Kept)>, store: &Store) -> Result<Vec<Event>> {
    let records = store.records_of(failed.iter().map(|(task, _)| task))?;
    let unknown =
        failed.into_iter().filter(|(task, kept)| records.get(task).map_or(0, |record| record.sessions) < kept.attempt);
    Ok(unknown.map(|(task, kept)| Event::AttemptFound { task, kept }).collect())
}
