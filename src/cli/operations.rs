//! The answers of the commands that keep a loop running, as a person reads them.

use bytesize::ByteSize;
use textwrap::indent;

use super::layout::table;
use super::text::{Text, joined, section};
use crate::actions::detach::Detached;
use crate::actions::doctor::{Check, Diagnosis};
use crate::actions::gc::{Item, Sweep};
use crate::actions::loops::{Known, LoopRow, Loops};
use crate::actions::promote::Promoted;
use crate::actions::run::Stopped;
use crate::actions::schedule::Schedule;
use crate::actions::step_in::Synced;
use crate::clock::local;
use crate::driver::Tried;
use crate::model::stop::Ending;
use crate::model::text::one_line;
use crate::schedule::Scheduler;

impl Text for Diagnosis {
    fn text(&self) -> String {
        let line = |check: &Check| {
            let body = [Some(check.detail.clone()), check.fix.as_ref().map(|fix| format!("fix: {fix}"))]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("\n");
            format!("{:5} {:9} {}\n", check.status, check.name, indent(&body, &" ".repeat(16)).trim())
        };
        let verdict = if self.ok { "is ready for a night" } else { "would waste a night as it is" };
        format!("{}\nLoop {} {verdict}.", self.checks.iter().map(line).collect::<String>(), self.name)
    }
}

impl Text for Schedule {
    fn text(&self) -> String {
        let (entry, at) = (self.entry.as_deref().unwrap_or_default(), self.at.as_deref().unwrap_or_default());
        match (self.state, self.scheduler, &self.log) {
            ("printed", ..) => entry.into(),
            ("installed", Some(scheduler), Some(log)) => {
                let linger = if scheduler == Scheduler::Systemd {
                    "\nUnless you stay logged in, it needs: loginctl enable-linger"
                } else {
                    ""
                };
                format!(
                    "{scheduler} starts a run each day at {at}, and its output goes to {}{linger}\n{}",
                    log.display(),
                    section("Entry:", entry)
                )
            }
            ("lost", ..) => format!(
                "A run was scheduled for {at}, and its entry is gone. `nightloop schedule --at {at}` puts it back."
            ),
            ("removed", ..) => "The schedule is removed.".into(),
            _ => "No run is scheduled. `nightloop schedule --at 23:00` schedules one.".into(),
        }
    }
}

impl Text for Detached {
    fn text(&self) -> String {
        format!(
            "Run {} of loop {} is under way as process {}. Its output goes to {}",
            self.run,
            self.name,
            self.pid,
            self.log.display()
        )
    }
}

impl Text for Stopped {
    fn text(&self) -> String {
        match (self.stopped.is_empty(), self.waited) {
            (true, _) => "No driver is running.".into(),
            (false, true) => format!("Stopped, with all work saved: {}", joined(&self.stopped)),
            (false, false) => format!("Asked to stop: {}", joined(&self.stopped)),
        }
    }
}

impl Text for Tried {
    fn text(&self) -> String {
        let subject = self.branch.as_ref().map_or_else(
            || format!("{} has no kept work, so the base was tried", self.task),
            |branch| format!("Tried {branch} on the base as it is now"),
        );
        let verdict =
            self.failure.as_ref().map_or_else(|| "green.".into(), |failure| format!("red: {}", failure.in_full()));
        let kept = self.worktree.as_ref().map(|path| match &self.branch {
            Some(branch) => format!("\nThe tree is yours to work in and delete: {}\nTo have the next session start from what you commit there, run in your checkout:\n  git fetch {} +work:{branch}", path.display(), crate::model::text::shell_word(&path.to_string_lossy())),
            None => format!("\nThe tree is yours to work in and delete: {}", path.display()),
        });
        format!("{subject}: {verdict}\nThe whole output is in {}{}", self.log.display(), kept.unwrap_or_default())
    }
}

impl Text for Promoted {
    fn text(&self) -> String {
        let pushed = self.pushed.as_ref().map(|remote| format!(" It is pushed to {remote}.")).unwrap_or_default();
        match (&self.pull_request, self.promoted) {
            (Some(url), _) => {
                format!("The base passes its gates with {} merged in, and is up for review: {url}", self.source)
            }
            (None, true) => {
                format!("{} is now at {}, which passed the gates.{pushed}", self.source, self.commit.short())
            }
            (None, false) => format!("{} already has all that the base has.{pushed}", self.source),
        }
    }
}

impl Text for Loops {
    fn text(&self) -> String {
        let last = |row: &LoopRow| match (&row.problem, &row.last_run) {
            (Some(problem), _) => one_line(problem, 100),
            (None, None) => "not run yet".into(),
            (None, Some(last)) => match &last.ending {
                Ending::Running => format!("running since {}", local(last.started)),
                Ending::Stopped { at, stop } => format!("{} at {}", stop.reason, local(*at)),
                Ending::Failed { at, .. } => format!("failed at {}", local(*at)),
                Ending::Died => format!("died; started at {}", local(last.started)),
            },
        };
        let missed =
            |row: &LoopRow| row.missed.map(|due| format!("; missed the run at {}", local(due))).unwrap_or_default();
        let rows = self
            .loops
            .iter()
            .map(|row| [row.known.name.clone(), row.known.path.display().to_string(), last(row) + &missed(row)]);
        if self.loops.is_empty() {
            "No loop has run on this machine.".into()
        } else {
            table([["LOOP", "REPOSITORY", "LAST RUN"].map(String::from)].into_iter().chain(rows))
        }
    }
}

impl Text for Known {
    fn text(&self) -> String {
        format!(
            "Loop {} of {} is off the list. Its branches, store and any schedule are as they were.",
            self.name,
            self.path.display()
        )
    }
}

impl Text for Synced {
    fn text(&self) -> String {
        format!("{} is at {}, and passes its gates.", self.base, self.commit.short())
    }
}

impl Text for Sweep {
    fn text(&self) -> String {
        let listed = |items: &[Item]| {
            table(items.iter().map(|item| {
                [
                    item.kind.into(),
                    item.bytes.map(|bytes| ByteSize(bytes).to_string()).unwrap_or_default(),
                    item.name.clone(),
                    format!("({})", item.why),
                ]
            }))
        };
        let heading = if self.applied { "Deleted:" } else { "With --apply, these are deleted:" };
        let items =
            if self.items.is_empty() { "Nothing to delete.\n".into() } else { section(heading, &listed(&self.items)) };
        (items + &section("Spared:", &listed(&self.spared))).trim_start().into()
    }
}
