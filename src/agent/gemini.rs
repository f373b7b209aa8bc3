//! Gemini CLI.

use std::ffi::OsString;
use std::path::Path;

use serde_json::Value;

use super::figures::counts;
use super::transcript::{Kind, Passage};
use super::{Adapter, Billing, Home, Login, LoginCheck, Reader, Report, Setting, first_set};
use crate::config::{Agent, Permissions};
use crate::model::attempt::Cause;
use crate::model::usage::Tokens;
use crate::process::environment::{Variables, folder, home};
use crate::process::job::Flow;

const KEYS: &[&str] = &["GEMINI_API_KEY", "GOOGLE_API_KEY"];
const EXIT_NO_LOGIN: i32 = 41;
const MAX_WORDS_BYTES: usize = 16 << 10;

pub struct Gemini;

/// How the user has told it to log in.
fn selected_login(home: &Path) -> Option<String> {
    let settings: Value = serde_json::from_slice(&std::fs::read(home.join("settings.json")).ok()?).ok()?;
    settings["security"]["auth"]["selectedType"].as_str().map(str::to_owned)
}

impl Adapter for Gemini {
    fn arguments(&self, agent: &Agent, setting: &Setting) -> Vec<OsString> {
        let mut words: Vec<OsString> =
            ["-o", "stream-json", "--skip-trust", "--include-directories"].map(Into::into).into();
        words.push(setting.tmp.into());
        words.extend(setting.sandboxed.then(|| "--sandbox=false".into()));
        words.extend(agent.model.iter().map(|model| format!("--model={model}").into()));
        match &agent.permissions {
            Permissions::Bypass => words.push("--approval-mode=yolo".into()),
            Permissions::Allow(tools) => {
                words.extend(tools.iter().map(|tool| format!("--allowed-tools={tool}").into()));
                // Naming any policy makes it pass over the user's own, unless those are named too.
                let own = home().ok().and_then(|home| self.home(&home)).map(|home| home.dir.join("policies"));
                for policy in own.into_iter().filter(|own| own.is_dir()).chain([setting.tmp.join(POLICY_FILE)]) {
                    words.extend(["--policy".into(), policy.into()]);
                }
                if tools.iter().any(|tool| tool == "run_shell_command") {
                    words.extend(["--policy".into(), setting.tmp.join(SHELL_POLICY_FILE).into()]);
                }
            }
        }
        words
    }

    fn files(&self) -> &'static [(&'static str, &'static str)] {
        &[(POLICY_FILE, POLICY), (SHELL_POLICY_FILE, SHELL_POLICY)]
    }

    fn reader(&self, _agent: &Agent, _user_home: &Path) -> Box<dyn Reader> {
        Box::new(Events::default())
    }

    fn home(&self, user_home: &Path) -> Option<Home> {
        Some(Home {
            dir: folder("GEMINI_CLI_HOME", user_home, "").join(".gemini"),
            settings: &["settings.json", "GEMINI.md", "commands/", "extensions/", "policies/", "skills/", "agents/"],
            login: "oauth_creds.json",
            ..Home::default()
        })
    }

    fn login(&self, env: &Variables, home: &Path) -> Option<Login> {
        let is_missing = match selected_login(home).as_deref() {
            Some("gemini-api-key") => first_set(env, KEYS).is_none() && !home.join(".env").exists(),
            Some(_) => false,
            None => {
                first_set(env, &["GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"]).is_none()
                    && !home.join(".env").exists()
            }
        };
        is_missing.then_some(Login { check: LoginCheck::Missing, command: "gemini", keys: KEYS })
    }

    fn billing(&self, env: &Variables, home: &Path, _status: &str) -> Billing {
        match (selected_login(home).as_deref(), first_set(env, &["GOOGLE_GENAI_USE_VERTEXAI", "GEMINI_API_KEY"])) {
            (Some("oauth-personal"), _) => Billing::Subscription("the Google login".into()),
            (Some("gemini-api-key"), _) => Billing::Metered(first_set(env, KEYS).unwrap_or("a stored API key").into()),
            (Some(other), _) | (None, Some(other)) => Billing::Metered(other.into()),
            (None, None) => Billing::Unknown,
        }
    }
}

const POLICY_FILE: &str = "nightloop-policy.toml";
/// Leaving plan mode would allow every tool, whatever the list says. However short the list, the
/// agent can still leave its reply. `--allowed-tools` ranks as 300, and a tool that the user excludes as 400.
const POLICY: &str = r#"[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999

[[rule]]
toolName = "write_file"
argsPattern = '"file_path":"/[^"]*/nightloop-reply\.json"'
decision = "allow"
priority = 301
"#;

