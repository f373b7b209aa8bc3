//! Keeps text from people and agents harmless and short wherever it is shown.

use std::borrow::Cow;

use regex::Regex;

/// For a pattern that is written in the program.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is part of the program")
}

/// Without colour codes, and with nothing that could move a terminal's cursor or reorder its text.
pub fn plain(text: &str) -> String {
    let unsafe_char = |c: char| (c.is_control() && c != '\n' && c != '\t') || reorders(c);
    console::strip_ansi_codes(text).replace("\r\n", "\n").replace('\r', "\n").replace(unsafe_char, "")
}

/// Whether `c` changes the direction in which the text after it is shown.
pub fn reorders(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn one_line(text: &str, max_chars: usize) -> String {
    let line = plain(text).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// At most about `max` bytes: the opening quarter, where compilers put the first error, and the
/// end, where test runners sum up.
pub fn excerpt(text: &str, max: usize) -> String {
    let text = text.trim_end();
    if text.len() <= max {
        return plain(text);
    }
    let head = &text[..text.floor_char_boundary(max / 4)];
    let tail = &text[text.ceil_char_boundary(text.len() - max * 3 / 4)..];
    plain(&format!("{head}\n[… cut …]\n{tail}"))
}

/// The first twenty items, one a line, and how many more there are.
pub fn listing(items: &[String]) -> String {
    const SHOWN: usize = 20;
    let more = items.len().checked_sub(SHOWN).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    items.iter().take(SHOWN).map(|item| one_line(item, 400)).chain(more).collect::<Vec<_>>().join("\n")
}

/// Splits at commas, but not at those inside a pattern's braces or a rule's brackets.
pub fn comma_separated(line: &str) -> Vec<String> {
    let mut depth = 0;
    let parts = line.split(|c: char| {
        depth += i32::from(matches!(c, '{' | '(')) - i32::from(matches!(c, '}' | ')'));
        c == ',' && depth == 0
    });
    parts.map(|item| item.trim().trim_matches('`').to_owned()).filter(|item| !item.is_empty()).collect()
}

/// A code block that `text` cannot end early.
pub fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// Quoted, if need be, so that a hint can be pasted into a shell.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}

/// The known word that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = one_line(typed, 200).to_lowercase();
    let scored = known.into_iter().map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}

/// "did you mean …?", or `otherwise` when nothing is near.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    nearest(typed, known).map_or_else(|| otherwise.to_owned(), |word| format!("did you mean `{word}`?"))
}
