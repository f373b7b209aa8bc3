//! Runs a page at a time, how they have ended, and one run in full.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::feed::Worded;
use super::sessions::{SESSION_LOG, Session, usage_so_far};
use super::{Look, Page};
use crate::actions::report::{Account, RUN_MARKS, account};
use crate::actions::show::ReviewRow;
use crate::actions::status::ending_of;
use crate::clock;
use crate::error::{Error, Result};
use crate::model::budget::Budget;
use crate::model::event::{Entry, Event};
use crate::model::pace::{Pace, Used, pace};
use crate::model::runners::RunnerRow;
use crate::model::stop::Ending;
use crate::model::timeline::{Lane, lanes};
use crate::store::Filter;

const RECENT_EVENTS: usize = 12;

#[derive(Debug, Serialize)]
pub struct Runs {
    /// Newest first.
    pub runs: Vec<Summary>,
    pub next: Option<i64>,
}

#[derive(Debug, Serialize)]
pub struct Span {
    pub run: i64,
    pub started: Timestamp,
    pub last_seen: Timestamp,
    #[serde(flatten)]
    pub ending: Ending,
}

#[derive(Debug, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub span: Span,
    /// How many events of each kind it has.
    pub events: BTreeMap<String, i64>,
}

#[derive(Debug, Default, Serialize)]
pub struct Census {
    pub total: usize,
    /// By `running`, `stopped`, `failed` and `died`.
    pub states: BTreeMap<&'static str, usize>,
    /// Those that stopped, by reason.
    pub reasons: BTreeMap<String, usize>,
}

#[derive(Debug, Serialize)]
pub struct Run {
    #[serde(flatten)]
    pub span: Span,
    pub until: Option<Timestamp>,
    /// Null if the config has changed since the run began, as the journal does not have it.
    pub budget: Option<Budget>,
    pub pace: Pace,
    /// How many sessions may run at once.
    pub workers: usize,
    /// Empty unless the run is going.
    pub under_way: Vec<UnderWay>,
    pub runners: Vec<RunnerRow>,
    pub lanes: Vec<Lane>,
    #[serde(flatten)]
    pub account: Account,
    /// Newest first.
    pub recent: Vec<Worded>,
}

#[derive(Debug, Serialize)]
pub struct UnderWay {
    /// Counted from 1. Null for kept work that has gone back to the gates.
    pub worker: Option<usize>,
    /// The latest of its events and of its output.
    pub last_heard: Timestamp,
    #[serde(flatten)]
    pub session: Session,
}

impl Look {
    pub fn runs(&self, page: Page) -> Result<Runs> {
        let (starts, next) = page.entries(&self.store, Filter::default(), "run_started")?;
        let summary = |start: &Entry| {
            let run = start.run.unwrap_or_default();
            let last = self.store.all(&Filter::run(run).kinds(&[]).newest(1))?;
            let end = self.store.all(&Filter::after(start.seq).kinds(RUN_MARKS).oldest(1))?;
            Ok(Summary { span: self.span(start, end.first(), last.first()), events: self.store.kinds_in(run)? })
        };
        Ok(Runs { runs: starts.iter().map(summary).collect::<Result<_>>()?, next })
    }

    pub fn census(&self) -> Result<Census> {
        let (marks, mut census) = (self.store.all(&Filter::default().kinds(RUN_MARKS))?, Census::default());
        for run in marks.chunk_by(|a, b| a.run == b.run) {
            let state = match self.span(&run[0], run.last(), None).ending {
                Ending::Running => "running",
                Ending::Failed { .. } => "failed",
                Ending::Died => "died",
                Ending::Stopped { stop, .. } => {
                    *census.reasons.entry(stop.reason.to_string()).or_default() += 1;
                    "stopped"
                }
            };
            *census.states.entry(state).or_default() += 1;
            census.total += 1;
        }
        Ok(census)
    }

    pub fn run(&self, number: i64) -> Result<Run> {
        let entries = self.store.entries(&Filter::run(number))?;
        let mut marks = entries.iter().filter(|entry| RUN_MARKS.contains(&(&entry.event).into()));
        let Some(start @ Entry { event: Event::RunStarted { rules, workers, until, .. }, .. }) = marks.next() else {
            return Err(Error::refused(format!("there is no run {number}"), "the list of runs shows their numbers"));
        };
        let span = self.span(start, marks.next(), entries.last());
        let is_going = matches!(span.ending, Ending::Running);
        let end = if is_going { clock::now() } else { span.last_seen };

        Ok(Run {
            until: *until,
            budget: (*rules == self.lp.rules).then_some(self.lp.settings.budget),
            pace: pace(&self.used(&entries, end), span.started, end),
            workers: *workers,
            under_way: if is_going { self.under_way(&entries)? } else { Vec::new() },
            runners: self.store.runners_in(number)?,
            lanes: lanes(entries.iter()),
            account: account(&self.store, &entries, |task| self.picture.title(task))?,
            recent: entries.iter().rev().take(RECENT_EVENTS).cloned().map(Worded::from).collect(),
            span,
        })
    }

    /// A run's sessions. Those that have not ended count up to `end`.
    fn used(&self, entries: &[Entry], end: Timestamp) -> Vec<Used> {
        let (mut used, mut unended) = (Vec::new(), HashMap::new());
        for entry in entries {
            let Some(key) = entry.event.task().zip(entry.event.attempt()) else { continue };
            match &entry.event {
                Event::AttemptStarted { .. } => _ = unended.insert(key, (entry.at, SESSION_LOG)),
                Event::ReviewStarted { about_tests, .. } => {
                    _ = unended.insert(key, (entry.at, ReviewRow::log(*about_tests)))
                }
                Event::AttemptFailed { .. } => _ = unended.remove(&key),
                Event::SessionEnded { seconds, usage, .. } => {
                    unended.remove(&key);
                    used.push(Used { end: entry.at, seconds: *seconds, usage: *usage });
                }
                _ => {}
            }
        }
        used.extend(unended.into_iter().map(|((task, attempt), (started, log))| Used {
            end,
            seconds: end.duration_since(started).as_secs_f64(),
            usage: usage_so_far(&self.lp.places.attempt_logs(task, attempt).join(log), started),
        }));
        used
    }

    fn under_way(&self, entries: &[Entry]) -> Result<Vec<UnderWay>> {
        let mut open = HashMap::new();
        for entry in entries {
            let Some(key) = entry.event.task().zip(entry.event.attempt()) else { continue };
            match &entry.event {
                Event::AttemptStarted { worker, .. } => _ = open.insert(key, (Some(worker + 1), entry.at)),
                Event::AttemptResumed { .. } => _ = open.insert(key, (None, entry.at)),
                _ => _ = open.entry(key).and_modify(|(_, heard)| *heard = entry.at),
            }
        }
        let mut under_way = Vec::new();
        for ((task, attempt), (worker, heard)) in open {
            if !self.is_live(task, attempt)? {
                continue;
            }
            let session = self.session(task.as_str(), attempt)?;
            under_way.push(UnderWay {
                worker,
                last_heard: session.last_output.map_or(heard, |output| output.max(heard)),
                session,
            });
        }
        under_way.sort_by_key(|each| (each.worker, each.session.attempt.started));
        Ok(under_way)
    }

    /// `mark` is the next entry that begins or ends a run, and `last` this run's last entry.
    fn span(&self, start: &Entry, mark: Option<&Entry>, last: Option<&Entry>) -> Span {
        Span {
            run: start.run.unwrap_or_default(),
            started: start.at,
            last_seen: last.unwrap_or(start).at,
            ending: ending_of(start, mark, self.driver),
        }
    }
}
