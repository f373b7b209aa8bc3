//! `status`, `show` and `path`, as a person reads them.

use indexmap::IndexMap;
use serde::Serialize;
use textwrap::indent;

use super::layout::table;
use super::text::{Text, bullets, joined, section};
use crate::actions::show::{AttemptRow, ReviewRow, Shown};
use crate::actions::status::{Paths, Status};
use crate::actions::tasks::TaskRow;
use crate::clock::local;
use crate::model::stop::Ending;
use crate::model::text::one_line;
use crate::model::usage::Usage;

impl TaskRow {
    pub(super) fn state_in_words(&self) -> String {
        if let Some(claim) = &self.claim {
            let until = if claim.expired { "; expired at" } else { " until" };
            return format!("claimed by {}{until} {}", claim.holder, local(claim.expires));
        }
        match (&self.hold, &self.commit) {
            (Some(held), _) => format!("held ({})", held.hold.reason),
            (_, Some(commit)) => format!("done as {}", commit.short()),
            _ if !self.waiting_on.is_empty() => format!("waiting on {}", one_line(&joined(&self.waiting_on), 40)),
            _ => self.state.into(),
        }
    }
}

impl Text for TaskRow {
    fn text(&self) -> String {
        let next = if self.state == "ready" { "; a run will take it up" } else { "" };
        format!("{} is {}{next}.", self.id, self.state_in_words())
    }
}

impl Text for Status {
    fn text(&self) -> String {
        let mut text =
            format!("Loop {}: {} from {}\n", self.name, self.base, self.source.as_deref().unwrap_or("no source yet"));
        text += &match &self.last_run {
            None => "It has not run yet.\n".into(),
            Some(last) => match &last.ending {
                Ending::Running => format!(
                    "Run {} has been going since {}, as process {}.\n",
                    last.run,
                    local(last.started),
                    self.driver.as_ref().map_or(0, |driver| driver.pid)
                ),
                Ending::Stopped { at, stop } => {
                    format!("Run {} stopped at {}, {}: {}\n", last.run, local(*at), stop.reason, stop.detail)
                }
                Ending::Failed { at, error } => format!("Run {} failed at {}: {error}\n", last.run, local(*at)),
                Ending::Died => format!(
                    "Run {}, started at {}, died with no stop. The next run saves its work and carries on.\n",
                    last.run,
                    local(last.started)
                ),
            },
        };
        for runner in &self.runners {
            text += &match &runner.set_aside {
                Some(why) => format!("Runner {} is set aside: {}\n", runner.name, one_line(why, 200)),
                None => format!("Runner {}: {} running, {} queued\n", runner.name, runner.running, runner.queued),
            };
        }
        text.extend(self.missed.map(|due| crate::report::missed_run(due) + "\n"));
        let queues = [
            ("Held", &self.queues.held),
            ("Running", &self.queues.running),
            ("Ready", &self.queues.ready),
            ("Waiting", &self.queues.waiting),
        ];
        let counts: Vec<String> =
            queues.iter().map(|(name, queue)| format!("{} {}", queue.total, name.to_lowercase())).collect();
        text += &format!("{} done, {}, {} skipped.\n", self.done, counts.join(", "), self.skipped);
        for (name, queue) in queues {
            let row = |row: &TaskRow| {
                let more = match &row.hold {
                    Some(held) => format!(
                        "\n  {}: {}\n  next: {}",
                        held.hold.reason,
                        one_line(held.hold.detail.lines().next().unwrap_or_default(), 300),
                        held.next
                    ),
                    None if row.waiting_on.is_empty() && row.claim.is_none() => String::new(),
                    None => format!(" ({})", row.state_in_words()),
                };
                format!("{}: {}{more}\n", row.id, one_line(&row.title, 80))
            };
            let hidden =
                (queue.total > queue.tasks.len()).then(|| format!("and {} more\n", queue.total - queue.tasks.len()));
            text += &section(name, &queue.tasks.iter().map(row).chain(hidden).collect::<String>());
        }
        text
    }
}

