//! The schedulers that can start a run, and the command that they start it with.

mod cron;
mod launchd;
mod systemd;

use std::env;
use std::path::{Path, PathBuf};

use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use crate::error::{Doing, Error, Result};
use crate::model::ids::digest;
use crate::process::environment::Variables;

/// These say where things are, and hold no secret, so they are written into the entry.
const CARRIED: &[&str] = &[
    "LANG",
    "XDG_STATE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Scheduler {
    Cron,
    Systemd,
    Launchd,
}

/// How to start one loop with nothing from a login shell.
pub struct Launch {
    /// Marks this loop's entry among others.
    pub id: String,
    /// Shell words that set the variables for what follows them.
    variables: String,
    /// Up to the subcommand.
    program: String,
    log: String,
}

impl Launch {
    pub fn id(state: &Path) -> String {
        format!("nightloop-{}", &digest([state.as_os_str().as_encoded_bytes()])[..12])
    }

    pub fn new(checkout: &Path, name: &str, state: &Path, log: PathBuf, env_file: Option<PathBuf>) -> Result<Self> {
        let mut folders: Vec<PathBuf> = Vec::new();
        for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
            if folder.is_absolute() && folder.is_dir() && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        let path = env::join_paths(folders).unwrap_or_default();
        let carried = CARRIED.iter().filter_map(|&name| Some((name, env::var_os(name)?))).chain([("PATH", path)]);
        let mut variables = env_file
            .map(|file| Ok::<_, Error>(format!("set -a && . {} && ", quoted(file)?)))
            .transpose()?
            .unwrap_or_default();
        for (name, value) in carried {
            variables += &format!("{name}={} ", quoted(value)?);
        }
        let program = env::current_exe().doing("find", "this program")?;
        let program = format!("{} -C {} --loop {}", quoted(program)?, quoted(checkout)?, quoted(name)?);
        Ok(Self { id: Self::id(state), variables, program, log: quoted(log)? })
    }

    /// A command for `/bin/sh`.
    pub fn command(&self, subcommand: &str) -> String {
        format!("{}{} {subcommand}", self.variables, self.program)
    }

    fn nightly(&self) -> String {
        format!("{{ {}; }} >>{} 2>&1", self.command("run"), self.log)
    }

    /// All that cron gives a job.
    pub fn bare_environment() -> Variables {
        let own = ["HOME", "LOGNAME"].into_iter().filter_map(|name| Some((name.into(), env::var_os(name)?)));
        own.chain([("PATH".into(), "/usr/bin:/bin".into()), ("SHELL".into(), "/bin/sh".into())]).collect()
    }
}

/// With no backslash, which the crons do not agree on.
fn quoted(word: impl AsRef<std::ffi::OsStr>) -> Result<String> {
    let word = word.as_ref();
    let text = word.to_str().filter(|text| !text.contains(|c: char| c.is_control() || c == '\\'));
    let text = text.ok_or_else(|| {
        Error::refused(
            format!("{} cannot be written into a schedule", word.display()),
            "use a path with no backslash or control character",
        )
    })?;
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:".contains(c));
    Ok(if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)) })
}

impl Scheduler {
    pub fn available() -> Self {
        if cfg!(target_os = "macos") {
            Self::Launchd
        } else if which::which("crontab").is_err() && which::which("systemctl").is_ok() {
            Self::Systemd
        } else {
            Self::Cron
        }
    }

    pub fn entry(self, launch: &Launch, at: Time) -> Result<String> {
        match self {
            Self::Cron => cron::line(launch, at),
            Self::Launchd => launchd::plist(launch, at),
            Self::Systemd => Ok(systemd::units(launch, at).map(|(name, text)| format!("# {name}\n{text}")).join("\n")),
        }
    }

    pub async fn install(self, launch: &Launch, at: Time) -> Result<()> {
        match self {
            Self::Cron => cron::replace(&launch.id, Some(&cron::line(launch, at)?)).await.map(drop),
            Self::Systemd => systemd::install(launch, at).await,
            Self::Launchd => launchd::install(launch, at).await,
        }
    }

    pub async fn show(self, id: &str) -> Result<Option<String>> {
        match self {
            Self::Cron => cron::show(id).await,
            Self::Systemd => systemd::show(id),
            Self::Launchd => launchd::show(id),
        }
    }

    /// Whether there was an entry.
    pub async fn remove(self, id: &str) -> Result<bool> {
        match self {
            Self::Cron => cron::replace(id, None).await,
            Self::Systemd => systemd::remove(id).await,
            Self::Launchd => launchd::remove(id).await,
        }
    }
}
