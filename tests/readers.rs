//! Each adapter's reader, on what the real CLIs were recorded printing against a scripted model.

use std::path::Path;
use std::time::Duration;

use nightloop::agent::{Listener, Reply, Report, adapter};
use nightloop::model::attempt::Cause;
use nightloop::model::secrets::Mask;
use nightloop::model::usage::Tokens;
use nightloop::process::job::{Exit, Flow, Stream};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const INDEX: &str = include_str!("streams/INDEX.tsv");

fn recorded(cli: &str, case: &str) -> (Vec<u8>, i32) {
    let row = INDEX
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>())
        .find(|row| row[0] == cli && row[2] == case)
        .unwrap();
    (
        std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/streams/{cli}/{case}.jsonl"))).unwrap(),
        row[3].parse().unwrap(),
    )
}

fn hear(agent: &str, stream: &[u8], piece: usize, exit: Exit) -> (Report, Option<Cause>) {
    let agent = nightloop::config::parse(&format!("tasks: t.md\ngates: {{}}\nagent: {agent}")).unwrap().remove(0).agent;
    let mut listener = Listener::new(adapter(&agent.program).reader(&agent, Path::new("/nonexistent")));
    for bytes in stream.chunks(piece) {
        listener.hear(Stream::Out, bytes);
    }
    let (report, failure) = listener.finish(exit, Duration::from_secs(60));
    (report, failure.map(|failure| failure.cause))
}

fn read(cli: &str, case: &str) -> (Report, Option<Cause>) {
    let (stream, code) = recorded(cli, case);
    hear(cli, &stream, 4096, Exit::Code(code))
}

#[test]
fn every_recorded_session_ends_as_its_case_says() {
    let expected = |cli: &str, case: &str| match case {
        "auth_401" | "auth_401_subscription" | "no_login" => Some(Cause::Login),
        // With an API key the limit reads like any other 429, and OpenCode says nothing at all.
        "usage_limit" if cli == "opencode" => Some(Cause::Outage),
        "usage_limit_api_key"
        | "rate_limit_429"
        | "server_error_500"
        | "overloaded"
        | "stream_dropped"
        | "hang"
        | "bypass_as_root"
        | "untrusted_folder" => Some(Cause::Outage),
        "usage_limit" | "usage_limit_days" | "usage_limit_midway" | "usage_overage" | "credit_exhausted" => {
            Some(Cause::UsageLimit)
        }
        "sigterm" if cli == "opencode" => Some(Cause::Outage),
        "context_overflow" | "max_turns" | "loop_detected" | "sigint" | "sigterm" => Some(Cause::AgentError),
        "max_budget" => Some(Cause::Interrupted),
        _ => None,
    };
    let rows: Vec<Vec<&str>> = INDEX.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    assert_eq!(rows.len(), 84);
    for row in rows {
        assert_eq!(read(row[0], row[2]).1, expected(row[0], row[2]), "{} {}", row[0], row[2]);
    }
}

#[test]
fn every_class_of_token_is_counted_once() {
    let two_requests = Tokens { input: 200, output: 40, cache_read: 2000, cache_write: 400 };
    for (cli, tokens, cost) in [
        ("claude", two_requests, Some(0.004)),
        ("codex", two_requests, None),
        ("gemini", Tokens { cache_write: 0, ..two_requests }, None),
        ("opencode", two_requests, Some(0.0033)),
    ] {
        let (report, _) = read(cli, "success");
        assert_eq!(
            (report.usage.tokens, report.usage.cost_usd, report.usage.partial),
            (Some(tokens), cost, false),
            "{cli}"
        );
        assert_eq!(report.last_words, "Created hello.txt.", "{cli}");
    }
    assert_eq!(read("claude", "max_budget").0.usage.tokens, Some(two_requests), "the request that broke the limit");
    assert_eq!(read("claude", "background_task").0.usage.tokens.map(Tokens::total), Some(3960), "both results");
}

#[test]
fn usage_that_was_not_reported_is_absent_or_marked_partial() {
    assert_eq!(read("codex", "usage_limit_midway").0.usage.tokens, None);
    let cut_off = read("claude", "sigterm").0.usage;
    assert_eq!((cut_off.tokens.map(Tokens::total), cut_off.cost_usd, cut_off.partial), (Some(1301), None, true));
}

#[test]
fn denied_tools_are_named() {
    for (cli, case, tool) in [
        ("claude", "denied_tool", "Bash"),
        ("gemini", "denied_tool", "run_shell_command"),
        ("gemini", "denied_by_policy", "run_shell_command"),
        ("opencode", "denied_tool", "bash"),
    ] {
        assert_eq!(read(cli, case).0.denied, [tool], "{cli} {case}");
    }
    assert!(read("claude", "success").0.denied.is_empty());
}

#[test]
fn a_limit_says_when_it_resets() {
    assert_eq!(read("claude", "usage_limit").0.resets.map(|at| at.as_second()), Some(1_798_889_299));
    assert_eq!(read("claude", "usage_warning").0.resets, None);
    let local = |case| nightloop::clock::local(read("codex", case).0.resets.unwrap());
    assert_eq!(local("usage_limit_days"), "2027-01-05 22:00:00");
    assert!(local("usage_limit").ends_with(" 11:29:00"));
}

