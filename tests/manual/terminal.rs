//! Closed pipes, full disks, NO_COLOR and narrow terminals.

use std::process::Stdio;

use regex::Regex;

use crate::common::{Project, assert_has, eventually};
use crate::{calls, commands};

/// A day and a night, with each step's exit code. `$TOKEN` stands for a claim's.
const STORY: &[(i32, &str)] = &[
    (0, "--help"),
    (2, "no-such-command"),
    (2, "show nothing"),
    (0, "init --skill"),
    (0, "doctor"),
    (0, "run"),
    (0, "status"),
    (0, "show a"),
    (0, "logs a --prompt"),
    (0, "logs --driver"),
    (0, "events"),
    (0, "events --json"),
    (0, "report"),
    (0, "review"),
    (0, "review accept a"),
    (0, "review reject b -m No"),
    (0, "hold b"),
    (0, "tell b -m Note"),
    (0, "try b"),
    (0, "unblock b"),
    (0, "done b --by-hand -m Did"),
    (0, "task list"),
    (0, "task add c"),
    (0, "task add d"),
    (0, "task edit c --priority 1"),
    (0, "task tick --dry-run"),
    (0, "claim d --as ann"),
    (0, "context --claim $TOKEN"),
    (0, "checkpoint -m Note --claim $TOKEN"),
    (1, "submit --claim $TOKEN"),
    (0, "release --claim $TOKEN"),
    (0, "sync"),
    (0, "promote"),
    (0, "stop"),
    (0, "gc"),
    (0, "path"),
    (0, "loops"),
    (0, "loops forget default"),
    (0, "schedule --cron --print"),
    (0, "schema config"),
    (0, "completions bash"),
    (0, "man"),
    (0, "demo"),
    (0, "plan Something"),
    (2, "extends"),
    (0, "mcp"),
];

