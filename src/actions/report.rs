//! `report`: gathers what the journal says of the last run, or of all since a given time.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Target;
use super::status::{ending_of, last_run};
use super::tasks::StateName;
use super::watch::Picture;
use crate::error::Result;
use crate::loops::{DriverLock, Loop};
use crate::model::board::State;
use crate::model::event::{Entry, Event};
use crate::model::experience::{Experience, KINDS};
use crate::model::ids::{CommitId, TaskId};
use crate::model::metrics::{Figure, figures};
use crate::model::record::Review;
use crate::model::task::Task;
use crate::model::timeline::lanes;
use crate::model::trailers;
use crate::report::{FailedRow, Format, HeldRow, LandedRow, Report, RunRow, attention, render};
use crate::store::{Filter, Store};
use crate::{clock, files};

const WORTH_CACHING_ENTRIES: usize = 500;
/// The kinds of event that begin and end a run.
pub(super) const RUN_MARKS: &[&str] = &["run_started", "run_stopped", "run_failed"];

#[derive(Clone, Copy, Debug)]
pub enum Period {
    LastRun,
    /// The runs that were at work at or after this time.
    Since(Timestamp),
    FromRun(i64),
}

pub async fn report(target: &Target, period: Period) -> Result<Report> {
    let look = target.look().await?;
    of_picture(&look.lp, &look.picture, &look.store, period)
}

/// Leaves the report of a run that has just stopped beside the store.
pub(super) fn write(lp: &Loop, listed: &[Task], store: &Store, run: i64) -> Result<()> {
    files::write(&lp.places.report(run), render(&compose(lp, listed, store, Period::FromRun(run))?, Format::Html))
}

/// The first run that landed something which `base` has and `source` has not taken.
pub(super) fn first_unpromoted_run(
    lp: &Loop,
    store: &Store,
    base: &CommitId,
    source: &CommitId,
) -> Result<Option<i64>> {
    let mut runs = Vec::new();
    for commit in lp.unpromoted(base, &[source])? {
        for landing in trailers::landings(&commit.message, &lp.settings.name) {
            let entries = store.all(&Filter::task(&landing.task).kinds(&["landed"]))?;
            let is_this = |entry: &&Entry| matches!(&entry.event, Event::Landed { commit: id, .. } if *id == commit.id);
            runs.extend(entries.iter().filter(is_this).filter_map(|entry| entry.run));
        }
    }
    Ok(runs.into_iter().min())
}

/// How many of `landed`, which are in the order that they landed, stand and are not on the source in any form.
fn count_unpromoted(lp: &Loop, landed: &[LandedRow]) -> Result<usize> {
    let (Some(base), Ok((_, source)), Some(first)) = (lp.repo.tip(&lp.refs.base())?, lp.source_tip(), landed.first())
    else {
        return Ok(0);
    };
    // Where work is promoted by squash, the source lacks every commit that has ever landed.
    let before = lp.repo.commit(&first.commit).map(|commit| commit.parents).unwrap_or_default();
    let hidden: Vec<&CommitId> = before.iter().chain([&source]).collect();
    let unpromoted: HashSet<CommitId> = lp.unpromoted(&base, &hidden)?.into_iter().map(|commit| commit.id).collect();
    Ok(landed.iter().filter(|row| row.review != Some("rejected") && unpromoted.contains(&row.commit)).count())
}

/// The `seq` of the period's first entry. A period always holds whole runs.
fn first_entry(store: &Store, period: Period) -> Result<Option<i64>> {
    let run = match period {
        Period::LastRun => return Ok(store.latest(&["run_started"])?.map(|start| start.seq)),
        Period::FromRun(run) => Some(run),
        Period::Since(since) => {
            let marks = store.all(&Filter::default().kinds(RUN_MARKS))?;
            marks.into_iter().find(|mark| mark.at >= since).and_then(|mark| mark.run)
        }
    };
    let start = run.map(|run| store.all(&Filter::run(run).kinds(&["run_started"]).oldest(1))).transpose()?;
    Ok(start.and_then(|start| Some(start.first()?.seq)))
}

/// What happened in some runs.
#[derive(Debug, Serialize)]
pub struct Account {
    pub landed: Vec<LandedRow>,
    pub failed: Vec<FailedRow>,
    pub metrics: IndexMap<&'static str, Figure>,
}

