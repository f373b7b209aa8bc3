//! The one place that builds git commands.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::error::{Code, Doing, Error, Result};
use crate::model::text::excerpt;
use crate::process::environment::{GIT_LOCATION, Variables};
use crate::process::job::{Exit, Job};
use crate::process::landlock::start_fenced;
use crate::process::sandbox::Wrapper;

const SETTINGS: &[&str] = &[
    // Hooks belong to the user's own commits; `reference-transaction` could even veto a save.
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    // The store is synced to disk, so what it points at has to be.
    "core.fsync=objects,reference",
    "core.fsyncMethod=batch",
    // Other loops, and the user's `git gc`, hold these locks for moments at a time.
    "core.filesRefLockTimeout=10000",
    "core.packedRefsTimeout=10000",
    "reftable.lockTimeout=10000",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "i18n.commitEncoding=UTF-8",
];

/// By its whole path, which lets it be started without copying this process first.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| which::which("git").unwrap_or_else(|_| "git".into()));

pub struct Git<'a> {
    dir: &'a Path,
    args: Vec<OsString>,
    setting: Option<&'static str>,
    env: Variables,
    input: Vec<u8>,
    input_file: Option<File>,
    warden: Option<(&'a Wrapper, Duration)>,
    fence: Option<(&'a [PathBuf], Duration)>,
}

pub struct Answer {
    command: String,
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl<'a> Git<'a> {
    /// Runs in the user's repository, with their environment.
    pub fn new(dir: &'a Path, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let env = std::env::vars_os().filter(|(name, _)| !GIT_LOCATION.iter().any(|dropped| name == dropped)).collect();
        Self::with_env(dir, args, env)
    }

    pub fn with_env(dir: &'a Path, args: impl IntoIterator<Item = impl AsRef<OsStr>>, env: Variables) -> Self {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned()).collect();
        Self { dir, args, setting: None, env, input: Vec::new(), input_file: None, warden: None, fence: None }
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().to_owned());
        self
    }

    /// One more `-c`.
    pub fn setting(self, setting: &'static str) -> Self {
        Self { setting: Some(setting), ..self }
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn input_file(self, file: File) -> Self {
        Self { input_file: Some(file), ..self }
    }

    /// Under a warden and with no terminal, for commands that run other programs: filters, merge
    /// drivers, signers.
    pub fn watched(self, sandbox: &'a Wrapper, timeout: Duration) -> Self {
        Self { warden: Some((sandbox, timeout)), ..self }
    }

    /// Able to write only in `folders`. For commands that run no program that an agent could choose.
    pub fn fenced(self, folders: &'a [PathBuf], timeout: Duration) -> Self {
        Self { fence: Some((folders, timeout)), ..self }
    }

    fn label(&self) -> String {
        format!("git {}", self.args.iter().take(8).map(|arg| arg.to_string_lossy()).collect::<Vec<_>>().join(" "))
    }

    fn arguments(&self) -> impl Iterator<Item = OsString> {
        SETTINGS
            .iter()
            .chain(&self.setting)
            .flat_map(|setting| ["-c", setting])
            .map(OsString::from)
            .chain(self.args.iter().cloned())
    }

    /// As a child of this process, with its output piped.
    pub fn start(&self, input: Stdio) -> Result<Child> {
        let mut git = Command::new(&*PROGRAM);
        // Its own process group keeps a Ctrl-C from stopping git halfway through a write.
        git.args(self.arguments()).current_dir(self.dir).env_clear().envs(&self.env).process_group(0);
        git.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(self.fence.is_some());
        let runtime = tokio::runtime::Handle::current();
        let mut start = || {
            let _inside = runtime.enter();
            git.spawn().map_err(|error| error.to_string())
        };
        let started = match self.fence {
            Some((folders, _)) => start_fenced(folders, start).flatten(),
            None => start(),
        };
        started.map_err(|error| {
            Error::new(Code::Git, format!("cannot start git: {error}"), "install git 2.39 or later, and put it on PATH")
        })
    }

    pub fn answer_from(&self, output: Output) -> Answer {
        Answer {
            command: self.label(),
            exit: output.status.code().map_or(Exit::Lost, Exit::Code),
            stdout: output.stdout,
            stderr: output.stderr,
        }
    }

    /// Whatever the exit code.
    pub async fn answer(mut self) -> Result<Answer> {
        let command = self.label();
        if let Some((sandbox, timeout)) = self.warden {
            let words = ["git".into()].into_iter().chain(self.arguments()).collect();
            let job = Job {
                command: words,
                dir: self.dir,
                env: self.env,
                input: &self.input,
                sandbox,
                timeout,
                idle_timeout: None,
                cancel: None,
            };
            let output = job.output().await?;
            return Ok(Answer { command, exit: output.exit, stdout: output.stdout, stderr: output.stderr });
        }
        let input = self.input_file.take().map_or_else(Stdio::piped, Stdio::from);
        let mut child = self.start(input)?;
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // If git stops reading, its exit code says why.
                let _ = stdin.write_all(&self.input).await;
            }
        };
        let ended = async { tokio::join!(child.wait_with_output(), feed).0 };
        match tokio::time::timeout(self.fence.map_or(Duration::MAX, |(_, timeout)| timeout), ended).await {
            Ok(output) => Ok(self.answer_from(output.doing("run git in", self.dir)?)),
            Err(_) => Ok(Answer { command, exit: Exit::TimedOut, stdout: Vec::new(), stderr: Vec::new() }),
        }
    }

    pub async fn success(self) -> Result<Answer> {
        let answer = self.answer().await?;
        if answer.exit == Exit::Code(0) { Ok(answer) } else { Err(answer.error()) }
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.success().await?.stdout)
    }

    /// For a file that an agent may have wrecked, of which git then says less. A git that was killed has not answered.
    pub async fn bytes_so_far(self) -> Result<Vec<u8>> {
        let answer = self.answer().await?;
        if matches!(answer.exit, Exit::Code(_)) { Ok(answer.stdout) } else { Err(answer.error()) }
    }

    pub async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_end_matches('\n').to_owned())
    }

    pub async fn run(self) -> Result<()> {
        self.bytes().await.map(drop)
    }
}

impl Answer {
    /// 0 is yes and 1 is no. Anything else means that git did not answer.
    pub fn yes_or_no(&self) -> Result<bool> {
        match self.exit {
            Exit::Code(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(self.error()),
        }
    }

    pub fn error(&self) -> Error {
        let said = excerpt(&String::from_utf8_lossy(&self.stderr), 2000);
        match self.exit {
            Exit::Lost => Error::new(Code::Killed, format!("`{}` was killed", self.command), "run again"),
            Exit::TimedOut => Error::new(
                Code::Git,
                format!("`{}` did not finish in time: {said}", self.command),
                "see whether it waits for an answer",
            ),
            _ => Error::new(
                Code::Git,
                format!("`{}` failed: {said}", self.command),
                "mend what git reports, then run again; saved work is kept",
            ),
        }
    }
}

/// The records of output made with `-z`.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}
