//! `schema`. That of the output is made here, as some answers exist only on the command line.

use std::collections::BTreeMap;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::json;

use super::manual::Generated;
use super::night::{All, AllDetached, Ran};
use super::output::{Failure, Output};
use super::serve::Listening;
use super::text::Text;
use crate::actions::{
    claims, demo, detach, doctor, gc, handoff, init, logs, loops, plan, promote, review, run, schedule, show, skill,
    status, step_in, task_edit, task_issues, tasks,
};
use crate::config;
use crate::driver::Tried;
use crate::error::{Code, Error, Result};
use crate::loops::pack::Lock;
use crate::model::event::Entry;
use crate::report::Report;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Subject {
    /// nightloop.yaml
    Config,
    /// nightloop's own task file
    Tasks,
    /// What --json prints
    Output,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Schemas {
    One(Schema),
    All { config: Schema, tasks: Schema, output: Schema },
}

impl Text for Schemas {
    fn text(&self) -> String {
        format!("{:#}", json!(self))
    }
}

pub fn carry_out(subject: Option<Subject>, output: &Output) -> Result<()> {
    output.result(&match subject {
        Some(Subject::Config) => Schemas::One(config::schema()),
        Some(Subject::Tasks) => Schemas::One(crate::tasks::schema()),
        Some(Subject::Output) => Schemas::One(answers()),
        None if output.json => {
            Schemas::All { config: config::schema(), tasks: crate::tasks::schema(), output: answers() }
        }
        None => {
            let hint = "add `config`, `tasks` or `output`, or --json for all three";
            return Err(Error::new(Code::Usage, "no schema was named", hint));
        }
    });
    Ok(())
}

fn answers() -> Schema {
    let mut generator = SchemaSettings::draft07().for_serialize().into_generator();
    macro_rules! by_name {
    ($($answer:ty: $($name:literal)+;)*) => { [$($(($name, generator.subschema_for::<$answer>())),+),*] };
}
    let answers = by_name! {
            init::Initialised: "init";
            skill::Skill: "init-skill";
            demo::Demo: "demo";
            doctor::Diagnosis: "doctor";
            schedule::Schedule: "schedule";
            BTreeMap<String, String>: "path";
            Lock: "extends";
            Generated: "completions" "man";
            Ran: "run";
            All: "run-all";
            detach::Detached: "run-detach";
            AllDetached: "run-all-detach";
            run::Stopped: "stop";
            status::Status: "status";
            show::Shown: "show";
            logs::Line: "logs";
            Entry: "events";
            Report: "report";
            loops::Loops: "loops";
            loops::Known: "loops-forget";
            Listening: "serve";
            tasks::TaskRow: "unblock" "hold" "tell" "done" "review-accept" "review-reject";
            Tried: "try";
            review::Pending: "review";
            promote::Promoted: "promote";
            step_in::Synced: "sync";
            gc::Sweep: "gc";
            tasks::TaskList: "task-list";
            tasks::TaskGraph: "task-list-graph";
            task_edit::Added: "task-add";
            task_issues::Imported: "task-add-from-issues";
            task_edit::Edited: "task-edit";
            task_edit::Ticked: "task-tick";
            plan::Plan: "plan";
            claims::Claimed: "claim";
            handoff::Briefing: "context";
            handoff::Checkpointed: "checkpoint";
            handoff::Landed: "submit";
            handoff::Released: "release";
            Failure: "error";
    };
    let any: Vec<_> = answers.iter().map(|(name, _)| json!({"$ref": format!("#/definitions/{name}")})).collect();
    generator.definitions_mut().extend(answers.map(|(name, schema)| (name.to_owned(), schema.to_value())));
    let definitions = generator.take_definitions(true);
    schemars::json_schema!({
        "$schema": generator.settings().meta_schema,
        "title": "nightloop --json",
        "description": "Each command's answer, by its name, and any command's error. Fields may be added.",
        "anyOf": any,
        "definitions": definitions,
    })
}
