//! Tasks and their records taken together: what state each is in, and which goes next.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::hold::{Hold, HoldReason};
use super::ids::{CommitId, TaskId};
use super::record::{Phase, Record, Records};
use super::stage::Duty;
use super::stop::{Stop, StopReason};
use super::task::{Mark, Task};
use super::{graph, milestone};

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Waiting {
        on: Vec<TaskId>,
    },
    Ready,
    /// With an agent, in the merge queue, or claimed.
    Running,
    Held(Hold),
    /// With no commit, the task file marks it done, or it needed none of its own.
    Done {
        commit: Option<CommitId>,
    },
    Skipped,
}

impl State {
    pub fn is_open(&self) -> bool {
        !matches!(self, Self::Done { .. } | Self::Skipped)
    }
}

pub struct Board<'a> {
    /// The driver's own tasks, then the task file's in its order.
    pub rows: Vec<(&'a Task, State)>,
}

impl<'a> Board<'a> {
    pub fn new(listed: &'a [Task], records: &'a Records) -> Self {
        let mut rows: Vec<_> =
            filed(listed, records).into_iter().chain(listed).map(|task| (task, own_state(task, records))).collect();
        if rows.iter().all(|(task, state)| task.needs.is_empty() || *state != State::Ready) {
            return Self { rows };
        }
        // Of a long list, most is done and few tasks are needed.
        let ready = rows.iter().filter(|(_, state)| *state == State::Ready);
        let needed: HashSet<&TaskId> = ready.flat_map(|(task, _)| &task.needs).collect();
        let position: HashMap<&TaskId, usize> =
            rows.iter().map(|(task, _)| &task.id).zip(0..).filter(|(id, _)| needed.contains(id)).collect();
        // Whether all that is left of each unfinished milestone is its gates, its audit and their fixes.
        let mut unfinished: HashMap<&str, bool> = HashMap::new();
        for (task, _) in rows.iter().filter(|(_, state)| state.is_open()) {
            if let Some(name) = &task.milestone {
                *unfinished.entry(name).or_insert(true) &= milestone::proves(task, records);
            }
        }
        for at in 0..rows.len() {
            let (task, State::Ready) = rows[at] else { continue };
            let row_of = |id: &TaskId| position.get(id).map(|&need| &rows[need]);
            let awaited = |id: &TaskId| match row_of(id) {
                Some((need, State::Done { .. })) => need
                    .milestone
                    .as_deref()
                    .filter(|name| need.milestone != task.milestone && unfinished.get(name) == Some(&true))
                    .map(TaskId::new),
                Some(_) => Some(id.clone()),
                None => unfinished.contains_key(id.as_str()).then(|| id.clone()),
            };
            let mut unmet: Vec<TaskId> = task.needs.iter().filter_map(awaited).collect();
            unmet.dedup();
            if let Some(skipped) = unmet.iter().find(|id| matches!(row_of(id), Some((_, State::Skipped)))) {
                let detail = format!("it needs `{skipped}`, which the task file skips");
                rows[at].1 = State::Held(Hold { reason: HoldReason::NeedsSkipped, detail });
            } else if !unmet.is_empty() {
                rows[at].1 = State::Waiting { on: unmet };
            }
        }
        Self { rows }
    }

    pub fn get(&self, id: &str) -> Option<&(&'a Task, State)> {
        self.rows.iter().find(|(task, _)| task.id.as_str() == id)
    }

    /// Drops the rows that a run was not asked about.
    pub fn only(mut self, keep: impl Fn(&Task) -> bool) -> Self {
        self.rows.retain(|(task, _)| keep(task));
        self
    }

    /// Ready tasks in the order to start them.
    pub fn ready(&self) -> Vec<&'a Task> {
        self.ready_rows().into_iter().map(|at| self.rows[at].0).collect()
    }

    /// The same, as positions in `rows`.
    pub fn ready_rows(&self) -> Vec<usize> {
        let urgency = self.urgency();
        let mut ready: Vec<usize> = (0..self.rows.len()).filter(|&at| self.rows[at].1 == State::Ready).collect();
        ready.sort_by_key(|&at| urgency(at));
        ready
    }

    /// Ranks a row. Repairs go first, then lower priority numbers, then tasks with none. Among
    /// equals, the one with the longest chain waiting on it goes first; file order settles the rest.
    fn urgency(&self) -> impl Fn(usize) -> (bool, bool, Option<i64>, Reverse<usize>) {
        let waits: Vec<&[TaskId]> =
            self.rows.iter().map(|(_, state)| if let State::Waiting { on } = state { &on[..] } else { &[] }).collect();
        let mut position = HashMap::new();
        if waits.iter().any(|on| !on.is_empty()) {
            position.extend(
                self.rows
                    .iter()
                    .enumerate()
                    .filter(|(_, (_, state))| state.is_open())
                    .map(|(at, (task, _))| (&task.id, at)),
            );
        }
        let needs: Vec<Vec<usize>> =
            waits.iter().map(|on| on.iter().filter_map(|id| position.get(id).copied()).collect()).collect();
        let chains = graph::chains(&needs);
        move |at| {
            let task = self.rows[at].0;
            (!task.repair, task.priority.is_none(), task.priority, Reverse(chains[at]))
        }
    }

    pub fn held(&self) -> impl Iterator<Item = (&'a Task, &Hold)> {
        self.rows.iter().filter_map(|(task, state)| match state {
            State::Held(hold) => Some((*task, hold)),
            _ => None,
        })
    }

    /// Why a run stops when it has nothing under way and nothing is ready. What is still running is claimed.
    pub fn exhausted(&self) -> Stop {
        let open = self.rows.iter().filter(|(_, state)| state.is_open()).count();
        let done = self.rows.iter().filter(|(_, state)| matches!(state, State::Done { .. })).count();
        let held = self.held().count();
        let claimed = self.rows.iter().filter(|(_, state)| *state == State::Running).count();
        match open {
            0 => StopReason::AllDone.because(format!("{done} done, {} skipped, none left", self.rows.len() - done)),
            _ if claimed > 0 => StopReason::Claimed.because(format!(
                "{claimed} claimed, {held} held, {} waiting on those, {done} done",
                open - claimed - held
            )),
            _ => StopReason::NeedsHuman
                .because(format!("{held} held, {} waiting on held work, {done} done", open - held)),
        }
    }
}

