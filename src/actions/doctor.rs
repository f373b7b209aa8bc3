//! `doctor`: everything that would waste the night, found with no model call.

mod runners;
mod trust;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::person::Person;
use super::{Target, View};
use crate::agent::Billing;
use crate::config::{Agent, Program};
use crate::driver::{Checker, Halt};
use crate::error::{Error, Result};
use crate::files;
use crate::git::Signing;
use crate::model::attempt::Cause;
use crate::model::board::{Board, State};
use crate::model::roster::Role;
use crate::model::task::Task;
use crate::runner::AgentFacts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Ok,
    Fixed,
    /// The night would run, but perhaps not as meant.
    Warn,
    Fail,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Check {
    pub name: String,
    pub status: Verdict,
    pub detail: String,
    pub fix: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Diagnosis {
    #[serde(rename = "loop")]
    pub name: String,
    pub ok: bool,
    pub checks: Vec<Check>,
}

impl Diagnosis {
    fn add(&mut self, name: &str, status: Verdict, detail: impl Into<String>, fix: Option<&str>) {
        self.ok &= status != Verdict::Fail;
        self.checks.push(Check { name: name.into(), status, detail: detail.into(), fix: fix.map(Into::into) });
    }

    fn pass(&mut self, name: &str, detail: impl Into<String>) {
        self.add(name, Verdict::Ok, detail, None);
    }

    /// What `result` holds, or else its error as a finding.
    fn take<T>(&mut self, name: &str, otherwise: Verdict, result: Result<T, impl Into<Error>>) -> Option<T> {
        result
            .map_err(Into::into)
            .map_err(|error: Error| self.add(name, otherwise, error.message, Some(&error.hint)))
            .ok()
    }
}

pub async fn doctor(target: &Target, fix: bool, person: Person<'_>) -> Result<Diagnosis> {
    let lp = target.open()?;
    let listed = lp.tasks()?;
    // A git directory that cannot be written to is a finding below.
    let _ = super::editors::write_schemas(&lp.repo);
    let mut found = Diagnosis { name: lp.settings.name.clone(), ok: true, checks: Vec::new() };
    found.pass("config", format!("{} tasks in {}", listed.len(), lp.settings.tasks.join(", ")));

    let signing = found.take("git", Verdict::Fail, Checker::repository(&lp).await);
    if let Some(signing) = signing {
        found.pass(
            "git",
            format!(
                "can commit on {}{}",
                lp.refs.base_branch(),
                if signing == Signing::Signed { ", and sign with no prompt" } else { "" }
            ),
        );
    }
    let Some(checker) = found.take("sandbox", Verdict::Fail, Checker::new(&lp).await) else { return Ok(found) };
    match checker.sandbox().gaps() {
        None => found.pass("sandbox", format!("{}; the network is open", checker.sandbox().mechanism)),
        Some(gaps) => found.add(
            "sandbox",
            Verdict::Warn,
            gaps,
            cfg!(target_os = "linux").then_some("install bubblewrap, and leave `sandbox` at its default"),
        ),
    }
    if found.take("disk", Verdict::Fail, checker.disk()?.map_or(Ok(()), |stop| Err(Halt::Stop(stop)))).is_some() {
        found.pass(
            "disk",
            format!(
                "{} free",
                ByteSize(files::free_space(&lp.places.state)?.min(files::free_space(&lp.places.worktrees)?))
            ),
        );
    }
    let mut can_gate = signing.is_some();
    if lp.settings.runners.is_empty() {
        for (role, agent) in lp.settings.agents() {
            examine_agent(&mut found, "", role, agent, checker.agent(agent).await);
        }
        trust::examine(&mut found, &lp, fix)?;
    } else if can_gate {
        let examined = runners::examine(&mut found, &lp, person.cancel).await;
        can_gate = found.take("runners", Verdict::Fail, examined) == Some(true);
    }

    let named: Vec<&String> =
        lp.settings.env.iter().chain(lp.settings.agents().flat_map(|(_, agent)| &agent.env)).collect();
    let withheld: Vec<&str> = checker.withheld().filter(|name| named.iter().all(|named| named != name)).collect();
    let unset: Vec<&str> =
        named.iter().filter(|name| std::env::var_os(name).is_none()).map(|name| name.as_str()).collect();
    found.pass(
        "variables",
        if withheld.is_empty() {
            "none is withheld".into()
        } else {
            format!("withheld, as `env` does not name them: {}", withheld.join(", "))
        },
    );
    if !unset.is_empty() {
        found.add(
            "variables",
            Verdict::Warn,
            format!("named in `env`, and not set: {}", unset.join(", ")),
            Some("set them where nightloop starts"),
        );
    }
    if can_gate {
        let examined = examine_base(&mut found, target, person).await;
        found.take("gates", Verdict::Fail, examined);
    }
    Ok(found)
}

/// `on` names the runner, if it is not this machine's agent.
fn examine_agent(found: &mut Diagnosis, on: &str, role: Role, agent: &Agent, facts: Result<AgentFacts, Halt>) {
    let (name, billing, label) = (format!("{on}{role}"), format!("{on}billing"), agent.label());
    // A night goes on without the other two.
    let severity = if matches!(role, Role::Agent | Role::Reviewer) { Verdict::Fail } else { Verdict::Warn };
    let Some(facts) = found.take(&name, severity, facts) else { return };
    if matches!(agent.program, Program::Command(_)) {
        return found.pass(&name, facts.program.display().to_string());
    }
    match facts.version {
        Some(version) => found.pass(
            &name,
            format!(
                "{label}, version {version}, at {}; whether its login is still valid shows only on use",
                facts.program.display()
            ),
        ),
        None => found.add(
            &name,
            severity,
            format!("`{} --version` fails", facts.program.display()),
            Some("install the CLI again"),
        ),
    }
    match facts.billing {
        Billing::Subscription(how) => found.pass(
            &billing,
            format!(
                "{label} uses the subscription of {how}; paid extra usage is {}",
                if agent.overage { "allowed" } else { "treated as a limit where the CLI reports it" }
            ),
        ),
        Billing::Metered(how) => found.pass(&billing, format!("{label} is billed by use, through {how}")),
        Billing::Unknown => found.add(
            &billing,
            Verdict::Warn,
            format!("{label} does not say what it will be billed to"),
            Some("look at its own settings"),
        ),
    }
}

async fn examine_base(found: &mut Diagnosis, target: &Target, person: Person<'_>) -> Result<()> {
    let lp = target.open()?;
    let driver = person.visit(&lp).await?;
    let View { listed, store, .. } = View::of(target).await?;
    let records = store.outline(&listed)?;
    let board = Board::new(&listed, &records);
    let open: Vec<&Task> = board
        .rows
        .iter()
        .filter(|(_, state)| matches!(state, State::Ready | State::Waiting { .. }))
        .map(|(task, _)| *task)
        .collect();
    let prospect = driver.prospect(&open).await?;
    let will_repair = lp.settings.repair_when_red || open.iter().any(|task| task.repair);
    match prospect.failure {
        Some(failure) if failure.cause == Cause::Conflict || will_repair => {
            found.add("gates", Verdict::Warn, failure.in_full(), Some("none is needed: the night will start with a repair task"))
        }
        Some(failure) => found.add(
            "gates",
            Verdict::Fail,
            format!("on the base, {}", failure.in_full()),
            Some("if it passes in your checkout, give the worktree what it lacks with `setup`, `copy` or `env`; otherwise mend it on the source, or set `on_red: repair`"),
        ),
        None if lp.settings.gates.is_empty() => found.add(
            "gates",
            Verdict::Warn,
            "there are none, so whatever an agent changes will land",
            Some("name your test command under `gates`"),
        ),
        None => found.pass("gates", "they pass on the base"),
    }
    if !prospect.passing.is_empty() {
        let ids: Vec<&str> = prospect.passing.iter().map(|id| id.as_str()).collect();
        found.add(
            "checks",
            Verdict::Warn,
            format!("these pass already, so their tasks would be held: {}", ids.join(", ")),
            Some("tighten each `check`, or mark its task done"),
        );
    }
    if open.is_empty() {
        found.add(
            "tasks",
            Verdict::Warn,
            "no task is ready, so a run would have nothing to do",
            Some("add tasks, or unblock held ones"),
        );
    }
    Ok(())
}
