//! Has a planner turn an intent, or a task that was too much, into tasks.

use super::attempt::Attempt;
use super::consult::rejection;
use super::{Driver, Miss};
use crate::agent::prompt::GateLine;
use crate::agent::stages::Plan;
use crate::error::{Error, Mistake, Result};
use crate::loops::{Loop, Prompt};
use crate::model::attempt::{Cause, Failure};
use crate::model::board::Board;
use crate::model::event::{Event, Subject};
use crate::model::graph::{self, Graph};
use crate::model::ids::TaskId;
use crate::model::plan::{self, MAX_TASKS};
use crate::model::record::{Record, Records};
use crate::model::stage::Part;
use crate::model::task::Task;
use crate::model::text::{excerpt, one_line};
use crate::runner::Place;
use crate::store::Filter;
use crate::tasks;

/// How many open tasks a planner is told of.
const OTHERS_SHOWN: usize = 200;

pub struct Proposal {
    /// In the native task format.
    pub text: String,
    pub tasks: Vec<Task>,
}

/// `text` as the parts of `whole`, if they are fit to be worked on beside the tasks that there are.
pub fn vetted(lp: &Loop, text: &str, whole: &Task, listed: &[Task], records: &Records) -> Result<Vec<Task>, Mistake> {
    let mut existing: Vec<Task> = Board::new(listed, records).rows.into_iter().map(|(task, _)| task.clone()).collect();
    // An id with a history is taken, even if no task has it any more.
    let parts = tasks::proposed(text, &existing, &records.keys().collect::<Vec<_>>())?;
    if let Some(objection) = plan::objection(&parts, whole, &lp.settings.require) {
        return Err(Mistake::new(1, objection, "mend those tasks"));
    }
    let parts: Vec<Task> = parts.into_iter().map(|task| plan::part_of(whole, task)).collect();
    for task in &mut existing {
        task.needs.extend(records.get(&task.id).iter().flat_map(|record| record.parts.clone()));
        task.needs.extend(parts.iter().filter(|_| task.id == whole.id).map(|part| part.id.clone()));
    }
    let graph = Graph::new(existing.iter().chain(&parts));
    let unknown = parts.iter().flat_map(|task| &task.needs).find(|need| graph.find(need.as_str()).is_none());
    let cycle = graph::sorted(&graph.needs)
        .err()
        .map(|cycle| cycle.iter().map(|&at| graph.names[at]).collect::<Vec<_>>().join(" -> "));
    match (unknown, cycle) {
        (Some(need), _) => {
            Err(Mistake::new(1, format!("a task needs `{need}`, which will not exist"), "remove that need"))
        }
        (_, Some(cycle)) => Err(Mistake::new(
            1,
            format!("these would wait on each other: {}", one_line(&cycle, 400)),
            "remove one of those needs",
        )),
        (None, None) => Ok(parts),
    }
}

/// The events that file `parts`, and leave `whole` waiting on them.
pub fn filing(whole: &Task, attempt: Option<u32>, parts: Vec<Task>) -> impl Iterator<Item = Event> {
    let planned =
        Event::Planned { task: whole.id.clone(), attempt, parts: parts.iter().map(|part| part.id.clone()).collect() };
    [planned].into_iter().chain(parts.into_iter().map(Event::filed))
}

