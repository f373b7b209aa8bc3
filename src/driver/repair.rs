//! What is done about a base that is red or conflicts with the source: a repair task, or a stop.

use super::queue::Queue;
use super::sync::Health;
use super::{Driver, Halt};
use crate::error::Result;
use crate::model::attempt::Failure;
use crate::model::board::{Board, State};
use crate::model::event::Event;
use crate::model::ids::TaskId;
use crate::model::record::Phase;
use crate::model::stage::Duty;
use crate::model::stop::{Stop, StopReason};
use crate::model::task::{Mark, Task};
use crate::model::text::listing;

/// Until one of these tasks lands, no other may start.
pub struct Repair {
    pub tasks: Vec<TaskId>,
    /// How the run stops if none does.
    pub otherwise: Stop,
}

impl Driver<'_> {
    /// Syncs, and says what has to be repaired first, if anything.
    pub(super) async fn sync_for_work<'d>(&'d self, queue: &Queue<'d>) -> Result<Option<Repair>, Halt> {
        let (health, listed) = (self.sync(queue).await?, &self.listed()[..]);
        let Some(otherwise) = self.verdict_on(&health) else {
            self.file(None)?;
            return Ok(None);
        };
        let tasks = match health {
            Health::Green => Vec::new(),
            Health::Conflict { merge, account } => {
                let id = TaskId::new(format!("merge-{}-{}", merge.source.short(), self.base()?.short()));
                let description = format!(
                    "The branch that this work will join has moved on, and conflicts with work that has landed here. The two are merged in the files, with the conflicts laid out. \
                     Resolve each so that both sides keep their intent, leave no conflict markers, and change nothing else unless a gate needs it.\n\n{account}"
                );
                self.file(Some(Task {
                    description,
                    repair: true,
                    merge: Some(merge),
                    ..Task::new(id, "Resolve the conflicts with the source")
                }))?
            }
            Health::Red { pending, failure } => {
                let records = self.store.outline(listed)?;
                let own = Board::new(listed, &records).only(|task| task.repair && listed.contains(task));
                let ready: Vec<TaskId> = own.ready().iter().map(|task| task.id.clone()).collect();
                let is_held = own.rows.iter().any(|(_, state)| matches!(state, State::Held(_)));
                if ready.is_empty() && (is_held || !self.lp.settings.repair_when_red) {
                    return Err(otherwise.into());
                }
                self.settled(async || Ok(Some(self.put_on_base(&pending).await?))).await?;
                if ready.is_empty() {
                    // One that is still open keeps its id, and so its work and a person's notes, when the source moves.
                    let open = (records.values().filter(|record| record.phase == Phase::Open)).find_map(|record| {
                        record.filed.as_ref().filter(|task| is_repair(task) && task.merge.is_none())
                    });
                    let id = open.map_or_else(
                        || TaskId::new(format!("repair-{}", pending.commit.short())),
                        |task| task.id.clone(),
                    );
                    self.file(Some(make_gates_pass(id, listed, &failure)))?
                } else {
                    self.file(None)?;
                    ready
                }
            }
        };
        Ok(Some(Repair { tasks, otherwise }))
    }

    /// Why nothing but a repair can land, unless the base is green.
    pub(super) fn verdict_on(&self, health: &Health) -> Option<Stop> {
        let (program, source) = (&self.lp.program, self.lp.source.as_deref().unwrap_or_default());
        match health {
            Health::Green => None,
            Health::Red { failure, .. } => Some(StopReason::BaseRed.because(format!(
                "on the base with {source} merged in, {}\nMend it on {source}, give a task `repair: true`, or set `on_red: repair`. The whole output is in {}",
                failure.in_full(),
                self.lp.places.base_log().display()
            ))),
            Health::Conflict { account, .. } => Some(StopReason::SourceConflict.because(format!(
                "{source} conflicts with the base\n{account}\nUnblock the repair task, merge {source} into the base yourself, or run `{program} sync --restart` to archive the base and start it again."
            ))),
        }
    }

    /// Makes `needed` the only open repair of the driver's own, and returns its id.
    fn file(&self, needed: Option<Task>) -> Result<Vec<TaskId>> {
        let records = self.records()?;
        let ids: Vec<TaskId> = needed.iter().map(|task| task.id.clone()).collect();
        let is_open = |id: &TaskId| {
            records.get(id).is_some_and(|record| {
                record.filed.as_deref().is_some_and(is_repair) && matches!(record.phase, Phase::Open | Phase::Held(_))
            })
        };
        let is_held = |id: &TaskId| records.get(id).is_some_and(|record| matches!(record.phase, Phase::Held(_)));
        let withdrawn = records
            .keys()
            .filter(|id| is_open(id) && !ids.contains(id))
            .map(|id| Event::TaskWithdrawn { task: id.clone() });
        // An open one is filed again, since the commit that lays out its conflicts is new each time.
        let filed = needed.filter(|task| !is_held(&task.id)).map(Event::filed);
        self.record(withdrawn.chain(filed))?;
        Ok(ids)
    }
}

/// Of the base, and not of a milestone.
fn is_repair(task: &Task) -> bool {
    task.repair && task.duty == Duty::Implement
}

/// It lists the tasks to come, as a task file that is not committed is in no worktree.
fn make_gates_pass(id: TaskId, listed: &[Task], failure: &Failure) -> Task {
    let open = listed.iter().filter(|task| task.mark == Mark::Open);
    let titles: Vec<String> = open.map(|task| format!("- {}", task.title)).collect();
    let description = format!(
        "The gates fail before any task has been started, so nothing can land until they pass. Find the cause and make the smallest honest change that mends it.\n\n{}\n\n\
         If the project is still empty, set up the least that the gates need, with one real test, to suit the tasks that follow. Do not start on those. \
         The gates run on the tracked files alone, so their script has to install whatever it needs.\n\n{}",
        failure.in_full(),
        listing(&titles)
    );
    Task { description, repair: true, ..Task::new(id, "Make the gates pass") }
}