fn spent(usage: &Usage) -> String {
    let tokens =
        usage.tokens.map_or_else(|| "tokens not reported".into(), |tokens| format!("{} tokens", tokens.total()));
    format!("{tokens}, {}", usage.cost_in_words().unwrap_or_else(|| "cost not reported".into()))
}

impl Text for ReviewRow {
    fn text(&self) -> String {
        let subject = if self.about_tests { "its changes to tests" } else { "it" };
        let verdict = match self.passed {
            Some(true) => "passed",
            Some(false) => "failed",
            None => "gave no verdict on",
        };
        format!("the reviewer, {}, {verdict} {subject} ({})", self.agent, spent(&self.usage))
    }
}

impl Text for AttemptRow {
    fn text(&self) -> String {
        let session = self.seconds.map(|seconds| format!("{seconds:.1}s, {}", spent(&self.usage)));
        let facts = [self.agent.clone(), self.node.clone(), self.started.map(local), session];
        let facts: Vec<String> = facts.into_iter().flatten().collect();
        let verdict = match (&self.landed, &self.failure) {
            (Some(commit), _) => format!("landed as {}", commit.short()),
            (_, Some(failure)) => format!("did not land: {}\n{}", failure.summary, indent(&failure.output, "  | ")),
            _ => self.outcome.clone().unwrap_or_else(|| "no verdict recorded".into()),
        };
        let lines = [
            Some(verdict.trim_end().to_owned()),
            self.summary
                .as_ref()
                .filter(|summary| !summary.is_empty())
                .map(|summary| format!("the agent said: {}", one_line(summary, 400))),
            self.reviews.iter().map(Text::text).reduce(|all, review| format!("{all}\n{review}")),
            self.branch.as_ref().map(|branch| format!("branch: {branch}")),
            self.logs.exists().then(|| format!("logs: {}", self.logs.display())),
        ];
        section(
            &format!("Attempt {}: {}", self.attempt, facts.join(", ")),
            &lines.into_iter().flatten().collect::<Vec<_>>().join("\n"),
        )
    }
}

impl Text for Shown {
    fn text(&self) -> String {
        let row = &self.row;
        let hold = row.hold.as_ref().map(|held| section("Held", &held.hold.detail) + &section("Next", &held.next));
        let checkpoint = self.checkpoint.as_ref().map(|it| {
            let points = it.next.iter().map(|next| format!("next: {next}"));
            let points: Vec<String> = points.chain(it.open.iter().map(|open| format!("open: {open}"))).collect();
            let heading = format!("Checkpoint, as {} put it at {} (unverified)", it.author, local(it.written));
            section(&heading, &format!("{}\n{}", it.note, bullets(&points)))
        });
        let parts = [
            format!("{}: {}\n{}; attempts used: {}\n", row.id, row.title, row.state_in_words(), row.attempts),
            hold.unwrap_or_default(),
            section("Description", &self.description),
            section("Accept", &bullets(&self.accept)),
            section("Check", self.check.as_deref().unwrap_or_default()),
            section("Scope", &self.scope.join(", ")),
            section("Needs", &row.needs.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")),
            section("Notes", &bullets(&self.notes)),
            checkpoint.unwrap_or_default(),
        ];
        parts.into_iter().chain(self.history.iter().map(Text::text)).collect()
    }
}

/// All of a loop's paths, or the one that was asked for.
#[derive(Serialize)]
pub struct ChosenPaths(IndexMap<&'static str, String>);

impl ChosenPaths {
    pub fn new(paths: &Paths, which: Option<&str>) -> Self {
        let Paths { config, tasks, prompts, store, logs, worktrees } = paths;
        let all = [
            ("config", config),
            ("tasks", tasks),
            ("prompts", prompts),
            ("store", store),
            ("logs", logs),
            ("worktrees", worktrees),
        ];
        Self(
            all.into_iter()
                .filter(|(name, _)| which.is_none_or(|which| which == *name))
                .map(|(name, path)| (name, path.display().to_string()))
                .collect(),
        )
    }
}

impl Text for ChosenPaths {
    fn text(&self) -> String {
        match self.0.first().filter(|_| self.0.len() == 1) {
            Some((_, path)) => path.clone(),
            None => table(self.0.iter().map(|(name, path)| [(*name).into(), path.clone()])),
        }
    }
}
