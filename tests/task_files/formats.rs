//! What each format's reader keeps, and several files as one list.

use std::path::Path;

use nightloop::error::Error;
use nightloop::model::stage::Duty;
use nightloop::model::task::{Mark, Task};
use nightloop::tasks::{self, Source};

use crate::common::assert_has;
use crate::{ids, read, refusal};

pub const SPEC_KIT: &str = include_str!("samples/spec-kit.md");
pub const TASK_MASTER: &str = include_str!("samples/task-master.json");
pub const RALPH: &str = include_str!("samples/prd.json");
pub const RALPHY: &str = include_str!("samples/ralphy.yaml");
pub const RALPHEX: &str = include_str!("samples/ralphex.md");
pub const BEADS: &str = include_str!("samples/beads.jsonl");
pub const NATIVE: &str = include_str!("samples/native.yaml");
pub const CHECKLIST: &str = include_str!("samples/checklist.md");
pub const ALL: [(&str, &str); 8] = [
    ("tasks.md", SPEC_KIT),
    ("tasks.json", TASK_MASTER),
    ("prd.json", RALPH),
    ("ralphy.yaml", RALPHY),
    ("plan.md", RALPHEX),
    ("issues.jsonl", BEADS),
    ("tasks.yaml", NATIVE),
    ("TODO.md", CHECKLIST),
];

/// Each task as its id, `x` if it is done or `-` if it is skipped, and its needs after `<`.
fn outline(tasks: &[Task]) -> Vec<String> {
    let line = |task: &Task| {
        let mark = match task.mark {
            Mark::Open => "",
            Mark::Done => " x",
            Mark::Skipped => " -",
        };
        task.needs.iter().fold(format!("{}{mark}", task.id), |line, need| format!("{line} <{need}"))
    };
    tasks.iter().map(line).collect()
}

fn together(files: &[(&str, &str)]) -> Result<Vec<Task>, String> {
    let sources: Vec<Source> = files.iter().map(|(name, text)| Source::new(*name, *text)).collect();
    tasks::read(&sources).map_err(Error::from).map_err(|error| format!("{error}; {}", error.hint))
}

#[test]
fn spec_kit_phases_and_unmarked_tasks_go_in_order() {
    let tasks = read("tasks.md", SPEC_KIT);

    assert_eq!(
        outline(&tasks),
        [
            "T001 x",
            "T002",
            "T003",
            "T004 -",
            "T005 x",
            "T005a <T002 <T003",
            "T006 -",
            "T007 <phase-1 <phase-2",
            "T008 <T007 <phase-1 <phase-2",
            "T009 <T008 <phase-1 <phase-2"
        ]
    );
    assert_eq!(
        (&*tasks[2].title, &*tasks[2].description),
        ("Add the formatter, with its settings", "- [ ] pick a width")
    );
    assert_eq!(tasks[2].milestone.as_deref(), Some("phase-1"));
    assert_has(&tasks[2].context, "**Purpose**: make room for dates");
    assert!(!tasks[2].context.contains("T002") && !tasks[7].context.contains("make room"));
}

#[test]
fn a_number_used_twice_is_told_apart_by_title() {
    let (one, other) = ("- [ ] T001 Lex\n", "- [ ] T001 Emit\n");
    let (forward, backward) = (ids("t.md", &[one, other].concat()), ids("t.md", &[other, one].concat()));

    assert!(forward[0].starts_with("T001--") && forward[0] != forward[1]);
    assert_eq!([&forward[0], &forward[1]], [&backward[1], &backward[0]]);
}

#[test]
fn two_wide_parallel_steps_make_few_needs_and_stay_in_order() {
    let step = |from: u32| (from..from + 200).map(|at| format!("- [ ] T{at} [P] a\n")).collect::<Vec<_>>().concat();
    let tasks = read("t.md", &format!("# Tests\n{}# Code\n{}", step(0), step(200)));

    assert_eq!(tasks[200].needs.len(), 200);
    assert!(tasks[201..].iter().all(|task| task.needs == [tasks[200].id.clone()]));
}

