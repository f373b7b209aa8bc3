//! `status` and `path`.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tasks::TaskRow;
use super::watch::Look;
use super::{Target, View, unknown_task};
use crate::error::{Code, Error, Result};
use crate::loops::{DriverLock, Loop};
use crate::model::board::{Board, State};
use crate::model::event::{Entry, Event};
use crate::model::record::Records;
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

#[derive(Clone, Copy, Debug, Deserialize, clap::ValueEnum, schemars::JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(inline)]
pub enum StateName {
    Running,
    Ready,
    Waiting,
    Held,
    Done,
    Skipped,
}

impl Only {
    /// A name that no task has is refused, as its totals would pass for an answer.
    fn apply(&self, lp: &Loop, board: &mut Board) -> Result<()> {
        if let Some(id) = self.task.iter().find(|id| board.get(id).is_none()) {
            return Err(unknown_task(lp, board, id));
        }
        let milestones = || board.rows.iter().filter_map(|(task, _)| task.milestone.as_deref());
        if let Some(name) = self.milestone.iter().find(|name| milestones().all(|known| known != *name)) {
            let hint = suggest(name, milestones(), "a task's `milestone` names it");
            return Err(Error::new(Code::Usage, format!("no task has the milestone `{name}`"), hint));
        }
        let allows = |list: &[String], own: Option<&str>| list.is_empty() || list.iter().any(|it| own == Some(it));
        let states: Vec<String> = self.state.iter().map(|state| <&str>::from(state).to_owned()).collect();
        board.rows.retain(|(task, state)| {
            allows(&self.task, Some(task.id.as_str()))
                && allows(&self.milestone, task.milestone.as_deref())
                && allows(&states, Some(state.into()))
        });
        Ok(())
    }
}

pub async fn status_of(target: &Target, only: &Only) -> Result<Status> {
    let target = match only.task.first() {
        Some(id) => target.with_task(id).await?,
        None => target.clone(),
    };
    let View { lp, listed, store } = View::of(&target).await?;
    let driver = DriverLock::holder(&lp)?;
    let (revision, records) = (store.revision()?, store.outline()?);
    let mut board = Board::new(&listed, &records);
    only.apply(&lp, &mut board)?;
    let group = |name: &str| {
        if name == "ready" {
            return Group::of(board.ready().into_iter().map(|task| (task, &State::Ready)));
        }
        Group::of(
            board.rows.iter().filter(|(_, state)| <&str>::from(state) == name).map(|(task, state)| (*task, state)),
        )
    };
    summary(&lp, &store, driver, revision, &records, group)
}

/// For a process that is asked again and again, and so gains by keeping the board.
pub async fn watched(target: &Target, only: &Only) -> Result<Status> {
    if !(only.task.is_empty() && only.milestone.is_empty() && only.state.is_empty()) {
        return status_of(target, only).await;
    }
    let Look { lp, store, driver, picture } = &target.look().await?;
    let group =
        |name: &str| Group { total: picture.group(name).len(), first: picture.rows_in(name).take(SHOWN).collect() };
    summary(lp, store, *driver, picture.revision, &picture.records, group)
}

/// The tasks in one state.
struct Group<'a> {
    total: usize,
    first: Vec<(&'a Task, &'a State)>,
}

impl<'a> Group<'a> {
    fn of(mut rows: impl Iterator<Item = (&'a Task, &'a State)>) -> Self {
        let first: Vec<_> = rows.by_ref().take(SHOWN).collect();
        Self { total: first.len() + rows.count(), first }
    }
}

fn summary<'a>(
    lp: &Loop,
    store: &Store,
    driver: Option<i32>,
    revision: i64,
    records: &Records,
    group: impl Fn(&str) -> Group<'a>,
) -> Result<Status> {
    let queue = |name| {
        let Group { total, first } = group(name);
        Queue { total, tasks: first.into_iter().map(|(task, state)| TaskRow::new(lp, task, state, records)).collect() }
    };
    let last_run = last_run(store, driver)?;
    let going = last_run.as_ref().filter(|last| matches!(last.ending, Ending::Running));
    let runners = going.map_or(Ok(Vec::new()), |last| store.runners_in(last.run))?;
    Ok(Status {
        name: lp.settings.name.clone(),
        revision,
        driver: driver.map(|pid| DriverRow { pid }),
        source: lp.source.clone(),
        base: lp.refs.base_branch(),
        last_run,
        runners,
        missed: super::schedule::missed(lp, store, driver)?,
        done: group("done").total,
        skipped: group("skipped").total,
        queues: Queues {
            running: queue("running"),
            ready: queue("ready"),
            waiting: queue("waiting"),
            held: queue("held"),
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
