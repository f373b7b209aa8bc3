//! The terminal view: results on stdout, progress on stderr.

mod args;
mod day;
mod examples;
mod extends;
mod init;
mod layout;
mod looking;
mod manual;
mod morning;
mod night;
mod operations;
mod output;
mod plan;
mod progress;
mod schema;
mod serve;
mod task;
mod text;
mod worker;

use std::cell::OnceCell;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use tokio_util::sync::CancellationToken;

use self::args::{Args, Command, Invocation, LoopsCommand, Verdict};
pub use self::manual::command;
use self::output::Output;
use self::progress::{Progress, Screen};
use crate::actions::logs::Which;
use crate::actions::person::Person;
use crate::actions::request::Terms;
use crate::actions::run::Request;
use crate::actions::step_in::Unblock;
use crate::actions::{self, Target};
use crate::error::{Code, Doing, Error, Result};
use crate::process::{landlock, signals, warden};
use crate::runtime::block_on;
use crate::schedule::Scheduler;
use crate::store::Filter;

const DEFAULT_START: jiff::civil::Time = jiff::civil::time(23, 0, 0, 0);

pub fn main() -> ExitCode {
    let args = match Args::try_parse() {
        Ok(args) => args,
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            let text = error.to_string();
            let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            return Output::new(true).error(&Error::new(
                Code::Usage,
                message,
                "`nightloop --help` lists the commands and their options",
            ));
        }
        // Once more, with the examples, which no other start pays for.
        Err(error)
            if matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand) =>
        {
            command().try_get_matches().err().unwrap_or(error).exit()
        }
        Err(error) => error.exit(),
    };
    let command = match args.command {
        Invocation::Warden(orders) => return warden::serve(&orders),
        Invocation::Landlock(orders) => return landlock::serve(&orders),
        Invocation::Worker => return worker::serve(),
        Invocation::Command(command) => command,
    };
    let output = Output::new(args.json);
    let target = Target::of(args.dir.unwrap_or_else(|| ".".into()), args.name);
    let ended = block_on(carry_out(command, &target, &output)).and_then(|code| output.finish().map(|()| code));
    ended.map_or_else(|error| output.error(&error), ExitCode::from)
}

/// The person at the terminal. A signal ends a command at once, unless it has asked for `cancel`: then it finishes saving first.
struct Audience {
    progress: Progress,
    cancel: OnceCell<Result<CancellationToken>>,
}

impl Audience {
    fn new() -> Self {
        Self { progress: Screen::new().progress(None), cancel: OnceCell::new() }
    }

    fn cancel(&self) -> Result<&CancellationToken> {
        self.cancel.get_or_init(signals::stop_token).as_ref().map_err(Error::clone)
    }

    fn person<'a>(&'a self, terms: &'a Terms) -> Result<Person<'a>> {
        Ok(Person { observer: &self.progress, cancel: self.cancel()?, terms })
    }
}

