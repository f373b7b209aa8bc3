//! A loop at a glance, and what in it wants a person.

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde::Serialize;
use strum::VariantArray;

use super::tasks::Tasks;
use super::{Look, Page};
use crate::actions::schedule;
use crate::actions::show::Shown;
use crate::actions::status::{LastRun, last_run};
use crate::actions::tasks::StateName;
use crate::clock;
use crate::error::Result;
use crate::model::board::State;
use crate::model::event::Event;
use crate::model::ids::TaskId;
use crate::model::record::Review;
use crate::report::attention;
use crate::store::Filter;

#[derive(Debug, Serialize)]
pub struct Overview {
    #[serde(rename = "loop")]
    pub name: String,
    /// How to call nightloop for this loop.
    pub program: String,
    pub revision: i64,
    pub now: Timestamp,
    pub source: Option<String>,
    pub base: String,
    pub last_run: Option<LastRun>,
    /// What is wrong with the loop as a whole.
    pub attention: Vec<String>,
    /// How many tasks are in each state.
    pub states: IndexMap<&'static str, usize>,
    pub unreviewed: usize,
}

#[derive(Debug, Serialize)]
pub struct Inbox {
    pub held: Tasks<Shown>,
    /// Landed, with no verdict or with a rejection whose revert has not landed.
    pub landed: Tasks<Shown>,
    /// Not held, and with an attempt that failed in the last run or since.
    pub failed: Tasks<Shown>,
}

impl Look {
    pub fn overview(&self) -> Result<Overview> {
        let (lp, picture, now) = (&self.lp, &self.picture, clock::now());
        let (last, missed) = (last_run(&self.store, self.driver)?, schedule::missed(lp, &self.store, self.driver)?);
        let rejected = self.store.with_review(Review::Rejected)?;
        let ending = last.as_ref().map(|last| (last.run, last.started, &last.ending));
        Ok(Overview {
            name: lp.settings.name.clone(),
            program: lp.program.clone(),
            revision: picture.revision,
            now,
            source: lp.source.clone(),
            base: lp.refs.base_branch(),
            attention: attention(&lp.program, ending, missed, &rejected, now),
            last_run: last,
            states: StateName::VARIANTS.iter().map(|&state| (state.into(), picture.group(state).len())).collect(),
            unreviewed: self.store.with_review(Review::Awaited)?.len(),
        })
    }

    /// `page` applies to each list.
    pub fn inbox(&self, page: Page) -> Result<Inbox> {
        let picture = &self.picture;
        let since = self.store.latest(&["run_started"])?.map_or(0, |start| start.seq);
        let is_not_held = |task: &TaskId| {
            picture.position(task.as_str()).is_some_and(|at| !matches!(picture.state(at), State::Held(_)))
        };
        let mut failed = IndexSet::new();
        self.store.each(&Filter::after(since).kinds(&["attempt_failed"]), |entry| {
            if let Event::AttemptFailed { task, failure, .. } = entry.event
                && failure.cause.uses_attempt()
                && is_not_held(&task)
            {
                failed.insert(task);
            }
            Ok(())
        })?;
        let mut landed = Vec::new();
        for review in [Review::Rejected, Review::Awaited] {
            let mut tasks = self.store.with_review(review)?;
            tasks.sort_by_cached_key(|task| picture.position(task.as_str()).unwrap_or(usize::MAX));
            landed.append(&mut tasks);
        }
        let held = picture.group(StateName::Held).iter().map(|&at| picture.task(at).id.clone()).collect();
        let list = |all: Vec<TaskId>| Tasks::page(&all, page, |task| self.task(task.as_str()));
        Ok(Inbox { held: list(held)?, landed: list(landed)?, failed: list(Vec::from_iter(failed))? })
    }
}
