//! Runs an agent in a worktree, beside the CLI's own files, which its reader may need.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::agents::program_of;
use super::ops::{Call, News, Op};
use crate::agent::{Listener, MAX_REPLY_BYTES, Setting, adapter};
use crate::config::{Agent, Mechanism};
use crate::error::Result;
use crate::files;
use crate::git::Worktree;
use crate::model::attempt::{Cause, Failure};
use crate::model::usage::Usage;
use crate::process::job::{Exit, Flow, Job};

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub agent: Agent,
    pub prompt: String,
    pub variables: Vec<(String, String)>,
    pub max_usd: Option<f64>,
    pub timeout: Duration,
    pub idle_timeout: Option<Duration>,
}

/// The secrets of the machine that it ran on are masked in all of it.
#[derive(Serialize, Deserialize)]
pub struct SessionEnd {
    pub failure: Option<Failure>,
    pub usage: Usage,
    pub last_words: String,
    pub denied: Vec<String>,
    pub resets: Option<Timestamp>,
    /// The reply file, or why it could not be read. It is empty if there is none.
    pub reply: Result<Vec<u8>, String>,
}

pub fn reply_path(tmp: &Path) -> PathBuf {
    tmp.join("nightloop-reply.json")
}

impl SessionEnd {
    /// For a session of which nothing is known but what it had reported spending.
    pub fn cut_off(failure: Failure, usage: Usage) -> Self {
        let usage = Usage { partial: usage != Usage::default(), ..usage };
        Self {
            failure: Some(failure),
            usage,
            last_words: String::new(),
            denied: Vec::new(),
            resets: None,
            reply: Ok(Vec::new()),
        }
    }
}

impl Op for Session {
    type Answer = SessionEnd;

    fn timeout(&self) -> Duration {
        self.timeout
    }

    async fn carry_out(self, worktree: &mut Worktree<'_>, call: Call<'_>) -> Result<SessionEnd> {
        worktree.lend();
        self.run(worktree, call).await
    }
}

impl Session {
    /// In a worktree that has been lent. `Flow::End` from the listener means that a budget is used up.
    pub(super) async fn run(self, worktree: &Worktree<'_>, call: Call<'_>) -> Result<SessionEnd> {
        let (Call { confinement, mask, cancel, tell, .. }, agent) = (call, &self.agent);
        let (adapter, reply_path) = (adapter(&agent.program), reply_path(&worktree.tmp));
        let program = match program_of(confinement, agent) {
            Ok(program) => program,
            Err(why) => return Ok(SessionEnd::cut_off(Cause::Login.failure(mask.text(&why)), Usage::default())),
        };
        let mut env = confinement.variables(Some(agent), Some(worktree));
        env.extend(self.variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        env.insert("NIGHTLOOP_REPLY".into(), reply_path.clone().into());
        adapter.files().iter().try_for_each(|(name, text)| files::write(&worktree.tmp.join(name), text))?;
        let setting = Setting {
            worktree: &worktree.path,
            max_usd: self.max_usd,
            tmp: &worktree.tmp,
            sandboxed: confinement.sandbox.mechanism != Mechanism::Off,
            is_root: rustix::process::geteuid().is_root(),
        };
        let job = Job {
            command: [program.into()].into_iter().chain(adapter.arguments(agent, &setting)).collect(),
            dir: &worktree.path,
            env,
            input: self.prompt.as_bytes(),
            sandbox: &confinement.for_agent(worktree, agent)?.interrupting(adapter.reports_on_interrupt()),
            timeout: self.timeout,
            idle_timeout: self.idle_timeout,
            cancel: Some(cancel),
        };
        let mut listener = Listener::new(adapter.reader(agent, &confinement.home));
        let (mut is_over_budget, mut told) = (false, (Usage::default(), false));
        let listen = |stream, bytes: &[u8]| {
            let flow = listener.hear(stream, bytes);
            let report = &mut listener.report;
            let (usage, has_result) = (report.usage.priced(agent.prices.as_ref()), report.result.is_some());
            let is_new = std::mem::replace(&mut told, (usage, has_result)) != (usage, has_result);
            let spent = is_new.then_some(News::Spent { usage, has_result });
            let activity = report.activity.take().map(|activity| News::Activity(mask.text(&activity)));
            for news in spent.into_iter().chain(activity).chain([News::Output(stream, bytes.into())]) {
                is_over_budget |= tell(news) == Flow::End;
            }
            if is_over_budget { Flow::End } else { flow }
        };
        let mut exit = job.run(listen).await?;
        // What the CLI says on being interrupted is no verdict, but a session that finished all the same has its own.
        if is_over_budget && adapter.reports_on_interrupt() && !matches!(listener.report.result, Some(Ok(()))) {
            exit = Exit::Cancelled;
        }
        let limit = self.idle_timeout.filter(|_| exit == Exit::Silent).unwrap_or(self.timeout);
        let (report, failure) = listener.finish(exit, limit);
        let reply = files::open_untrusted(&reply_path).and_then(|file| files::read_start(file, MAX_REPLY_BYTES + 1));
        let reply = files::if_there(reply).map_err(|error| error.to_string()).map(|bytes| {
            let mut masked = Vec::new();
            mask.take(&bytes.unwrap_or_default(), true, &mut masked);
            masked
        });
        Ok(SessionEnd {
            failure: failure.map(|Failure { cause, summary, output }| Failure {
                cause,
                summary: mask.text(&summary),
                output: mask.text(&output),
            }),
            usage: report.usage.priced(agent.prices.as_ref()),
            last_words: mask.text(&report.last_words),
            denied: report.denied,
            resets: report.resets,
            reply,
        })
    }
}