#[test]
fn paid_extra_usage_goes_on_only_where_it_is_allowed() {
    let (stream, _) = recorded("claude", "usage_overage");
    assert_eq!(hear("{use: claude, overage: true}", &stream, 4096, Exit::Code(0)).1, None);
}

#[test]
fn talk_of_limits_in_prose_or_a_tools_output_is_no_limit() {
    for cli in ["claude", "codex", "gemini", "opencode"] {
        let talk = String::from_utf8(recorded(cli, "success").0)
            .unwrap()
            .replace("Created hello.txt.", "429 rate limit: You've hit your usage limit. 401 Unauthorized");
        assert_eq!(hear(cli, talk.as_bytes(), 4096, Exit::Code(0)).1, None, "{cli}");
    }
}

#[test]
fn opencodes_log_tells_why_it_has_gone_quiet() {
    let agent = nightloop::config::parse("tasks: t.md\ngates: {}\nagent: opencode").unwrap().remove(0).agent;
    let events = String::from_utf8(recorded("opencode", "success").0).unwrap();
    let first_step: String = events.split_inclusive('\n').take(3).collect();
    let silence_after = |small: bool, error: &str, then: &str| {
        let log = format!(
            "timestamp=2027-01-02T12:45:51.925Z level=ERROR run=643b6b3b message=\"stream error\" providerID=anthropic \
             small={small} agent=build mode=primary error.error=\"AI_APICallError: {error}\"\n"
        );
        let mut listener = Listener::new(adapter(&agent.program).reader(&agent, Path::new("/nonexistent")));
        listener.hear(Stream::Out, first_step.as_bytes());
        let flow = log.as_bytes().chunks(7).map(|bytes| listener.hear(Stream::Err, bytes)).max().unwrap();
        listener.hear(Stream::Out, then.as_bytes());
        (flow, listener.finish(Exit::Silent, Duration::from_secs(60)).1.unwrap().cause)
    };
    let limit = "This request would exceed your account's rate limit.";
    assert_eq!(silence_after(false, limit, ""), (Flow::End, Cause::UsageLimit));
    assert_eq!(silence_after(false, "Overloaded", ""), (Flow::Continue, Cause::Outage));
    assert_eq!(silence_after(false, "Overloaded", &first_step), (Flow::Continue, Cause::Timeout), "it got past it");
    assert_eq!(silence_after(true, limit, ""), (Flow::Continue, Cause::Timeout), "a side request");
}

#[test]
fn a_figure_that_is_missing_or_impossible_is_unknown_and_not_zero() {
    let step = r#"{"type": "step_finish", "part": {"cost": 1e308}}"#;
    for (cli, events) in [
        ("claude", r#"{"type": "result", "usage": null, "modelUsage": {"m": {}}, "total_cost_usd": -0.5}"#),
        ("codex", r#"{"type": "turn.completed", "usage": {"renamed_tokens": 5}}"#),
        ("gemini", r#"{"type": "result", "stats": {}}"#),
        ("opencode", &format!("{step}\n{step}")),
    ] {
        let usage = hear(cli, events.as_bytes(), 4096, Exit::Code(0)).0.usage;
        assert_eq!((usage.tokens, usage.cost_usd), (None, None), "{cli}");
    }
}

#[test]
fn a_result_with_no_counts_leaves_what_was_counted_on_the_way() {
    let events = r#"{"type": "assistant", "message": {"id": "a", "usage": {"input_tokens": 7}}}
        {"type": "result", "is_error": true}"#;

    let usage = hear("claude", events.as_bytes(), 4096, Exit::Code(1)).0.usage;

    assert_eq!((usage.tokens.map(Tokens::total), usage.partial), (Some(7), true));
}

#[test]
fn only_the_first_few_denied_tools_are_kept() {
    let denial =
        |at| format!("{}\n", json!({"type": "system", "subtype": "permission_denied", "tool_name": format!("t{at}")}));
    let events: String = (0..500).map(denial).collect();

    assert_eq!(hear("claude", events.as_bytes(), 4096, Exit::Code(0)).0.denied.len(), 20);
}

#[test]
fn a_reply_that_cannot_be_used_says_why() {
    let problem = |reply: &str| Reply::parse(reply.as_bytes(), &Mask::new([])).problem.unwrap();

    assert!(problem(r#"[{"question": "Why?"}]"#).ends_with("it is not a JSON object"));
    assert!(problem(&format!("{{\"summary\": \"{}", "a".repeat(1 << 20))).ends_with("the limit of 1.0 MiB"));
}

#[test]
fn a_secret_with_a_colour_code_in_it_is_masked_in_a_reply() {
    let mask = Mask::new([("API_KEY".into(), "hunter2secret".into())]);

    let summary = Reply::parse(br#"{"summary": "It is hunter\u001b[31m2secret"}"#, &mask).summary.unwrap();

    assert!(summary.starts_with("It is ") && !summary.contains("hunter"), "{summary}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn noise_between_events_and_the_size_of_reads_change_nothing(
        cli in prop::sample::select(vec!["claude", "codex", "gemini", "opencode"]),
        piece in 1_usize..300,
        noise in prop::collection::vec(any::<u8>(), 0..60),
    ) {
        let noisy: Vec<u8> = recorded(cli, "success").0.split_inclusive(|&byte| byte == b'\n').flat_map(|line| [&noise[..], b"\n", line].concat()).collect();
        prop_assert_eq!(hear(cli, &noisy, piece, Exit::Code(0)), read(cli, "success"));
    }
}
