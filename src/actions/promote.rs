//! `promote`: the human gate between the base and the source.

use serde::Serialize;
use serde_json::json;

use super::person::Person;
use super::report::{self, Period};
use super::request::{Answer, Request, once};
use super::{Target, View};
use crate::error::Result;
use crate::model::event::Event;
use crate::model::ids::CommitId;
use crate::model::text::excerpt;
use crate::process::tool;
use crate::report::{Format, render};

/// GitHub refuses a body of more than 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum How {
    Local,
    Push,
    PullRequest,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Promoted {
    pub source: String,
    pub commit: CommitId,
    /// Whether the source moved.
    pub promoted: bool,
    /// The remote that was pushed to.
    pub pushed: Option<String>,
    pub pull_request: Option<String>,
}

pub async fn promote(target: &Target, how: How, person: Person<'_>) -> Result<Answer<Promoted>> {
    let view = View::of(target).await?;
    once(&view.lp, person, json!(["promote", how]), async |request| carry_out(&view, how, request, person).await).await
}

async fn carry_out(
    View { lp, listed, .. }: &View,
    how: How,
    request: &Request<'_>,
    person: Person<'_>,
) -> Result<Promoted> {
    if how == How::PullRequest {
        tool::require_gh()?;
    }
    let driver = person.visit(lp).await?;
    request.announce(&driver.store, "promote")?;
    let commit = driver.fit_to_promote().await?;
    let (source, tip) = lp.source_tip()?;
    let mut done = Promoted {
        source: source.to_owned(),
        commit: commit.clone(),
        promoted: false,
        pushed: None,
        pull_request: None,
    };
    let remote = lp.repo.remote_of(source).await?;
    if how != How::PullRequest {
        done.promoted = driver.promote(&commit).await?;
        if how == How::Push {
            lp.repo.push(&remote, &lp.source_tip()?.1, source).await?;
            done.pushed = Some(remote);
        }
    } else if lp.repo.tree_of(&commit)? != lp.repo.tree_of(&tip)? {
        let head = lp.refs.base_branch();
        lp.repo.push(&remote, &commit, &head).await?;
        let first = report::first_unpromoted_run(lp, &driver.store, &commit, &tip)?;
        let report = report::compose(lp, listed, &driver.store, first.map_or(Period::LastRun, Period::FromRun))?;
        let title = match report.landed.as_slice() {
            [only] => only.title.clone(),
            all => format!("{} tasks from nightloop ({})", all.len(), lp.settings.name),
        };
        let body = excerpt(&render(&report, Format::Markdown), MAX_BODY_BYTES);
        let gh = async |arguments: &[&str], input: &str| {
            tool::run("gh", &[&["pr"], arguments].concat(), &lp.repo.checkout, input).await
        };
        let (head, base) = (format!("--head={head}"), format!("--base={source}"));
        let open: serde_json::Value =
            serde_json::from_str(&gh(&["list", &head, &base, "--state=open", "--json=url"], "").await?)
                .unwrap_or_default();
        let url = match open[0]["url"].as_str() {
            Some(url) => gh(&["edit", url, "--body-file", "-"], &body).await.map(|_| url.to_owned())?,
            None => gh(&["create", &head, &base, &format!("--title={title}"), "--body-file", "-"], &body)
                .await?
                .lines()
                .last()
                .unwrap_or_default()
                .to_owned(),
        };
        driver.record([Event::Promoted { commit, to: url.clone() }])?;
        (done.pushed, done.pull_request) = (Some(remote), Some(url));
    }
    Ok(done)
}