impl Driver<'_> {
    /// An intent's turn in a run. Its tasks are filed at once.
    pub(super) async fn plan(&self, place: &mut Place<'_>, attempt: &Attempt<'_>, record: &Record) -> Result<(), Miss> {
        let proposal = self.ask_planner(place, attempt, record, attempt.task, &[]).await?;
        let recorded = self.record(filing(attempt.task, Some(attempt.number), proposal.tasks));
        recorded.map_err(|error| Miss::overtaken(error, "it was planned"))
    }

    /// A plan for a person to accept. It is journalled under the id `label`, which is no task's.
    pub async fn propose(&self, label: TaskId, whole: &Task, listed: Vec<Task>) -> Result<Proposal> {
        let (lp, agent) = (self.lp, &self.lp.settings.agent);
        self.vet(agent).await?;
        self.shift.listing.replace(super::Listing::of(listed));
        let mut failures = Vec::new();
        self.store.each_entry(&Filter { task: Some(whole.id.clone()), ..Filter::default() }, |entry| {
            if let Event::AttemptFailed { failure, kept, .. } = entry.event
                && failure.cause.concerns_task()
            {
                let work = kept.map(|kept| format!("\nIts work: git show {}", kept.commit)).unwrap_or_default();
                failures.push(excerpt(&failure.in_full(), 8 << 10) + &work);
            }
            Ok(())
        })?;
        failures.drain(..failures.len().saturating_sub(5));

        // The base, unless the source has work that no run has taken in yet.
        let (_, source) = lp.source_tip()?;
        let commit = match lp.repo.tip(&lp.refs.base())? {
            Some(base) if !failures.is_empty() || lp.repo.is_ancestor(&source, &base)? => base,
            _ => source,
        };
        lp.repo.download(&commit, &[]).await?;
        let (slot, mut copy) = (self.gate_slot(0), self.throwaway(&self.gate_tree(0))?);
        let (task, mut record) = (
            Task { id: label, ..whole.clone() },
            Record { notes: self.store.record(&whole.id)?.notes, ..Record::default() },
        );
        let first = crate::files::list(&lp.places.task_logs(&task.id))?.len() as u32 + 1;
        for number in first..first + lp.settings.attempts {
            let log = lp.places.attempt_logs(&task.id, number).join("before.log");
            let trial = self.trial(Subject::Worktree, &commit, log)?;
            let asked = async {
                self.furnish(&mut copy, &trial).await?;
                self.ask_planner(&mut copy, &Attempt::new(&task, number, slot, agent), &record, whole, &failures).await
            };
            let asked = asked.await;
            self.observer.activity(&self.lane(slot), "");
            match asked {
                Ok(proposal) => return Ok(proposal),
                Err(Miss::Error(error)) => return Err(error),
                Err(Miss::Failed(failure)) => record.failure = Some(failure),
            }
            let is_spent = lp.settings.budget.reached(self.shift.ledger.borrow().spent()).is_some();
            if is_spent || record.failure.as_ref().is_some_and(|failure| !failure.cause.uses_attempt()) {
                break;
            }
        }
        Err(match record.failure.unwrap_or_else(Failure::stopped) {
            Failure { cause: Cause::Question, summary, .. } => {
                Error::refused(format!("the planner asks: {summary}"), "plan again, with the answer in the intent")
            }
            failure => Error::refused(
                format!("there is no plan: {}", failure.in_full()),
                format!("the sessions' output is in {}", lp.places.task_logs(&task.id).display()),
            ),
        })
    }

    async fn ask_planner(
        &self,
        place: &mut Place<'_>,
        attempt: &Attempt<'_>,
        record: &Record,
        whole: &Task,
        failures: &[String],
    ) -> Result<Proposal, Miss> {
        let settings = &self.lp.settings;
        let others: String = {
            let (listed, records) = (self.listed(), self.records()?);
            let rows = Board::new(&listed, &records).rows;
            let open = rows.iter().filter(|(task, state)| state.is_open() && task.id != whole.id).take(OTHERS_SHOWN);
            open.map(|(task, _)| format!("{}: {}\n", task.id, one_line(&task.title, 120))).collect()
        };
        let about = Plan {
            failures,
            others: &others,
            gates: settings.gates.iter().map(|gate| GateLine { name: &gate.name, run: &gate.run }).collect(),
            protect: &settings.protect,
            require: &settings.require,
            most: MAX_TASKS,
            rejected: rejection(record)
                .filter(|_| record.failure.as_ref().is_some_and(|last| last.cause != Cause::Question)),
        };
        let prompt = self.stage_prompt(Prompt::Plan, place, whole, record, about)?;
        let reply = self.consult(place, attempt, record, Part::Plan, prompt).await?;
        let verdict = match reply.tasks {
            None => {
                Err(Cause::Reply.failure(reply.problem.unwrap_or_else(|| "the planner's reply has no `tasks`".into())))
            }
            Some(text) => match vetted(self.lp, &text, whole, &self.listed(), &self.store.all_records()?) {
                Ok(tasks) => Ok(Proposal { text, tasks }),
                Err(Mistake { line, cause, fix }) => Err(Cause::Reply
                    .failure(format!("the plan is not valid: {cause}"))
                    .with_output(format!("At line {line} of the following; {fix}\n\n{}", excerpt(&text, 24 << 10)))),
            },
        };
        self.record([Event::PlanChecked {
            task: attempt.task.id.clone(),
            attempt: attempt.number,
            valid: verdict.is_ok(),
        }])?;
        Ok(verdict?)
    }
}
