//! `task` and its subcommands.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Audience;
use super::layout::{drawing, table};
use super::output::Output;
use super::text::{Text, joined};
use crate::actions::Target;
use crate::actions::request::Terms;
use crate::actions::task_edit::{self, Added, Edited, NewTask, Ticked};
use crate::actions::task_issues::{self, Imported};
use crate::actions::tasks::{self, TaskGraph, TaskList};
use crate::error::{Code, Error, Result};
use crate::model::task::Mark;
use crate::model::text::{comma_separated, one_line};
use crate::tasks::write::Fields;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List every task with its state
    List {
        /// Draw what waits for what
        #[arg(long)]
        graph: bool,
    },
    /// Append a task to a task file, in that file's format
    Add(Box<Add>),
    /// Preview a change to a task; run it again with --accept to make it
    Edit(Box<Edit>),
    /// Mark in the task files the tasks that have landed
    Tick {
        /// Only say which
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Debug, clap::Args)]
pub struct Add {
    /// What is to be done, in one line
    #[arg(required_unless_present = "from_issues")]
    title: Option<String>,
    /// Add a task for each open GitHub issue with this label, through `gh`
    #[arg(long, value_name = "LABEL", conflicts_with_all = ["title", "id", "description", "request_id", "expect_revision"])]
    from_issues: Option<String>,
    /// Which of the loop's task files [default: the first]
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// Its id [default: from the title, or the file's next number]
    #[arg(long)]
    id: Option<String>,
    /// A point that must be true when it is done; may be repeated
    #[arg(long, visible_alias = "accept", value_name = "POINT", allow_hyphen_values = true)]
    acceptance: Vec<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "A flag replaces its field, and an empty value clears it.")]
pub struct Edit {
    /// The task, which keeps this id whatever is changed
    id: String,
    /// What is to be done, in one line
    #[arg(long)]
    title: Option<String>,
    /// A point that must be true when it is done; may be repeated
    #[arg(long, value_name = "POINT", allow_hyphen_values = true)]
    acceptance: Option<Vec<String>>,
    /// What the file says of it
    #[arg(long, value_parser = PossibleValuesParser::new(["open", "done", "skipped"]).map(|word| match &*word {
        "open" => Mark::Open,
        "done" => Mark::Done,
        _ => Mark::Skipped,
    }))]
    state: Option<Mark>,
    #[command(flatten)]
    flags: Flags,
    /// Make the change that was previewed with these flags, unless the file has changed since
    #[arg(long, value_name = "FINGERPRINT")]
    accept: Option<String>,
}

#[derive(Debug, clap::Args)]
struct Flags {
    /// What to do, and why
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// A bash command that fails now, and passes once it is done
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// The paths that it may change; with commas, or repeated
    #[arg(long, value_name = "PATTERN")]
    scope: Option<Vec<String>>,
    /// The tasks or milestones that it waits for; with commas, or repeated
    #[arg(long, value_name = "ID")]
    needs: Option<Vec<String>>,
    /// Lower goes first
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i64>,
    /// The group of tasks that it belongs to
    #[arg(long, value_name = "NAME")]
    milestone: Option<String>,
    /// Let it run on a red base, to mend it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    repair: Option<bool>,
    /// Let it change existing tests
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    changes_tests: Option<bool>,
}

fn split(lists: Option<Vec<String>>) -> Option<Vec<String>> {
    lists.map(|lists| lists.iter().flat_map(|list| comma_separated(list)).collect())
}

pub async fn carry_out(command: Command, target: &Target, output: &Output) -> Result<u8> {
    match command {
        Command::List { graph: false } => output.result(&tasks::list(target).await?),
        Command::List { graph: true } => output.result(&tasks::graph(target).await?),
        Command::Tick { dry_run } => output.result(&task_edit::tick(target, dry_run).await?),
        Command::Add(add) => {
            let Add { title, from_issues, file, id, acceptance, flags, terms } = *add;
            let new = NewTask {
                title: title.unwrap_or_default(),
                id,
                description: flags.description.unwrap_or_default(),
                accept: acceptance,
                check: flags.check,
                scope: split(flags.scope).unwrap_or_default(),
                needs: split(flags.needs).unwrap_or_default(),
                priority: flags.priority,
                milestone: flags.milestone,
                repair: flags.repair.unwrap_or_default(),
                changes_tests: flags.changes_tests.unwrap_or_default(),
            };
            if let Some(label) = from_issues {
                output.result(&task_issues::import(target, &label, new, file.as_deref()).await?);
            } else {
                let audience = Audience::new();
                output.result(&task_edit::add(target, vec![new], file.as_deref(), audience.person(&terms)?).await?);
            }
        }
        Command::Edit(edit) => {
            let Edit { id, title, acceptance, state, flags, accept } = *edit;
            let fields = Fields {
                title,
                description: flags.description,
                accept: acceptance,
                check: flags.check,
                scope: split(flags.scope),
                needs: split(flags.needs),
                priority: flags.priority,
                milestone: flags.milestone,
                repair: flags.repair,
                changes_tests: flags.changes_tests,
                mark: state,
                ..Fields::default()
            };
            if fields == Fields::default() {
                let hint = "give a flag such as --title or --acceptance; --accept takes a preview's fingerprint, \
                    beside the same flags";
                return Err(Error::new(Code::Usage, "no field was given to change", hint));
            }
            output.result(&task_edit::edit(target, &id, fields, accept.as_deref()).await?);
        }
    }
    Ok(0)
}

fn with_notes<'a>(text: String, notes: impl IntoIterator<Item = &'a String>) -> String {
    notes.into_iter().fold(text, |text, note| format!("{text}\n{note}"))
}

impl Text for TaskList {
    fn text(&self) -> String {
        let rows = self
            .tasks
            .iter()
            .map(|row| [row.id.to_string(), row.state_in_words(), row.attempts.to_string(), one_line(&row.title, 80)]);
        table([["ID", "STATE", "ATTEMPTS", "TITLE"].map(String::from)].into_iter().chain(rows))
    }
}

impl Text for TaskGraph {
    fn text(&self) -> String {
        drawing(&self.graph)
    }
}

impl Text for Added {
    fn text(&self) -> String {
        with_notes(format!("Added to {}: {}", self.file, one_line(&joined(&self.added), 1000)), &self.note)
    }
}

impl Text for Imported {
    fn text(&self) -> String {
        match (self.added.added.len(), self.known) {
            (0, 0) => "No open issue has that label.".into(),
            (0, _) => "Every open issue with that label has a task already.".into(),
            (_, 0) => self.added.text(),
            (_, known) => format!("{}\nLeft out, as they have a task already: {known}", self.added.text()),
        }
    }
}

impl Text for Edited {
    fn text(&self) -> String {
        let outcome = match self.applied {
            _ if self.diff.is_empty() => return format!("`{}` is like that already.", self.id),
            true => format!("Changed `{}` in {}.", self.id, self.file),
            false => format!(
                "{}\nNothing has been changed. To do so, run the same command with --accept {}",
                self.diff, self.fingerprint
            ),
        };
        with_notes(outcome, &self.note)
    }
}

impl Text for Ticked {
    fn text(&self) -> String {
        if self.ticked.is_empty() {
            return "There is nothing to mark.".into();
        }
        let verb = if self.applied { "Marked" } else { "Would mark" };
        let text = format!("{verb} done in {}: {}", self.files.join(", "), one_line(&joined(&self.ticked), 1000));
        with_notes(text, &self.notes)
    }
}
