//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use jiff::Timestamp;
use jiff::civil::Time;

use crate::actions::request::Terms;
use crate::actions::status::Only;
use crate::model::calendar::{Until, time_of_day};
use crate::process::{landlock, warden};
use crate::report::Format;

/// Works through a task list overnight with an AI coding CLI, and lands only what passes your gates.
#[derive(Debug, Parser)]
#[command(name = "nightloop", version, max_term_width = 100)]
pub struct Args {
    /// Print one JSON object (one a line for `events` and `logs`)
    #[arg(long, global = true)]
    pub json: bool,
    /// Act as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// The loop, where there are several
    #[arg(long = "loop", global = true, value_name = "NAME")]
    pub name: Option<String>,
    #[command(subcommand)]
    pub command: Invocation,
}

#[derive(Debug, Subcommand)]
pub enum Invocation {
    #[command(flatten)]
    Command(Command),
    // The rest are how nightloop starts itself.
    #[command(hide = true)]
    Worker,
    #[command(hide = true)]
    Warden(warden::Orders),
    #[command(hide = true)]
    Landlock(landlock::Orders),
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Write a nightloop.yaml that fits this project
    Init(super::init::Args),
    /// Watch a short night on a sample project, with a scripted agent
    Demo,
    /// Work through the tasks
    Run {
        /// Run every loop, side by side
        #[arg(long, conflicts_with_all = ["name", "task"])]
        all: bool,
        /// Make the checks and show the order of tasks, but change and spend nothing
        #[arg(long)]
        dry_run: bool,
        /// Work on this task only; may be repeated
        #[arg(long, value_name = "ID")]
        task: Vec<String>,
        /// Stop at this local time (07:00) or after this long (8h)
        #[arg(long, value_name = "T", value_parser = |text: &str| text.parse::<Until>().map(|_| text.to_owned()))]
        until: Option<String>,
        /// Run in the background, and return once it has started
        #[arg(long, conflicts_with = "dry_run")]
        detach: bool,
        #[arg(long, hide = true)]
        own_session: bool,
    },
    /// Stop the running driver, and wait until its work is saved
    Stop {
        /// Let the attempts under way finish first
        #[arg(long)]
        drain: bool,
        /// Return as soon as it has been asked
        #[arg(long)]
        no_wait: bool,
        #[command(flatten)]
        terms: Terms,
    },
    /// Find what would waste the night, with no model call
    Doctor {
        /// Mend what can be mended safely
        #[arg(long)]
        fix: bool,
    },
    /// Show, install or remove the nightly start
    Schedule {
        /// Install it for this local time, once a run is shown to work in the scheduler's environment
        #[arg(long, value_name = "TIME", value_parser = time_of_day)]
        at: Option<Time>,
        /// Use a systemd user timer
        #[arg(long, conflicts_with = "cron")]
        systemd: bool,
        /// Use a launchd agent (the default on macOS)
        #[arg(long, conflicts_with_all = ["cron", "systemd"])]
        launchd: bool,
        /// Use the crontab (the default on Linux, where there is one)
        #[arg(long)]
        cron: bool,
        /// A file of NAME=value lines for the run, such as an API key
        #[arg(long, value_name = "FILE")]
        env_file: Option<PathBuf>,
        /// Print the entry, and install nothing
        #[arg(long)]
        print: bool,
        /// Remove the entry
        #[arg(long, conflicts_with_all = ["at", "print", "env_file"])]
        remove: bool,
    },
    /// Say what needs you, what landed, what failed and what it cost
    Report {
        /// Cover every run since a date, or a length of time ago (7d), and not only the last
        #[arg(long, value_name = "WHEN", value_parser = super::morning::since)]
        since: Option<Timestamp>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Go through the landed commits that have no verdict
    Review {
        #[command(subcommand)]
        verdict: Option<Verdict>,
    },
    /// Gate the base with the source merged in, then move the source to it
    Promote {
        /// Push the source afterwards
        #[arg(long, conflicts_with = "pr")]
        push: bool,
        /// Push the base and open a pull request with `gh`, and leave the source as it is
        #[arg(long)]
        pr: bool,
        #[command(flatten)]
        terms: Terms,
    },
    /// Park a task; if it is running, end its session and save its work
    Hold {
        /// The task
        id: String,
        /// Why
        #[arg(short, long, value_name = "WHY", allow_hyphen_values = true)]
        message: Option<String>,
        #[command(flatten)]
        terms: Terms,
    },
    /// Leave a note for a task's next session
    Tell {
        /// The task
        id: String,
        #[arg(short, long, value_name = "NOTE", allow_hyphen_values = true)]
        message: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// Run a task's check and the gates on its kept work, in a scratch worktree
    Try {
        /// The task
        id: String,
        /// This attempt's work, and not the latest
        #[arg(long, value_name = "N")]
        attempt: Option<u32>,
        /// Leave the worktree for you to work in
        #[arg(long)]
        keep: bool,
    },
    /// List every loop on this machine, with its last stop
    Loops {
        #[command(subcommand)]
        command: Option<LoopsCommand>,
    },
    /// Show what is running, ready, waiting and held
    Status(Only),
    /// Show a task and its attempts
    Show {
        /// The task
        id: String,
    },
    /// Print an attempt's output, or the driver's log
    Logs {
        /// The task
        #[arg(required_unless_present = "driver")]
        id: Option<String>,
        /// The driver's log
        #[arg(long, conflicts_with_all = ["id", "attempt", "prompt"])]
        driver: bool,
        /// This attempt, and not the latest
        #[arg(long, value_name = "N")]
        attempt: Option<u32>,
        /// The prompt that the session was given
        #[arg(long)]
        prompt: bool,
        /// Keep printing while the driver adds to it
        #[arg(short, long)]
        follow: bool,
    },
    /// Print the journal
    Events {
        /// Only this task's events
        #[arg(long, value_name = "ID")]
        task: Option<String>,
        /// Only this run's events
        #[arg(long, value_name = "N")]
        run: Option<i64>,
        /// Only events after this `seq`
        #[arg(long, value_name = "SEQ", default_value_t = 0)]
        after: i64,
        /// Keep printing while the driver runs
        #[arg(short, long)]
        follow: bool,
    },
    /// Look at the task list, or change it
    #[command(subcommand)]
    Task(super::task::Command),
    /// Lift a task's hold, once the base passes its gates
    Unblock {
        /// The task
        id: String,
        /// An answer or advice for the next session
        #[arg(short, long, value_name = "NOTE", allow_hyphen_values = true)]
        message: Option<String>,
        /// Start from the base, and not from the last attempt's work
        #[arg(long)]
        fresh: bool,
        /// Accept the task's changes to tests, and land its kept work with no new session
        #[arg(long)]
        allow_test_changes: bool,
        #[command(flatten)]
        terms: Terms,
    },
    /// Record that a person did a task
    Done {
        /// The task
        id: String,
        /// Required, as the commit says so
        #[arg(long, required = true)]
        by_hand: bool,
        /// Why it counts as done
        #[arg(short, long, value_name = "WHY", allow_hyphen_values = true)]
        message: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// Merge the source into the base, and gate the result
    Sync {
        /// Archive the base, and start it again from the source
        #[arg(long)]
        restart: bool,
        #[command(flatten)]
        terms: Terms,
    },
    /// List the branches, logs and worktrees that can go
    Gc {
        /// Delete them
        #[arg(long)]
        apply: bool,
    },
    /// Print where the loop keeps things
    Path {
        /// Only this one, with nothing around it
        #[arg(value_parser = ["config", "tasks", "prompts", "store", "logs", "worktrees"])]
        which: Option<String>,
    },
    #[command(flatten)]
    Day(super::day::Command),
    /// Turn an intent into tasks
    Plan(super::plan::Args),
    /// Serve the dashboard on this machine
    Serve(super::serve::Args),
    /// Show the pack that the config extends, and lock it
    Extends(super::extends::Args),
    /// Print a JSON Schema
    Schema {
        /// Of what; with --json, leave it out for all three
        subject: Option<super::schema::Subject>,
    },
    /// Print a script that has a shell complete these commands
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page, which covers every command
    Man,
}

#[derive(Debug, Subcommand)]
pub enum Verdict {
    /// Record that you looked at a task's commit and want it
    Accept {
        /// The task
        id: String,
        #[arg(short, long, value_name = "WHY", allow_hyphen_values = true)]
        message: Option<String>,
        #[command(flatten)]
        terms: Terms,
    },
    /// Revert a task's commit through the gates, and reopen the task
    Reject {
        /// The task
        id: String,
        /// The reason, which its next session is given
        #[arg(short, long, value_name = "WHY", allow_hyphen_values = true)]
        message: String,
        #[command(flatten)]
        terms: Terms,
    },
}

#[derive(Debug, Subcommand)]
pub enum LoopsCommand {
    /// Take a loop off the list
    Forget {
        #[arg(value_name = "NAME")]
        which: String,
    },
}
