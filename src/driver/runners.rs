//! Chooses where work is done, and journals what becomes of the runners' jobs.

use tokio::sync::Mutex;

use super::{Driver, Miss};
use crate::error::Result;
use crate::git::Fittings;
use crate::loops::Loop;
use crate::model::attempt::{Cause, Failure};
use crate::model::event::Event;
use crate::model::ids::TaskId;
use crate::model::runners::{MAX_FREE_LOSSES, Purpose};
use crate::runner::{Fleet, Kit, Merges, Place, Yard};

pub struct Runners {
    fleet: Fleet,
    merging: Mutex<()>,
}

impl Runners {
    pub async fn of(lp: &Loop, fittings: &Fittings) -> Result<Option<Self>> {
        if lp.settings.runners.is_empty() {
            return Ok(None);
        }
        let kit = Kit::gather(&lp.repo, &lp.settings, &lp.source_tip()?.1, fittings).await?;
        Ok(Some(Self { fleet: Fleet::new(&lp.settings, &kit)?, merging: Mutex::default() }))
    }
}

impl Driver<'_> {
    fn yard(&self) -> Yard<'_> {
        let Self { lp, pool, confinement, mask, cancel, .. } = self;
        Yard { repo: &lp.repo, pool, confinement, mask, kept: lp.places.kept(), stop: cancel.clone() }
    }

    /// The worktree `name` on this machine, whatever runners there are: for a person, or for what a crash left.
    pub(super) fn place_here(&self, name: &str) -> Result<Place<'_>> {
        Place::here(self.yard(), name)
    }

    pub(super) fn place(&self, name: &str, purpose: Purpose) -> Result<Place<'_>> {
        let Some(Runners { fleet, merging }) = &self.runners else { return self.place_here(name) };
        Ok(Place::away(self.yard(), name, fleet, purpose, Merges { worktree: self.gate_tree(0), turn: merging }))
    }

    /// Waits for a runner's job, if the place needs one.
    pub(super) async fn enter(&self, place: &mut Place<'_>, task: Option<&TaskId>, slot: usize) -> Result<(), Miss> {
        if place.lacks_job() {
            let name = task.map_or("base", TaskId::as_str);
            self.observer.activity(&self.lane(slot), &format!("{name}: queued for a runner"));
            place.enter(&self.token(task)).await?;
        }
        Ok(())
    }

    /// A lost job is the runner's fault, until one task has lost too many. Then the failure is its own, for `cause`.
    pub(super) fn blame_loss(&self, task: &TaskId, failure: Failure, cause: Cause) -> Failure {
        if failure.cause != Cause::RunnerLost {
            return failure;
        }
        let (mut losses, summary) = (self.shift.losses.borrow_mut(), self.mask.text(&failure.summary));
        let lost = losses.entry(task.clone()).and_modify(|lost| *lost += 1).or_insert(1);
        if *lost <= MAX_FREE_LOSSES {
            return Failure { summary, ..failure };
        }
        cause
            .failure(format!("{lost} jobs were lost under this task, so it may be what ends them"))
            .with_output(summary)
    }

    /// Never returns without runners.
    pub(super) async fn job_news(&self) -> Event {
        let event = match &self.runners {
            Some(runners) => runners.fleet.next_event().await,
            None => None,
        };
        match event {
            Some(event) => event,
            None => std::future::pending().await,
        }
    }

    pub(super) fn record_job_news(&self, mut event: Event) -> Result<()> {
        if let Event::JobEnded { failure: Some(text), .. }
        | Event::RunnerSetAside { why: text, .. }
        | Event::Notice { text } = &mut event
        {
            *text = self.mask.text(text);
        }
        self.record([event])
    }

    /// Returns when no job is queued or running.
    pub(super) async fn recall_jobs(&self) {
        let Some(runners) = &self.runners else { return };
        // The stop that follows says why, if the store cannot be written.
        let _ = runners.fleet.recall().await.into_iter().try_for_each(|event| self.record_job_news(event));
    }
}
