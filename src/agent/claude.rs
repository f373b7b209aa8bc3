//! Claude Code.

use std::ffi::OsString;
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::figures::{counts, dollars};
use super::transcript::{Kind, Passage};
use super::{Adapter, Billing, Home, Login, LoginCheck, Reader, Report, Setting, first_set};
use crate::config::{Agent, Permissions};
use crate::model::attempt::{Cause, Failure};
use crate::model::usage::Tokens;
use crate::process::environment::{Variables, folder};
use crate::process::job::Flow;

/// Allowed in place of the bypass flag, which Claude Code refuses to root.
const STANDARD_TOOLS: &[&str] = &[
    "Bash",
    "Edit",
    "Write",
    "Read",
    "Glob",
    "Grep",
    "NotebookEdit",
    "WebFetch",
    "WebSearch",
    "Task",
    "Skill",
    "TodoWrite",
];

/// Work in a worktree of its own cannot land, and a session is over before anything that it schedules.
const UNUSABLE_TOOLS: &str = "--disallowedTools=EnterWorktree,CronCreate,ScheduleWakeup";

pub struct Claude;

impl Adapter for Claude {
    fn arguments(&self, agent: &Agent, setting: &Setting) -> Vec<OsString> {
        let mut words: Vec<OsString> =
            ["-p", "--output-format", "stream-json", "--verbose", UNUSABLE_TOOLS, "--add-dir"].map(Into::into).into();
        words.push(setting.tmp.into());
        if setting.sandboxed {
            words.extend(["--settings", r#"{"sandbox":{"enabled":false}}"#].map(Into::into));
        }
        words.extend(agent.model.iter().map(|model| format!("--model={model}").into()));
        words.extend(setting.max_usd.map(|usd| format!("--max-budget-usd={:.4}", usd.max(0.0001)).into()));
        let allowed: Vec<String> = match &agent.permissions {
            Permissions::Bypass if !setting.is_root => {
                return [words, vec!["--dangerously-skip-permissions".into()]].concat();
            }
            Permissions::Bypass => STANDARD_TOOLS.iter().map(ToString::to_string).collect(),
            // However short the list, the agent can still leave its reply. `//` starts an absolute path.
            Permissions::Allow(tools) => {
                tools.iter().cloned().chain([format!("Edit(/{}/**)", setting.tmp.display())]).collect()
            }
        };
        words.extend(["--permission-mode", "dontAsk"].map(Into::into));
        words.extend(allowed.iter().map(|tool| format!("--allowedTools={tool}").into()));
        words
    }

    fn reader(&self, agent: &Agent, _user_home: &Path) -> Box<dyn Reader> {
        Box::new(Events { overage_allowed: agent.overage, ..Events::default() })
    }

    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        // A background task keeps the CLI alive for ten minutes after its result, and a command
        // that passes its time limit becomes one. So there are none, and commands get longer.
        &[
            ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
            ("BASH_DEFAULT_TIMEOUT_MS", "600000"),
            ("DISABLE_AUTOUPDATER", "1"),
        ]
    }

    fn home(&self, user_home: &Path) -> Option<Home> {
        Some(Home {
            dir: folder("CLAUDE_CONFIG_DIR", user_home, ".claude"),
            settings: &[
                "settings.json",
                "settings.local.json",
                "CLAUDE.md",
                "hooks/",
                "commands/",
                "agents/",
                "skills/",
                "rules/",
                "plugins/",
            ],
            login: ".credentials.json",
            ..Home::default()
        })
    }

    fn reports_on_interrupt(&self) -> bool {
        true
    }

    fn billing(&self, env: &Variables, _home: &Path, status: &str) -> Billing {
        let status: Value = serde_json::from_str(status).unwrap_or_default();
        let rerouted = first_set(
            env,
            &[
                "CLAUDE_CODE_USE_BEDROCK",
                "CLAUDE_CODE_USE_VERTEX",
                "CLAUDE_CODE_USE_FOUNDRY",
                "ANTHROPIC_API_KEY",
                "ANTHROPIC_AUTH_TOKEN",
            ],
        );
        match (rerouted, status["authMethod"].as_str()) {
            (Some(variable), _) => Billing::Metered(variable.into()),
            (_, Some("api_key" | "api_key_helper")) => {
                Billing::Metered(status["apiKeySource"].as_str().unwrap_or("a stored API key").into())
            }
            (_, Some("claude.ai")) => Billing::Subscription("the claude.ai login".into()),
            (_, Some("oauth_token")) => Billing::Subscription("CLAUDE_CODE_OAUTH_TOKEN".into()),
            _ => Billing::Unknown,
        }
    }

    fn login(&self, _env: &Variables, _home: &Path) -> Option<Login> {
        Some(Login {
            check: LoginCheck::Ask(&["auth", "status"]),
            command: "claude auth login",
            keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
        })
    }
}

#[derive(Default)]
struct Events {
    overage_allowed: bool,
    /// The class of the last API error, which the result does not repeat.
    error_class: String,
    on_overage: bool,
    /// The message last counted. One that has several parts comes once for each.
    counted: String,
}

impl Reader for Events {
    fn line(&mut self, line: &str, report: &mut Report) -> Flow {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return Flow::Continue };
        match event["type"].as_str() {
            Some("assistant") => self.assistant(&event, report),
            Some("system") if event["subtype"] == "permission_denied" => report.deny(&event["tool_name"]),
            Some("rate_limit_event") if event["rate_limit_info"]["status"] == "rejected" => {
                report.resets = event["rate_limit_info"]["resetsAt"]
                    .as_i64()
                    .and_then(|second| Timestamp::from_second(second).ok());
                if event["rate_limit_info"]["isUsingOverage"] != true || self.overage_allowed {
                    return Flow::Continue;
                }
                self.on_overage = true;
                let failure = Cause::UsageLimit
                    .failure("the subscription's limit is reached, and Claude Code went on to paid extra usage");
                report.result = Some(Err(failure.with_output("To pay for it, set `overage: true` on the agent.")));
                return Flow::End;
            }
            Some("result") => {
                self.result(&event, report);
                return Flow::Finish;
            }
            _ => {}
        }
        Flow::Continue
    }
}

