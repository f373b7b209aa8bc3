//! Task files as people save them, and the ids that their tasks get.

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod formats;
mod issues;
mod limits;
mod properties;
mod writing;

use std::collections::HashMap;
use std::process::Command;

use nightloop::model::graph;
use nightloop::model::ids::{TaskId, name_problem, slug, title_id};
use nightloop::model::task::{Mark, Task};
use nightloop::{files, tasks};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// Without the file's name, so that the tasks of two files can be compared.
fn read(file: &str, text: &str) -> Vec<Task> {
    let tasks = tasks::parse(file, &files::decode(text.as_bytes()).unwrap());
    tasks
        .unwrap_or_else(|error| panic!("{error} in:\n{text}"))
        .into_iter()
        .map(|task| Task { file: None, ..task })
        .collect()
}

fn refusal(file: &str, text: &str) -> String {
    let error = tasks::parse(file, text).unwrap_err();
    format!("{error}; {}", error.hint)
}

fn titles(checklist: &str) -> Vec<String> {
    read("TODO.md", checklist).into_iter().map(|task| task.title).collect()
}

fn ids(file: &str, text: &str) -> Vec<String> {
    read(file, text).iter().map(|task| task.id.to_string()).collect()
}

const CHECKLIST: &str = "\
- [x] Date type
- [ ] Accept ISO
  week dates
  - id: week
  - needs: date-type
  - check: `cargo test --test week`
  - scope: src/**/*.{rs,toml}, tests/**
  - priority: 1
  - accept: old formats, too, still parse

  See the standard.
- [~] Ordinal dates
";

const NATIVE: &str = "\
tasks:
  - {title: Date type, done: yes}
  - id: week
    title: Accept ISO week dates
    description: See the standard.
    needs: date-type
    check: cargo test --test week
    scope: src/**/*.{rs,toml}, tests/**
    priority: '1'
    accept: old formats, too, still parse
    done:
  - {title: Ordinal dates, skip: true}
";

#[test]
fn both_formats_say_the_same_things() {
    let tasks = read("tasks.yaml", NATIVE);

    assert_eq!(tasks, read("TODO.md", CHECKLIST));
    assert_eq!(tasks.iter().map(|task| task.mark).collect::<Vec<_>>(), [Mark::Done, Mark::Open, Mark::Skipped]);
    assert_eq!(tasks[1].scope, ["src/**/*.{rs,toml}", "tests/**"]);
    assert_eq!(tasks[1].accept, ["old formats, too, still parse"]);
    assert_eq!(tasks[1].priority, Some(1));
}

#[test]
fn the_way_a_checklist_was_saved_or_pasted_changes_nothing() {
    for variant in [
        format!("\u{feff}{}", CHECKLIST.replace('\n', "\r\n")),
        CHECKLIST.replace('\n', "\r"),
        CHECKLIST.replace(' ', "\u{a0}"),
        CHECKLIST.replace("\n  ", "\n\t"),
        CHECKLIST.replace("- ", "* "),
        CHECKLIST.replace("- [ ]", "-[ ]"),
        CHECKLIST.replace("week\n", "\x1b[1mweek\x1b[0m\n"),
    ] {
        assert_eq!(read("TODO.md", &variant), read("TODO.md", CHECKLIST), "{variant:?}");
    }
}

#[test]
fn hastily_typed_boxes_are_tasks_and_links_are_not() {
    let tasks =
        read("TODO.md", "- [ ]a\n- [  ] b\n- [] c\n- [/] d\n- [ x] e\n- [✓] f\n- [x](link)\n- [P] legend\n- [ ]\n");

    let found: Vec<_> = tasks.iter().map(|task| (task.title.as_str(), task.mark == Mark::Done)).collect();
    assert_eq!(found, [("a", false), ("b", false), ("c", false), ("d", false), ("e", true), ("f", true)]);
}

#[test]
fn examples_and_nested_boxes_are_not_tasks() {
    let text = "```\n- [ ] fenced\n```\n<!--\n- [ ] hidden\n-->\n\n- [ ] Real\n  - [ ] Step\n    - id: step\n  ```\n  needs: nothing\n  ```\n";

    assert_eq!(ids("TODO.md", text), ["real"]);
    assert!(read("TODO.md", text)[0].description.contains("- [ ] Step"));
    assert_eq!(titles("- Phase 1\n  - [ ] Under a bullet\n"), ["Under a bullet"]);
}

#[test]
fn a_box_that_markdown_would_pass_over_is_refused() {
    for text in [
        "- [ ] a\n\n<details>\n- [ ] lost\n</details>\n",
        "- [ ] a\n\nThen:\n2. [ ] lost\n",
        "- [ ] a\n\n\n[ ] lost\n",
        "- [ ] a\n\n```\n- [ ] lost\n",
    ] {
        assert!(refusal("TODO.md", text).starts_with("TODO.md:4: this checkbox is not a Markdown list item"), "{text}");
    }
}

#[test]
fn prose_under_a_box_is_not_a_field_but_a_slip_is_caught() {
    let task = &read("TODO.md", "- [ ] a\n  - Check: the logo looks right\n  - Priority: high\n  - Need: time\n")[0];

    assert_eq!((&task.check, task.priority, task.description.lines().count()), (&None, None, 3));
    assert!(
        refusal("TODO.md", "- [ ] a\n  - need: b\n").starts_with("TODO.md:2: unknown key `need`; did you mean `needs`")
    );
}

#[test]
fn ids_and_titles_that_look_like_numbers_keep_their_spelling() {
    for word in ["1.10", "007", "no", "0x1f", "1e3"] {
        let tasks =
            read("t.yaml", &format!("tasks:\n- {{id: {word}, title: é}}\n- {{title: b, needs: {word}}}\n- {word}\n"));

        assert_eq!((tasks[1].needs[0].as_str(), tasks[2].title.as_str()), (word, word));
    }
}

#[test]
fn text_that_yaml_would_drop_is_refused() {
    assert!(
        refusal("t.yaml", "tasks:\n- title: a\n  check: ! grep TODO a\n").starts_with("t.yaml:3: YAML takes the `!`")
    );
    assert!(
        refusal("t.yaml", "tasks:\n- é\n- Fix bug #12\n").starts_with("t.yaml:3: YAML takes the `#` after `Fix bug`")
    );

    let tasks = read("t.yaml", "tasks:\n- title: 'Fix #12' #1 of 2\n  check: |\n    ! grep a #1\n- Hello! # 2\n");
    assert_eq!((tasks[0].title.as_str(), tasks[0].check.as_deref()), ("Fix #12", Some("! grep a #1\n")));
}

#[test]
fn symbols_set_titles_apart_and_sentence_punctuation_does_not() {
    for (one, other) in
        [("Support C", "Support C++"), ("Support C#", "Support C++"), ("Add -v", "Add -V"), ("Parse <", "Parse >")]
    {
        assert_ne!(title_id(one), title_id(other));
    }
    assert_eq!(title_id("Add `upper`, in lower-case."), "add-upper-in-lower-case");
}

#[test]
fn an_accent_gives_the_same_id_however_it_is_saved() {
    for text in ["- [ ] Caf\u{e9} menu\n", "- [ ] Cafe\u{301} menu\n"] {
        assert_eq!(ids("t.md", text), ["caf\u{e9}-menu"]);
    }
}

#[test]
fn a_repeat_under_a_new_heading_does_not_take_the_first_ones_id() {
    let (parser, lexer) = ("## Parser\n### Last\n- [ ] Write tests\n", "## Lexer\n### Last\n- [ ] Write tests\n");

    let (above, below) = (ids("t.md", &[lexer, parser].concat()), ids("t.md", &[parser, lexer].concat()));

    assert_eq!(ids("t.md", parser), ["write-tests"]);
    assert!(!above.contains(&"write-tests".into()), "{above:?}");
    assert_eq!([&above[1], &above[0]], [&below[0], &below[1]]);
    assert_eq!(ids("t.yaml", "tasks: [Fix, Fix, Fix 2]"), ["fix", "fix--2", "fix-2"]);
}

#[test]
fn proposed_tasks_may_need_existing_ones_but_not_take_their_ids() {
    let existing = read("t.yaml", "tasks: [{title: Lex, milestone: front}, {title: Emit, needs: front}]");
    let proposed = |list: &str| tasks::proposed(&format!(r#"{{"tasks": [{list}]}}"#), &existing, &[]);

    assert_eq!(proposed(r#"{"title": "Lex", "needs": ["emit", "front"]}"#).unwrap()[0].id.as_str(), "lex--2");
    assert!(proposed(r#"{"title": "a", "id": "LEX"}"#).unwrap_err().cause.contains("an existing task has it too"));
    assert_eq!(
        proposed(r#"{"title": "a", "milestone": "front", "needs": ["emit"]}"#).unwrap_err().cause,
        "dependency cycle: a -> emit -> front -> a"
    );
    assert_eq!(proposed("\n\t{\"title\": \"a \\ud83c\\udf19\"}").unwrap()[0].title, "a 🌙");
    assert!(proposed("").unwrap_err().cause.contains("no task"));
}

#[test]
fn ids_with_a_history_are_not_proposed_again_and_count_towards_no_limit() {
    let former: Vec<TaskId> = (0..100_001).map(|number| TaskId::new(format!("step-{number}"))).collect();

    let proposed = tasks::proposed(r#"{"tasks": ["Step 7"]}"#, &[], &former.iter().collect::<Vec<_>>());

    assert_eq!(proposed.unwrap()[0].id.as_str(), "step-7--2");
}

fn git_accepts(name: &str) -> bool {
    Command::new("git").args(["check-ref-format", &format!("refs/heads/nightloop/{name}")]).status().unwrap().success()
}

fn pieces(of: &'static [&'static str]) -> impl Strategy<Value = String> {
    vec(prop::sample::select(of), 0..30).prop_map(|pieces| pieces.concat())
}

/// Heading, title and description, from so few choices that they often repeat.
fn similar_tasks() -> impl Strategy<Value = Vec<(u8, &'static str, u8)>> {
    vec((0..3u8, prop::sample::select(&["Fix", "Fix 2", "Fix C", "Fix C++", "Fix C#"][..]), 0..2u8), 1..8)
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_id_passes_to_a_different_task_when_lines_are_added_and_moved(
        (before, after) in (similar_tasks(), similar_tasks())
            .prop_flat_map(|(old, new)| (Just(old.clone()), Just([old, new].concat()).prop_shuffle()))
    ) {
        let owners = |list: &[(u8, &'static str, u8)]| -> HashMap<_, _> {
            let text = list.iter().map(|(part, title, note)| format!("# {part}\n- [ ] {title}\n\n  {note}\n"));
            ids("t.md", &text.collect::<Vec<_>>().concat()).into_iter().zip(list.to_vec()).collect()
        };
        let (old, new) = (owners(&before), owners(&after));
        prop_assert_eq!(new.len(), after.len());
        for (id, task) in &new {
            prop_assert_eq!(old.get(id).unwrap_or(task), task, "{}", id);
        }
    }

    #[test]
    fn any_text_gives_usable_tasks_or_an_error_with_a_line(
        markdown in pieces(&["\n- [ ] a", "\n- [x] é", "\n  ", "\n", "- ", "[ ] ", "id: ", "needs: ", "a", "```", "<!--", "-->", "# ", "> ", "\t", "*", "1. ", "\r"]),
        yaml in pieces(&["\n- a", "\n- title: é", "\n  id: ", "\n  needs: ", "a", "1.0", "[", "]", "{", "}", ", ", "&x ", "*x", "! ", " #1", "'", "|\n    "]),
    ) {
        for (file, text) in [("t.md", markdown), ("t.yaml", format!("tasks:{yaml}"))] {
            match tasks::parse(file, &text) {
                Ok(tasks) => prop_assert!(tasks.iter().all(|task| !task.title.is_empty() && name_problem(task.id.as_str()).is_none())),
                Err(error) => {
                    let line: usize = error.message.split(':').nth(1).unwrap().parse().unwrap();
                    prop_assert!(line <= text.split(['\n', '\r']).count() + 1 && !error.hint.is_empty());
                }
            }
        }
    }

    #[test]
    fn any_title_is_read_back_from_either_format(written in vec("[!-~é漢]{1,8}( [!-~é漢]{1,8}){0,3}", 1..5)) {
        let checklist = written.iter().map(|title| format!("- [ ] {title}\n")).collect::<Vec<_>>().concat();
        let tasks = read("t.yaml", &format!("tasks: {}", serde_json::json!(written)));
        prop_assert_eq!(&tasks, &read("t.md", &checklist));
        prop_assert_eq!(tasks.into_iter().map(|task| task.title).collect::<Vec<_>>(), written);
    }

    #[test]
    fn a_name_is_refused_if_git_would_refuse_it(name in r"(a|a|é|\.|\.lock|@|\{|~|\*|\\| |\x7f|#){1,5}") {
        prop_assert_eq!(name_problem(&name).is_none(), git_accepts(&name));
    }

    #[test]
    fn every_title_gives_a_name_that_git_accepts(title in r"\PC{0,90}") {
        for name in [slug(&title), title_id(&title)] {
            prop_assert!(name_problem(&name).is_none() && git_accepts(&name), "{}", name);
        }
    }

    #[test]
    fn sorting_gives_every_task_after_its_needs_or_a_real_cycle(
        needs in (1..9usize).prop_flat_map(|count| vec(prop_oneof![Just(vec![]), vec(0..count, 1..3)], count))
    ) {
        match graph::sorted(&needs) {
            Ok(order) => {
                let at = |task: usize| order.iter().position(|&other| other == task).unwrap();
                prop_assert_eq!(order.len(), needs.len());
                prop_assert!((0..needs.len()).all(|task| needs[task].iter().all(|&need| at(need) < at(task))));
            }
            Err(cycle) => {
                prop_assert!(!cycle.is_empty());
                prop_assert!(cycle.iter().zip(cycle.iter().cycle().skip(1)).all(|(&task, next)| needs[task].contains(next)));
            }
        }
    }
}
