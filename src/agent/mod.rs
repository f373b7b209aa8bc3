//! One adapter a CLI: a command line, and a reader of that CLI's events.

mod claude;
mod codex;
mod command;
mod figures;
mod gemini;
mod listener;
mod opencode;
pub mod prompt;
mod reply;
pub mod stages;
pub mod transcript;
pub mod trust;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use self::listener::{Listener, Report};
pub use self::reply::{MAX_REPLY_BYTES, Reply};
use crate::config::{Agent, Cli, Program};
use crate::error::Mistake;
use crate::files;
use crate::process::environment::Variables;
use crate::process::job::Flow;

/// What a command line depends on, besides the agent's own settings.
pub struct Setting<'a> {
    /// The session's temporary folder, which holds the reply file.
    pub tmp: &'a Path,
    /// Sandboxes do not nest, so the CLI's own is turned off inside ours.
    pub sandboxed: bool,
    pub is_root: bool,
    pub worktree: &'a Path,
    /// Dollars that this session may spend, for a CLI that can stop itself there.
    pub max_usd: Option<f64>,
}

/// Where a CLI keeps its state, and what in there a session must not change or a gate read.
#[derive(Debug, Default)]
pub struct Home {
    pub dir: PathBuf,
    /// Settings, hooks and instructions, which would otherwise outlive the sandbox. A name that
    /// ends in a slash is a folder.
    pub settings: &'static [&'static str],
    pub login: &'static str,
    /// Other folders that it must be able to write.
    pub scratch: Vec<PathBuf>,
    /// Files outside those folders, with their text, that it makes if they are missing. It does not start if it cannot.
    pub seeds: Vec<(PathBuf, &'static str)>,
}

pub trait Adapter {
    /// The words after the program.
    fn arguments(&self, agent: &Agent, setting: &Setting) -> Vec<OsString>;

    fn reader(&self, agent: &Agent, user_home: &Path) -> Box<dyn Reader>;

    /// Settings that this CLI cannot honour.
    fn check(&self, _agent: &Agent) -> Result<(), Mistake> {
        Ok(())
    }

    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Files to put in the session's temporary folder, by name.
    fn files(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Whether SIGINT can have it report what it has spent, where SIGTERM would not.
    fn reports_on_interrupt(&self) -> bool {
        false
    }

    /// Variables that depend on the agent's settings.
    fn variables_for(&self, _agent: &Agent) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// What sessions will be charged to. `status` is the output of the login check.
    fn billing(&self, _env: &Variables, _home: &Path, _status: &str) -> Billing {
        Billing::Unknown
    }

    fn home(&self, _user_home: &Path) -> Option<Home> {
        None
    }

    /// How to tell, with no model call, whether the CLI is logged in.
    fn login(&self, _env: &Variables, _home: &Path) -> Option<Login> {
        None
    }
}

#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Billing {
    Subscription(String),
    Metered(String),
    Unknown,
}

pub enum LoginCheck {
    /// Arguments with which the CLI exits 0 if it is logged in.
    Ask(&'static [&'static str]),
    /// It has no such command, and its settings show that it is not.
    Missing,
}

/// The first of `names` that has a value.
fn first_set<'a>(env: &Variables, names: &[&'a str]) -> Option<&'a str> {
    names.iter().copied().find(|name| env.get(&OsString::from(name)).is_some_and(|value| !value.is_empty()))
}

pub struct Login {
    pub check: LoginCheck,
    /// What a person runs to log in.
    pub command: &'static str,
    /// Variables that would serve in place of a login.
    pub keys: &'static [&'static str],
}

/// Reads a CLI's standard output. Only the CLI's own events count: nothing that the model or a
/// tool printed is searched for signs of success, limits or errors.
pub trait Reader {
    fn line(&mut self, line: &str, report: &mut Report) -> Flow;

    /// A line of standard error, for a CLI that keeps some failures out of its events.
    fn log_line(&mut self, _line: &str, _report: &mut Report) -> Flow {
        Flow::Continue
    }

    /// Called once the session has ended, for what its output did not say.
    fn finish(&mut self, _exit_code: Option<i32>, _report: &mut Report) {}

    /// Whether a session that ends with no event saying so has failed.
    fn expects_result(&self) -> bool {
        true
    }
}

pub fn adapter(program: &Program) -> &'static dyn Adapter {
    match program {
        Program::Cli(Cli::Claude) => &claude::Claude,
        Program::Cli(Cli::Codex) => &codex::Codex,
        Program::Cli(Cli::Gemini) => &gemini::Gemini,
        Program::Cli(Cli::Opencode) => &opencode::OpenCode,
        Program::Command(_) => &command::Command,
    }
}

impl Home {
    /// Makes the folder, and an empty stand-in for each setting that is missing: only what exists
    /// can be made read-only. Returns the settings' paths.
    pub fn prepare(&self) -> crate::error::Result<Vec<PathBuf>> {
        self.scratch.iter().chain([&self.dir]).try_for_each(|folder| files::make_dir(folder))?;
        for (path, text) in self.seeds.iter().filter(|(path, _)| path.symlink_metadata().is_err()) {
            files::make_parent(path)?;
            files::write(path, text)?;
        }
        let prepare = |name: &&str| {
            let path = self.dir.join(name);
            match path.symlink_metadata() {
                Ok(_) => {}
                Err(_) if name.ends_with('/') => files::make_dir(&path)?,
                Err(_) => files::write(&path, if name.ends_with(".json") { "{}\n" } else { "" })?,
            }
            Ok(path)
        };
        self.settings.iter().map(prepare).collect()
    }
}