/// Calls `step` with each step's arguments and exit code.
pub fn follow_story(project: &Project, step: impl Fn(&[&str], i32)) {
    project.agent(
        r#"if [[ $NIGHTLOOP_ROLE == plan ]]; then
            echo '{"tasks": [{"id": "p", "title": "P", "accept": ["It works"], "check": "test -e p.txt"}]}' >"$NIGHTLOOP_REPLY"
        else
            echo x >"$NIGHTLOOP_TASK.txt"
        fi"#,
    );
    let mut token = String::new();
    for (code, line) in STORY {
        if line.starts_with("context") {
            token = project.json(&["claim", "c", "--as", "ann"])["claim"].as_str().unwrap().into();
        }
        step(&line.replace("$TOKEN", &token).split(' ').collect::<Vec<_>>(), *code);
    }
    assert_eq!(project.file_at("main", "a.txt").as_deref(), Some("x"));
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

#[test]
fn the_story_has_every_command() {
    let told: Vec<_> = STORY.iter().flat_map(|(_, line)| calls(&format!("nightloop {line}"))).collect();
    let untold: Vec<_> =
        commands().into_iter().filter(|path| !told.iter().any(|args| args.starts_with(path))).collect();
    assert_eq!(untold, [["serve"]], "`serve` does not end, and has a test of its own");
}

#[test]
fn with_nobody_reading_each_command_does_its_work_and_keeps_its_exit_code() {
    let project = Project::with_tasks("[a, b]");
    follow_story(&project, |args, code| {
        let status = project.nightloop(args).stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap();
        assert_eq!(status.code(), Some(code), "{args:?}, which says again: {:?}", project.call(args));
    });
}

#[test]
fn serve_goes_on_with_nobody_reading() {
    let project = Project::with_tasks("[a]");
    // Another program may take the port before `serve` has it, and `serve` then ends.
    let serves = || {
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = project.nightloop(&["serve", "--port", &address.port().to_string()]);
        let mut server = command.stdout(closed_pipe()).stderr(closed_pipe()).spawn().unwrap();
        let is_listening = || std::net::TcpStream::connect(address).is_ok();
        assert!(eventually(|| server.try_wait().unwrap().is_some() || is_listening()));
        if server.try_wait().unwrap().is_none() {
            let pid = rustix::process::Pid::from_child(&server);
            rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        }
        server.wait().unwrap().success()
    };
    assert!((0..3).any(|_| serves()));
}

#[test]
#[cfg(target_os = "linux")]
fn output_lost_to_a_full_disk_is_an_error_and_one_cut_short_by_its_reader_is_not() {
    let project = Project::with_tasks("[a]");
    project.run("all_done");
    for args in [&["schema", "config"][..], &["status"], &["events"], &["events", "--follow"]] {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let lost = project.nightloop(args).stdout(full).output().unwrap();
        assert_eq!(lost.status.code(), Some(1), "{args:?}");
        assert_has(String::from_utf8_lossy(&lost.stderr), "cannot write to standard output");
        let cut = project.nightloop(args).stdout(closed_pipe()).output().unwrap();
        assert_eq!((cut.status.code(), cut.stderr), (Some(0), Vec::new()), "{args:?}");
    }
}

/// What a command writes to a terminal of this many columns, with no input.
fn on_terminal(project: &Project, columns: usize, args: &[&str], code: i32) -> String {
    let call = shlex::try_join([env!("CARGO_BIN_EXE_nightloop")].iter().chain(args).copied()).unwrap();
    let mut script = project.command("script");
    script.env("TERM", "xterm").env("SHELL", "/bin/sh");
    script.args(["-qec", &format!("stty cols {columns} rows 24; {call} </dev/null"), "/dev/null"]);
    project.spawn(script).wait().expect_code(code).stdout.replace("\r\n", "\n")
}

fn with_terminal(tasks: &str) -> Project {
    let project = Project::with_tasks(tasks);
    assert!(project.add_tool("script") && project.add_tool("stty"));
    project
}

#[test]
#[ignore = "needs util-linux's script"]
fn with_no_color_no_command_has_colour_on_a_narrow_terminal() {
    let (mut project, colour) = (with_terminal("[a, b]"), Regex::new("\x1b\\[[0-9;]*m").unwrap());
    assert!(colour.is_match(&on_terminal(&project, 40, &["--help"], 0)));
    project.set_env("NO_COLOR", "1");
    follow_story(&project, |args, code| {
        let shown = on_terminal(&project, 40, args, code);
        assert!(!colour.is_match(&shown), "{args:?}: {shown:?}");
    });
}

#[test]
#[ignore = "needs util-linux's script"]
fn tables_the_graph_and_live_lines_fit_a_narrow_terminal_and_lose_nothing() {
    let title = "Accept week dates in every parser that reads a day";
    let project = with_terminal(&format!(
        "[root, {{id: weeks, title: {title}, needs: root}}, {{title: print, needs: root}}, {{title: ship, needs: print}}]"
    ));
    for (columns, args) in [(40, &["task", "list"][..]), (64, &["task", "list"]), (40, &["task", "list", "--graph"])] {
        let (shown, piped) = (on_terminal(&project, columns, args, 0), project.call(args).stdout);
        assert!(shown.lines().all(|line| console::measure_text_width(line) <= columns), "{shown}");
        let words = |text: &str| text.replace('│', " ").split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        assert_eq!(words(&shown), words(&piped));
        assert_has(piped, title);
    }

    project.agent(&format!(r#"echo "{title}"; touch "$NIGHTLOOP_TASK.txt""#));
    let shown = console::strip_ansi_codes(&on_terminal(&project, 40, &["run"], 0)).into_owned();
    let is_live = |line: &&str| line.starts_with(|c| ('\u{2800}'..='\u{28ff}').contains(&c));
    let live: Vec<&str> = shown.split(['\r', '\n']).filter(is_live).collect();
    assert!(!live.is_empty() && live.iter().all(|line| console::measure_text_width(line) <= 40), "{shown}");
}
