//! What whoever works on a task is told about it: a night's session and a claim's holder alike.

use serde::Serialize;

use super::Driver;
use super::attempt::Attempt;
use super::outset::Start;
use crate::agent::prompt::{Context, Dependency, GateLine};
use crate::error::{Code, Error, Result};
use crate::loops::Prompt;
use crate::model::attempt::Failure;
use crate::model::calendar::spoken;
use crate::model::ids::TaskId;
use crate::model::record::{Phase, Record};
use crate::model::task::Task;
use crate::model::text::{excerpt, listing};

const MAX_DEPENDENCIES: usize = 20;
const BYTES_A_TOKEN: usize = 4;
/// Less of a failure's output than this would only mislead.
const MIN_OUTPUT_BYTES: usize = 200;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Packet {
    pub text: String,
    /// Of `text`, in hex.
    pub sha256: String,
    pub size: Size,
    /// What `text` leaves out.
    pub omitted: Vec<Omission>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Size {
    pub bytes: usize,
    pub estimated_tokens: usize,
    pub method: String,
    pub budget: Option<usize>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Omission {
    pub part: &'static str,
    pub why: String,
}

/// The parts that a budget can leave out, the most useful first.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Extra {
    Checkpoint,
    Failure,
    Dependencies,
    FailureOutput,
    DependencyDetails,
}

impl Extra {
    /// Copies this part from `whole` into `context`. Details come only with what they are details of.
    fn add<'a>(self, whole: &Context<'a>, context: &mut Context<'a>) {
        match self {
            Self::Checkpoint => context.checkpoint = whole.checkpoint,
            Self::Failure => context.failure = whole.failure.clone().map(|failure| failure.with_output("")),
            Self::Dependencies => {
                let bare = |it: &Dependency| Dependency { message: String::new(), files: String::new(), ..it.clone() };
                context.dependencies = whole.dependencies.iter().map(bare).collect();
            }
            Self::FailureOutput => context.failure.clone_from(&whole.failure),
            Self::DependencyDetails => context.dependencies.clone_from(&whole.dependencies),
        }
    }
}

impl Driver<'_> {
    /// A night session's prompt. `reply` is where the agent may write its reply.
    pub(super) fn prompt(&self, attempt: &Attempt<'_>, record: &Record, start: &Start, reply: &str) -> Result<String> {
        self.render(&Context { reply, ..self.context(attempt.task, attempt.number, record, start)? })
    }

    /// The same for a claim's holder, in at most `budget` tokens.
    pub fn packet(
        &self,
        task: &Task,
        attempt: u32,
        record: &Record,
        start: &Start,
        budget: Option<usize>,
    ) -> Result<Packet> {
        let whole = Context { claimed: true, ..self.context(task, attempt, record, start)? };
        let (mut text, mut omitted) = (self.render(&whole)?, Vec::new());
        if let Some(budget) = budget.filter(|budget| text.len().div_ceil(BYTES_A_TOKEN) > *budget) {
            (text, omitted) = self.fit(&whole, budget)?;
        }
        omitted.extend((task.needs.len() > MAX_DEPENDENCIES).then(|| Omission {
            part: "dependencies",
            why: format!("a packet shows the first {MAX_DEPENDENCIES} of its {}", task.needs.len()),
        }));
        let size = Size {
            bytes: text.len(),
            estimated_tokens: text.len().div_ceil(BYTES_A_TOKEN),
            method: format!("UTF-8 bytes / {BYTES_A_TOKEN}, rounded up; no tokenizer was run"),
            budget,
        };
        Ok(Packet { sha256: hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&text)), text, size, omitted })
    }

    /// Starts from what cannot be left out, and adds each other part that still fits.
    fn fit(&self, whole: &Context, budget: usize) -> Result<(String, Vec<Omission>)> {
        let room = budget * BYTES_A_TOKEN;
        let mut context = Context { checkpoint: None, failure: None, dependencies: Vec::new(), ..whole.clone() };
        let (mut text, mut omitted) = (self.render(&context)?, Vec::new());
        if text.len() > room {
            let needed = text.len().div_ceil(BYTES_A_TOKEN);
            return Err(Error::new(
                Code::BudgetExceeded,
                format!(
                    "the task, its notes and how it is judged come to about {needed} tokens, and the budget is {budget}"
                ),
                format!("ask again with a budget of {needed} or more"),
            ));
        }
        for &extra in <Extra as strum::VariantArray>::VARIANTS {
            let mut more = context.clone();
            extra.add(whole, &mut more);
            let mut longer = self.render(&more)?;
            if longer.len() > room {
                let mut why = "it does not fit the budget";
                if let (Extra::FailureOutput, Some(Failure { output, .. })) = (extra, &mut more.failure) {
                    // The mark of the cut takes a little room of its own.
                    let left = output.len().saturating_sub(longer.len() - room + 32);
                    if left >= MIN_OUTPUT_BYTES {
                        (*output, why) = (excerpt(output, left), "its middle was cut to fit the budget");
                        longer = self.render(&more)?;
                    }
                }
                omitted.push(Omission { part: extra.into(), why: why.into() });
            }
            if longer.len() <= room {
                (context, text) = (more, longer);
            }
        }
        Ok((text, omitted))
    }

    fn render(&self, context: &Context) -> Result<String> {
        Ok(self.mask.text(&self.lp.prompts.render(Prompt::Implement, context)?))
    }

    fn context<'c>(
        &'c self,
        task: &'c Task,
        attempt: u32,
        record: &'c Record,
        start: &'c Start,
    ) -> Result<Context<'c>> {
        let settings = &self.lp.settings;
        Ok(Context {
            name: &settings.name,
            task,
            claimed: false,
            attempt,
            attempts_left: settings.attempts.saturating_sub(record.used).max(1),
            gates: settings.gates.iter().map(|gate| GateLine { name: &gate.name, run: &gate.run }).collect(),
            protect: &settings.protect,
            task_file: settings.tasks.join(", "),
            may_change_tests: self.may_change_tests(task, record),
            continues: start.continues,
            dependencies: task
                .needs
                .iter()
                .take(MAX_DEPENDENCIES)
                .map(|id| self.dependency(id))
                .collect::<Result<_>>()?,
            failure: record.failure.clone(),
            checkpoint: record.checkpoint.as_ref(),
            conflicts: start.conflicts.as_deref(),
            setup_failure: start.setup_failure.as_deref(),
            notes: &record.notes,
            reply: "no file: a claim ends with `nightloop submit`",
            timeout: spoken(settings.timeout.as_secs_f64()),
        })
    }

    fn dependency(&self, id: &TaskId) -> Result<Dependency> {
        let repo = &self.lp.repo;
        let mut dependency = Dependency { id: id.clone(), commit: None, message: String::new(), files: String::new() };
        if let Phase::Done { commit } = self.store.record(id)?.phase
            && repo.has_object(commit.as_str())?
        {
            let landed = repo.commit(&commit)?;
            let said: Vec<&str> = landed.message.lines().filter(|line| !line.starts_with("Nightloop-")).collect();
            dependency.message = excerpt(&said.join("\n"), 1000);
            if let Some(parent) = landed.parents.first() {
                let changes = repo.changes(&repo.tree_of(parent)?, &landed.tree)?;
                dependency.files = listing(&changes.into_iter().map(|change| change.path).collect::<Vec<_>>());
            }
            dependency.commit = Some(commit);
        }
        Ok(dependency)
    }
}
