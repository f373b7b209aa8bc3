//! Whether an agent can work on this machine, found with no model call.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Confinement;
use crate::agent::{Billing, LoginCheck, adapter};
use crate::config::{Agent, Program};
use crate::error::Result;
use crate::files;
use crate::model::text::{excerpt, one_line};
use crate::process::job::{Exit, Job, Output};

/// What an agent that is fit to work says of itself.
#[derive(Serialize, Deserialize)]
pub struct AgentFacts {
    pub program: PathBuf,
    pub billing: Billing,
    /// If it was asked for, and the CLI gave it.
    pub version: Option<String>,
}

/// The error says what is missing and what to do.
pub(super) fn program_of(confinement: &Confinement, agent: &Agent) -> Result<PathBuf, String> {
    let name = match &agent.program {
        Program::Cli(cli) => cli.to_string(),
        Program::Command(words) => words[0].clone(),
    };
    let (path, checkout) = (std::env::var_os("PATH").unwrap_or_default(), &confinement.terms.checkout);
    let carried = confinement.carried(&checkout.join(&name)).filter(|_| name.contains('/'));
    which::which_in(carried.unwrap_or_else(|| name.clone().into()), Some(&path), checkout).map_err(|_| {
        if name.contains('/') {
            format!("the agent `{name}` is not an executable file (looked for {})", checkout.join(&name).display())
        } else {
            format!(
                "`{name}` is not on PATH ({})\nInstall it, or add its folder to the PATH that nightloop starts with.",
                path.display()
            )
        }
    })
}

/// Runs the CLI as a session would see it.
async fn ask(confinement: &Confinement, agent: &Agent, program: &Path, arguments: &[&str]) -> Result<Output> {
    let command = [program.into()].into_iter().chain(arguments.iter().map(Into::into)).collect();
    let tmp = files::scratch()?;
    let (mut env, sandbox) = (confinement.variables(Some(agent), None), confinement.for_asking(tmp.path(), agent)?);
    env.insert("TMPDIR".into(), tmp.path().into());
    Job {
        command,
        dir: Path::new("/"),
        env,
        input: &[],
        sandbox: &sandbox,
        timeout: Duration::from_secs(60),
        idle_timeout: None,
        cancel: None,
    }
    .output()
    .await
}

/// The inner error says why the agent cannot work. Whether a login is still valid shows only on use.
pub async fn vet(confinement: &Confinement, agent: &Agent, with_version: bool) -> Result<Result<AgentFacts, String>> {
    let program = match program_of(confinement, agent) {
        Ok(program) => program,
        Err(why) => return Ok(Err(why)),
    };
    let (adapter, label) = (adapter(&agent.program), agent.label());
    let (env, home) =
        (confinement.variables(Some(agent), None), adapter.home(&confinement.home).unwrap_or_default().dir);
    let mut said = String::new();
    if let Some(login) = adapter.login(&env, &home) {
        let exit = match login.check {
            LoginCheck::Missing => Exit::Code(1),
            LoginCheck::Ask(arguments) => {
                let answer = ask(confinement, agent, &program, arguments).await?;
                said = String::from_utf8_lossy(if answer.stdout.is_empty() { &answer.stderr } else { &answer.stdout })
                    .into_owned();
                answer.exit
            }
        };
        let why = match (exit, confinement.environment.withheld().find(|name| login.keys.contains(name))) {
            (Exit::Code(0) | Exit::Lost, _) => None,
            (Exit::Code(1), Some(key)) => Some(format!(
                "{label} is not logged in, and {key} is withheld so that it cannot be billed by accident\nRun `{}`, or name it in the agent's `env: [{key}]`.",
                login.command
            )),
            (Exit::Code(1), None) => Some(format!("{label} is not logged in\nRun `{}`.", login.command)),
            _ => {
                Some(format!("{label} does not start: {}\nRun it yourself to see what it lacks.", excerpt(&said, 1000)))
            }
        };
        if let Some(why) = why {
            return Ok(Err(why));
        }
    }
    let mut version = None;
    if with_version && matches!(agent.program, Program::Cli(_)) {
        let answer = ask(confinement, agent, &program, &["--version"]).await?;
        version = (answer.exit == Exit::Code(0)).then(|| one_line(&String::from_utf8_lossy(&answer.stdout), 80));
    }
    Ok(Ok(AgentFacts { program, billing: adapter.billing(&env, &home, &said), version }))
}
