//! The warden: this binary again, standing between the driver and one command, to end everything
//! that the command starts.
//!
//! It does so when the command exits, when its pipe from the driver closes (the driver asked, or
//! died), and on SIGTERM, SIGINT or SIGHUP. Work handed to a daemon that was already running, such
//! as Docker's, is not reached.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Signal, WaitOptions, setsid, wait};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::environment::Variables;
use super::family::Family;
use super::identity::Mark;
use super::macos::roll::Roll;
use super::macos::{keeper, table};

/// How long an interrupted command has before SIGTERM.
const LAST_WORDS: Duration = Duration::from_secs(5);
/// How long a prefix has to exit by itself, as it does when its worker has seen its input close.
const HANG_UP: Duration = Duration::from_secs(2);
/// How long it then has between SIGTERM and SIGKILL. A killed `srun` leaves its job in the queue.
const WITHDRAWAL: Duration = Duration::from_secs(20);

#[derive(clap::Args, Debug)]
pub struct Orders {
    #[arg(long, default_value_t)]
    mark: u64,
    /// How many bytes of the pipe are the command's standard input.
    #[arg(long, default_value_t)]
    input: u64,
    /// The command is a sandbox, whose death would kill all inside it with no grace.
    #[arg(long)]
    wrapped: bool,
    /// Try SIGINT first, on which the command reports what it has spent.
    #[arg(long)]
    interrupt: bool,
    /// The command is a runner's prefix. It gets standard input itself, and the lifeline is standard error.
    #[arg(long)]
    relay: bool,
    /// Find the command's processes as on macOS, whatever the system.
    #[arg(long)]
    by_roll: bool,
    /// Be only the keeper of the sandbox that this process is in.
    #[arg(long)]
    inside: bool,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// How a warden is started. Its other [`Orders`] and its standard error are the caller's to add.
pub(super) fn command(mark: Mark, input: usize, dir: &Path, env: &Variables) -> tokio::process::Command {
    let mut warden = tokio::process::Command::new(super::system::this_program());
    warden.arg0("nightloop").args(["warden", "--mark", &mark.0.to_string(), "--input", &input.to_string()]);
    warden.current_dir(dir).env_clear().envs(env).stdin(Stdio::piped()).stdout(Stdio::piped());
    warden
}

enum Cue {
    CommandExited,
    End,
}

/// Exits with the command's code, or 128 plus its signal. Dying of a signal means that the warden
/// itself was told to, so there is no verdict.
pub fn serve(orders: &Orders) -> ExitCode {
    let ended = if orders.inside { keeper::keep(&orders.command) } else { watch(orders) };
    ended.map_or_else(
        |error| {
            let _ = writeln!(io::stderr(), "nightloop: cannot start {}: {error}", orders.command[0].display());
            ExitCode::from(127)
        },
        ExitCode::from,
    )
}

fn watch(orders: &Orders) -> io::Result<u8> {
    Mark(orders.mark).bear();
    // A session of its own: no terminal to prompt on, and no Ctrl-C but the one the driver passes on.
    setsid()?;
    let Reach { family, roll } = Reach::new(orders)?;
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;

    let mut input = Vec::new();
    if io::stdin().take(orders.input).read_to_end(&mut input)? as u64 != orders.input {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let (stdin, lifeline) = match input.is_empty() {
        _ if orders.relay => (Stdio::inherit(), io::stderr().as_fd().try_clone_to_owned()?),
        true => (Stdio::null(), io::stdin().as_fd().try_clone_to_owned()?),
        false => (Stdio::piped(), io::stdin().as_fd().try_clone_to_owned()?),
    };
    let mark = roll.as_ref().map(|_| (table::MARK, orders.mark.to_string()));
    let mut child = Command::new(&orders.command[0]).args(&orders.command[1..]).envs(mark).stdin(stdin).spawn()?;
    roll.iter().for_each(Roll::keep);
    let command = child.id().cast_signed();
    if let Some(mut stdin) = child.stdin.take() {
        thread::spawn(move || stdin.write_all(&input));
    }

    let (cue, cues) = mpsc::channel();
    let (report_signal, signalled) = mpsc::channel();
    let (on_close, on_signal) = (cue.clone(), cue.clone());
    thread::spawn(move || {
        let _ = io::copy(&mut File::from(lifeline), &mut io::sink());
        on_close.send(Cue::End)
    });
    thread::spawn(move || {
        // Reported whether or not it is the first cue, as the command may have died of the same signal.
        let _ = signals.forever().next().map(|signal| report_signal.send(signal));
        on_signal.send(Cue::End)
    });
    let (spared, interrupt, relay) = (orders.wrapped.then_some(command), orders.interrupt, orders.relay);
    let adopts = roll.is_none();
    let ending = thread::spawn(move || {
        if matches!(cues.recv(), Ok(Cue::CommandExited)) {
            // Usually nothing is left, and a warden that adopts is gone before a look through /proc is needed.
            thread::sleep(Duration::from_millis(if adopts { 20 } else { 0 }));
        } else if interrupt {
            family.signal_all(spared, Signal::INT);
            let _ = cues.recv_timeout(LAST_WORDS);
        } else if relay && !exits_within(&cues, HANG_UP) {
            family.signal_all(None, Signal::TERM);
            // One that was suspended would not act on it.
            family.signal_all(None, Signal::CONT);
            exits_within(&cues, WITHDRAWAL);
        }
        loop {
            family.end(spared);
            if !adopts {
                break;
            }
        }
    });

    let (mut code, mut sandbox_was_killed) = (127, false);
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid.as_raw_pid() == command => {
                code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(code);
                sandbox_was_killed = orders.wrapped && status.terminating_signal().is_some();
                let _ = cue.send(Cue::CommandExited);
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(Errno::CHILD) => break,
            Err(error) => return Err(error.into()),
        }
    }
    if let Some(roll) = roll {
        // Orphans are launchd's children, so having none of its own tells this process nothing.
        let _ = ending.join();
        roll.close();
    }
    // A sandbox reports the death of what is in it by an exit code, so its own death is no verdict either.
    if let Some(signal) = signalled.try_recv().ok().or(sandbox_was_killed.then_some(SIGTERM)) {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(u8::try_from(code).unwrap_or(u8::MAX))
}

/// How the command's processes are found.
struct Reach {
    family: Arc<dyn Family>,
    /// The same as `family`, where orphans cannot be adopted.
    roll: Option<Arc<Roll>>,
}

impl Reach {
    fn new(orders: &Orders) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if !orders.by_roll {
            return Ok(Self { family: Arc::new(super::linux::adopt_orphans()?), roll: None });
        }
        let roll = Roll::open(Mark(orders.mark))?;
        Ok(Self { family: roll.clone(), roll: Some(roll) })
    }
}

fn exits_within(cues: &mpsc::Receiver<Cue>, patience: Duration) -> bool {
    std::iter::from_fn(|| cues.recv_timeout(patience).ok()).any(|cue| matches!(cue, Cue::CommandExited))
}
