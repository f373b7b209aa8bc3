//! Names, lengths of time, and text from people and agents.

use jiff::tz::TimeZone;
use nightloop::model::calendar::{duration, missed, spoken, time_of_day};
use nightloop::model::ids::{CommitId, digest, name_problem, slug, title_id};
use nightloop::model::text::{comma_separated, excerpt, fenced, listing, one_line, plain, suggest};

use crate::{at, words};

#[test]
fn a_name_is_refused_if_a_branch_or_a_command_line_could_not_take_it() {
    for name in [
        "",
        "a b",
        "a\u{7f}",
        "a\u{202e}",
        "a/b",
        "a..b",
        "a@{b",
        ".a",
        "-a",
        "a.",
        "a.lock",
        &"x".repeat(201),
        &"é".repeat(101),
    ] {
        assert!(name_problem(name).is_some(), "{name:?}");
    }
    for name in ["a", "1.2", "größe_2", &"x".repeat(200)] {
        assert_eq!(name_problem(name), None);
    }
}

/// A store and the trailers know tasks by these, so a change here would have finished tasks done again.
#[test]
fn the_id_that_a_title_gives_never_changes() {
    let with_digest = |opening: &str, parts: &str| format!("{opening}-{}", &digest(words(parts))[..6]);
    assert_eq!(title_id("Don't re-read the `config` (again)!"), "don-t-re-read-the-config-again");
    assert_eq!(title_id("Support C++"), with_digest("support-c", "support C++"));
    assert_eq!(title_id("Add -V"), with_digest("add-v", "add -V"));
    assert_eq!(title_id("Allow ? Here"), with_digest("allow-here", "allow ? here"));
    assert_eq!(title_id("???"), with_digest("task", "???"));
    assert_eq!(slug(&"x".repeat(40)), "x".repeat(40));
    assert_eq!(slug(&"x".repeat(41)), with_digest(&"x".repeat(33), &"x".repeat(41)));
    // From `printf '\1\0\0\0\0\0\0\0a' | sha256sum`.
    assert!(digest(["a"]).starts_with("ae6121c88ba5"));
    assert_eq!(CommitId::new("0123456789abcdef").short(), "0123456789");
}

#[test]
fn nothing_that_is_shown_can_move_the_cursor_or_reorder_the_line() {
    assert_eq!(plain("\u{1b}[31ma\u{7}\tb\r\nc\rd\u{202e}e"), "a\tb\nc\nde");
    assert_eq!((one_line(" é\n é ", 3), one_line("é é é", 3)), ("é é".into(), "é é…".into()));
}

#[test]
fn an_excerpt_is_the_first_quarter_and_the_end() {
    assert_eq!(excerpt("0123456789abcdefghij\n", 20), "0123456789abcdefghij");
    assert_eq!(excerpt("0123456789abcdefghij", 12), "012\n[… cut …]\nbcdefghij");
    assert_eq!(excerpt(&"é".repeat(10), 12), "é\n[… cut …]\néééé");
}

#[test]
fn a_list_shows_twenty_and_counts_the_rest() {
    let last_line = |count| listing(&vec!["item".into(); count]).lines().last().unwrap().to_owned();
    assert_eq!([20, 21, 25].map(last_line), ["item", "and 1 more", "and 5 more"]);
}

#[test]
fn commas_inside_braces_and_brackets_do_not_split() {
    assert_eq!(comma_separated("`src/{a,b}`, Bash(a,b),, c"), ["src/{a,b}", "Bash(a,b)", "c"]);
}

#[test]
fn text_cannot_close_its_own_code_block() {
    assert_eq!(fenced("plain text\n"), "```\nplain text\n```");
    assert_eq!(fenced("a ```` b"), "`````\na ```` b\n`````");
}

#[test]
fn a_slip_gets_the_nearest_word_and_anything_else_gets_none() {
    let hint = |typed| suggest(typed, ["worker", "workers", "gates"], "see the manual");
    assert_eq!(["Wrokers", "budget"].map(hint), ["did you mean `workers`?", "see the manual"]);
}

#[test]
fn a_length_of_time_is_above_zero_and_within_a_year() {
    let seconds = |text| duration(text).map(|duration| duration.as_secs());
    assert_eq!(
        [" 1H30m", "365d", "365d 1s", "0s", "-1s"].map(seconds),
        [Some(5400), Some(31_536_000), None, None, None]
    );
}

#[test]
fn a_length_of_time_is_told_no_more_exactly_than_its_size_calls_for() {
    let told = [-1.0, 3.24, 59.9, 59.96, 90.4, 3599.0, 3629.0, 3931.0].map(spoken);
    assert_eq!(told, ["0s", "3.2s", "59.9s", "1m", "1m 30s", "59m 59s", "1h", "1h 6m"]);
}

#[test]
fn a_run_that_began_or_was_scheduled_on_the_very_second_is_not_missed() {
    let is_missed = |installed, busy_until| {
        missed(time_of_day("00:01").unwrap(), at(installed), Some(at(busy_until)), at(3600), &TimeZone::UTC).is_some()
    };
    assert_eq!([is_missed(59, 59), is_missed(60, 59), is_missed(59, 60)], [true, false, false]);
}
