//! `demo`: the real driver on a small project, with a scripted agent and no model.

use std::path::PathBuf;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::Target;
use crate::driver::{Observer, Outcome};
use crate::error::{Doing, Result};
use crate::files;
use crate::git::{Pool, Repo};
use crate::model::text::shell_word;
use crate::process::sandbox::Sandbox;

const PROJECT: &[(&str, &str)] = &[
    ("nightloop.yaml", include_str!("../../demo/nightloop.yaml")),
    ("TODO.md", include_str!("../../demo/TODO.md")),
    ("text.sh", include_str!("../../demo/text.sh")),
    ("test.sh", include_str!("../../demo/test.sh")),
    ("tests/trim.sh", include_str!("../../demo/tests/trim.sh")),
    ("scripted-agent.sh", include_str!("../../demo/scripted-agent.sh")),
];

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Demo {
    pub path: PathBuf,
    pub scripted: bool,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub next: Vec<Suggestion>,
}

/// A way to look further.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Suggestion {
    pub command: String,
    pub shows: &'static str,
}

/// `program` is how this binary was called.
pub async fn demo(program: &str, observer: &dyn Observer, cancel: &CancellationToken) -> Result<Demo> {
    let path = tempfile::Builder::new()
        .prefix("nightloop-demo-")
        .tempdir()
        .doing("make a folder in", std::env::temp_dir())?
        .keep();
    // The script is harmless, so the demo can go without a sandbox where a real night could not.
    let sandbox = if Sandbox::choose(None).await.is_ok() { "" } else { "sandbox: off\n" };
    for (name, text) in PROJECT {
        files::write(
            &path.join(name),
            if *name == "nightloop.yaml" { format!("{text}{sandbox}") } else { (*text).into() },
        )?;
    }
    Repo::create_scratch(&path, "Start the demo project").await?;
    let target = Target::new(path.clone(), None);
    let outcome = super::run::run(&target, &super::run::Request::default(), observer, cancel).await?;

    // The project stays to be looked at; the worktrees would only be litter in the home directory.
    let worktrees = target.open()?.places.worktrees;
    super::loops::forget("default", &path)?;
    Pool::names(&worktrees)?.iter().try_for_each(|name| Pool::discard(&worktrees, name))?;
    let _ = worktrees.join(".meta").ancestors().take(3).try_for_each(std::fs::remove_dir);

    let dir = shell_word(&path.to_string_lossy()).into_owned();
    let nightloop = format!("{} -C {dir}", shell_word(program));
    let next = [
        (format!("{nightloop} status"), "what needs you"),
        (format!("{nightloop} show count"), "both attempts at one task"),
        (format!("git -C {dir} log --stat nightloop/default/base"), "what landed"),
        (format!("git -C {dir} show nightloop/default/failed/count/1"), "the failed attempt, and why it failed"),
        (
            format!("{nightloop} unblock shorten -m 'Use three dots' && {nightloop} run"),
            "answer the question, and let it land",
        ),
    ];
    let next = next.map(|(command, shows)| Suggestion { command, shows }).into();
    Ok(Demo { path, scripted: true, outcome, next })
}
