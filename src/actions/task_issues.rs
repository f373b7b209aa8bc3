//! `task add --from-issues`: a repository's open GitHub issues as tasks.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Target;
use super::task_edit::{Added, NewTask, Workbench, append};
use crate::error::{Code, Error, Result};
use crate::model::text::{excerpt, one_line};
use crate::process::tool;

const ORIGIN: &str = "From ";
/// GitHub allows 65,536 characters.
const MAX_BODY_BYTES: usize = 1 << 18;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Imported {
    #[serde(flatten)]
    pub added: Added,
    /// Open issues with the label that have a task already.
    pub known: usize,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    title: String,
    body: Option<String>,
    html_url: String,
    /// GitHub lists pull requests among the issues.
    pull_request: Option<serde::de::IgnoredAny>,
}

/// Each task gets `shared`'s fields, but for its title, id and description.
pub async fn import(target: &Target, label: &str, shared: NewTask, file: Option<&str>) -> Result<Imported> {
    if label.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the label is empty", "name the label of the issues to take"));
    }
    tool::require_gh()?;
    let lp = target.open()?;
    let labels = format!("labels={label}");
    let endpoint = "repos/{owner}/{repo}/issues?state=open&sort=created&direction=asc&per_page=100";
    let arguments = ["api", endpoint, "--method", "GET", "--paginate", "--raw-field", &labels];
    let printed = tool::run("gh", &arguments, &lp.repo.checkout, "").await?;
    // Some versions of gh print an array for each page, and some one for all.
    let pages = serde_json::Deserializer::from_str(&printed).into_iter::<Vec<Issue>>().collect::<Result<Vec<_>, _>>();
    let pages = pages.map_err(|cause| {
        Error::refused(format!("`gh api` did not print a list of issues: {cause}"), "check that `gh issue list` works")
    })?;
    let mut issues: Vec<Issue> = pages.into_iter().flatten().filter(|issue| issue.pull_request.is_none()).collect();
    issues.sort_by_key(|issue| issue.number);
    issues.dedup_by_key(|issue| issue.number);

    let bench = Workbench::open(&lp, None).await?;
    let (file, tasks) = (bench.choose(file)?, bench.tasks()?);
    let is_numbered = bench.sources[file].format()?.numbers_tasks();
    // An issue's own text may name another, so only the line that opens a description counts.
    let origins = tasks.iter().filter_map(|task| task.description.trim_start_matches(['`', '\n']).lines().next());
    let known: HashSet<&str> =
        origins.filter_map(|line| line.strip_prefix(ORIGIN)).chain(tasks.iter().map(|task| task.id.as_str())).collect();
    let task = |issue: &Issue| {
        let (id, url) = (format!("issue-{}", issue.number), one_line(&issue.html_url, 400));
        let body = excerpt(issue.body.as_deref().unwrap_or_default(), MAX_BODY_BYTES);
        (!known.contains(&*id) && !known.contains(&*url)).then(|| NewTask {
            title: Some(one_line(&issue.title, 300)).filter(|title| !title.is_empty()).unwrap_or_else(|| id.clone()),
            id: Some(id).filter(|_| !is_numbered),
            description: format!("{ORIGIN}{url}\n\n{body}"),
            ..shared.clone()
        })
    };
    let new: Vec<NewTask> = issues.iter().filter_map(task).collect();
    Ok(Imported { known: issues.len() - new.len(), added: append(&bench, file, new).await? })
}
