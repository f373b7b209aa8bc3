//! Codex.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::figures::counts;
use super::transcript::{Kind, Passage};
use super::{Adapter, Billing, Home, Login, LoginCheck, Reader, Report, Setting, first_set};
use crate::config::{Agent, Permissions};
use crate::error::Mistake;
use crate::model::attempt::Cause;
use crate::model::calendar::Until;
use crate::model::usage::Tokens;
use crate::process::environment::{Variables, folder};
use crate::process::job::Flow;
use crate::{clock, files};

/// Codex has switches for two tools and no list. The names after those are for tools that it always has.
const SHELL: &[&str] = &["shell", "bash"];
const WEB_SEARCH: &[&str] = &["web_search", "websearch"];
const ALWAYS: &[&str] = &["edit", "write", "read", "apply_patch"];

pub struct Codex;

fn is_one_of(tool: &str, names: &[&str]) -> bool {
    names.contains(&tool.to_lowercase().as_str())
}

impl Adapter for Codex {
    fn arguments(&self, agent: &Agent, setting: &Setting) -> Vec<OsString> {
        let mut words: Vec<OsString> = vec!["exec".into(), "--json".into()];
        words.extend(agent.model.iter().map(|model| format!("--model={model}").into()));
        if setting.sandboxed || agent.permissions == Permissions::Bypass {
            words.push("--dangerously-bypass-approvals-and-sandbox".into());
        } else {
            words.extend(
                ["-s", "workspace-write", "-c", "sandbox_workspace_write.network_access=true", "--add-dir"]
                    .map(Into::into),
            );
            words.push(setting.tmp.into());
        }
        if let Permissions::Allow(tools) = &agent.permissions {
            for (names, switch) in
                [(SHELL, ["--disable", "shell_tool"]), (WEB_SEARCH, ["-c", "web_search=\"disabled\""])]
            {
                if !tools.iter().any(|tool| is_one_of(tool, names)) {
                    words.extend(switch.map(Into::into));
                }
            }
        }
        words.push("-".into());
        words
    }

    fn reader(&self, _agent: &Agent, user_home: &Path) -> Box<dyn Reader> {
        Box::new(Events { sessions: self.home(user_home).unwrap_or_default().dir.join("sessions"), thread: None })
    }

    fn check(&self, agent: &Agent) -> Result<(), Mistake> {
        let Permissions::Allow(tools) = &agent.permissions else { return Ok(()) };
        match tools.iter().find(|tool| ![SHELL, WEB_SEARCH, ALWAYS].iter().any(|names| is_one_of(tool, names))) {
            Some(tool) => Err(Mistake::new(
                agent.line,
                format!("Codex cannot be held to `{tool}`"),
                "allow only from: shell, edit, web_search",
            )),
            None => Ok(()),
        }
    }

    fn home(&self, user_home: &Path) -> Option<Home> {
        Some(Home {
            dir: folder("CODEX_HOME", user_home, ".codex"),
            settings: &["config.toml", "hooks.json", "AGENTS.md", "AGENTS.override.md", "prompts/", "rules/"],
            login: "auth.json",
            ..Home::default()
        })
    }

    fn billing(&self, env: &Variables, _home: &Path, status: &str) -> Billing {
        match first_set(env, &["CODEX_API_KEY"]) {
            Some(variable) => Billing::Metered(variable.into()),
            None if status.contains("ChatGPT") => Billing::Subscription("the ChatGPT login".into()),
            None if status.contains("API key") => Billing::Metered("a stored API key".into()),
            None => Billing::Unknown,
        }
    }

    fn login(&self, env: &Variables, home: &Path) -> Option<Login> {
        // `login status` knows of neither a key in the environment nor another provider.
        let config = std::fs::read_to_string(home.join("config.toml"))
            .ok()
            .and_then(|text| text.parse::<toml::Table>().ok())
            .unwrap_or_default();
        let has_provider =
            config.get("model_provider").and_then(toml::Value::as_str).is_some_and(|provider| provider != "openai");
        let has_key = first_set(env, &["CODEX_API_KEY"]).is_some();
        (!has_key && !has_provider).then_some(Login {
            check: LoginCheck::Ask(&["login", "status"]),
            command: "codex login",
            keys: &["CODEX_API_KEY"],
        })
    }
}

struct Events {
    sessions: PathBuf,
    thread: Option<String>,
}

impl Events {
    /// The `token_count` records of Codex's own file for this session.
    fn records(&self) -> Option<impl Iterator<Item = Value>> {
        let ending = format!("{}.jsonl", self.thread.as_ref()?);
        // Folders are named by date, so the newest come first and the search ends at once.
        let entries = walkdir::WalkDir::new(&self.sessions)
            .sort_by(|a, b| b.file_name().cmp(a.file_name()))
            .into_iter()
            .flatten();
        let path =
            entries.take(10_000).find(|entry| entry.file_name().to_string_lossy().ends_with(&ending))?.into_path();
        let lines = BufReader::new(files::open_untrusted(&path).ok()?)
            .lines()
            .map_while(Result::ok)
            .filter(|line| line.contains("\"token_count\""));
        Some(
            lines
                .filter_map(|line| serde_json::from_str::<Value>(&line).ok())
                .map(|mut record| record["payload"].take()),
        )
    }
}

