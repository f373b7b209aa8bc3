//! A run from its start to its one stop reason.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::shift::Shift;
use super::{Driver, Halt, Listing, checks};
use crate::clock;
use crate::error::{Code, Error, Result};
use crate::loops::Loop;
use crate::model::attempt::Cause;
use crate::model::board::Board;
use crate::model::calendar::Until;
use crate::model::event::Event;
use crate::model::ids::TaskId;
use crate::model::roster::Role;
use crate::model::stop::{Stop, StopReason};
use crate::model::task::Task;
use crate::process::awake;
use crate::process::doorbell::Doorbell;
use crate::process::identity::this_process;
use crate::store::Filter;

#[derive(Clone, Debug, Default)]
pub struct Orders {
    /// The tasks to work on; all, if empty.
    pub tasks: Vec<TaskId>,
    /// In place of the config's.
    pub until: Option<Until>,
    /// What `until` counts from, though the run may have had to wait since.
    pub given: Timestamp,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Outcome {
    pub run: i64,
    #[serde(rename = "loop")]
    pub name: String,
    pub stop: Stop,
    pub landed: Vec<TaskId>,
    pub held: Vec<TaskId>,
}

impl Outcome {
    /// A disk too full to open the store on is still `disk_low`. Such a run has no number, and shows 0.
    pub fn of_failed_start(lp: &Loop, error: Error) -> Result<Self> {
        let stop = checks::disk(lp).ok().flatten().filter(|_| matches!(error.code, Code::Io | Code::Store | Code::Git));
        Ok(Self { run: 0, name: lp.settings.name.clone(), stop: stop.ok_or(error)?, landed: vec![], held: vec![] })
    }
}

impl Orders {
    pub(super) fn cover(&self, task: &Task) -> bool {
        self.tasks.is_empty() || [&task.id].into_iter().chain(&task.origin).any(|id| self.tasks.contains(id))
    }
}

impl Driver<'_> {
    pub async fn run(&mut self, listing: Listing, orders: &Orders) -> Result<Outcome> {
        checks::base_is_not_checked_out(self.lp)?;
        let _awake = awake::hold();
        let run = self.store.latest(&["run_started"])?.and_then(|entry| entry.run).unwrap_or(0) + 1;
        let until = orders.until.or(self.lp.settings.until);
        self.shift =
            Shift::new(&self.lp.settings, until.and_then(|until| until.deadline(orders.given, &TimeZone::system())));
        self.run = Some(run);
        self.shift.listing.replace(listing);

        let found = self.work_through(orders).await.unwrap_or_else(Halt::Error);
        self.wind_down(found.clone());
        self.recall_jobs().await;
        let stop = match self.shift.halt.take().unwrap_or(found) {
            Halt::Stop(stop) if stop.reason == StopReason::BaseRed => checks::disk(self.lp)?.unwrap_or(stop),
            Halt::Stop(stop) => stop,
            Halt::Error(mut error) => {
                // On a full disk, whatever failed first is only a symptom.
                let Some(stop) = checks::disk(self.lp)? else {
                    error.message = self.mask.text(&error.message);
                    let _ = self.record([Event::RunFailed { error: error.message.clone() }]);
                    return Err(error);
                };
                stop
            }
        };
        let stop = stop.reason.because(self.mask.text(&stop.detail));
        if self.lp.settings.auto_promote && stop.reason.leaves_base_sound() {
            self.cancel = self.signalled.child_token();
            if let Err(error) = self.promote_at_stop().await {
                self.notice(format!("`promote: auto` did not promote: {error}"))?;
            }
            self.recall_jobs().await;
        }
        let closed =
            self.lp.repo.drop_pins(&self.lp.refs).await.and(self.record([Event::RunStopped { stop: stop.clone() }]));
        if stop.reason != StopReason::DiskLow {
            closed?;
        }

        let mut landed = Vec::new();
        self.store.each_entry(&Filter { run: Some(run), ..Filter::default() }, |entry| {
            if let Event::Landed { task, .. } = entry.event {
                landed.push(task);
            }
            Ok(())
        })?;
        let (listed, records) = (self.listed(), self.records()?);
        let held = Board::new(&listed, &records)
            .only(|task| orders.cover(task) || task.repair)
            .held()
            .map(|(task, _)| task.id.clone())
            .collect();
        Ok(Outcome { run, name: self.lp.settings.name.clone(), stop, landed, held })
    }

    async fn work_through(&self, orders: &Orders) -> Result<Halt> {
        let (lp, sandbox) = (self.lp, &self.confinement.sandbox);
        let (bell, seen) = (Doorbell::install(&lp.places.doorbell())?, self.store.revision()?);
        self.record([Event::RunStarted {
            driver: this_process()?,
            source: lp.source_tip()?.0.to_owned(),
            rules: lp.rules.clone(),
            sandbox: sandbox.mechanism.to_string(),
            workers: lp.settings.workers,
            until: self.shift.deadline,
        }])?;
        let work = async {
            sandbox.gaps().map_or(Ok(()), |gaps| self.notice(gaps))?;
            self.recover().await?;
            self.call_roll().await?;
            self.lift_met_contracts()?;
            checks::disk(lp)?.map_or(Ok(()), Err)?;
            let queue = self.queue();
            let repair = self.sync_for_work(&queue).await?;
            Ok::<_, Halt>(self.tending_claims(self.hand_out(&queue, orders, repair)).await)
        };
        tokio::select! {
            biased;
            never = self.watch(bell, seen) => match never {},
            ended = work => Ok(ended.unwrap_or_else(|halt| halt)),
        }
    }

    /// The night can go on without a fallback or a stronger agent, but not without its own or the reviewer.
    async fn call_roll(&self) -> Result<(), Halt> {
        for (role, agent) in self.lp.settings.agents() {
            match self.vet(agent).await {
                Err(Halt::Stop(stop)) if matches!(role, Role::Fallback | Role::Escalate) => {
                    self.notice(format!("going on without the {role} agent: {}", stop.detail))?;
                    self.shift.roster.borrow_mut().note(
                        role,
                        Some(&Cause::Login.failure(stop.detail)),
                        None,
                        clock::now(),
                    );
                }
                other => other?,
            }
        }
        Ok(())
    }
}
