//! The day shift: claims, handoff, requests that are safe to repeat, and the MCP server.

mod claims;
#[path = "../common/mod.rs"]
mod common;
mod context;
mod mcp;
mod model;
mod requests;
mod submit;

use std::fs;
use std::path::PathBuf;

use common::{Ended, Project, Running};
use serde_json::Value;

struct Claim<'p> {
    project: &'p Project,
    token: String,
    tree: PathBuf,
    answer: Value,
}

impl<'p> Claim<'p> {
    fn of(project: &'p Project, answer: Value) -> Self {
        let [token, tree] = ["claim", "worktree"].map(|field| answer[field].as_str().unwrap().to_owned());
        Self { project, token, tree: tree.into(), answer }
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.tree.join(path).parent().unwrap()).unwrap();
        fs::write(self.tree.join(path), text).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.tree.join(path)).unwrap()
    }

    fn shell(&self, script: &str) {
        assert!(self.project.command("bash").args(["-ec", script]).current_dir(&self.tree).status().unwrap().success());
    }

    fn start(&self, env: &[(&str, &str)], args: &[&str]) -> Running {
        start(self.project, env, &[args, &["--claim", &self.token]].concat())
    }

    fn call(&self, args: &[&str]) -> Ended {
        self.start(&[], args).wait()
    }

    #[track_caller]
    fn json(&self, args: &[&str]) -> Value {
        self.call(args).expect_code(0).json()
    }

    /// The token can do nothing, and each command says `why`.
    #[track_caller]
    fn assert_lost(&self, why: &str) {
        for args in [&["context"][..], &["checkpoint", "-m", "late"], &["submit"], &["release"]] {
            common::assert_has(refusal(self.call(args), "claim_lost"), why);
        }
    }
}

fn claim<'p>(project: &'p Project, id: &str, holder: &str) -> Claim<'p> {
    Claim::of(project, project.json(&["claim", id, "--as", holder]))
}

fn take_over<'p>(project: &'p Project, id: &str, holder: &str) -> Claim<'p> {
    Claim::of(project, project.json(&["claim", id, "--as", holder, "--take-over"]))
}

/// With `--json`.
fn start(project: &Project, env: &[(&str, &str)], args: &[&str]) -> Running {
    let mut command = project.nightloop(args);
    command.arg("--json").envs(env.iter().copied());
    project.spawn(command)
}

fn call(project: &Project, args: &[&str]) -> Ended {
    start(project, &[], args).wait()
}

/// The message and the hint of an error that must have `code`.
#[track_caller]
fn refusal(ended: Ended, code: &str) -> String {
    let error = ended.expect_code(1).json()["error"].clone();
    assert_eq!(error["code"], code, "{error}");
    format!("{}\n{}", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap())
}

/// A gate that, for work with a file called `slow`, leaves the sign `gating` and waits for the sign `go`.
const SLOW_GATE: &str = r#"gates: {test: 'test ! -e slow || { touch "$SHARED/gating"; until test -e "$SHARED/go"; do sleep 0.02; done; }'}"#;