#[test]
fn task_master_keeps_states_priorities_and_subtasks() {
    let tasks = read("tasks.json", TASK_MASTER);

    assert_eq!(outline(&tasks), ["1 x <99", "2 <1", "3 -", "4 -", "5 <2"]);
    assert_eq!(tasks[0].title, "Create the crate 🌙");
    assert_eq!([1, 2, 4].map(|at| tasks[at].priority), [Some(1), Some(2), Some(3)]);
    assert_eq!((&tasks[1].accept[..], &tasks[1].check), (&["cargo test weeks".to_owned()][..], &None));
    assert_eq!(
        tasks[1].description,
        "Weeks start on Monday.\n\nUse the ISO rules.\n\nSubtasks:\n- [x] 1. Lex\n- [ ] 1.5. Check ranges\n  Week 53 is rare.\n  After: 1"
    );
    assert_has(refusal("t.json", &TASK_MASTER.replace("[2]", "[7]")), "t.json:32: `5` needs `7`");
}

#[test]
fn a_task_master_tag_is_named_unless_one_is_plainly_meant() {
    assert_eq!(read("tasks.json#spike", TASK_MASTER)[0].title, "Try it");
    assert_has(refusal("tasks.json#spik", TASK_MASTER), "did you mean `spike`");
    assert_has(refusal("tasks.json", &TASK_MASTER.replace("master", "main")), "the tags are: spike, main");
    assert_eq!(ids("t.json", r#"{"master": {"tasks": []}, "a": {"tasks": [{"id": 4, "title": "b"}]}}"#), ["4"]);
    assert_eq!(outline(&read("t.json", r#"{"tasks": [{"id": 4, "title": "b", "status": "done"}]}"#)), ["4 x"]);
}

#[test]
fn ralph_stories_build_on_lower_priorities_unless_they_say_what_they_need() {
    let tasks = read("prd.json", RALPH);

    assert_eq!(outline(&tasks), ["US-004 <US-001", "US-001", "US-002 x", "US-007 <US-001"]);
    assert_eq!(tasks[3].accept, ["2027-W01 parses", "Typecheck passes"]);
    assert_eq!(tasks[3].description, "As a user, I type weeks.\n\nnotes: See the standard.");
    assert_eq!(tasks[3].context, "A calendar for the terminal.");
    let squeezed = RALPH.replacen(r#""priority": 3,"#, r#""priority": 3.5,"#, 1);
    assert_eq!(outline(&read("prd.json", &squeezed))[0], "US-004 <US-007");
    let dialect = RALPH.replace(r#""notes": "See the standard.""#, r#""dependsOn": ["US-004"]"#);
    assert_eq!(outline(&read("prd.json", &dialect)), ["US-004", "US-001", "US-002 x", "US-007 <US-004"]);
    assert_eq!(ids("prd.json", r#"[{"description": "Log in", "steps": ["open"], "passes": false}]"#), ["log-in"]);
}

#[test]
fn ralphy_groups_go_lowest_first_and_its_commands_are_only_text() {
    let tasks = read("tasks.yaml", RALPHY);

    assert_eq!(
        outline(&tasks),
        [
            "create-the-crate",
            "print-weeks <group-1",
            &format!("{} x", tasks[2].id),
            "parse-weeks <create-the-crate",
            "release <group-2"
        ]
    );
    assert_eq!(tasks[2].title, "Fix bug #12");
    assert_eq!(tasks[3].accept, ["2027-W01 parses", "Verify: command: cargo test; expect: ok"]);
    assert_eq!((&*tasks[3].description, &tasks[3].check), ("owner: core\n\n# Why\nWeeks start on Monday.", &None));
}

#[test]
fn a_foreign_key_in_a_native_file_is_a_slip() {
    let text = "tasks:\n- {title: a, completed: true}\n- {title: b, check: make}\n";
    assert_has(refusal("t.yaml", text), "t.yaml:2: unknown key `completed`");
}

#[test]
fn ralphex_sections_are_tasks_whose_ids_outlive_renumbering() {
    let tasks = read("plan.md", RALPHEX);
    let third = tasks[2].id.to_string();

    assert_eq!(
        outline(&tasks),
        ["create-the-crate", "add-a-licence x", &format!("{third} <create-the-crate"), &format!("think <{third}")]
    );
    assert_eq!(tasks[2].description, "Weeks start on Monday.\n\n#### Steps\n\n- [ ] lex\n- [-] guess");
    assert_has(&tasks[2].context, "A calendar for the terminal.");
    assert_eq!(ids("plan.md", &RALPHEX.replace("Task 1", "Task 7")), ids("plan.md", RALPHEX));
    assert_eq!(ids("t.md", "- [ ] a\n\n### Iteration 1: notes\n\nIt went well.\n"), ["a"]);
    assert_eq!(read("t.md", "### Task 1: a\n- [x] b\n\n<details>\n- [ ] c\n</details>\n")[0].mark, Mark::Open);
}

#[test]
fn beads_epics_are_milestones_and_other_children_are_steps() {
    let tasks = read("issues.jsonl", BEADS);

    assert_eq!(outline(&tasks), ["d-a.1 <d-c", "d-b <d-a <d-a.1", "d-c", "d-d x", "d-e -"]);
    assert_eq!((tasks[0].milestone.as_deref(), tasks[0].priority), (Some("d-a"), Some(0)));
    assert_eq!(
        (&*tasks[0].description, &*tasks[0].context),
        ("Subtasks:\n- [ ] Lex\n  Digits first.", "All about input.")
    );
    assert_eq!(tasks[0].accept, ["2027-W01 parses"]);

    let deferred = BEADS.replacen(r#""status":"open""#, r#""status":"deferred""#, 1);
    assert_eq!(outline(&read("i.jsonl", &deferred)), ["d-a.1 -", "d-b <d-a <d-a.1", "d-c", "d-d x", "d-e -", "d-a -"]);
    assert_has(refusal("i.jsonl", &BEADS.replace("\"Gone\",", "\"Gone\"")), "i.jsonl:9: this is not valid JSON");
    let circle = r#"{"id":"a","title":"a","dependencies":[{"depends_on_id":"a","type":"parent-child"}]}"#;
    assert_has(refusal("i.jsonl", circle), "go round in a circle");
}

#[test]
fn the_format_is_told_from_the_content() {
    for (name, text) in ALL {
        assert_eq!(read("plan.txt", text), read(name, text), "{name}");
    }
    assert_has(refusal("p.json", r#"{"name": "app"}"#), "p.json:1: this file fits no task format: looked for");
    assert_has(refusal("README.md", "# App\n\nProse.\n"), "there is no task in this file: looked for");
    assert_has(refusal("prd.json", r#"{"userStories": []}"#), "no task in this Ralph file");
    assert_has(refusal("prd.json", &RALPH.replace("false\n", "false,\n")), "prd.json:10: this is not valid JSON");
    assert_has(refusal("prd.json", &format!("// Ours\n{RALPH}")), "JSON has no comments");
    assert_has(refusal("prd.json", &RALPH.replacen('{', "{ // Ours", 1)), "JSON has no comments");
    assert_has(refusal("prd.json", &format!("```json\n{RALPH}```")), "prd.json:1: this line is a Markdown code fence");
}

#[test]
fn files_of_one_format_keep_their_numbers_apart() {
    let (auth, pay) = ("specs/001-auth/tasks.md", "specs/002-pay/tasks.md");
    let feature = "## Phase 1\n- [ ] T001 a\n## Phase 2\n- [ ] T002 b\n  - needs: T001\n";
    let extra = "tasks: [{title: Ship, needs: [002-pay.phase-2, 001-auth.T002]}]";

    let tasks = together(&[(auth, feature), (pay, feature), ("t.yaml", extra)]).unwrap();

    assert_eq!(outline(&tasks)[2..4], ["002-pay.T001", "002-pay.T002 <002-pay.T001 <002-pay.phase-1"]);
    assert_eq!(tasks[2].file.as_deref(), Some(pay));
    assert_eq!(together(&[(pay, feature), (auth, feature)]).unwrap()[0], tasks[2]);
    assert_eq!(
        together(&[(auth, feature), (pay, feature), ("t.yaml", "tasks:\n- {title: a, needs: T001}")]).unwrap_err(),
        "t.yaml:2: `a` needs `T001`, and no task has that id; say which file's is meant: 001-auth.T001 or 002-pay.T001"
    );
}

#[test]
fn a_mistake_across_files_names_the_file_and_line() {
    let first = ("a.yaml", "tasks:\n- {id: x, title: a, needs: b}\n");

    assert_has(
        together(&[first, ("b.md", "\n- [ ] b\n  - id: X\n")]).unwrap_err(),
        "b.md:3: the id `X` is repeated: a.yaml:2",
    );
    assert_has(together(&[first, ("b.md", "- [ ] b\n  - needs: x\n")]).unwrap_err(), "dependency cycle: x -> b -> x");
    assert_has(together(&[first, ("b.md", "Prose.\n")]).unwrap_err(), "b.md:1: there is no task");
    assert_has(together(&[first, first]).unwrap_err(), "names this file twice");
    let repeated = together(&[("a.md", "- [ ] Fix\n"), ("b.md", "- [ ] Fix\n")]).unwrap();
    assert!(repeated.iter().all(|task| task.id.as_str().starts_with("fix--")) && repeated[0].id != repeated[1].id);
}

#[test]
fn intents_are_items_or_else_paragraphs_or_else_lines() {
    let titles = |text: &str| {
        let sources = [Source::new("t.yaml", "tasks: []"), Source { intents: true, ..Source::new("ideas.md", text) }];
        let tasks = tasks::read(&sources).map_err(|fault| fault.mistake.cause)?;
        assert!(tasks.iter().all(|task| task.duty == Duty::Plan));
        Ok::<_, String>(tasks.iter().map(|task| format!("{}|{}", task.title, task.description)).collect::<Vec<_>>())
    };

    assert_eq!(
        titles("# Ideas\nSome:\n\n- Dark\n  mode\n  - at night\n1. Export\n").unwrap(),
        ["Dark mode|- at night", "Export|"]
    );
    assert_eq!(titles("# Ideas\n\nDark\nmode\n\nExport\n").unwrap(), ["Dark mode|", "Export|"]);
    assert_eq!(titles("Dark mode\nExport\n").unwrap(), ["Dark mode|", "Export|"]);
    assert_eq!(titles("- [ ] Dark mode\n- a note\n").unwrap(), ["Dark mode|"]);
    assert_has(titles("").unwrap_err(), "there is no task");
}

#[test]
#[ignore = "needs ../shared/task-files"]
fn public_files_have_their_known_counts_and_can_be_ticked_and_added_to() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/task-files");
    let sources = std::fs::read_to_string(folder.join("SOURCES.tsv")).unwrap();
    assert!(sources.lines().count() > 14);
    for row in sources.lines().skip(1) {
        let cells: Vec<&str> = row.split('\t').collect();
        let (name, text) = (cells[0], std::fs::read_to_string(folder.join(cells[0])).unwrap());
        let count = |text: &str, mark| read(name, text).iter().filter(|task| task.mark == mark).count().to_string();

        assert_eq!([Mark::Open, Mark::Done].map(|mark| count(&text, mark)), cells[6..8], "{name}");
        let windows = format!("\u{feff}{}", text.lines().collect::<Vec<_>>().join("\r\n"));
        assert_eq!(read(name, &windows), read(name, &text), "{name}");
        assert_eq!(count(&crate::writing::ticked(name, &windows, &ids(name, &text)), Mark::Done), cells[5], "{name}");
        let longer = crate::writing::added(name, &windows, r#"[{"title": "One more"}]"#).unwrap();
        assert_eq!(count(&longer, Mark::Open), (cells[6].parse::<u32>().unwrap() + 1).to_string(), "{name}");
    }
}

#[test]
fn numbers_that_differ_only_in_case_give_ids_that_differ_in_more() {
    let ids = crate::ids("prd.json", r#"{"userStories": [{"id": "a", "title": "t"}, {"id": "A", "title": "t"}]}"#);

    assert!(!ids[0].eq_ignore_ascii_case(&ids[1]), "{ids:?}");
}
