//! Tells the user's `notify` command of each hold and of the stop, without ever holding up the run.

use std::cell::RefCell;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::clock;
use crate::driver::{Observer, Outcome, notice_outside_run};
use crate::error::{Code, Error};
use crate::loops::Loop;
use crate::model::event::{Entry, Event};
use crate::model::secrets::Mask;
use crate::model::text::one_line;
use crate::process::{environment, notifier};

/// Notifications keep their order unless one takes longer than this.
const HEAD_START: Duration = Duration::from_secs(2);

pub struct Notifying<'a> {
    lp: &'a Loop,
    inner: &'a dyn Observer,
    outbox: RefCell<Option<UnboundedSender<Value>>>,
}

impl<'a> Notifying<'a> {
    /// The future delivers what is sent, and ends after [`Self::finish`].
    pub fn new(lp: &'a Loop, inner: &'a dyn Observer) -> (Self, impl Future<Output = ()>) {
        let (outbox, mut inbox) = unbounded_channel::<Value>();
        let deliver = async move |command: &str, event: Value| {
            let Err(why) = notifier::send(command, &lp.repo.checkout, &event.to_string()).await else { return };
            notice_outside_run(lp, inner, Mask::new(environment::all()).text(&format!("`notify` failed: {why}")));
        };
        let deliveries = async move {
            let Some(command) = &lp.settings.notify else { return };
            let mut under_way = FuturesUnordered::new();
            loop {
                tokio::select! {
                    Some(()) = under_way.next() => {}
                    event = inbox.recv() => {
                        let Some(event) = event else { break };
                        // Only the first of a hanging notifier's calls is waited for.
                        let is_backed_up = !under_way.is_empty();
                        under_way.push(deliver(command, event));
                        if !is_backed_up {
                            let _ = tokio::time::timeout(HEAD_START, under_way.next()).await;
                        }
                    }
                }
            }
            under_way.count().await;
        };
        (Self { lp, inner, outbox: RefCell::new(Some(outbox)) }, deliveries)
    }

    fn send(&self, event: &str, text: &str, mut fields: Value) {
        let (name, project) =
            (&self.lp.settings.name, self.lp.repo.checkout.file_name().unwrap_or_default().to_string_lossy());
        let text = format!("nightloop ({project}, loop {name}): {}", one_line(text, 600));
        for (key, value) in [
            ("event", json!(event)),
            ("loop", json!(name)),
            ("repository", json!(self.lp.repo.checkout.to_string_lossy())),
            ("at", json!(clock::now())),
            ("text", json!(text)),
        ] {
            fields[key] = value;
        }
        self.outbox.borrow().iter().for_each(|outbox| drop(outbox.send(fields.clone())));
    }

    /// Sends the last notification: how the run stopped, or why there was none.
    pub fn finish(&self, outcome: Result<&Outcome, &Error>) {
        match outcome {
            Ok(Outcome { run, stop, landed, held, .. }) => {
                let text =
                    format!("stopped, {}; {} landed, {} held. {}", stop.reason, landed.len(), held.len(), stop.detail);
                let report = self.lp.places.report(*run);
                self.send("stop", &text, json!({ "run": run, "reason": stop.reason, "detail": stop.detail, "landed": landed, "held": held, "report": report.exists().then(|| report.to_string_lossy()) }));
            }
            Err(error) if error.code == Code::AlreadyRunning => {}
            Err(error) => self.send(
                "error",
                &format!("failed: {error}"),
                json!({ "reason": error.code, "detail": error.message, "next": error.hint }),
            ),
        }
        self.outbox.take();
    }
}

impl Observer for Notifying<'_> {
    fn entry(&self, entry: &Entry) {
        self.inner.entry(entry);
        if let (Event::Held { task, hold }, Some(run)) = (&entry.event, entry.run) {
            let next = hold.reason.next_step(&self.lp.program, task);
            self.send(
                "hold",
                &entry.event.to_string(),
                json!({ "run": run, "task": task, "reason": hold.reason, "detail": hold.detail, "next": next }),
            );
        }
    }

    fn activity(&self, lane: &str, text: &str) {
        self.inner.activity(lane, text);
    }
}