/// From "try again at 11:28 AM." or "at Jan 5th, 2027 9:59 PM.", which are in local time and rounded down.
fn spoken_reset(message: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let said = message.rsplit_once("again at ")?.1.trim_end_matches('.');
    let dated = ["st,", "nd,", "rd,", "th,"].iter().fold(said.to_owned(), |said, ordinal| said.replace(ordinal, ","));
    let minute = std::time::Duration::from_secs(60);
    let start = match DateTime::strptime("%b %d, %Y %I:%M %p", dated) {
        Ok(moment) => zone.to_timestamp(moment).ok()?,
        Err(_) => said.parse::<Until>().ok()?.deadline(now.checked_sub(minute).ok()?, zone)?,
    };
    start.checked_add(minute).ok()
}

impl Reader for Events {
    /// A turn that failed or was cut off reports no usage, and the exact reset of a limit is in no event.
    fn finish(&mut self, _exit_code: Option<i32>, report: &mut Report) {
        let lacks_usage = report.usage.tokens.is_none();
        for record in lacks_usage.then(|| self.records()).flatten().into_iter().flatten() {
            if let Some(used) = tokens(&record["info"]["total_token_usage"]) {
                (report.usage.tokens, report.usage.partial) = (Some(used), true);
            }
            let spent = ["primary", "secondary"]
                .map(|window| &record["rate_limits"][window])
                .into_iter()
                .filter(|window| window["used_percent"].as_f64() >= Some(100.0));
            report.resets = spent
                .filter_map(|window| Timestamp::from_second(window["resets_at"].as_i64()?).ok())
                .max()
                .or(report.resets);
        }
    }

    fn line(&mut self, line: &str, report: &mut Report) -> Flow {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return Flow::Continue };
        let item = &event["item"];
        match event["type"].as_str() {
            Some("item.started" | "item.completed") if item["type"] != "error" => {
                report.model_answered = true;
                if let (Some(text), true) = (item["text"].as_str(), item["type"] == "agent_message") {
                    text.clone_into(&mut report.last_words);
                }
                report.activity = [&item["text"], &item["command"], &item["changes"][0]["path"]]
                    .into_iter()
                    .find_map(Value::as_str)
                    .map(str::to_owned);
            }
            Some("thread.started") => self.thread = event["thread_id"].as_str().map(str::to_owned),
            Some("turn.completed") => {
                report.usage.tokens = tokens(&event["usage"]);
                report.result = Some(Ok(()));
                return Flow::Finish;
            }
            Some("turn.failed") => {
                let message = event["error"]["message"].as_str().unwrap_or("the turn failed");
                report.resets = spoken_reset(message, clock::now(), &TimeZone::system());
                report.result = Some(Err(cause(message, report.model_answered).failure(format!("Codex: {message}"))));
                return Flow::Finish;
            }
            _ => {}
        }
        Flow::Continue
    }
}

/// Codex counts cached tokens in `input_tokens` too.
fn tokens(usage: &Value) -> Option<Tokens> {
    let [all_input, output, cache_read, cache_write] =
        counts(usage, ["/input_tokens", "/output_tokens", "/cached_input_tokens", "/cache_write_input_tokens"])?;
    let input = all_input.saturating_sub(cache_read).saturating_sub(cache_write);
    Some(Tokens { input, output, cache_read, cache_write })
}

/// A failed turn carries only prose, but it is the CLI's own.
fn cause(message: &str, model_answered: bool) -> Cause {
    let says = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
    if says(&["hit your usage limit", "Quota exceeded"]) {
        Cause::UsageLimit
    } else if says(&["status 401", "status: 401", "401 Unauthorized", "sign in again"]) {
        Cause::Login
    } else if says(&["context window"]) {
        Cause::AgentError
    } else if says(&["429", "at capacity", "high demand", "stream disconnected", "status 5", "status: 5"])
        || !model_answered
    {
        Cause::Outage
    } else {
        Cause::AgentError
    }
}

/// One event, as a person would read it. An item comes when it starts, and again when it is complete.
pub(super) fn transcribe(event: &Value) -> Vec<Passage> {
    let item = &event["item"];
    let passage = match (event["type"].as_str().unwrap_or_default(), item["type"].as_str().unwrap_or_default()) {
        ("item.started", "command_execution") => Passage::call(&"shell".into(), item),
        ("item.completed", "command_execution") => {
            Passage::answer(item["status"] != "completed", &item["aggregated_output"])
        }
        ("item.completed", "agent_message") => Passage::new(Kind::Said, &item["text"]),
        ("item.completed", "reasoning") => Passage::new(Kind::Thought, &item["text"]),
        ("item.completed", "error") => Passage::new(Kind::Error, &item["message"]),
        ("item.completed", "file_change") => {
            let changes = item["changes"].as_array().into_iter().flatten();
            return changes.filter_map(|change| Passage::call(&change["kind"], change)).collect();
        }
        ("item.completed", _) => Passage::call(&item["type"], item),
        ("error", _) => Passage::new(Kind::Error, &event["message"]),
        ("turn.failed", _) => Passage::new(Kind::Error, &event["error"]["message"]),
        _ => None,
    };
    passage.into_iter().collect()
}
