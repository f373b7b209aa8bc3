//! `task list`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Target, View};
use crate::clock;
use crate::error::Result;
use crate::loops::Loop;
use crate::model::board::{Board, State};
use crate::model::drawing;
use crate::model::hold::Hold;
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::Record;
use crate::model::task::Task;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Deserialize,
    clap::ValueEnum,
    schemars::JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::VariantNames,
)]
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

impl From<&State> for StateName {
    fn from(state: &State) -> Self {
        match state {
            State::Running => Self::Running,
            State::Ready => Self::Ready,
            State::Waiting { .. } => Self::Waiting,
            State::Held(_) => Self::Held,
            State::Done { .. } => Self::Done,
            State::Skipped => Self::Skipped,
        }
    }
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct TaskList {
    pub tasks: Vec<TaskRow>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct TaskRow {
    pub id: TaskId,
    pub title: String,
    #[schemars(with = "StateName")]
    pub state: &'static str,
    /// Attempts used since the task was last unblocked.
    pub attempts: u32,
    /// Every session, those that used no attempt too.
    pub sessions: u32,
    pub needs: Vec<TaskId>,
    pub waiting_on: Vec<TaskId>,
    pub hold: Option<HoldRow>,
    pub commit: Option<CommitId>,
    pub milestone: Option<String>,
    pub priority: Option<i64>,
    /// The task or intent that the driver filed it for.
    pub origin: Option<TaskId>,
    /// The task file. There is none if the driver filed it.
    pub file: Option<String>,
    /// Who has it by day.
    pub claim: Option<ClaimRow>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct ClaimRow {
    pub holder: String,
    pub epoch: u32,
    #[schemars(with = "String")]
    pub expires: Timestamp,
    /// The next claim or run ends it, and keeps its work.
    pub expired: bool,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct TaskGraph {
    #[serde(flatten)]
    pub list: TaskList,
    pub graph: String,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct HoldRow {
    #[serde(flatten)]
    pub hold: Hold,
    pub next: String,
}

impl TaskRow {
    pub fn new(lp: &Loop, task: &Task, state: &State, record: &Record) -> Self {
        let mut row = Self {
            id: task.id.clone(),
            title: task.title.clone(),
            state: state.into(),
            attempts: record.used,
            sessions: record.sessions,
            needs: task.needs.clone(),
            waiting_on: Vec::new(),
            hold: None,
            commit: None,
            milestone: task.milestone.clone(),
            priority: task.priority,
            origin: task.origin.clone(),
            file: task.file.clone(),
            claim: record.claim().map(|claim| ClaimRow {
                holder: claim.holder.clone(),
                epoch: claim.epoch,
                expires: claim.expires,
                expired: claim.has_expired(clock::now()),
            }),
        };
        match state {
            State::Waiting { on } => row.waiting_on.clone_from(on),
            State::Held(hold) => {
                row.hold = Some(HoldRow { hold: hold.clone(), next: hold.reason.next_step(&lp.program, &task.id) })
            }
            State::Done { commit } => row.commit.clone_from(commit),
            State::Ready | State::Running | State::Skipped => {}
        }
        row
    }
}

async fn with_board<T>(target: &Target, finish: impl FnOnce(TaskList, &Board) -> T) -> Result<T> {
    let View { lp, listed, store } = View::of(target).await?;
    let mut records = store.records_of(listed.iter().map(|task| &task.id))?;
    records.extend(store.outline(&[])?);
    let (board, blank) = (Board::new(&listed, &records), Record::default());
    let row = |(task, state): &(&Task, State)| TaskRow::new(&lp, task, state, records.get(&task.id).unwrap_or(&blank));
    Ok(finish(TaskList { tasks: board.rows.iter().map(row).collect() }, &board))
}

pub async fn list(target: &Target) -> Result<TaskList> {
    with_board(target, |list, _| list).await
}

pub async fn graph(target: &Target) -> Result<TaskGraph> {
    with_board(target, |list, board| TaskGraph { list, graph: drawing::draw(board) }).await
}
