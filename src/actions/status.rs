//! `status` and `path`.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tasks::{StateName, TaskRow};
use super::watch::Look;
use super::{Target, unknown_task};
use crate::error::{Code, Error, Result};
use crate::model::event::{Entry, Event};
use crate::model::runners::RunnerRow;
use crate::model::stop::Ending;
use crate::model::task::Task;
use crate::model::text::suggest;
use crate::store::Store;

const SHOWN: usize = 5;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Status {
    #[serde(rename = "loop")]
    pub name: String,
    pub revision: i64,
    pub driver: Option<DriverRow>,
    pub source: Option<String>,
    pub base: String,
    pub last_run: Option<LastRun>,
    /// When a scheduled run should last have started, if it did not.
    #[schemars(with = "Option<String>")]
    pub missed: Option<Timestamp>,
    /// Those that the running driver has asked for jobs.
    pub runners: Vec<RunnerRow>,
    pub done: usize,
    pub skipped: usize,
    pub queues: Queues,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct DriverRow {
    pub pid: i32,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct LastRun {
    pub run: i64,
    #[schemars(with = "String")]
    pub started: Timestamp,
    #[serde(flatten)]
    pub ending: Ending,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Queues {
    pub running: Queue,
    pub ready: Queue,
    pub waiting: Queue,
    pub held: Queue,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Queue {
    pub total: usize,
    pub tasks: Vec<TaskRow>,
}

/// Which tasks count. Each list that is not empty must have the task.
#[derive(Debug, Default, Deserialize, clap::Args, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Only {
    /// Only these tasks
    #[arg(long, value_name = "ID")]
    pub task: Vec<String>,
    /// Only tasks of these milestones
    #[arg(long, value_name = "NAME")]
    pub milestone: Vec<String>,
    /// Only tasks in these states
    #[arg(long, value_enum, value_delimiter = ',')]
    pub state: Vec<StateName>,
}

impl Only {
    /// A name that no task has is refused, as its totals would pass for an answer.
    fn check(&self, Look { lp, picture, .. }: &Look) -> Result<()> {
        if let Some(id) = self.task.iter().find(|id| picture.position(id).is_none()) {
            return Err(unknown_task(lp, picture.tasks(), id));
        }
        let milestones = || picture.tasks().filter_map(|task| task.milestone.as_deref());
        if let Some(name) = self.milestone.iter().find(|name| milestones().all(|known| known != *name)) {
            let hint = suggest(name, milestones(), "a task's `milestone` names it");
            return Err(Error::new(Code::Usage, format!("no task has the milestone `{name}`"), hint));
        }
        Ok(())
    }

    fn allows(&self, task: &Task, state: StateName) -> bool {
        (self.task.is_empty() || self.task.iter().any(|id| id == task.id.as_str()))
            && (self.milestone.is_empty() || task.milestone.as_ref().is_some_and(|name| self.milestone.contains(name)))
            && (self.state.is_empty() || self.state.contains(&state))
    }
}

pub async fn status_of(target: &Target, only: &Only) -> Result<Status> {
    let look = match only.task.first() {
        Some(id) => target.with_task(id).await?.look().await?,
        None => target.look().await?,
    };
    only.check(&look)?;
    let Look { lp, store, driver, picture } = &look;
    let group = |state| picture.group(state).iter().copied().filter(move |&at| only.allows(picture.task(at), state));
    let queue = |state| -> Result<Queue> {
        let tasks = group(state).take(SHOWN).map(|at| look.row(at)).collect::<Result<_>>()?;
        Ok(Queue { total: group(state).count(), tasks })
    };
    let last_run = last_run(store, *driver)?;
    let going = last_run.as_ref().filter(|last| matches!(last.ending, Ending::Running));
    let runners = going.map_or(Ok(Vec::new()), |last| store.runners_in(last.run))?;
    Ok(Status {
        name: lp.settings.name.clone(),
        revision: picture.revision,
        driver: driver.map(|pid| DriverRow { pid }),
        source: lp.source.clone(),
        base: lp.refs.base_branch(),
        last_run,
        runners,
        missed: super::schedule::missed(lp, store, *driver)?,
        done: group(StateName::Done).count(),
        skipped: group(StateName::Skipped).count(),
        queues: Queues {
            running: queue(StateName::Running)?,
            ready: queue(StateName::Ready)?,
            waiting: queue(StateName::Waiting)?,
            held: queue(StateName::Held)?,
        },
    })
}

/// `driver` is the process that holds the driver lock, if any does.
pub fn last_run(store: &Store, driver: Option<i32>) -> Result<Option<LastRun>> {
    let Some(start) = store.latest(&["run_started"])? else { return Ok(None) };
    let ending = ending_of(&start, store.latest(&["run_stopped", "run_failed"])?.as_ref(), driver);
    Ok(start.run.map(|run| LastRun { run, started: start.at, ending }))
}

/// `end` is the run's last entry, or any entry that does not end it.
pub(super) fn ending_of(start: &Entry, end: Option<&Entry>, driver: Option<i32>) -> Ending {
    match (end.filter(|end| end.run == start.run).map(|end| (end.at, end.event.clone())), &start.event) {
        (Some((at, Event::RunStopped { stop })), _) => Ending::Stopped { at, stop },
        (Some((at, Event::RunFailed { error })), _) => Ending::Failed { at, error },
        (_, Event::RunStarted { driver: started, .. }) if Some(started.pid) == driver => Ending::Running,
        _ => Ending::Died,
    }
}

#[derive(Debug, Serialize)]
pub struct Paths {
    pub config: PathBuf,
    pub tasks: PathBuf,
    pub prompts: PathBuf,
    pub store: PathBuf,
    pub logs: PathBuf,
    pub worktrees: PathBuf,
}

pub fn paths(target: &Target) -> Result<Paths> {
    let lp = target.open()?;
    let [config, tasks, prompts] =
        [crate::config::FILE_NAME, crate::tasks::split_tag(&lp.settings.tasks[0]).0, &lp.settings.prompts]
            .map(|path| lp.repo.checkout.join(path));
    Ok(Paths {
        config,
        tasks,
        prompts,
        store: lp.places.store(),
        logs: lp.places.logs(),
        worktrees: lp.places.worktrees,
    })
}
