//! `review`: a person's verdict on what landed.

use serde::Serialize;
use serde_json::json;

use super::person::{Person, said, said_if_any};
use super::request::{Answer, Request, once};
use super::step_in::not_for;
use super::tasks::TaskRow;
use super::watch::Look;
use super::{Target, View};
use crate::error::Result;
use crate::model::board::State;
use crate::model::event::{Entry, Event};
use crate::model::ids::{CommitId, TaskId};
use crate::model::record::Review;
use crate::model::task::Task;
use crate::model::text::excerpt;
use crate::store::Filter;

const MAX_DIFF_BYTES: usize = 256 << 10;
/// Starting git costs more than a usual patch does.
const PATCHES_AT_ONCE: usize = 100;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Pending {
    pub commits: Vec<Unreviewed>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Unreviewed {
    pub task: TaskId,
    pub title: String,
    pub commit: CommitId,
    pub message: String,
    /// A long one is cut in the middle, and says so.
    pub diff: String,
}

/// The landed commits that have no verdict, oldest first.
pub async fn pending(target: &Target) -> Result<Pending> {
    let Look { lp, store, picture, .. } = target.look().await?;
    let mut landings = Vec::new();
    for task in store.with_review(Review::Awaited)? {
        let last = store.all(&Filter::task(&task).kinds(&["landed", "done_found"]).newest(1))?.pop();
        if let Some(Entry { seq, event: Event::Landed { commit, .. } | Event::DoneFound { commit, .. }, .. }) = last
            && lp.repo.has_object(commit.as_str())?
        {
            landings.push((seq, task, commit));
        }
    }
    landings.sort();
    let mut commits = Vec::new();
    for batch in landings.chunks(PATCHES_AT_ONCE) {
        let patches = lp.repo.patches(&batch.iter().map(|(.., commit)| commit).collect::<Vec<_>>()).await?;
        for ((_, task, commit), patch) in batch.iter().cloned().zip(patches) {
            let message = lp.repo.commit(&commit)?.message;
            let title = picture.title(&task).unwrap_or_else(|| message.lines().next().unwrap_or_default().to_owned());
            commits.push(Unreviewed { diff: excerpt(&patch, MAX_DIFF_BYTES), task, title, commit, message });
        }
    }
    Ok(Pending { commits })
}

/// A task that has been taken out of the task file since it landed can still be judged.
async fn find(target: &Target, id: &str) -> Result<(View, Task)> {
    let mut view = View::of(&target.with_task(id).await?).await?;
    if view.find(id).is_err() && !view.store.records_of([&TaskId::new(id)])?.is_empty() {
        std::sync::Arc::make_mut(&mut view.listed).push(Task::new(TaskId::new(id), id));
    }
    let (task, _) = view.find(id)?;
    Ok((view, task))
}

/// The task's commit. `None` if it has none because an earlier try of the request took effect.
fn landed(view: &View, id: &str, request: &Request) -> Result<Option<CommitId>> {
    match view.find(id)?.1 {
        State::Done { commit: Some(commit) } => Ok(Some(commit)),
        _ if request.is_admitted() => Ok(None),
        state => Err(not_for(view, id, &state, "landed on the base")),
    }
}

pub async fn accept(target: &Target, id: &str, why: Option<&str>, person: Person<'_>) -> Result<Answer<TaskRow>> {
    let (why, (view, task)) = (said_if_any(why)?, find(target, id).await?);
    once(&view.lp, person, json!(["accept", id, why]), async |request| {
        if let Some(commit) = landed(&view, id, request)? {
            let (store, mask) = person.journal(&view.lp).await?;
            let why = why.map(|why| mask.text(&why));
            request.admit(&store, [Event::Reviewed { task: task.id, commit, accepted: true, why }])?;
        }
        view.afresh(id).await
    })
    .await
}

/// The verdict stands even if the revert cannot land.
pub async fn reject(target: &Target, id: &str, why: &str, person: Person<'_>) -> Result<Answer<TaskRow>> {
    let (why, (view, task)) = (said(why)?, find(target, id).await?);
    once(&view.lp, person, json!(["reject", id, why]), async |request| {
        let Some(commit) = landed(&view, id, request)? else { return view.afresh(id).await };
        let driver = person.visit(&view.lp).await?;
        let (id_of_task, reason) = (task.id.clone(), Some(driver.mask(&why)));
        let verdict = Event::Reviewed { task: id_of_task, commit: commit.clone(), accepted: false, why: reason };
        request.admit(&driver.store, [verdict])?;
        // After a crash the revert may have landed already, and the task may even have been done again.
        if driver.store.record(&task.id)?.review == Some(Review::Rejected) {
            // A red base is no bar: the rejected commit may be the cause, and its revert is gated by itself.
            let _ = driver.make_green(false).await;
            driver.revert(&task, &commit, &why).await?;
            view.lp.wake_driver();
        }
        view.afresh(id).await
    })
    .await
}
