//! Runs one command under a warden, streams its output, and reports how it ended.
//!
//! When `run` returns, nothing that the command started is still running. Time-outs use the
//! monotonic clock, which stands still while the machine sleeps.

use std::ffi::OsString;
use std::future::pending;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::io::ioctl_fionread;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, Take};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::environment::Variables;
use super::identity::Mark;
use super::sandbox::Wrapper;
use super::warden;
use crate::error::{Doing, Result};

/// How long a CLI may linger after it has given its result.
const LINGER: Duration = Duration::from_secs(3);
/// How long a warden gets to end its tree before the driver does it by the mark.
const WARDEN_PATIENCE: Duration = Duration::from_secs(10);
/// How much later than a command the driver may hear of the signal that ended it.
const SHUTDOWN_SPREAD: Duration = Duration::from_millis(500);

pub struct Job<'a> {
    pub command: Vec<OsString>,
    pub dir: &'a Path,
    pub env: Variables,
    pub input: &'a [u8],
    pub sandbox: &'a Wrapper,
    pub timeout: Duration,
    pub idle_timeout: Option<Duration>,
    pub cancel: Option<&'a CancellationToken>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    TimedOut,
    Silent,
    Cancelled,
    /// The listener had heard enough.
    Dismissed,
    /// The warden was killed from outside, so what became of the command says nothing about it.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

/// What a listener wants after a piece of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Continue,
    /// The command has said its last word, and should exit shortly.
    Finish,
    End,
}

pub struct Output {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Job<'_> {
    pub async fn run(&self, mut listen: impl FnMut(Stream, &[u8]) -> Flow) -> Result<Exit> {
        if self.cancel.is_some_and(CancellationToken::is_cancelled) {
            return Ok(Exit::Cancelled);
        }
        let mark = Mark::for_next_job();
        let mut warden = warden::command(mark, self.input.len(), self.dir, &self.env)
            .args(self.sandbox.stays_as_parent.then_some("--wrapped"))
            .args(self.sandbox.interrupts.then_some("--interrupt"))
            .arg("--")
            .args(&self.sandbox.prefix)
            .args(&self.command)
            .env("PWD", self.dir)
            .stderr(Stdio::piped())
            .spawn()
            .doing("start a warden in", self.dir)?;
        let mut lifeline = warden.stdin.take();
        let (mut stdout, mut stderr) = (Pipe::new(warden.stdout.take()), Pipe::new(warden.stderr.take()));
        if let Some(pipe) = &mut lifeline {
            // This fails only if the warden has died, which its exit status reports below.
            let _ = pipe.write_all(self.input).await;
        }

        let (mut out, mut err) = (vec![0; 32 << 10], vec![0; 8 << 10]);
        let mut deadline = (Instant::now() + self.timeout, Exit::TimedOut);
        let mut last_heard = Instant::now();
        let mut ended: Option<(Exit, Instant)> = None;
        let mut exited = None;
        loop {
            let silence = self
                .idle_timeout
                .filter(|_| deadline.1 == Exit::TimedOut)
                .map(|idle| (last_heard + idle, Exit::Silent));
            let (due, overdue) = silence.filter(|(at, _)| *at < deadline.0).unwrap_or(deadline);
            let wake = ended.map_or(due, |(_, at)| at + WARDEN_PATIENCE);
            let mut end = None;
            let heard = tokio::select! {
                count = stdout.read(&mut out) => Some((Stream::Out, &out[..count])),
                count = stderr.read(&mut err) => Some((Stream::Err, &err[..count])),
                status = warden.wait(), if exited.is_none() => {
                    let status = status.doing("wait for the warden in", self.dir)?;
                    if status.signal().is_some() {
                        end_by_mark(mark).await;
                    }
                    stdout.end_after_unread();
                    stderr.end_after_unread();
                    exited = Some(status);
                    None
                }
                () = cancelled(self.cancel), if ended.is_none() && exited.is_none() => {
                    end = Some(Exit::Cancelled);
                    None
                }
                () = sleep_until(wake), if exited.is_none() => {
                    // A driver that was busy or suspended may meet the timer before what came in time.
                    if ended.is_some() {
                        let _ = warden.start_kill();
                        let _ = warden.wait().await;
                    } else if overdue == Exit::Silent && stdout.unread() + stderr.unread() > 0 {
                        last_heard = Instant::now();
                    } else if !matches!(warden.try_wait(), Ok(Some(_))) {
                        end = Some(overdue);
                    }
                    None
                }
            };
            if let Some((stream, bytes)) = heard.filter(|(_, bytes)| !bytes.is_empty()) {
                last_heard = Instant::now();
                match listen(stream, bytes) {
                    Flow::Finish if deadline.1 == Exit::TimedOut => deadline = (last_heard + LINGER, Exit::Dismissed),
                    Flow::End => end = Some(Exit::Dismissed),
                    Flow::Continue | Flow::Finish => {}
                }
            }
            if let (Some(why), None) = (end, ended) {
                ended = Some((why, Instant::now()));
                drop(lifeline.take());
            }
            if let (Some(status), None, None) = (exited, &stdout.0, &stderr.0) {
                return Ok(match ended {
                    Some((why, _)) => why,
                    None => self.verdict(status).await,
                });
            }
        }
    }

    /// A shutdown signals every process at once, and a command that it ended has not failed.
    async fn verdict(&self, status: ExitStatus) -> Exit {
        let exit = status.code().map_or(Exit::Lost, Exit::Code);
        let may_be_stopping = status.code().is_some_and(|code| [SIGHUP, SIGINT, SIGTERM].contains(&(code - 128)));
        let patience = if may_be_stopping { SHUTDOWN_SPREAD } else { Duration::ZERO };
        match self.cancel {
            Some(token) if exit != Exit::Code(0) && timeout(patience, token.cancelled()).await.is_ok() => {
                Exit::Cancelled
            }
            _ => exit,
        }
    }

    /// For commands whose whole output is wanted.
    pub async fn output(&self) -> Result<Output> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let keep = |stream, bytes: &[u8]| {
            if stream == Stream::Out { &mut stdout } else { &mut stderr }.extend_from_slice(bytes);
            Flow::Continue
        };
        let exit = self.run(keep).await?;
        Ok(Output { exit, stdout, stderr })
    }
}

/// One of a command's outputs. `None` once it has ended.
struct Pipe<R>(Option<Take<R>>);

impl<R: AsyncRead + AsFd + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        Self(reader.map(|reader| reader.take(u64::MAX)))
    }

    /// Returns 0 once, at the end of the stream, and never again.
    async fn read(&mut self, buffer: &mut [u8]) -> usize {
        let Some(open) = &mut self.0 else { return pending().await };
        let count = open.read(buffer).await.unwrap_or(0);
        if count == 0 {
            self.0 = None;
        }
        count
    }

    fn unread(&self) -> u64 {
        self.0.as_ref().and_then(|open| ioctl_fionread(open.get_ref()).ok()).unwrap_or(0)
    }

    /// For when the tree is gone: all that it wrote is in the pipe, which may never close if it has
    /// leaked to a process outside.
    fn end_after_unread(&mut self) {
        let unread = self.unread();
        self.0.iter_mut().for_each(|open| open.set_limit(unread));
    }
}

async fn cancelled(token: Option<&CancellationToken>) {
    match token {
        Some(token) => token.cancelled().await,
        None => pending().await,
    }
}

async fn end_by_mark(mark: Mark) {
    let _ = tokio::task::spawn_blocking(move || mark.end_bearers()).await;
}
