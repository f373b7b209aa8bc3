//! `task add`, `task edit` and `task tick`: changes to the task files in the checkout.

mod workbench;

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(super) use self::workbench::Workbench;
use super::person::Person;
use super::request::{Answer, once};
use super::{Target, View, store_of};
use crate::clock;
use crate::error::{Error, Result};
use crate::loops::Loop;
use crate::model::board::{Board, State};
use crate::model::ids::{TaskId, digest};
use crate::model::record::Phase;
use crate::model::task::Task;
use crate::tasks::Format;
use crate::tasks::write::{self, Fields};

/// A task to add. Only its title is required.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTask {
    /// One line, which becomes the commit's subject.
    pub title: String,
    /// Fit for a branch name. By default it comes from the title, or from the file's own numbering.
    pub id: Option<String>,
    /// What to do, and why.
    #[serde(default)]
    pub description: String,
    /// Points that must be true when it is done.
    #[serde(default)]
    pub accept: Vec<String>,
    /// A bash command that fails now, and passes once it is done.
    pub check: Option<String>,
    /// The paths that it may change, as patterns from the repository's root.
    #[serde(default)]
    pub scope: Vec<String>,
    /// Ids of tasks, or names of milestones, that must be done first.
    #[serde(default)]
    pub needs: Vec<String>,
    /// Lower goes first.
    pub priority: Option<i64>,
    /// The group of tasks that it belongs to.
    pub milestone: Option<String>,
    /// It may run on a red base, to mend it.
    #[serde(default)]
    pub repair: bool,
    /// It may change existing tests.
    #[serde(default)]
    pub changes_tests: bool,
}

impl From<&Task> for NewTask {
    fn from(task: &Task) -> Self {
        Self {
            title: task.title.clone(),
            id: Some(task.id.to_string()),
            description: task.description.clone(),
            accept: task.accept.clone(),
            check: task.check.clone(),
            scope: task.scope.clone(),
            needs: task.needs.iter().map(TaskId::to_string).collect(),
            priority: task.priority,
            milestone: task.milestone.clone(),
            repair: task.repair,
            changes_tests: task.changes_tests,
        }
    }
}

