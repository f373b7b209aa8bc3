//! Runs `setup`, checks, gates and the hook in a worktree, and journals each verdict.

use std::time::Instant;

use super::failpoint::{Point, reach};
use super::{Driver, Miss};
use crate::file_lock;
use crate::model::attempt::{Cause, Failure};
use crate::model::calendar::spoken;
use crate::model::event::{Event, GateRun, Step};
use crate::model::ids::{CommitId, TaskId};
use crate::runner::Place;
use crate::runner::ops::{Command, FinishSetup, News, Restore, SetHead, UndoSetup};

use super::trial::{Judge, Trial};
use crate::error::Result;
use crate::process::job::{Exit, Flow};
use crate::process::log::Log;

impl Driver<'_> {
    /// Brings the worktree to the trial's tree, with `setup` done. If `setup` fails, the files are
    /// still exactly the tree's.
    pub(super) async fn prepare(&self, place: &mut Place<'_>, trial: &Trial<'_>) -> Result<(), Miss> {
        self.enter(place, trial.attempt.map(|(task, _)| task), trial.slot).await?;
        let needs_setup = place.reset(&trial.commit, &trial.tree).await?;
        let Some(setup) = self.lp.settings.setup.as_ref().filter(|_| needs_setup) else {
            return Ok(());
        };
        place.ask(UndoSetup(trial.commit.clone(), trial.tree.clone())).await?;
        let verdict = self.run_judge(place, trial, &self.judge(Step::Setup, "setup", setup)).await;
        match verdict {
            Ok(()) => place.ask(FinishSetup(trial.tree.clone())).await?,
            Err(_) if place.lacks_job() => {}
            Err(_) => _ = place.reset(&trial.commit, &trial.tree).await?,
        }
        verdict
    }

    /// Prepares the worktree and runs `judges` in order, up to the first failure. Each sees the
    /// tracked files exactly as they are in the tree, and whatever those before it built.
    /// The hook sees the change staged on `parent`, as it would in `git commit`.
    pub(super) async fn put_on_trial(
        &self,
        place: &mut Place<'_>,
        trial: &Trial<'_>,
        parent: &CommitId,
        judges: impl IntoIterator<Item = Judge>,
    ) -> Result<(), Miss> {
        let judges: Vec<Judge> = judges.into_iter().collect();
        loop {
            // The session has been paid for, so a lost job only has its gates run again, on another.
            let failure = match (self.judge_in_order(place, trial, parent, &judges).await, trial.attempt) {
                (Err(Miss::Failed(failure)), Some((task, _))) => self.blame_loss(task, failure, Cause::Gate),
                (Err(Miss::Failed(failure)), None) => failure,
                (verdict, _) => return verdict,
            };
            if failure.cause != Cause::RunnerLost {
                return Err(failure.into());
            }
        }
    }

    async fn judge_in_order(
        &self,
        place: &mut Place<'_>,
        trial: &Trial<'_>,
        parent: &CommitId,
        judges: &[Judge],
    ) -> Result<(), Miss> {
        let key = |judge: &Judge| (trial.tree.clone(), judge.command.clone());
        // The hook also looks at the parent, so its verdict is not the tree's alone.
        let known =
            |judge: &Judge| self.shift.passed.borrow().get(&key(judge)).copied().filter(|_| judge.step != Step::Hook);
        let last_unknown = judges.iter().rposition(|judge| known(judge).is_none());
        if last_unknown.is_some() || (judges.is_empty() && self.lp.settings.setup.is_some()) {
            self.prepare(place, trial).await?;
            reach(Point::GateTreeReset);
        }
        for (at, judge) in judges.iter().enumerate() {
            let is_followed = last_unknown.is_some_and(|last| at < last);
            // One that has passed on this tree runs again only to build what a later one may need.
            if known(judge).is_some_and(|builds| !builds || !is_followed) {
                self.note_run(trial, judge, true, None)?;
                continue;
            }
            if judge.step == Step::Hook {
                place.ask(SetHead(parent.clone())).await?;
            }
            self.run_with_retries(place, trial, judge).await?;
            let builds = !is_followed || place.ask(Restore(trial.tree.clone())).await?;
            self.shift.passed.borrow_mut().insert(key(judge), builds);
        }
        Ok(())
    }

    async fn run_with_retries(&self, place: &mut Place<'_>, trial: &Trial<'_>, judge: &Judge) -> Result<(), Miss> {
        let mut failures = 0;
        loop {
            match self.run_judge(place, trial, judge).await {
                Err(Miss::Failed(failure)) if failure.cause.concerns_task() && failures < judge.retries => {
                    failures += 1
                }
                Ok(()) if failures > 0 => {
                    return Ok(self.record([Event::Flake {
                        gate: judge.name.clone(),
                        commit: trial.commit.clone(),
                        failures,
                    }])?);
                }
                verdict => return verdict,
            }
            place.ask(Restore(trial.tree.clone())).await?;
        }
    }

    pub(super) async fn run_judge(&self, place: &mut Place<'_>, trial: &Trial<'_>, judge: &Judge) -> Result<(), Miss> {
        let label = judge.step.label(&judge.name);
        self.observer.activity(
            &self.lane(trial.slot),
            &format!("{}: {label}", trial.attempt.map_or("base", |(task, _)| task.as_str())),
        );
        let cancel = self.token(trial.attempt.map(|(task, _)| task));
        let _alone = if judge.exclusive {
            Some(cancel.run_until_cancelled(self.have_the_floor()).await.ok_or_else(Failure::stopped)??)
        } else {
            None
        };
        let command = Command {
            step: judge.step,
            line: judge.command.clone(),
            variables: self.variables(trial.slot, trial.attempt),
            timeout: judge.timeout,
        };
        let title = format!("=== {label} on {}: {}\n", trial.commit.short(), judge.command.trim());
        let mut log = Log::open(&trial.log, &title, self.lp.settings.limits.log, &self.mask)?;
        let begun = Instant::now();
        let hear = &mut |news: News| {
            if let News::Output(stream, bytes) = news {
                log.write(stream, &bytes);
            }
            Flow::Continue
        };
        let exit = place.run(command, &cancel, hear).await;
        let (output, exit) = (log.close(), exit?);
        // Outside a run nothing else would end the line, and it would be drawn over what is printed next.
        if self.run.is_none() {
            self.observer.activity(&self.lane(trial.slot), "");
        }
        let summary = match exit {
            // Lefthook's script says this and exits 0, having checked nothing.
            Exit::Code(0) if judge.step == Step::Hook && output.contains("Can't find lefthook in PATH") => {
                let failure = Cause::BaseSetup.failure(format!("{label} cannot find lefthook"));
                return Err(failure.with_output("Install it where the gates run, or set `hooks: off`.").into());
            }
            Exit::Code(0) => None,
            Exit::Code(code) => Some(format!("{label} failed with exit code {code}")),
            Exit::Cancelled => return Err(Failure::stopped().into()),
            Exit::Lost => return Err(Cause::Lost.failure(format!("the warden of {label} was killed")).into()),
            Exit::TimedOut | Exit::Silent | Exit::Dismissed => {
                Some(format!("{label} ran past its time-out of {}", spoken(judge.timeout.as_secs_f64())))
            }
        };
        self.note_run(trial, judge, summary.is_none(), Some(begun.elapsed().as_secs_f64()))?;
        reach(Point::GateRan);
        let Some(summary) = summary else { return Ok(()) };
        let cause = match judge.step {
            Step::Setup => Cause::Setup,
            Step::Check => Cause::Check,
            Step::Gate | Step::Hook => Cause::Gate,
        };
        Err(cause
            .failure(summary)
            .with_output(self.advised(format!("$ {}\n{output}", self.mask.text(judge.command.trim()))))
            .into())
    }

    /// What tells a command where it stands. `slot` counts from 0 within the loop.
    pub(super) fn variables(&self, slot: usize, attempt: Option<(&TaskId, u32)>) -> Vec<(String, String)> {
        let of_attempt = attempt.into_iter().flat_map(|(task, attempt)| {
            [("NIGHTLOOP_TASK", task.to_string()), ("NIGHTLOOP_ATTEMPT", attempt.to_string())]
        });
        let slot = ("NIGHTLOOP_SLOT", (self.lp.settings.first_slot + slot).to_string());
        of_attempt.chain([slot]).map(|(name, value)| (name.into(), value)).collect()
    }

    /// Waits until no other exclusive gate is running in this repository, in any loop.
    async fn have_the_floor(&self) -> Result<impl Sized> {
        let turn = self.shift.exclusive.lock().await;
        Ok((file_lock::take(&self.lp.places.exclusive_lock()).await?, turn))
    }

    fn note_run(&self, trial: &Trial<'_>, judge: &Judge, passed: bool, seconds: Option<f64>) -> Result<()> {
        self.record([Event::GateRan(GateRun {
            task: trial.attempt.map(|(task, _)| task.clone()),
            attempt: trial.attempt.map(|(_, attempt)| attempt),
            step: judge.step,
            name: judge.name.clone(),
            subject: trial.subject,
            commit: trial.commit.clone(),
            lane: self.lane(trial.slot),
            passed,
            seconds: seconds.unwrap_or(0.0),
            reused: seconds.is_none(),
        })])
    }

    /// `output`, followed by the setting that would allow what it shows being refused or missing.
    pub(super) fn advised(&self, output: String) -> String {
        let named = |name: &&str| output.contains(*name) && !self.lp.settings.env.iter().any(|allowed| allowed == name);
        let withheld = self.confinement.environment.withheld().find(named).map(|name| {
            format!("{name} looks like a secret and is withheld; `env: [{name}]` in nightloop.yaml passes it.")
        });
        let advice = self.confinement.advice(&output).into_iter().chain(withheld);
        advice.fold(output.trim_end().to_owned(), |output, advice| format!("{output}\n[nightloop] {advice}"))
    }
}
