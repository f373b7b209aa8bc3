//! `run` and `demo`, for one loop or for all side by side.

use std::io::{Write, stderr};

use serde::Serialize;
use textwrap::indent;
use tokio_util::sync::CancellationToken;

use super::layout::table;
use super::output::Output;
use super::progress::{Progress, Screen};
use super::text::{Text, joined, section};
use crate::actions::demo::Demo;
use crate::actions::detach::Detached;
use crate::actions::run::{Rehearsal, Request};
use crate::actions::{self, Target};
use crate::driver::Outcome;
use crate::error::{Error, Result};
use crate::git::Refs;
use crate::process::signals;

#[derive(Serialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Ran {
    Night(Outcome),
    Dry(Rehearsal),
    Failed {
        #[serde(rename = "loop")]
        name: Option<String>,
        error: Error,
    },
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct All {
    runs: Vec<Ran>,
}

impl Ran {
    fn exit_code(&self) -> u8 {
        match self {
            Self::Night(outcome) => outcome.stop.reason.exit_code(!outcome.held.is_empty()),
            Self::Dry(rehearsal) => rehearsal.stop.as_ref().map_or(0, |stop| stop.reason.exit_code(false)),
            Self::Failed { error, .. } => error.exit_code(),
        }
    }
}

impl Text for Ran {
    fn text(&self) -> String {
        match self {
            Self::Night(outcome) => outcome.text(),
            Self::Dry(rehearsal) => rehearsal.text(),
            Self::Failed { name, error } => {
                format!("Loop {} did not run.\n{}", name.as_deref().unwrap_or_default(), error.text())
            }
        }
    }
}

impl Text for All {
    fn text(&self) -> String {
        self.runs.iter().map(|ran| ran.text().trim_end().to_owned()).collect::<Vec<_>>().join("\n\n")
    }
}

async fn one(
    target: &Target,
    dry_run: bool,
    request: &Request,
    progress: Progress,
    cancel: &CancellationToken,
) -> Result<Ran> {
    Ok(if dry_run {
        Ran::Dry(actions::run::dry_run(target, &request.tasks).await?)
    } else {
        Ran::Night(actions::run::run(target, request, &progress, cancel).await?)
    })
}

pub async fn run(target: &Target, all: bool, dry_run: bool, request: &Request, output: &Output) -> Result<u8> {
    let (screen, cancel) = (Screen::new(), signals::stop_token()?);
    if !all {
        let ran = one(target, dry_run, request, screen.progress(None), &cancel).await?;
        output.result(&ran);
        return Ok(ran.exit_code());
    }
    let targets = target.each()?;
    // A mistake in any loop's tasks is reported before any loop spends.
    targets.iter().try_for_each(|target| target.open()?.tasks().map(drop))?;
    let runs: Vec<Ran> = std::thread::scope(|scope| {
        let start = |target: &Target| {
            let ran = super::block_on(one(target, dry_run, request, screen.progress(target.name.as_deref()), &cancel));
            ran.unwrap_or_else(|error| Ran::Failed { name: target.name.clone(), error })
        };
        let threads: Vec<_> = targets.iter().map(|target| scope.spawn(move || start(target))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    // Of the codes that are not 0, the lowest is the gravest.
    let code = runs.iter().map(Ran::exit_code).filter(|&code| code != 0).min().unwrap_or(0);
    output.result(&All { runs });
    Ok(code)
}

pub async fn demo(output: &Output) -> Result<u8> {
    let _ = writeln!(
        stderr(),
        "A short night on a sample project. The driver, git and gates are real; the agent is scripted, and no model is called.\n"
    );
    let called = std::env::args().next().unwrap_or_else(|| "nightloop".into());
    let demo = actions::demo::demo(&called, &Screen::new().progress(None), &signals::stop_token()?).await?;
    output.result(&demo);
    // The held question is part of the show; any other stop means that the demo did not work.
    let as_scripted = demo.outcome.landed.len() == 2 && demo.outcome.held.len() == 1;
    Ok(u8::from(!as_scripted))
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct AllDetached {
    runs: Vec<Detached>,
}

impl Text for AllDetached {
    fn text(&self) -> String {
        self.runs.iter().map(|run| run.text() + "\n").collect()
    }
}

/// `until` is as it was typed.
pub async fn detach(target: &Target, all: bool, tasks: &[String], until: Option<&str>, output: &Output) -> Result<()> {
    let options: Vec<_> = tasks
        .iter()
        .map(|id| format!("--task={id}"))
        .chain(until.map(|until| format!("--until={until}")))
        .map(Into::into)
        .collect();
    if !all {
        output.result(&actions::detach::detach(target, tasks, &options).await?);
        return Ok(());
    }
    let mut runs = Vec::new();
    for target in target.each()? {
        runs.push(actions::detach::detach(&target, tasks, &options).await?);
    }
    output.result(&AllDetached { runs });
    Ok(())
}

impl Text for Outcome {
    fn text(&self) -> String {
        let Self { run, name, stop, landed, held } = self;
        let place = if landed.is_empty() { String::new() } else { format!(" (on {})", Refs::new(name).base_branch()) };
        let next = if held.is_empty() { "" } else { " (`nightloop status` says why, and what to do)" };
        format!(
            "Run {run} of loop {name} stopped, {}: {}\nLanded: {}{place}\nHeld: {}{next}",
            stop.reason,
            stop.detail,
            joined(landed),
            joined(held)
        )
    }
}

impl Text for Rehearsal {
    fn text(&self) -> String {
        let facts = [
            ("source", self.source.clone().unwrap_or_default()),
            ("base", self.base.clone()),
            ("agent", self.agent.clone()),
            ("workers", self.workers.to_string()),
            ("gates", joined(&self.gates)),
            ("sandbox", self.sandbox.clone()),
            ("held", joined(&self.held)),
        ];
        let order: String = self.order.iter().enumerate().map(|(at, id)| format!("{}. {id}\n", at + 1)).collect();
        let stop =
            self.stop.as_ref().map(|stop| section(&format!("A run would stop with {}:", stop.reason), &stop.detail));
        let order = if order.is_empty() { "\nNo task is ready.\n".into() } else { section("Order:", &order) };
        format!(
            "Dry run of loop {}: nothing was changed, and no gate was run.\n{}{order}{}",
            self.name,
            indent(&table(facts.map(|(name, value)| [name.into(), value])), "  "),
            stop.unwrap_or_default()
        )
    }
}

impl Text for Demo {
    fn text(&self) -> String {
        let next: String = self.next.iter().map(|it| format!("# {}\n{}\n", it.shows, it.command)).collect();
        format!(
            "\n{}\n{}",
            self.outcome.text(),
            section(
                &format!("The agent was scripted. The project is in {}. To look further:", self.path.display()),
                &next
            )
        )
    }
}
