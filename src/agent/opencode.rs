//! OpenCode.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::figures::{counts, dollars};
use super::transcript::{Kind, Passage};
use super::{Adapter, Billing, Home, Reader, Report, Setting, first_set};
use crate::clock;
use crate::config::{Agent, Permissions};
use crate::model::attempt::Cause;
use crate::model::usage::Tokens;
use crate::process::environment::{Variables, folder};
use crate::process::job::Flow;

/// A service that asks for a longer wait than this has run out of quota, and is not merely busy.
const LONGEST_BUSY_WAIT: Duration = Duration::from_secs(120);
/// How Anthropic and OpenAI word a plan's limit. Their limits by the minute read otherwise.
const PLAN_LIMITS: &[&str] = &["exceed your account's rate limit", "usage limit has been reached"];
const DENIALS: &[&str] =
    &["The user rejected permission", "The user has specified a rule", "Model tried to call unavailable tool"];
/// What it puts in each folder of settings. Those hold plugins, so they stay read-only.
const GITIGNORE: &str = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore";

pub struct OpenCode;

impl Adapter for OpenCode {
    fn arguments(&self, agent: &Agent, setting: &Setting) -> Vec<OsString> {
        // It goes by `--dir` or $PWD, never by its real directory. A title saves a model call that no event counts.
        let mut words: Vec<OsString> =
            ["run", "--format", "json", "--auto", "--title", "nightloop", "--dir"].map(Into::into).into();
        words.push(setting.worktree.into());
        words.extend(["--print-logs", "--log-level=ERROR"].map(Into::into));
        words.extend(agent.model.iter().map(|model| format!("--model={model}").into()));
        words
    }

    fn reader(&self, _agent: &Agent, _user_home: &Path) -> Box<dyn Reader> {
        Box::new(Events::default())
    }

    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("OPENCODE_DISABLE_AUTOUPDATE", "1")]
    }

    fn variables_for(&self, agent: &Agent) -> Vec<(&'static str, String)> {
        let Permissions::Allow(tools) = &agent.permissions else { return Vec::new() };
        // The last rule that fits wins. The reply file lies outside the worktree.
        let allowed = ["read", "glob", "grep", "list", "external_directory"]
            .into_iter()
            .map(str::to_owned)
            .chain(tools.iter().map(|tool| tool.to_lowercase()))
            // One permission covers every tool that changes a file.
            .map(|tool| if matches!(tool.as_str(), "write" | "apply_patch") { "edit".into() } else { tool });
        let mut rules = Map::new();
        rules.insert("*".into(), "deny".into());
        rules.insert("edit".into(), json!({"*": "deny", "../*nightloop-reply.json": "allow"}));
        rules.extend(allowed.map(|tool| (tool, "allow".into())));
        vec![("OPENCODE_PERMISSION", Value::from(rules).to_string())]
    }

    fn home(&self, user_home: &Path) -> Option<Home> {
        let under = |variable, fallback| folder(variable, user_home, fallback).join("opencode");
        let installed = Some(user_home.join(".opencode")).filter(|folder| folder.is_dir());
        let settings = installed.into_iter().chain([under("XDG_CONFIG_HOME", ".config")]);
        Some(Home {
            dir: under("XDG_DATA_HOME", ".local/share"),
            settings: &[],
            login: "auth.json",
            scratch: vec![under("XDG_STATE_HOME", ".local/state"), under("XDG_CACHE_HOME", ".cache")],
            seeds: settings.map(|folder| (folder.join(".gitignore"), GITIGNORE)).collect(),
        })
    }

    fn billing(&self, env: &Variables, _home: &Path, _status: &str) -> Billing {
        first_set(env, &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"])
            .map_or(Billing::Unknown, |variable| Billing::Metered(variable.into()))
    }
}

#[derive(Default)]
struct Events {
    /// Why the model's last step ended. There is no final event.
    reason: String,
    /// The error of a request that it has not got past.
    stuck_on: Option<String>,
}

