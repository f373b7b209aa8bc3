//! Files at the readers' limits. scripts/limits tries the same at full size, with a cap on memory.

use crate::common::assert_has;
use crate::{read, refusal};

#[test]
fn nesting_and_aliases_are_bounded() {
    let bomb: Vec<String> = (1..30).map(|at| format!("  k{at}: &a{at} [*a{0}, *a{0}, *a{0}]\n", at - 1)).collect();
    assert_has(refusal("t.yaml", &format!("tasks:\n- completed: &a0 no\n{}", bomb.concat())), "expand too far");
    assert_has(refusal("t.json", &format!("{{\"a\": {}{}}}", "[".repeat(9999), "]".repeat(9999))), "too deeply");
    assert_has(refusal("t.md", &format!("a\n\n{}[ ] b", "- ".repeat(65))), "t.md:3: this list is nested too deeply");
    assert_eq!(read("t.md", &format!("{}[ ] b", "- ".repeat(64))).len(), 1);
}

#[test]
fn many_tasks_may_share_one_anchor() {
    let rest: String = (0..300).map(|at| format!("- {{title: t{at}, check: *make}}\n")).collect();

    let tasks = read("t.yaml", &format!("tasks:\n- {{title: a, check: &make make test}}\n{rest}"));

    assert_eq!(tasks[300].check.as_deref(), Some("make test"));
}

#[test]
fn a_long_list_may_be_commented_out() {
    let old = "# - title: old\n".repeat(1500);
    for entry in ["title: b", "{title: b, completed: false}"] {
        assert_eq!(read("t.yaml", &format!("tasks:\n{old}- title: a\n  description:\n{old}- {entry}\n")).len(), 2);
    }
    assert_has(refusal("t.yaml", &format!("tasks:\n{old}- Fix bug #12\n")), "t.yaml:1502: YAML takes the `#`");
}

#[test]
fn a_check_that_bash_could_not_be_given_is_refused_before_the_run() {
    assert_has(refusal("t.yaml", "tasks:\n- {title: a, check: \"b\\0\"}"), "t.yaml:2: this task's `check` has a NUL");
    assert_has(refusal("t.md", &format!("- [ ] a\n  - check: {}", "b".repeat(1 << 17))), "longer than 100 KiB");
}

#[test]
fn a_scope_that_is_too_much_as_a_whole_is_refused_before_the_run() {
    let scoped = |count| format!("- [ ] a\n  - scope: {}", "d/*x*/**/y?.c, ".repeat(count));

    assert_eq!(read("t.md", &scoped(200))[0].scope.len(), 200);
    assert_has(refusal("t.md", &scoped(30_000)), "t.md:2: this task's `scope` is longer than 16 KiB");
}

#[test]
fn nested_values_are_indented_for_the_agent_only_so_far() {
    let described = |notes: &str| {
        read("prd.json", &format!(r#"{{"userStories": [{{"title": "a", "notes": {notes}}}]}}"#)).remove(0).description
    };

    assert_eq!(described(r#"["b\nc", {"d": [1, 2], "e": null}]"#), "notes:\n- b\n  c\n- d: - 1\n    - 2\n  e:");
    assert!(described(&format!("{}{}0{}", "[".repeat(60), "0,".repeat(999), "]".repeat(60))).len() < 25_000);
}
