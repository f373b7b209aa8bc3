//! Intents jotted down with no checkboxes: one for each list item, or else each paragraph, or else each line.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::lines::Lines;
use super::{Draft, PAST_THE_LIMIT};

pub fn read(text: &str) -> Vec<Draft> {
    let (mut items, mut paragraphs, mut reached) = (Vec::new(), Vec::new(), 0);
    for (event, span) in Parser::new_ext(text, Options::empty()).into_offset_iter() {
        match event {
            _ if span.start < reached => {}
            Event::Start(Tag::Item) => {
                reached = span.end;
                let written = text[span.clone()].trim_start();
                let after_bullet = written.trim_start_matches(|c: char| !c.is_whitespace());
                items.push(span.end - after_bullet.len()..span.end);
            }
            Event::Start(Tag::Paragraph) => paragraphs.push(span),
            _ => {}
        }
    }
    let mut lines = Lines::new(text);
    let mut whole = |span: &Range<usize>| (lines.at(span.start), text[span.clone()].trim());
    let intents: Vec<(u64, &str)> = match &paragraphs[..] {
        _ if !items.is_empty() => items.iter().map(whole).collect(),
        [only] => {
            let (first, paragraph) = whole(only);
            (first..).zip(paragraph.lines()).collect()
        }
        _ => paragraphs.iter().map(whole).collect(),
    };
    let draft = |(line, intent): (u64, &str)| {
        let starts_block = |line: &str| line.trim().is_empty() || line.trim_start().starts_with(['-', '*', '+']);
        let opening = intent.split_inclusive('\n').enumerate().take_while(|(at, line)| *at == 0 || !starts_block(line));
        let (title, rest) = intent.split_at(opening.map(|(_, line)| line.len()).sum());
        let mut draft = Draft::new(title, line);
        draft.describe("", &textwrap::dedent(rest));
        draft
    };
    intents.into_iter().filter(|(_, intent)| !intent.is_empty()).take(PAST_THE_LIMIT).map(draft).collect()
}
