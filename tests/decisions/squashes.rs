//! Telling from content that the source has taken a commit. A wrong yes drops work, so most cases here are a no.

use nightloop::model::promotion::{Edits, Sides};

/// Files as `name: its lines`, such as `f: a b; g: c`.
fn files(tree: &str) -> impl Iterator<Item = (&str, String)> {
    tree.split(';').filter_map(|file| file.split_once(':')).map(|(name, lines)| (name.trim(), lines.replace(' ', "\n")))
}

fn edits(before: &str, after: &str) -> Edits {
    let mut edits = Edits::default();
    for (path, text) in files(after) {
        let old = files(before).find(|(name, _)| *name == path).map(|(_, old)| old);
        if old.as_ref() != Some(&text) {
            edits.note(path, old.as_deref(), &text);
        }
    }
    edits
}

/// `base` is the tree at the fork and after each commit. `merged` is the files that a merge leaves in conflict.
fn promoted(base: &[&str], source: &str, merged: &str) -> Vec<bool> {
    let mut sides = Sides::new(edits(base[0], base[base.len() - 1]), edits(base[0], source));
    for (path, text) in files(merged) {
        sides.note_conflict(path, &text.replace('<', "<<<<<<<").replace('>', ">>>>>>>"));
    }
    let commits: Vec<Edits> = base.windows(2).map(|pair| edits(pair[0], pair[1])).collect();
    sides.promoted(&commits, &vec![false; commits.len()])
}

#[test]
fn it_takes_four_lines_in_five_or_half_where_the_sides_conflict() {
    for (commit, source, merged, is_promoted) in [
        ("f: a b c d e", "f: a b c d", "", true),
        ("f: a b c d", "f: a b c", "", false),
        ("f: a b c d e f", "f: a b c X", "f: < d e f X >", true),
        ("f: a b c d e f g", "f: a b c X", "f: < d e f g X >", false),
        ("f: a b c", "f: a b X", "f: < c X >", false),
        ("f: a b c d", "f: a b c; g: X", "g: < X >", false),
    ] {
        assert_eq!(promoted(&["f:", commit], source, merged), [is_promoted], "{commit}");
    }
}

#[test]
fn lines_that_say_nothing_are_no_evidence() {
    assert_eq!(promoted(&["f:", "f: { ( [ ] ) }"], "f: { ( [ ] ) } X", ""), [false]);
}

#[test]
fn a_file_that_the_source_never_touched_shows_that_it_lacks_the_commit() {
    let commit = "f: a b c d e; g: x";
    assert_eq!(promoted(&["", commit], "f: a b c d e", ""), [false]);
    assert_eq!(promoted(&["", commit, "f: a b c d e"], "f: a b c d e", ""), [true, false], "later work took it away");
}

#[test]
fn a_commit_that_only_removes_lines_counts_if_the_source_just_removed_them_too() {
    assert_eq!(promoted(&["f: a b", "f: b"], "f: b", ""), [true]);
    assert_eq!(promoted(&["f: a b", "f: b"], "f: X b", "f: < X > b"), [false]);
}

#[test]
fn a_last_commit_that_review_rewrote_counts_only_if_the_source_made_all_its_new_files() {
    let last = |fork: &str, source: &str| {
        let [first, second] = [format!("f: a b c{fork}"), "f: a b c; g: x".into()];
        promoted(&[&format!("f:{fork}"), &first, &second], source, "g: < x Y >")[1]
    };
    assert!(last("", "f: a b c; g: Y"));
    assert!(!last("", "f:; g: Y"), "there is no sign of a squash");
    assert!(!last("; g:", "f: a b c; g: Y"), "two people often edit the same old file");
}

#[test]
fn an_earlier_commit_was_rewritten_only_if_all_that_is_missing_of_it_is_in_dispute() {
    let first = |source, merged| promoted(&["f:; g:", "f: a b; g:", "f: a b; g: x y z"], source, merged)[0];
    assert!(first("f: Y; g: x y z", "f: < a b Y >"));
    assert!(!first("f: Y; g: x y z", "f: a < b Y >"));
    assert!(!first("f: Y; g: x y z", "f: < b Y > a"));
    assert!(!first("f: Y; g: x y z", "f: Y < a b >"), "the source has nothing of its own there");
    assert!(!first("f: a; g: x y z", "f: < a b >"), "nor is a line of the base's its own");
}
