//! `task list`.

use jiff::Timestamp;
use serde::Serialize;

use super::{Target, View};
use crate::clock;
use crate::error::Result;
use crate::loops::Loop;
use crate::model::board::{Board, State};
use crate::model::drawing;
use crate::model::hold::Hold;
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::{Record, Records};
use crate::model::task::Task;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct TaskList {
    pub tasks: Vec<TaskRow>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct TaskRow {
    pub id: TaskId,
    pub title: String,
    #[schemars(with = "super::status::StateName")]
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
    pub fn new(lp: &Loop, task: &Task, state: &State, records: &Records) -> Self {
        let (attempts, sessions) = records.get(&task.id).map_or((0, 0), |record| (record.used, record.sessions));
        let mut row = Self {
            id: task.id.clone(),
            title: task.title.clone(),
            state: state.into(),
            attempts,
            sessions,
            needs: task.needs.clone(),
            waiting_on: Vec::new(),
            hold: None,
            commit: None,
            milestone: task.milestone.clone(),
            priority: task.priority,
            origin: task.origin.clone(),
            file: task.file.clone(),
            claim: records.get(&task.id).and_then(Record::claim).map(|claim| ClaimRow {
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

fn rows(lp: &Loop, board: &Board, records: &Records) -> TaskList {
    TaskList { tasks: board.rows.iter().map(|(task, state)| TaskRow::new(lp, task, state, records)).collect() }
}

pub async fn list(target: &Target) -> Result<TaskList> {
    let view = View::of(target).await?;
    let records = view.store.records()?;
    Ok(rows(&view.lp, &Board::new(&view.listed, &records), &records))
}

pub async fn graph(target: &Target) -> Result<TaskGraph> {
    let view = View::of(target).await?;
    let records = view.store.records()?;
    let board = Board::new(&view.listed, &records);
    Ok(TaskGraph { list: rows(&view.lp, &board, &records), graph: drawing::draw(&board) })
}