const USAGE: [&str; 4] =
    ["/input_tokens", "/output_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"];
const MODEL_USAGE: [&str; 4] = ["/inputTokens", "/outputTokens", "/cacheReadInputTokens", "/cacheCreationInputTokens"];

fn tokens(usage: &Value, pointers: [&str; 4]) -> Option<Tokens> {
    let [input, output, cache_read, cache_write] = counts(usage, pointers)?;
    Some(Tokens { input, output, cache_read, cache_write })
}

impl Events {
    fn assistant(&mut self, event: &Value, report: &mut Report) {
        if let Some(class) = event["error"].as_str() {
            class.clone_into(&mut self.error_class);
            return;
        }
        report.model_answered = true;
        let message = &event["message"];
        if let Some(id) = message["id"].as_str().filter(|id| *id != self.counted)
            && let Some(used) = tokens(&message["usage"], USAGE)
        {
            id.clone_into(&mut self.counted);
            // Output is counted only as far as the message had got, so this is a floor until the result comes.
            report.usage.tokens = Some(report.usage.tokens.unwrap_or_default().plus(used));
            report.usage.partial = true;
        }
        for part in message["content"].as_array().into_iter().flatten() {
            if let Some(text) = part["text"].as_str() {
                text.clone_into(&mut report.last_words);
                report.activity = Some(text.to_owned());
            } else if let Some(tool) = part["name"].as_str() {
                let object = ["command", "file_path", "pattern"].iter().find_map(|key| part["input"][key].as_str());
                report.activity = Some(format!("{tool} {}", object.unwrap_or_default()));
            }
        }
    }

    fn result(&self, event: &Value, report: &mut Report) {
        // `usage` misses subagents, and the request that broke a limit; `modelUsage` has them all.
        let by_model = event["modelUsage"].as_object().into_iter().flatten();
        let by_model = by_model.filter_map(|(_, usage)| tokens(usage, MODEL_USAGE)).reduce(Tokens::plus);
        if let Some(used) = by_model.or_else(|| tokens(&event["usage"], USAGE)) {
            (report.usage.tokens, report.usage.partial) = (Some(used), false);
        }
        report.usage.cost_usd = dollars(&event["total_cost_usd"]);
        event["permission_denials"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|denial| report.deny(&denial["tool_name"]));
        if self.on_overage {
            return;
        }
        // An API failure still has the subtype "success", so only `is_error` tells.
        if event["is_error"] == false {
            report.last_words = event["result"].as_str().map_or_else(|| report.last_words.clone(), str::to_owned);
            report.result = Some(Ok(()));
        } else {
            report.result = Some(Err(self.failure(event, report.model_answered)));
        }
    }

    fn failure(&self, event: &Value, model_answered: bool) -> Failure {
        let errors = event["errors"].as_array().into_iter().flatten().chain([&event["result"]]);
        let message = errors.filter_map(Value::as_str).collect::<Vec<_>>().join("; ");
        let reason = event["terminal_reason"].as_str().unwrap_or_default();
        let cause = match self.error_class.as_str() {
            _ if event["api_error"] == "usage_limit_reached" => Cause::UsageLimit,
            _ if reason == "budget_exhausted" => Cause::Interrupted,
            "authentication_failed" => Cause::Login,
            "billing_error" => Cause::UsageLimit,
            "rate_limit" | "server_error" => Cause::Outage,
            _ if reason == "prompt_too_long" => Cause::AgentError,
            _ if event["api_error_status"] == 401 => Cause::Login,
            _ if reason == "api_error" && self.error_class != "invalid_request" || !model_answered => Cause::Outage,
            _ => Cause::AgentError,
        };
        cause.failure(format!("Claude Code: {message}"))
    }
}

/// One event, as a person would read it.
pub(super) fn transcribe(event: &Value) -> Vec<Passage> {
    let block = |part: &Value| match part["type"].as_str()? {
        "text" if event["error"].is_string() => Passage::new(Kind::Error, &part["text"]),
        "text" if event["type"] == "assistant" => Passage::new(Kind::Said, &part["text"]),
        "thinking" => Passage::new(Kind::Thought, &part["thinking"]),
        "tool_use" => Passage::call(&part["name"], &part["input"]),
        "tool_result" => {
            let texts = part["content"].as_array().map(|parts| parts.iter().filter_map(|part| part["text"].as_str()));
            let text =
                texts.map_or_else(|| part["content"].clone(), |texts| texts.collect::<Vec<_>>().join("\n").into());
            Passage::answer(part["is_error"] == true, &text)
        }
        _ => None,
    };
    let passage = match (event["type"].as_str(), event["subtype"].as_str()) {
        (Some("assistant" | "user"), _) => {
            return event["message"]["content"].as_array().into_iter().flatten().filter_map(block).collect();
        }
        (Some("system"), Some("init")) => Passage::note("Started with", &event["model"]),
        (Some("system"), Some("api_retry")) => Passage::note("Trying the request again after", &event["error"]),
        (Some("rate_limit_event"), _) if event["rate_limit_info"]["status"] != "allowed" => {
            Passage::note("Usage limit:", &event["rate_limit_info"]["status"])
        }
        (Some("result"), _) => Passage::note("Ended:", &event["terminal_reason"]),
        _ => None,
    };
    passage.into_iter().collect()
}
