//! nightloop's own task file.

use serde::Deserialize;

use super::{Draft, PAST_THE_LIMIT};
use crate::error::Mistake;
use crate::model::ids::TaskId;
use crate::model::task::Mark;
use crate::yaml::{self, Either, Spanned, Words, as_written, line_of};

pub const EXAMPLE: &str = "`- title: Add a --version flag` under `tasks:`";

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct File {
    /// Each lands as one commit. A title alone is enough.
    tasks: Option<Vec<Spanned<Either<Box<Entry>>>>>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// Default: made from the title.
    id: Option<Spanned<String>>,
    /// What is to be done, in one line.
    title: String,
    /// What to do, and why.
    description: Option<String>,
    /// What must be true when it is done.
    accept: Option<Words>,
    /// A bash command that fails now, and passes once it is done.
    check: Option<String>,
    /// The paths that it may change.
    scope: Option<Spanned<Words>>,
    /// The tasks or milestones that it waits for.
    needs: Option<Spanned<Words>>,
    /// Lower goes first.
    priority: Option<i64>,
    /// The group of tasks that it belongs to.
    milestone: Option<String>,
    /// Lets it run on a red base, to mend it.
    repair: Option<bool>,
    /// Lets it change existing tests.
    changes_tests: Option<bool>,
    /// It is done already.
    done: Option<bool>,
    /// It is cancelled or deferred.
    skip: Option<bool>,
}

pub fn schema() -> schemars::Schema {
    yaml::schema_of::<File>("A nightloop task file")
}

pub fn read(text: &str) -> Result<Vec<Draft>, Mistake> {
    let entries = yaml::parse::<Option<File>>(text)?.and_then(|file| file.tasks).unwrap_or_default();
    let draft = |entry: Spanned<Either<Box<Entry>>>| {
        let line = line_of(&entry);
        match as_written(entry, text) {
            Either::Word(title) => Draft::new(&title, line),
            Either::Full(entry) => entry.into_draft(line, text),
        }
    };
    Ok(entries.into_iter().take(PAST_THE_LIMIT).map(draft).collect())
}

impl Entry {
    fn into_draft(self, line: u64, text: &str) -> Draft {
        let mut draft = Draft::new(&self.title, line);
        let task = &mut draft.task;
        if let Some(id) = self.id {
            (draft.id_line, draft.id) = (line_of(&id), Some(id.value));
        }
        if let Some(scope) = self.scope {
            (draft.scope_line, task.scope) = (line_of(&scope), as_written(scope, text).into_vec());
        }
        if let Some(needs) = self.needs {
            (draft.needs_line, task.needs) =
                (line_of(&needs), as_written(needs, text).into_vec().into_iter().map(TaskId::new).collect());
        }
        task.description = self.description.unwrap_or_default().trim().to_owned();
        task.accept = match self.accept {
            Some(Either::Word(sentence)) => vec![sentence],
            Some(Either::Full(points)) => points,
            None => Vec::new(),
        };
        task.check = self.check.filter(|check| !check.trim().is_empty());
        task.priority = self.priority;
        task.milestone = self.milestone;
        task.repair = self.repair.unwrap_or_default();
        task.changes_tests = self.changes_tests.unwrap_or_default();
        task.mark = match (self.done, self.skip) {
            (Some(true), _) => Mark::Done,
            (_, Some(true)) => Mark::Skipped,
            _ => Mark::Open,
        };
        draft
    }
}