impl Reader for Events {
    fn line(&mut self, line: &str, report: &mut Report) -> Flow {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return Flow::Continue };
        let part = &event["part"];
        self.stuck_on = None;
        match event["type"].as_str() {
            Some("text") => {
                part["text"].as_str().unwrap_or_default().clone_into(&mut report.last_words);
                report.activity = Some(report.last_words.clone());
            }
            Some("tool_use") => {
                let state = &part["state"];
                let error = state["error"].as_str().unwrap_or_default();
                if part["tool"] == "invalid" {
                    report.deny(&state["input"]["tool"]);
                } else if DENIALS.iter().any(|opening| error.starts_with(opening)) {
                    report.deny(&part["tool"]);
                }
                report.activity =
                    [&state["title"], &part["tool"]].into_iter().find_map(Value::as_str).map(str::to_owned);
            }
            Some("step_finish") => {
                report.model_answered = true;
                if let Some(used) = tokens(&part["tokens"]) {
                    report.usage.tokens = Some(report.usage.tokens.unwrap_or_default().plus(used));
                }
                // It reports 0 for a model whose price it does not know, which is not the same as free.
                if let Some(cost) = dollars(&part["cost"]).filter(|cost| *cost > 0.0) {
                    report.usage.cost_usd = Some(report.usage.cost_usd.unwrap_or(0.0) + cost);
                }
                part["reason"].as_str().unwrap_or_default().clone_into(&mut self.reason);
                report.usage.partial = self.reason != "stop";
            }
            Some("error") => {
                let data = &event["error"]["data"];
                let message = error_message(&event).as_str().unwrap_or("it failed");
                let wait = data["responseHeaders"]["retry-after"]
                    .as_str()
                    .and_then(|seconds| seconds.parse().ok())
                    .map(Duration::from_secs);
                let cause = match data["statusCode"].as_u64() {
                    _ if event["error"]["name"] == "ProviderAuthError" => Cause::Login,
                    Some(401 | 403) => Cause::Login,
                    Some(429) if wait > Some(LONGEST_BUSY_WAIT) => Cause::UsageLimit,
                    Some(400 | 402 | 429)
                        if ["credit", "current quota", "usage limit"].iter().any(|sign| message.contains(sign)) =>
                    {
                        Cause::UsageLimit
                    }
                    Some(429 | 500..) => Cause::Outage,
                    _ if report.model_answered || event["error"]["name"] == "ContextOverflowError" => Cause::AgentError,
                    _ => Cause::Outage,
                };
                report.resets = wait.and_then(|wait| clock::now().checked_add(wait).ok());
                report.result = Some(Err(cause.failure(format!("OpenCode: {message}"))));
            }
            _ => {}
        }
        Flow::Continue
    }

    /// It sleeps for as long as a service asks, hours if need be, with no event. Its log has the
    /// service's words, and neither the status nor the length of the wait.
    fn log_line(&mut self, line: &str, report: &mut Report) -> Flow {
        let Some((fields, error)) = line.split_once(" error.error=") else { return Flow::Continue };
        if !fields.contains(r#" message="stream error" "#) || !fields.contains(" small=false") {
            return Flow::Continue;
        }
        let error = serde_json::Deserializer::from_str(error)
            .into_iter::<String>()
            .next()
            .and_then(Result::ok)
            .unwrap_or_else(|| error.to_owned());
        let message = format!("OpenCode: {}", error.trim_start_matches("AI_APICallError: "));
        if PLAN_LIMITS.iter().any(|sign| error.contains(sign)) {
            report.result = Some(Err(Cause::UsageLimit.failure(message)));
            return Flow::End;
        }
        // No event would show a subagent getting past its error.
        if fields.contains(" mode=primary") {
            self.stuck_on = Some(message);
        }
        Flow::Continue
    }

    fn finish(&mut self, exit_code: Option<i32>, report: &mut Report) {
        if let (None, None, Some(message)) = (exit_code, &report.result, self.stuck_on.take()) {
            report.result = Some(Err(Cause::Outage.failure(message)));
        }
        // A refused tool ends the whole run, with exit 0.
        if report.result.is_none() && (self.reason == "stop" || (exit_code == Some(0) && !report.denied.is_empty())) {
            report.result = Some(Ok(()));
        }
    }
}

fn tokens(used: &Value) -> Option<Tokens> {
    let [input, output, reasoning, cache_read, cache_write] =
        counts(used, ["/input", "/output", "/reasoning", "/cache/read", "/cache/write"])?;
    Some(Tokens { input, output: output.saturating_add(reasoning), cache_read, cache_write })
}

/// One event, as a person would read it. A tool's call comes together with its result.
pub(super) fn transcribe(event: &Value) -> Vec<Passage> {
    let (part, state) = (&event["part"], &event["part"]["state"]);
    let passages = match event["type"].as_str() {
        Some("text") => vec![Passage::new(Kind::Said, &part["text"])],
        Some("reasoning") => vec![Passage::new(Kind::Thought, &part["text"])],
        Some("tool_use") => vec![
            Passage::call(&part["tool"], &state["input"]),
            Passage::answer(true, &state["error"]).or_else(|| Passage::answer(false, &state["output"])),
        ],
        Some("error") => vec![Passage::new(Kind::Error, error_message(event))],
        _ => Vec::new(),
    };
    passages.into_iter().flatten().collect()
}

fn error_message(event: &Value) -> &Value {
    Some(&event["error"]["data"]["message"]).filter(|message| message.is_string()).unwrap_or(&event["error"]["name"])
}
