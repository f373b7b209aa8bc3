//! Starts a runner's prefix, whose input and output stay open to the driver.
//!
//! It runs under a warden, since a queued `srun` does not notice that its input has closed. The
//! warden's lifeline is then its standard error, a socket that it reads and the prefix writes.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;

use super::environment::Variables;
use super::identity::Mark;
use super::warden;
use crate::error::{Doing, Result};

const SAID_BYTES: usize = 2 << 10;
/// Its three streams, a handle on the warden, a log, a pack, and the pipes of a git.
const FILES_A_RELAY: u64 = 12;

pub struct Relay {
    warden: Child,
    mark: Mark,
    lifeline: OwnedWriteHalf,
    said: JoinHandle<Vec<u8>>,
}

impl Relay {
    /// Raises the limit on open files as far as `count` relays need, and the system allows.
    pub fn make_room(count: u64) {
        let limit = getrlimit(Resource::Nofile);
        let needed = (256 + count * FILES_A_RELAY).min(limit.maximum.unwrap_or(u64::MAX));
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.current.map(|now| now.max(needed)), ..limit });
    }

    pub fn start(command: &[OsString], dir: &Path, env: &Variables) -> Result<(Self, ChildStdin, ChildStdout)> {
        let pair = || {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            ours.set_nonblocking(true)?;
            Ok::<_, std::io::Error>((UnixStream::from_std(ours)?, OwnedFd::from(theirs)))
        };
        let (ours, theirs) = pair().doing("start a warden in", dir)?;
        let mark = Mark::for_next_job();
        let mut warden = warden::command(mark, 0, dir, env)
            .args(["--relay", "--"])
            // Once the driver is dead, a last line on standard error must not kill it before it has withdrawn its job.
            .args(["/bin/sh", "-c", r#"trap '' PIPE; exec "$@""#, "sh"])
            .args(command)
            .stderr(theirs)
            .spawn()
            .doing("start a warden in", dir)?;
        let (input, output) = warden.stdin.take().zip(warden.stdout.take()).expect("both were piped");
        let (mut errors, lifeline) = ours.into_split();
        let said = tokio::spawn(async move {
            let mut said = Vec::new();
            while errors.read_buf(&mut said).await.is_ok_and(|count| count > 0) {
                said.drain(..said.len().saturating_sub(SAID_BYTES));
            }
            said
        });
        Ok((Self { warden, mark, lifeline, said }, input, output))
    }

    /// Ends the prefix and all that it started. Returns its exit code, and the end of its standard error.
    pub async fn end(mut self) -> (Option<i32>, String) {
        let _ = self.lifeline.shutdown().await;
        let code = self.warden.wait().await.ok().and_then(|status| status.code());
        if code.is_none() {
            let _ = tokio::task::spawn_blocking(move || self.mark.end_bearers()).await;
        }
        // The socket stays open if the prefix handed it to a process outside, as `ssh` does to a shared master.
        let said = tokio::time::timeout(std::time::Duration::from_secs(1), &mut self.said).await;
        self.said.abort();
        (code, String::from_utf8_lossy(&said.ok().and_then(Result::ok).unwrap_or_default()).into_owned())
    }
}