/// The driver's own tasks, with a plan's in the planner's order. A milestone that was green at once leaves no row.
fn filed<'a>(listed: &[Task], records: &'a Records) -> Vec<&'a Task> {
    let is_trivial = |task: &Task, record: &Record| {
        matches!(task.duty, Duty::Milestone { .. }) && record.phase == Phase::Concluded && record.sessions == 0
    };
    let mut filed: Vec<&Task> = records
        .values()
        .filter_map(|record| record.filed.as_deref().filter(|task| !is_trivial(task, record)))
        .collect();
    if !filed.is_empty() {
        let written: HashSet<&TaskId> = listed.iter().map(|task| &task.id).collect();
        filed.retain(|task| !written.contains(&task.id));
    }
    filed.sort_by_cached_key(|task| {
        let whole = task.origin.as_ref().and_then(|origin| records.get(origin));
        (&task.origin, whole.and_then(|whole| whole.parts.iter().position(|part| *part == task.id)), &task.id)
    });
    filed
}

/// `listed` without the landed tasks on which no other's state depends. A board of these has the same open rows as one of
/// all, until a record changes in a way that [`widens_play`].
pub fn in_play(listed: &[Task], records: &Records) -> Vec<Task> {
    let has_landed = |task: &Task| {
        records.get(&task.id).is_some_and(|record| matches!(record.phase, Phase::Done { .. }) && record.filed.is_none())
    };
    let others = filed(listed, records).into_iter().chain(listed).filter(|task| !has_landed(task));
    let needed: HashSet<&TaskId> = others.flat_map(|task| &task.needs).collect();
    listed.iter().filter(|task| !has_landed(task) || needed.contains(&task.id)).cloned().collect()
}

/// Whether a landed task has opened again, or the driver has filed one, which may need any.
pub fn widens_play(before: Option<&Record>, after: &Record) -> bool {
    let is_done = |record: &Record| matches!(record.phase, Phase::Done { .. });
    (before.is_some_and(is_done) && !is_done(after))
        || before.and_then(|record| record.filed.as_ref()) != after.filed.as_ref()
}

/// The state before `needs` are taken into account.
fn own_state(task: &Task, records: &Records) -> State {
    let record = records.get(&task.id);
    let is_stale = task.mark == Mark::Done && record.is_some_and(|record| record.stale_tick);
    match (record.map(|record| &record.phase), if is_stale { Mark::Open } else { task.mark }) {
        (Some(Phase::Done { commit }), _) => State::Done { commit: Some(commit.clone()) },
        (Some(Phase::Running { .. } | Phase::Claimed(_)), _) => State::Running,
        (_, Mark::Done) => State::Done { commit: None },
        (Some(Phase::Withdrawn), _) | (_, Mark::Skipped) => State::Skipped,
        (Some(Phase::Held(hold)), Mark::Open) => State::Held(hold.clone()),
        (phase @ (Some(Phase::Open | Phase::Concluded) | None), Mark::Open) => {
            let parts = record.map_or(&[][..], |record| &record.parts);
            let is_open = |id: &&TaskId| {
                records
                    .get(*id)
                    .and_then(|part| part.filed.as_deref())
                    .is_none_or(|part| own_state(part, records).is_open())
            };
            let on: Vec<TaskId> = parts.iter().filter(is_open).cloned().collect();
            if !on.is_empty() {
                State::Waiting { on }
            } else if phase == Some(&Phase::Concluded) || (!parts.is_empty() && task.check.is_none()) {
                State::Done { commit: None }
            } else {
                State::Ready
            }
        }
    }
}

/// The order in which one worker would take the open tasks if every attempt landed.
pub fn forecast(listed: &[Task], records: &Records) -> Vec<TaskId> {
    let board = Board::new(listed, records);
    let urgency = board.urgency();
    let rank = |at: usize| Reverse((urgency(at), at));
    let mut unmet = vec![0; board.rows.len()];
    let mut dependants: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut members: HashMap<&str, usize> = HashMap::new();
    let mut ready = BinaryHeap::new();
    for (at, (task, state)) in board.rows.iter().enumerate() {
        if let Some(name) = task.milestone.as_deref().filter(|_| state.is_open()) {
            *members.entry(name).or_default() += 1;
        }
        match state {
            State::Ready | State::Running => ready.push(rank(at)),
            State::Waiting { on } => {
                unmet[at] = on.len();
                on.iter().for_each(|need| dependants.entry(need.as_str()).or_default().push(at));
            }
            _ => {}
        }
    }
    let mut order = Vec::new();
    while let Some(Reverse((.., at))) = ready.pop() {
        let task = board.rows[at].0;
        order.push(task.id.clone());
        let completed = task.milestone.as_deref().filter(|name| {
            members.get_mut(name).is_some_and(|left| {
                *left -= 1;
                *left == 0
            })
        });
        for dependant in
            [task.id.as_str()].into_iter().chain(completed).filter_map(|name| dependants.remove(name)).flatten()
        {
            unmet[dependant] -= 1;
            if unmet[dependant] == 0 {
                ready.push(rank(dependant));
            }
        }
    }
    order
}
