//! Runs one agent session in a worktree, and reports what it said and how it ended.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::attempt::Attempt;
use super::{Driver, Miss};
use crate::agent::Reply;
use crate::config::{Agent, Program};
use crate::error::Result;
use crate::files;
use crate::model::attempt::{Failure, SessionFacts};
use crate::model::budget::Spend;
use crate::model::event::Event;
use crate::model::ids::TaskId;
use crate::model::record::Record;
use crate::model::stage::Part;
use crate::model::streak::INSTANT_SECONDS;
use crate::model::usage::Usage;
use crate::process::job::Flow;
use crate::process::log::Log;
use crate::runner::Place;
use crate::runner::ops::{News, Session, SessionEnd};

/// The CLIs report each step, and some wait for ever on a silent server. A `command` agent may rightly say nothing.
const CLI_IDLE_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// What a session is asked.
pub struct Brief<'b> {
    pub task: &'b TaskId,
    pub attempt: u32,
    pub part: Part,
    /// The name of its log among the attempt's, without the ending.
    pub log: &'static str,
    pub slot: usize,
    pub agent: &'b Agent,
    pub prompt: String,
    /// By its task, so far.
    pub spent: Spend,
}

impl<'b> Brief<'b> {
    /// For an attempt's own session.
    pub fn of(attempt: &Attempt<'b>, record: &Record, part: Part, prompt: String) -> Self {
        let Attempt { task, number, worker, agent, .. } = *attempt;
        Self { task: &task.id, attempt: number, part, log: "session", slot: worker, agent, prompt, spent: record.spent }
    }
}

pub struct Heard {
    /// Only those that do not depend on the files.
    pub facts: SessionFacts,
    pub reply: Reply,
    /// When a usage limit that it met will end, if the CLI said.
    pub resets: Option<Timestamp>,
    pub seconds: f64,
    /// The events that record it.
    pub ended: Vec<Event>,
}

impl Heard {
    pub fn is_quick(&self) -> bool {
        self.seconds < INSTANT_SECONDS
    }
}

impl Driver<'_> {
    pub(super) async fn session(&self, place: &mut Place<'_>, brief: Brief<'_>) -> Result<Heard> {
        let Brief { task, attempt, part, log, slot, agent, prompt, spent } = brief;
        let (settings, ledger) = (&self.lp.settings, &self.shift.ledger);
        let logs = self.lp.places.attempt_logs(task, attempt);
        let log_path = logs.join(log).with_extension("log");
        files::write(
            &logs.join(if part == Part::Review { format!("{log}-prompt.md") } else { "prompt.md".into() }),
            &prompt,
        )?;

        let mut log = Log::open(&log_path, "", settings.limits.log, &self.mask)?;
        let mut variables = self.variables(slot, Some((task, attempt)));
        variables.push(("NIGHTLOOP_ROLE".into(), part.to_string()));
        let share = ledger.borrow_mut().open(slot, settings.sessions_at_once(), &settings.budget);
        let for_task = settings.task_budget.usd.map(|usd| usd - spent.usd);
        let max_usd = share.into_iter().chain(for_task).reduce(f64::min);
        let session = Session {
            agent: agent.clone(),
            prompt,
            variables,
            max_usd,
            timeout: settings.timeout,
            idle_timeout: settings
                .idle_timeout
                .or(matches!(agent.program, Program::Cli(_)).then_some(CLI_IDLE_TIMEOUT)),
        };
        let show = |text: &str| self.observer.activity(&self.lane(slot), &format!("{task}: {}", self.mask.text(text)));
        show(&if part == Part::Implement { "session".into() } else { part.to_string() });
        let (mut so_far, mut has_ended) = (Usage::default(), false);
        let hear = &mut |news: News| {
            match news {
                News::Output(stream, bytes) => log.write(stream, &bytes),
                News::Activity(text) => show(&text),
                News::Spent { usage, has_result } => {
                    (so_far, has_ended) = (usage, has_result);
                    ledger.borrow_mut().update(slot, usage);
                    // Only the dashboard reads it, so a full disk is no reason to end the session.
                    let _ = std::fs::write(
                        log_path.with_extension("usage.json"),
                        serde_json::to_vec(&usage).unwrap_or_default(),
                    );
                }
            }
            let reached = settings
                .budget
                .reached(ledger.borrow().spent())
                .or_else(|| settings.task_budget.reached(spent.plus(&so_far)));
            if reached.is_some() && !has_ended { Flow::End } else { Flow::Continue }
        };
        let begun = Instant::now();
        let end = place.run(session, &self.turn_token(task), hear).await;
        log.close();
        let SessionEnd { failure, usage, last_words, denied, resets, reply } = match end.map_err(Miss::from) {
            Ok(end) => end,
            Err(Miss::Failed(failure)) => SessionEnd::cut_off(failure, so_far),
            Err(Miss::Error(error)) => return Err(error),
        };
        let assumed = for_task.and(max_usd).and_then(|most| ledger.borrow().assumed_cost(&usage, most));
        ledger.borrow_mut().close(slot, &usage);
        let failure = failure.map(|failure| Failure {
            cause: failure.cause,
            summary: self.mask.text(&failure.summary),
            output: self.advised(self.mask.text(&failure.output)),
        });

        let reply = reply.map_or_else(Reply::unreadable, |bytes| Reply::parse(&bytes, &self.mask));
        reply.problem.iter().try_for_each(|why| self.notice(format!("{task}: {why}")))?;
        let summary = reply.summary.clone().unwrap_or_else(|| self.mask.text(&last_words));
        let seconds = begun.elapsed().as_secs_f64();
        let ended = Event::SessionEnded {
            task: task.clone(),
            attempt,
            role: part,
            seconds,
            usage,
            summary: summary.clone(),
            denied: denied.clone(),
        };
        let ended =
            [ended].into_iter().chain(assumed.map(|usd| Event::CostAssumed { task: task.clone(), usd })).collect();
        let question = reply.question.clone();
        let facts =
            SessionFacts { failure, question, denied_tools: denied, last_words: summary, ..SessionFacts::default() };
        Ok(Heard { facts, reply, resets, seconds, ended })
    }
}