/// Returns the exit code.
async fn carry_out(command: Command, target: &Target, output: &Output) -> Result<u8> {
    use actions::{promote, review, schedule, step_in};
    let audience = Audience::new();
    match command {
        Command::Init(args) => init::carry_out(args, target, output)?,
        Command::Demo => return night::demo(output).await,
        Command::Run { all, task, until, detach: true, .. } => {
            night::detach(target, all, &task, until.as_deref(), output).await?
        }
        Command::Run { all, dry_run, task, until, own_session, .. } => {
            if own_session {
                rustix::process::setsid().doing("leave the session of", "the terminal")?;
            }
            let request = Request { tasks: task, until: until.and_then(|until| until.parse().ok()) };
            return night::run(target, all, dry_run, &request, output).await;
        }
        Command::Status(only) => output.result(&actions::status::status_of(target, &only).await?),
        Command::Show { id } => output.result(&actions::show::show(target, &id).await?),
        Command::Task(command) => return task::carry_out(command, target, output).await,
        Command::Plan(args) => return plan::carry_out(args, target, output).await,
        Command::Extends(args) => return extends::carry_out(args, target, output).await,
        Command::Schema { subject } => schema::carry_out(subject, output)?,
        Command::Completions { shell } => output.result(&manual::completions(shell)),
        Command::Man => output.result(&manual::man()),
        Command::Day(command) => day::carry_out(command, target, &audience, output).await?,
        Command::Serve(args) => return serve::carry_out(args, target, output).await,
        Command::Logs { id, attempt, prompt, follow, .. } => {
            let which = id.map_or(Which::Driver, |task| Which::Attempt { task, attempt, prompt });
            actions::logs::logs(target, &which, follow, |line| output.line(&line, follow)).await?;
        }
        Command::Events { task, run, after, follow } => {
            actions::logs::events(target, task.as_deref(), Filter { task: None, run, after }, follow, |entry| {
                output.line(entry, follow)
            })
            .await?;
        }
        Command::Report { since, format } => morning::report(target, since, format, output).await?,
        Command::Loops { command: None } => output.result(&actions::loops::list().await?),
        Command::Loops { command: Some(LoopsCommand::Forget { which }) } => {
            output.result(&actions::loops::forget(&which, &target.dir)?)
        }
        Command::Gc { apply } => output.result(&actions::gc::gc(target, apply).await?),
        Command::Path { which } => {
            output.result(&looking::ChosenPaths::new(&actions::status::paths(target)?, which.as_deref()))
        }
        Command::Stop { drain, no_wait, terms } => {
            output.result(&actions::run::stop(target, drain, !no_wait, audience.person(&terms)?).await?)
        }
        Command::Doctor { fix } => {
            let diagnosis = actions::doctor::doctor(target, fix, audience.person(&Terms::default())?).await?;
            output.result(&diagnosis);
            return Ok(u8::from(!diagnosis.ok));
        }
        Command::Schedule { remove: true, .. } => output.result(&schedule::remove(target).await?),
        Command::Schedule {
            at: None,
            print: false,
            systemd: false,
            launchd: false,
            cron: false,
            env_file: None,
            ..
        } => output.result(&schedule::show(target).await?),
        Command::Schedule { at, systemd, launchd, cron, env_file, print, .. } => {
            let scheduler = systemd
                .then_some(Scheduler::Systemd)
                .or(launchd.then_some(Scheduler::Launchd))
                .or(cron.then_some(Scheduler::Cron));
            let request = schedule::Request { at: at.unwrap_or(DEFAULT_START), scheduler, env_file, print };
            output.result(&schedule::install(target, request, audience.cancel()?).await?);
        }
        Command::Unblock { id, message, fresh, allow_test_changes, terms } => {
            output.result(
                &step_in::unblock(
                    target,
                    &id,
                    Unblock { note: message, fresh, allow_test_changes },
                    audience.person(&terms)?,
                )
                .await?,
            );
        }
        Command::Hold { id, message, terms } => {
            output.result(&step_in::hold(target, &id, message.as_deref(), audience.person(&terms)?).await?)
        }
        Command::Tell { id, message, terms } => {
            output.result(&step_in::tell(target, &id, &message, audience.person(&terms)?).await?)
        }
        Command::Done { id, message, terms, .. } => {
            output.result(&step_in::done_by_hand(target, &id, &message, audience.person(&terms)?).await?)
        }
        Command::Try { id, attempt, keep } => {
            let tried = step_in::try_out(target, &id, attempt, keep, audience.person(&Terms::default())?).await?;
            output.result(&tried);
            return Ok(u8::from(!tried.passed));
        }
        Command::Review { verdict: None } => morning::walk(target, audience.person(&Terms::default())?, output).await?,
        Command::Review { verdict: Some(Verdict::Accept { id, message, terms }) } => {
            output.result(&review::accept(target, &id, message.as_deref(), audience.person(&terms)?).await?)
        }
        Command::Review { verdict: Some(Verdict::Reject { id, message, terms }) } => {
            output.result(&review::reject(target, &id, &message, audience.person(&terms)?).await?)
        }
        Command::Promote { push, pr, terms } => {
            let how = if pr {
                promote::How::PullRequest
            } else if push {
                promote::How::Push
            } else {
                promote::How::Local
            };
            output.result(&promote::promote(target, how, audience.person(&terms)?).await?);
        }
        Command::Sync { restart, terms } => {
            output.result(&step_in::sync(target, restart, audience.person(&terms)?).await?)
        }
    }
    Ok(0)
}
