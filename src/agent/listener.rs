//! Follows a session's output as it comes, in bounded memory, and says how the session ended.

use std::time::Duration;

use jiff::Timestamp;

use super::Reader;
use crate::model::attempt::{Cause, Failure};
use crate::model::calendar::spoken;
use crate::model::text::{excerpt, one_line};
use crate::model::usage::Usage;
use crate::process::job::{Exit, Flow, Stream};

/// Longer lines are logged and not read. The events that matter are a few kilobytes.
const MAX_LINE_BYTES: usize = 1 << 20;
const STDERR_BYTES: usize = 4 << 10;
/// A model can make up tools without end, and each is refused.
const MAX_DENIED: usize = 20;

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub usage: Usage,
    pub last_words: String,
    /// Tools that the CLI refused to run.
    pub denied: Vec<String>,
    /// Whether the model has answered at all.
    pub model_answered: bool,
    /// The CLI's own verdict on the session, once it has given one.
    pub result: Option<Result<(), Failure>>,
    /// When a usage limit ends, if the CLI said.
    pub resets: Option<Timestamp>,
    /// What the agent is doing, until someone takes it to show.
    pub activity: Option<String>,
}

impl Report {
    pub(super) fn deny(&mut self, tool: &serde_json::Value) {
        let Some(tool) = tool.as_str().map(|name| one_line(name, 200)) else { return };
        if self.denied.len() < MAX_DENIED && !self.denied.contains(&tool) {
            self.denied.push(tool);
        }
    }
}

pub struct Listener {
    reader: Box<dyn Reader>,
    pub report: Report,
    /// The unfinished line of standard output, and that of standard error.
    lines: [Line; 2],
    stderr: Vec<u8>,
}

#[derive(Default)]
struct Line {
    bytes: Vec<u8>,
    overlong: bool,
}

impl Listener {
    pub fn new(reader: Box<dyn Reader>) -> Self {
        Self { reader, report: Report::default(), lines: Default::default(), stderr: Vec::new() }
    }

    pub fn hear(&mut self, stream: Stream, bytes: &[u8]) -> Flow {
        if stream == Stream::Err {
            self.stderr.extend_from_slice(bytes);
            self.stderr.drain(..self.stderr.len().saturating_sub(STDERR_BYTES));
        }
        let mut flow = Flow::Continue;
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let line = self.line(stream);
            line.overlong |= line.bytes.len() + piece.len() > MAX_LINE_BYTES;
            if !line.overlong {
                line.bytes.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                flow = flow.max(self.end_line(stream));
            }
        }
        flow
    }

    fn line(&mut self, stream: Stream) -> &mut Line {
        &mut self.lines[usize::from(stream == Stream::Err)]
    }

    fn end_line(&mut self, stream: Stream) -> Flow {
        let line = std::mem::take(self.line(stream));
        let text = String::from_utf8_lossy(&line.bytes);
        match stream {
            _ if line.overlong => Flow::Continue,
            Stream::Out => self.reader.line(text.trim_end(), &mut self.report),
            Stream::Err => self.reader.log_line(text.trim_end(), &mut self.report),
        }
    }

    /// The report, and how the session failed if it did. `limit` is whichever time-out applied.
    pub fn finish(mut self, exit: Exit, limit: Duration) -> (Report, Option<Failure>) {
        self.end_line(Stream::Out);
        self.reader.finish(if let Exit::Code(code) = exit { Some(code) } else { None }, &mut self.report);
        let said =
            excerpt(format!("{}\n{}", self.report.last_words, String::from_utf8_lossy(&self.stderr)).trim(), 8 << 10);
        let limit = spoken(limit.as_secs_f64());
        let expects_result = self.reader.expects_result();
        let unreached = expects_result && !self.report.model_answered;
        let failure = match (exit, self.report.result.clone()) {
            (Exit::Cancelled, _) | (Exit::Dismissed, None) => Some(Failure::stopped()),
            (Exit::Lost, _) => Some(Cause::Lost.failure("the session's warden was killed")),
            // A result that the time-out itself drew out is no verdict on the session.
            (Exit::Code(_) | Exit::Dismissed, Some(result)) => result.err(),
            (_, Some(Err(failure))) if !failure.cause.concerns_task() && self.report.model_answered => Some(failure),
            (Exit::TimedOut | Exit::Silent, _) if unreached => {
                Some(Cause::Outage.failure(format!("the model did not answer in {limit}")).with_output(said))
            }
            (Exit::TimedOut, _) => {
                Some(Cause::Timeout.failure(format!("the session ran past its `timeout` of {limit}")).with_output(said))
            }
            (Exit::Silent, _) => Some(
                Cause::Timeout
                    .failure(format!("the session was silent for its `idle_timeout` of {limit}"))
                    .with_output(said),
            ),
            (Exit::Code(0), _) if !expects_result => None,
            // A CLI that dies before the model has said a word has not tried the task.
            (Exit::Code(code), _) if unreached => Some(
                Cause::Outage.failure(format!("the CLI exited {code} before the model answered")).with_output(said),
            ),
            (Exit::Code(code), _) if !expects_result => {
                Some(Cause::AgentError.failure(format!("the agent exited {code}")).with_output(said))
            }
            _ => Some(Cause::AgentError.failure("the CLI ended without a result").with_output(said)),
        };
        self.report.last_words = excerpt(self.report.last_words.trim(), 4 << 10);
        (self.report, failure)
    }
}
