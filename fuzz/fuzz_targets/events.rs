//! A CLI's output reads the same however it is cut, gives usage that can be added up, and can be shown whole.

#![no_main]

use std::io::Cursor;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use nightloop::agent::transcript::{self, Place};
use nightloop::agent::{Listener, Report, adapter};
use nightloop::config::{self, Agent, Program};
use nightloop::model::attempt::Failure;
use nightloop::process::job::{Exit, Flow, Stream};
use nightloop_fuzz::{labelled, pieces};

static AGENTS: LazyLock<[(&str, Agent); 5]> = LazyLock::new(|| {
    let agent = |name| config::parse(&format!("tasks: t.md\ngates: {{}}\nagent: {name}")).unwrap().remove(0).agent;
    ["claude", "codex", "gemini", "opencode", "{command: [a]}"].map(|name| (name, agent(name)))
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((label, output)) = labelled(input) else { return };
    let (_, agent) = AGENTS.iter().find(|(name, _)| *name == label).unwrap_or(&AGENTS[4]);
    let exit = [Exit::Code(0), Exit::Code(1), Exit::TimedOut, Exit::Dismissed][output.len() % 4];
    let heard = hear(agent, output, exit, |bytes| vec![bytes]);
    assert_eq!(hear(agent, output, exit, |bytes| pieces(bytes).collect()), heard);
    let (report, _, _) = heard;
    assert!(report.usage.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0), "{:?}", report.usage);
    assert!(report.last_words.len() < 5000 && !report.last_words.contains('\u{1b}'));

    let cli = if let Program::Cli(cli) = agent.program { Some(cli) } else { None };
    let window = transcript::read(Cursor::new(output), cli, Place::default(), false).unwrap();
    assert_eq!((window.start, window.end), (0, output.len() as u64));
    assert!(window.passages.iter().all(|passage| !passage.text.contains('\u{1b}')));
});

/// What follows the first NUL is standard error.
fn hear(agent: &Agent, output: &[u8], exit: Exit, cut: fn(&[u8]) -> Vec<&[u8]>) -> (Report, Option<Failure>, Flow) {
    let mut listener = Listener::new(adapter(&agent.program).reader(agent, Path::new("/nonexistent")));
    let mut flow = Flow::Continue;
    for (stream, bytes) in [Stream::Out, Stream::Err].into_iter().zip(output.splitn(2, |&byte| byte == 0)) {
        flow = cut(bytes).into_iter().map(|piece| listener.hear(stream, piece)).fold(flow, Flow::max);
    }
    let (report, failure) = listener.finish(exit, Duration::from_secs(60));
    // The time of a reset may be counted from the clock.
    (Report { resets: None, ..report }, failure, flow)
}
