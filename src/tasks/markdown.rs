//! What the Markdown formats share.

use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Tag};
use regex::Regex;

use super::draft::Section;
use crate::model::task::Mark;
use crate::model::text::{pattern, plain};

/// The pattern for what stands between a checkbox's brackets.
pub const IN_BOX: &str = r" *([xX✓✔~/>!?-]?) *";

static BOX_AGAINST_BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([ \t]*[-*+])(\[[ xX]\] )"));

/// Lists are pasted from terminals and web pages, and typed in haste. Each line stays where it is.
pub fn cleaned(text: &str) -> String {
    BOX_AGAINST_BULLET.replace_all(&plain(text).replace('\u{a0}', " "), "$1 $2").into_owned()
}

pub fn mark(in_box: &str) -> Mark {
    match in_box {
        "x" | "X" | "✓" | "✔" => Mark::Done,
        "~" | "-" => Mark::Skipped,
        _ => Mark::Open,
    }
}

/// Whether an event opens code or a comment, in which a box is only an example.
pub fn is_quoted(event: &Event, written: &str) -> bool {
    match event {
        // A fence that is never closed takes the rest of the file, which nobody means.
        Event::Start(Tag::CodeBlock(kind)) => !kind.is_fenced() || written.trim_end().ends_with(['`', '~']),
        Event::Start(Tag::HtmlBlock) => written.contains("<!--"),
        Event::InlineHtml(_) | Event::Code(_) => true,
        _ => false,
    }
}

/// Tells whether offsets, asked for in order, lie in any of `spans`, which are in order too.
pub fn inside(spans: &[Range<usize>]) -> impl FnMut(usize) -> bool {
    let mut spans = spans.iter().peekable();
    move |at| {
        while spans.next_if(|span| span.end <= at).is_some() {}
        spans.peek().is_some_and(|span| span.contains(&at))
    }
}

pub struct Heading {
    pub level: HeadingLevel,
    pub span: Range<usize>,
    pub title: String,
    pub parent: Option<usize>,
}

/// What heading `at` says, up to the next one, apart from its tasks. Sections with no task that lead up to it
/// count too, as they are where a plan explains itself.
pub fn section(text: &str, headings: &[Heading], tasks: &[Range<usize>], at: usize) -> Rc<Section> {
    let own = &headings[at];
    let first_task = tasks.partition_point(|task| task.start < own.span.start);
    let earlier_work = tasks[..first_task].last().map_or(0, |task| task.end);
    let after_work = headings.partition_point(|heading| heading.span.start < earlier_work);
    let mut from = headings[after_work.max(own.parent.map_or(0, |parent| parent + 1))].span.start;
    let end = headings.get(at + 1).map_or(text.len(), |next| next.span.start);
    let mut prose = String::new();
    for task in tasks[first_task..].iter().take_while(|task| task.start < end) {
        prose.push_str(&text[from..task.start]);
        from = task.end;
    }
    prose.push_str(&text[from..end]);
    let prose = without_rules(&prose);
    Section::new(&*own.title, if prose.trim() == text[own.span.clone()].trim() { "" } else { prose })
}

/// Without the horizontal rules and the empty lines at its end.
pub fn without_rules(text: &str) -> &str {
    let mut text = text.trim_end();
    while let Some(before) = text.strip_suffix("\n---") {
        text = before.trim_end();
    }
    text
}