impl From<NewTask> for Fields {
    fn from(new: NewTask) -> Self {
        let text = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let list = |items: Vec<String>| Some(items).filter(|items| !items.is_empty());
        Self {
            title: Some(new.title),
            id: text(new.id),
            description: text(Some(new.description)),
            accept: list(new.accept),
            check: text(new.check),
            scope: list(new.scope),
            needs: list(new.needs),
            priority: new.priority,
            milestone: text(new.milestone),
            repair: new.repair.then_some(true),
            changes_tests: new.changes_tests.then_some(true),
            ..Self::default()
        }
    }
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Added {
    pub added: Vec<TaskId>,
    pub file: String,
    /// Why the change does not count yet.
    pub note: Option<String>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Edited {
    pub id: String,
    pub file: String,
    /// Empty if the task is as asked already.
    pub diff: String,
    pub fingerprint: String,
    pub applied: bool,
    pub note: Option<String>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Ticked {
    pub ticked: Vec<TaskId>,
    pub files: Vec<String>,
    /// False for a dry run.
    pub applied: bool,
    pub notes: Vec<String>,
}

/// Appends tasks to the first file that can hold all their fields. `None` if the loop has no such file.
pub async fn add_whole(lp: &Loop, new: Vec<NewTask>) -> Result<Option<Added>> {
    let bench = Workbench::open(lp, None).await?;
    let fits_lines = !new.iter().filter_map(|task| task.check.as_ref()).any(|check| check.trim().contains('\n'));
    for (file, source) in bench.sources.iter().enumerate().filter(|(_, source)| !source.intents) {
        let format = source.format()?;
        if format == Format::Native || (format == Format::Checklist && fits_lines) {
            return append(&bench, file, new).await.map(Some);
        }
    }
    Ok(None)
}

/// The tasks of the checkout's files, which may be missing or empty, with no check of the list as a whole.
pub fn written(lp: &Loop) -> Result<Vec<Task>> {
    Workbench::look(lp)?.tasks()
}

/// Appends tasks to `file`, or else to the loop's first task file.
pub async fn add(target: &Target, new: Vec<NewTask>, file: Option<&str>, person: Person<'_>) -> Result<Answer<Added>> {
    let lp = target.open()?;
    once(&lp, person, json!(["task add", new, file]), async |request| {
        let bench = Workbench::open(&lp, Some(person.cancel)).await?;
        let file = bench.choose(file)?;
        if person.terms.are_set() {
            // A try that was cut off may have saved the file before it could keep its answer.
            if let Some(added) = bench.ending_with(file, &new)?.filter(|_| request.is_admitted()) {
                return Ok(Added { added, file: bench.name(file), note: bench.note(file)? });
            }
            request.announce(&person.journal(&lp).await?.0, "add a task")?;
        }
        append(&bench, file, new.clone()).await
    })
    .await
}

pub(super) async fn append(bench: &Workbench<'_>, file: usize, new: Vec<NewTask>) -> Result<Added> {
    let mut added = Vec::new();
    if !new.is_empty() {
        let fields = new.into_iter().map(Fields::from).collect();
        let rewrite = write::add(&bench.sources, &|| bench.lp.landed(), file, fields, clock::now())?;
        let records = store_of(bench.lp).await?.records_of(&rewrite.ids)?;
        let has_landed = |id: &&TaskId| records.get(*id).is_some_and(|it| matches!(it.phase, Phase::Done { .. }));
        if let Some(id) = rewrite.ids.iter().find(has_landed) {
            return Err(Error::refused(
                format!("a task `{id}` has landed before, so the new one would count as done; nothing was changed"),
                "give it another title, or an id of its own with --id",
            ));
        }
        bench.save(&rewrite)?;
        added = rewrite.ids;
    }
    Ok(Added { added, file: bench.name(file), note: bench.note(file)? })
}

/// Only shows the change, unless `accept` is the fingerprint that showing it gave.
pub async fn edit(target: &Target, id: &str, fields: Fields, accept: Option<&str>) -> Result<Edited> {
    let lp = target.with_task(id).await?.open()?;
    let bench = if accept.is_some() { Workbench::open(&lp, None).await? } else { Workbench::look(&lp)? };
    let asked = json!(fields).to_string();
    let rewrite = write::edit(&bench.sources, &|| lp.landed(), id, fields, clock::now())?;
    let fingerprint = digest([bench.saved(rewrite.file), id.as_bytes(), asked.as_bytes()])[..12].to_owned();
    let (file, diff) = (bench.name(rewrite.file), bench.diff(&rewrite));
    if accept.is_some_and(|given| given != fingerprint) {
        return Err(Error::refused(
            format!("{file} has changed since that preview, or the flags are not the same; nothing was changed"),
            "run the command without --accept, to see what it would do now",
        ));
    }
    if accept.is_some() {
        bench.save(&rewrite)?;
    }
    Ok(Edited { id: id.into(), file, diff, fingerprint, applied: accept.is_some(), note: bench.note(rewrite.file)? })
}

/// Marks in the task files what the loop has done.
pub async fn tick(target: &Target, dry_run: bool) -> Result<Ticked> {
    let view = View::of(target).await?;
    let bench = if dry_run { Workbench::look(&view.lp)? } else { Workbench::open(&view.lp, None).await? };
    let records = view.store.outline(&view.listed)?;
    let rows = Board::new(&view.listed, &records).rows.into_iter();
    let is_ours = |task: &Task| records.contains_key(&task.id);
    let done = rows.filter(|(task, state)| matches!(state, State::Done { .. }) && is_ours(task));
    let done: HashSet<TaskId> = done.map(|(task, _)| task.id.clone()).collect();
    let mut ticked = Ticked { ticked: Vec::new(), files: Vec::new(), applied: !dry_run, notes: Vec::new() };
    let rewrites = write::tick(&bench.sources, &|| view.lp.landed(), &done, clock::now())?;
    if !dry_run {
        bench.save_all(&rewrites)?;
    }
    for rewrite in rewrites {
        ticked.files.push(bench.name(rewrite.file));
        ticked.notes.extend(bench.note(rewrite.file)?);
        ticked.ticked.extend(rewrite.ids);
    }
    Ok(ticked)
}
