//! Prompt templates: built in, and overridden by a file of the same name in the repository.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::error::Mistake;
use crate::model::attempt::{Cause, Failure};
use crate::model::claim::Checkpoint;
use crate::model::ids::{CommitId, TaskId};
use crate::model::task::Task;
use crate::model::text::fenced;

/// A template that takes more is taken to loop without end.
const MAX_STEPS: u64 = 1_000_000;

pub const BUILT_IN: &str = include_str!("../../prompts/implement.md");

/// What a template can use. Its values are inserted as text, and never read as a template.
#[derive(Clone, Debug, Serialize)]
pub struct Context<'a> {
    #[serde(rename = "loop_name")]
    pub name: &'a str,
    pub task: &'a Task,
    /// Whether this is for a claim's holder by day, and not for a night's session.
    pub claimed: bool,
    pub attempt: u32,
    /// Counting this one.
    pub attempts_left: u32,
    pub gates: Vec<GateLine<'a>>,
    pub protect: &'a [String],
    pub task_file: String,
    pub may_change_tests: bool,
    /// Whether the files already hold an earlier attempt's work.
    pub continues: bool,
    pub dependencies: Vec<Dependency>,
    pub failure: Option<Failure>,
    pub checkpoint: Option<&'a Checkpoint>,
    /// Git's account of conflicts that are laid out in the files.
    pub conflicts: Option<&'a str>,
    /// The output of a `setup` that failed on these files.
    pub setup_failure: Option<&'a str>,
    pub notes: &'a [String],
    pub reply: &'a str,
    pub timeout: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct GateLine<'a> {
    pub name: &'a str,
    pub run: &'a str,
}

/// A task that this one needs, and what it landed.
#[derive(Clone, Debug, Serialize)]
pub struct Dependency {
    pub id: TaskId,
    /// `None` if it is done with no commit of its own.
    pub commit: Option<CommitId>,
    pub message: String,
    /// The paths that it changed, one a line.
    pub files: String,
}

pub fn render(template: &str, context: &impl Serialize) -> Result<String, Mistake> {
    let mut engine = Environment::new();
    let rendered =
        SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build().and_then(
            |syntax| {
                engine.set_syntax(syntax);
                engine.set_undefined_behavior(UndefinedBehavior::Strict);
                engine.set_fuel(Some(MAX_STEPS));
                engine.add_filter("fenced", fenced);
                engine.add_template("task.md", include_str!("../../prompts/task.md"))?;
                engine.render_str(template, Serde(context))
            },
        );
    rendered.map_err(|error| {
        let cause =
            error.detail().map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()));
        Mistake::new(error.line().unwrap_or(1) as u64, cause, "mend the template; docs/agents.md lists what it can use")
    })
}

/// Renders `template` for a first attempt, and for a retry and a claim with everything set, so that a mistake
/// in it is found before any spend.
pub fn check(template: &str) -> Result<(), Mistake> {
    let words = ["word".to_owned()];
    let bare = Task::new(TaskId::new("task"), "Title");
    let full = Task {
        description: "text".into(),
        context: "text".into(),
        section: Some("text".into()),
        accept: words.to_vec(),
        scope: words.to_vec(),
        check: Some("true".into()),
        repair: true,
        ..bare.clone()
    };
    let failure = Cause::Gate.failure("summary").with_output("output");
    let (id, commit, text) = (TaskId::new("other"), Some(CommitId::new("commit")), || "text".to_owned());
    let dependency = Dependency { id, commit: commit.clone(), message: text(), files: text() };
    let checkpoint = Checkpoint {
        author: text(),
        attempt: 1,
        written: jiff::Timestamp::UNIX_EPOCH,
        note: text(),
        next: Some(text()),
        open: words.to_vec(),
        commit,
    };
    for (task, retry, claimed) in [(&bare, false, false), (&full, true, false), (&full, true, true)] {
        let (text, list) = (retry.then_some("text"), if retry { &words[..] } else { &[] });
        let context = Context {
            name: "default",
            task,
            claimed,
            attempt: 1 + u32::from(retry),
            attempts_left: 1,
            gates: text.iter().map(|run| GateLine { name: "test", run }).collect(),
            protect: &words,
            task_file: "tasks.yaml".into(),
            may_change_tests: retry,
            continues: retry,
            dependencies: retry.then(|| dependency.clone()).into_iter().collect(),
            failure: retry.then(|| failure.clone()),
            checkpoint: retry.then_some(&checkpoint),
            conflicts: text,
            setup_failure: text,
            notes: list,
            reply: "reply.json",
            timeout: "45m".into(),
        };
        render(template, &context)?;
    }
    Ok(())
}
