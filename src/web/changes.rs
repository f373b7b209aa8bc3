//! The requests that change a task.

use std::sync::Arc;

use axum::extract::Path;
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;

use super::api::About;
use super::{App, apart};
use crate::actions::person::Person;
use crate::actions::request::{Answer, Terms};
use crate::actions::review;
use crate::actions::step_in::{self, Unblock};
use crate::actions::tasks::TaskRow;
use crate::driver::Observer;
use crate::error::Result;
use crate::model::event::Entry;
use crate::model::ids::CommitId;

#[derive(Clone, Copy)]
enum Verb {
    Unblock,
    Accept,
    Reject,
    Tell,
    Hold,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Body {
    message: Option<String>,
    fresh: bool,
    allow_test_changes: bool,
    /// The commit that a verdict is about.
    commit: Option<CommitId>,
    request_id: Option<String>,
    expect_revision: Option<i64>,
}

/// The page learns of each step from the event stream.
struct Unwatched;

impl Observer for Unwatched {
    fn entry(&self, _: &Entry) {}
}

pub fn routes() -> Router<Arc<App>> {
    let verbs = [
        ("unblock", Verb::Unblock),
        ("accept", Verb::Accept),
        ("reject", Verb::Reject),
        ("tell", Verb::Tell),
        ("hold", Verb::Hold),
    ];
    verbs.into_iter().fold(Router::new(), |router, (name, verb)| {
        let handler = move |about: About, Path(id): Path<String>, body: Option<Json<Body>>| {
            apart(async move || change(&about, &id, verb, body.unwrap_or_default().0).await.map(Json))
        };
        router.route(&format!("/api/tasks/{{id}}/{name}"), post(handler))
    })
}

async fn change(About { app, target }: &About, id: &str, verb: Verb, body: Body) -> Result<Answer<TaskRow>> {
    let _changing = app.changing.read().await;
    let Body { message, fresh, allow_test_changes, commit, request_id, expect_revision } = body;
    let person = Person { observer: &Unwatched, cancel: &app.cancel, terms: &Terms { request_id, expect_revision } };
    if let Some(commit) = commit {
        target.with_task(id).await?.look().await?.has_not_landed_since(id, &commit)?;
    }
    let said = message.as_deref().filter(|message| !message.trim().is_empty());
    match verb {
        Verb::Unblock => {
            step_in::unblock(target, id, Unblock { note: message, fresh, allow_test_changes }, person).await
        }
        Verb::Accept => review::accept(target, id, said, person).await,
        Verb::Reject => review::reject(target, id, said.unwrap_or_default(), person).await,
        Verb::Tell => step_in::tell(target, id, said.unwrap_or_default(), person).await,
        Verb::Hold => step_in::hold(target, id, said, person).await,
    }
}
