//! The tools: their arguments, and the action behind each. A model reads the comments on the arguments.

use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use strum::VariantArray;
use tokio_util::sync::CancellationToken;

use super::bounds::bounded;
use crate::actions::Target;
use crate::actions::claims::{self, Claiming};
use crate::actions::handoff::{self, Progress, Submission};
use crate::actions::person::Person;
use crate::actions::report::{self, Period};
use crate::actions::request::Terms;
use crate::actions::show;
use crate::actions::status::{self, Only};
use crate::actions::step_in;
use crate::actions::task_edit::{self, NewTask};
use crate::driver::Observer;
use crate::error::{Code, Error, Result};

/// In tokens. A packet is never cut as other answers are, since its hash would no longer fit it.
const DEFAULT_BUDGET: usize = 8000;
const MAX_BUDGET: usize = 20_000;
/// The fields of a task that loosen how it is judged.
const FOR_PEOPLE: [&str; 2] = ["repair", "changes_tests"];

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Tool {
    Status,
    Show,
    Report,
    AddTask,
    Tell,
    Claim,
    Context,
    Checkpoint,
    Submit,
    Release,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Show {
    task: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tell {
    task: String,
    note: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    task: String,
    /// Your name, as others will see it
    #[serde(rename = "as")]
    holder: String,
    /// How long it lasts after each checkpoint or submit; default 4h
    ttl: Option<String>,
    /// End the present claim and go on from its work. Ask the user first, unless it is yours
    take_over: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Context {
    claim: String,
    /// In tokens; default 8000, at most 20000
    budget: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Checkpoint {
    claim: String,
    /// What is done, and what you have and have not checked
    note: String,
    /// The next step
    next: Option<String>,
    /// Questions that are still open
    open: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Submit {
    claim: String,
    /// What changed and why, for the commit message
    summary: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Release {
    claim: String,
}

impl Tool {
    pub fn all() -> Vec<rmcp::model::Tool> {
        Self::VARIANTS.iter().map(|tool| tool.described()).collect()
    }

    fn only_looks(self) -> bool {
        matches!(self, Self::Status | Self::Show | Self::Report | Self::Context)
    }

    fn described(self) -> rmcp::model::Tool {
        let (mut schema, description) = match self {
            Self::Status => (
                schema::<Only>(),
                "Tasks that are running, ready, waiting and held: exact totals, and the first five of each. Filters intersect.",
            ),
            Self::Show => (schema::<Show>(), "One task: its text, state, notes, latest checkpoint and attempts."),
            Self::Report => {
                (schema::<Nothing>(), "The last run: what needs a person, what landed, what failed, and what it cost.")
            }
            Self::AddTask => (
                schema::<NewTask>(),
                "Queue a task for the night, in the task file. Its agent will know only what you write here, so be complete, and give a check.",
            ),
            Self::Tell => (schema::<Tell>(), "Leave a note for whoever works on a task next. It lifts no hold."),
            Self::Claim => (
                schema::<Claim>(),
                "Take a ready task. Gives `claim`, the token for the other tools, and `worktree`, which holds the task's latest work. Edit files there only.",
            ),
            Self::Context => (
                schema::<Context>(),
                "What to do for a claim: the task, what its dependencies landed, the last failure, notes, and the latest checkpoint. Read it before you work.",
            ),
            Self::Checkpoint => {
                (schema::<Checkpoint>(), "Save the worktree with a note for whoever goes on, and renew the claim.")
            }
            Self::Submit => (
                schema::<Submit>(),
                "Run the gates on the worktree's files, and land them if they pass. Takes as long as the gates. On failure the error has their output, and the claim stays.",
            ),
            Self::Release => (
                schema::<Release>(),
                "Give a claim up. The night, or the next claimant, goes on from its files and last checkpoint.",
            ),
        };
        let properties = &mut schema["properties"];
        properties["loop"] = json!({"type": "string", "description": "Only where there are several"});
        if !self.only_looks() {
            properties["request_id"] = json!({"type": "string", "description": "A repeat with the same id acts once"});
            properties["expect_revision"] = json!({"type": "integer", "description": "Refuse if status has moved on"});
        }
        let schema: JsonObject = schema.as_object().cloned().unwrap_or_default();
        rmcp::model::Tool::new(<&str>::from(self), description, schema)
            .with_annotations(ToolAnnotations::new().read_only(self.only_looks()).destructive(false).open_world(false))
    }

    pub async fn call(
        self,
        mut arguments: JsonObject,
        mut target: Target,
        observer: &dyn Observer,
        cancel: &CancellationToken,
    ) -> Result<Value> {
        // Some models fill in every argument, with null for those that they do not mean.
        arguments.retain(|_, value| !value.is_null());
        target.name = arguments.remove("loop").map(read).transpose()?.or(target.name);
        let mut terms = Terms::default();
        if !self.only_looks() {
            terms.request_id = arguments.remove("request_id").map(read).transpose()?;
            terms.expect_revision = arguments.remove("expect_revision").map(read).transpose()?;
        }
        let (target, person, arguments) = (&target, Person { observer, cancel, terms: &terms }, arguments.into());
        Ok(bounded(match self {
            Self::Status => json!(status::status_of(target, &read(arguments)?).await?),
            Self::Show => {
                let Show { task } = read(arguments)?;
                json!(show::show(target, &task).await?)
            }
            Self::Report => {
                let Nothing {} = read(arguments)?;
                let mut report = report::report(target, Period::LastRun).await?;
                // They are for drawing a timeline.
                report.runs.iter_mut().for_each(|run| run.lanes.clear());
                json!(report)
            }
            Self::AddTask => {
                let new: NewTask = read(arguments)?;
                if new.repair || new.changes_tests {
                    let message = "`repair` and `changes_tests` are a person's to set, so nothing was added";
                    return Err(Error::refused(message, "add it without, and tell the user why it needs that"));
                }
                json!(task_edit::add(target, vec![new], None, person).await?)
            }
            Self::Tell => {
                let Tell { task, note } = read(arguments)?;
                json!(step_in::tell(target, &task, &note, person).await?)
            }
            Self::Claim => {
                let Claim { task, holder, ttl, take_over } = read(arguments)?;
                let how = Claiming { holder, ttl, take_over: take_over.unwrap_or_default() };
                json!(claims::claim(target, &task, how, person).await?)
            }
            Self::Context => {
                let Context { claim, budget } = read(arguments)?;
                let budget = budget.unwrap_or(DEFAULT_BUDGET);
                if budget > MAX_BUDGET {
                    let hint = "for a larger packet, run `nightloop context` in a shell";
                    return Err(Error::new(Code::Usage, format!("a budget here is at most {MAX_BUDGET}"), hint));
                }
                return Ok(json!(handoff::context(target, &claim, Some(budget), person).await?));
            }
            Self::Checkpoint => {
                let Checkpoint { claim, note, next, open } = read(arguments)?;
                let progress = Progress { note, next, open: open.unwrap_or_default() };
                json!(handoff::checkpoint(target, &claim, progress, person).await?)
            }
            Self::Submit => {
                let Submit { claim, summary } = read(arguments)?;
                json!(handoff::submit(target, &claim, Submission { summary, allow_test_changes: false }, person).await?)
            }
            Self::Release => json!(handoff::release(target, &read::<Release>(arguments)?.claim, person).await?),
        }))
    }
}

fn read<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments).map_err(|cause| {
        Error::new(Code::Usage, format!("the arguments do not fit: {cause}"), "follow the tool's input schema")
    })
}

/// With one plain type for each argument, which is all that every client understands.
fn schema<T: JsonSchema>() -> Value {
    let mut properties = schemars::schema_for!(T).to_value();
    let required = properties["required"].take();
    let mut properties = properties["properties"].as_object().cloned().unwrap_or_default();
    properties.retain(|name, _| !FOR_PEOPLE.contains(&name.as_str()));
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        property.retain(|key, _| !["default", "format"].contains(&key.as_str()));
        if let Some(own) = property.get("type").and_then(|types| types.get(0)).cloned() {
            property.insert("type".into(), own);
        }
    }
    let required = required.as_array().cloned().unwrap_or_default();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
