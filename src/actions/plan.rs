//! `plan`: a planner proposes tasks, and nothing counts until a person accepts them.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::person::{Person, said};
use super::request::{Answer, once};
use super::step_in::not_for;
use super::task_edit::{self, NewTask};
use super::{Target, View, store_of};
use crate::driver::{filing, vetted};
use crate::error::{Code, Doing, Error, Result};
use crate::loops::Loop;
use crate::model::board::{Board, State};
use crate::model::ids::{TaskId, digest, name_problem, title_id};
use crate::model::task::Task;
use crate::model::text::one_line;
use crate::{config, files};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Plan {
    /// What `--accept` takes: the id of the task that it splits, if it does.
    pub plan: TaskId,
    /// Where it can be read and edited, until it is accepted.
    pub file: Option<PathBuf>,
    pub accepted: bool,
    pub tasks: Vec<Task>,
    pub next: String,
}

fn file_of(lp: &Loop, plan: &str) -> PathBuf {
    folder(lp).join(format!("{plan}.yaml"))
}

fn folder(lp: &Loop) -> PathBuf {
    lp.places.state.join("plans")
}

/// A loop may have no tasks yet.
async fn view(target: &Target) -> Result<View> {
    let lp = target.open()?;
    Ok(View { listed: task_edit::written(&lp)?.into(), store: store_of(&lp).await?, lp })
}

fn read(path: &Path) -> Result<String> {
    let limit = config::MAX_FILE_BYTES;
    let bytes = files::read_up_to(path, limit + 1).doing("read", path)?;
    if bytes.len() as u64 > limit {
        let message = format!("{} is larger than the limit of {}", path.display(), bytesize::ByteSize(limit));
        return Err(Error::new(Code::Usage, message, "shorten it"));
    }
    files::decode(&bytes).map_err(|mistake| mistake.in_file(Code::Usage, &path.to_string_lossy()))
}

/// `intent` is the words themselves, or the name of a file that has them.
pub async fn of_intent(target: &Target, intent: &str, person: Person<'_>) -> Result<Plan> {
    let (view, path) = (view(target).await?, target.dir.join(intent));
    let is_a_name = !intent.contains(char::is_whitespace);
    if is_a_name && matches!(view.find(intent), Ok((_, State::Held(_)))) {
        return of_task(target, intent, person).await;
    }
    let text = match (path.is_file(), path.extension()) {
        (true, _) => read(&path)?,
        (false, Some(ending)) if is_a_name && !ending.is_empty() => {
            return Err(Error::new(
                Code::Usage,
                format!("there is no file {}", path.display()),
                "correct the name, or say what you want in a sentence",
            ));
        }
        _ => intent.into(),
    };
    let text = said(&text).map_err(|error| Error {
        message: error.message.replace("message", "intent"),
        hint: "say what you want, in at most a few pages".into(),
        ..error
    })?;
    let title = one_line(text.lines().next().unwrap_or_default().trim_start_matches('#'), 100);
    let id = TaskId::new(format!("plan-{}", &digest([&text])[..8]));
    let description = if text == title { String::new() } else { text };
    propose(view, id.clone(), &Task { description, ..Task::new(id, title) }, person).await
}

/// Splits a held task, with its failures as evidence.
pub async fn of_task(target: &Target, id: &str, person: Person<'_>) -> Result<Plan> {
    let (view, task, state) = View::of_task(target, id).await?;
    may_be_split(&view, &task, &state)?;
    propose(view, TaskId::new(format!("plan-{}", title_id(id))), &task, person).await
}

fn may_be_split(view: &View, task: &Task, state: &State) -> Result<()> {
    match state {
        State::Held(_) if task.repair || task.duty.part(true) != Default::default() => Err(Error::refused(
            format!("`{}` is a repair or an audit, which has to be done in one go", task.id),
            format!("`{} unblock {} -m ADVICE` tries it again", view.lp.program, task.id),
        )),
        State::Held(_) => Ok(()),
        other => Err(not_for(view, task.id.as_str(), other, "held")),
    }
}

async fn propose(view: View, label: TaskId, whole: &Task, person: Person<'_>) -> Result<Plan> {
    let View { lp, listed, .. } = view;
    let proposal = person.visit(&lp).await?.propose(label, whole, listed.to_vec()).await?;
    let file = file_of(&lp, whole.id.as_str());
    files::write_durably(&file, format!("# A plan for: {}\n{}", one_line(&whole.title, 100), proposal.text))?;
    let next = format!("{} plan --accept {}", lp.program, whole.id);
    Ok(Plan { plan: whole.id.clone(), file: Some(file), accepted: false, tasks: proposal.tasks, next })
}

/// The plan that is meant where none is named.
fn only_plan(lp: &Loop) -> Result<String> {
    let paths = files::list(&folder(lp))?;
    let waiting = paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "yaml"));
    match waiting.filter_map(|path| path.file_stem()?.to_str()).collect::<Vec<_>>()[..] {
        [] => Err(Error::refused("no plan is waiting", format!("make one: {} plan \"INTENT\"", lp.program))),
        [only] => Ok(only.into()),
        ref several => {
            Err(Error::new(Code::Usage, "several plans are waiting", format!("name one of: {}", several.join(", "))))
        }
    }
}

/// Takes the plan as its file now is. An intent's tasks go into a task file that has room for
/// their fields. With none, and for a split task, they are filed in the store.
pub async fn accept(target: &Target, plan: Option<&str>, person: Person<'_>) -> Result<Answer<Plan>> {
    let view = view(target).await?;
    let lp = &view.lp;
    once(lp, person, json!(["plan", plan]), async |request| {
        let plan = plan.map_or_else(|| only_plan(lp), |plan| Ok(plan.to_owned()))?;
        let file = file_of(lp, &plan);
        if name_problem(&plan).is_some() || !file.exists() {
            return Err(Error::refused(
                format!("no plan is waiting as `{}`", one_line(&plan, 80)),
                format!("plans wait in {}", folder(lp).display()),
            ));
        }
        let ((store, _), text) = (person.journal(lp).await?, read(&file)?);
        let records = store.all_records()?;
        let split = Board::new(&view.listed, &records).get(&plan).map(|(task, state)| ((*task).clone(), state.clone()));
        let whole = split.as_ref().map_or_else(|| Task::new(TaskId::new(&plan), ""), |(task, _)| task.clone());
        let mut tasks = vetted(lp, &text, &whole, &view.listed, &records)
            .map_err(|mistake| mistake.in_file(Code::TaskFile, &file.to_string_lossy()))?;
        let mut next = format!("{} run", lp.program);
        if let Some((_, state)) = &split {
            may_be_split(&view, &whole, state)?;
            request.admit(&store, filing(&whole, None, tasks.clone()))?;
        } else {
            request.announce(&store, "accept a plan")?;
            match task_edit::add_whole(lp, tasks.iter().map(NewTask::from).collect()).await? {
                Some(added) => {
                    tasks.iter_mut().zip(added.added).for_each(|(task, id)| task.id = id);
                    next = added.note.unwrap_or(next);
                }
                None => request.reopened().admit(&store, filing(&whole, None, tasks.clone()))?,
            }
        }
        lp.wake_driver();
        files::remove(&file)?;
        Ok(Plan { plan: whole.id, file: None, accepted: true, tasks, next })
    })
    .await
}