/// Reads the history of only those tasks that had a verdict in `period`.
pub(super) fn account(store: &Store, period: &[Entry], title: impl Fn(&TaskId) -> Option<String>) -> Result<Account> {
    let judged = period.iter().map(|entry| &entry.event).filter(|event| {
        matches!(event, Event::Landed { .. } | Event::AttemptFailed { .. } | Event::AttemptsRefunded { .. })
    });
    let first = period.first().map_or(0, |entry| entry.seq);
    let (mut before, mut verdicts) = (Experience::default(), HashMap::new());
    for task in judged.filter_map(Event::task).collect::<HashSet<_>>() {
        store.each(&Filter::task(task).kinds(KINDS), |entry| {
            if entry.seq < first {
                before.learn(&entry.event);
            } else if let Event::Reviewed { commit, accepted, .. } = entry.event {
                verdicts.insert(commit, accepted);
            }
            Ok(())
        })?;
    }
    let tried_before = before.used.into_iter().filter(|(_, used)| *used > 0).map(|(task, _)| task).collect();
    let (mut landed, mut failed) = (Vec::new(), Vec::new());
    for entry in period {
        match &entry.event {
            Event::Landed { task, attempt, commit } => landed.push(LandedRow {
                title: title(task).unwrap_or_else(|| task.to_string()),
                task: task.clone(),
                attempt: *attempt,
                commit: commit.clone(),
                review: verdicts.get(commit).map(|&accepted| if accepted { "accepted" } else { "rejected" }),
            }),
            Event::AttemptFailed { task, attempt, failure, kept } => failed.push(FailedRow {
                task: task.clone(),
                attempt: *attempt,
                cause: failure.cause,
                summary: failure.summary.clone(),
                branch: kept.as_ref().map(|kept| kept.branch.clone()),
            }),
            _ => {}
        }
    }
    Ok(Account { landed, failed, metrics: figures(period, &tried_before, &verdicts) })
}

/// What the journal had to teach up to an entry, which is known by its time too in case the store is replaced.
#[derive(Default, Serialize, Deserialize)]
struct Learnt {
    up_to: Option<(i64, Timestamp)>,
    experience: Experience,
}

/// Reads only the entries since the last time that there were many to read.
fn experience(lp: &Loop, store: &Store) -> Result<Experience> {
    let cache = lp.places.state.join(concat!("experience-", env!("CARGO_PKG_VERSION"), ".cache"));
    let cached = std::fs::read(&cache).ok().and_then(|bytes| postcard::from_bytes::<Learnt>(&bytes).ok());
    let (mut learnt, mut read) = (cached.unwrap_or_default(), 0);
    let after = |learnt: &Learnt| learnt.up_to.map_or(0, |(seq, _)| seq);
    let found = store.all(&Filter::after(after(&learnt) - 1).kinds(&[]).oldest(1))?;
    if learnt.up_to != found.first().map(|entry| (entry.seq, entry.at)) {
        learnt = Learnt::default();
    }
    store.each(&Filter::after(after(&learnt)).kinds(KINDS), |entry| {
        learnt.experience.learn(&entry.event);
        (learnt.up_to, read) = (Some((entry.seq, entry.at)), read + 1);
        Ok(())
    })?;
    if read >= WORTH_CACHING_ENTRIES
        && let Ok(bytes) = postcard::to_stdvec(&learnt)
    {
        // Without it the next report is only slower.
        let _ = files::write_durably(&cache, bytes);
    }
    Ok(learnt.experience)
}

pub(super) fn compose(lp: &Loop, listed: &[Task], store: &Store, period: Period) -> Result<Report> {
    of_picture(lp, &*Picture::of(listed.to_vec().into(), store, None)?, store, period)
}

fn of_picture(lp: &Loop, picture: &Picture, store: &Store, period: Period) -> Result<Report> {
    let first = first_entry(store, period)?.unwrap_or(i64::MAX);
    let (entries, experience) = (store.entries(&Filter::after(first - 1))?, experience(lp, store)?);
    let driver = DriverLock::holder(lp)?;
    let Account { landed, failed, metrics } = account(store, &entries, |task| picture.title(task))?;
    let held = picture.group(StateName::Held).iter().filter_map(|&at| {
        let (task, State::Held(hold)) = (picture.task(at), picture.state(at)) else { return None };
        let next = hold.reason.next_step(&lp.program, &task.id);
        Some(HeldRow { task: task.id.clone(), title: task.title.clone(), hold: hold.clone(), next })
    });
    let rejected = store.with_review(Review::Rejected)?;
    let (now, last, missed) = (clock::now(), last_run(store, driver)?, super::schedule::missed(lp, store, driver)?);
    let settings = &lp.settings;
    Ok(Report {
        name: settings.name.clone(),
        generated: now,
        attention: attention(
            &lp.program,
            last.as_ref().map(|last| (last.run, last.started, &last.ending)),
            missed,
            &rejected,
            now,
        ),
        missed,
        held: held.collect(),
        unpromoted: count_unpromoted(lp, &landed)?,
        unreviewed: store.with_review(Review::Awaited)?.len(),
        landed,
        failed,
        metrics,
        thresholds: experience.thresholds(settings.attempts, settings.timeout, settings.failure_streak),
        advice: experience.advice(),
        runs: runs(store, &entries, driver)?,
        program: lp.program.clone(),
    })
}

fn runs(store: &Store, entries: &[Entry], driver: Option<i32>) -> Result<Vec<RunRow>> {
    let in_runs: Vec<&Entry> = entries.iter().filter(|entry| entry.run.is_some()).collect();
    let row = |run: &[&Entry]| {
        let (start, end) = (run.first()?, run.last()?);
        Some(RunRow {
            run: start.run?,
            started: start.at,
            last_seen: end.at,
            ending: ending_of(start, Some(end), driver),
            lanes: lanes(run.iter().copied()),
            runners: Vec::new(),
        })
    };
    in_runs
        .chunk_by(|a, b| a.run == b.run)
        .filter_map(row)
        .map(|row| Ok(RunRow { runners: store.runners_in(row.run)?, ..row }))
        .collect()
}