const SHELL_POLICY_FILE: &str = "nightloop-shell-policy.toml";
/// With the shell on its list, it would still refuse any command that has a `>` in it.
const SHELL_POLICY: &str = r#"[[rule]]
toolName = "run_shell_command"
decision = "allow"
allowRedirection = true
priority = 301
"#;

#[derive(Default)]
struct Events {
    /// The id and name of the tools called since the model last spoke.
    calls: Vec<(Value, Value)>,
    looped: bool,
}

impl Reader for Events {
    fn line(&mut self, line: &str, report: &mut Report) -> Flow {
        let Ok(event) = serde_json::from_str::<Value>(line) else { return Flow::Continue };
        match event["type"].as_str() {
            Some("message") if event["role"] == "assistant" => {
                report.model_answered = true;
                if !std::mem::take(&mut self.calls).is_empty() || report.last_words.len() > MAX_WORDS_BYTES {
                    report.last_words.clear();
                }
                report.last_words += event["content"].as_str().unwrap_or_default();
                report.activity = report.last_words.lines().last().map(str::to_owned);
            }
            Some("tool_use") => {
                report.model_answered = true;
                report.activity = [&event["parameters"]["command"], &event["tool_name"]]
                    .into_iter()
                    .find_map(Value::as_str)
                    .map(str::to_owned);
                self.calls.push((event["tool_id"].clone(), event["tool_name"].clone()));
            }
            Some("tool_result") if is_denial(&event["error"]) => {
                self.calls.iter().filter(|(id, _)| *id == event["tool_id"]).for_each(|(_, tool)| report.deny(tool));
            }
            Some("error") => {
                self.looped |= event["message"].as_str().is_some_and(|message| message.starts_with("Loop detected"))
            }
            Some("result") => {
                report.usage.tokens = tokens(&event["stats"]);
                let message = event["error"]["message"].as_str().unwrap_or("it failed");
                report.result = Some(match (event["status"] == "success", self.looped) {
                    (true, false) => Ok(()),
                    (true, true) => {
                        Err(Cause::AgentError.failure("Gemini CLI stopped the model, which kept repeating itself"))
                    }
                    (false, _) => Err(cause(message, report.model_answered)
                        .failure(format!("Gemini CLI: {}", message.lines().next().unwrap_or_default()))),
                });
                return Flow::Finish;
            }
            _ => {}
        }
        Flow::Continue
    }

    fn finish(&mut self, exit_code: Option<i32>, report: &mut Report) {
        if exit_code == Some(EXIT_NO_LOGIN) && report.result.is_none() {
            report.result = Some(Err(Cause::Login.failure("Gemini CLI is not logged in")));
        }
    }
}

fn is_denial(error: &Value) -> bool {
    match error["type"].as_str() {
        Some("tool_not_registered" | "policy_violation") => true,
        Some("unhandled_exception") => {
            error["message"].as_str().is_some_and(|message| message.contains("requires user confirmation"))
        }
        _ => false,
    }
}

/// Thinking is in the total and nowhere else, and is billed as output.
fn tokens(stats: &Value) -> Option<Tokens> {
    let [total, all_input, cache_read] = counts(stats, ["/total_tokens", "/input_tokens", "/cached"])?;
    let (input, output) = (all_input.saturating_sub(cache_read), total.saturating_sub(all_input));
    Some(Tokens { input, output, cache_read, cache_write: 0 })
}

fn cause(message: &str, model_answered: bool) -> Cause {
    let says = |signs: &[&str]| signs.iter().any(|sign| message.contains(sign));
    if says(&["daily quota", "credits are depleted", "exhausted your"]) {
        Cause::UsageLimit
    } else if says(&["UNAUTHENTICATED", "API key not valid", "PERMISSION_DENIED"]) {
        Cause::Login
    } else if says(&["token count exceeds"]) || (model_answered && !says(&["[API Error"])) {
        Cause::AgentError
    } else {
        Cause::Outage
    }
}

/// One event, as a person would read it. The model's words come in pieces.
pub(super) fn transcribe(event: &Value) -> Vec<Passage> {
    let passage = match event["type"].as_str() {
        Some("init") => Passage::note("Started with", &event["model"]),
        Some("message") if event["role"] == "assistant" => {
            Passage::new(Kind::Said, &event["content"]).map(|said| Passage { is_piece: true, ..said })
        }
        Some("tool_use") => Passage::call(&event["tool_name"], &event["parameters"]),
        Some("tool_result") if event["error"].is_object() => Passage::answer(true, &event["error"]["message"]),
        Some("tool_result") => Passage::answer(false, &event["output"]),
        Some("error") => Passage::new(Kind::Error, &event["message"]),
        Some("result") => Passage::new(Kind::Error, &event["error"]["message"]),
        _ => None,
    };
    passage.into_iter().collect()
}
