//! ralphex plans. A task is a `### Task 1: title` section, and they go one after another. Its number changes when
//! a task is put in before it, so its id comes from its title.

use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};
use regex::Regex;

use super::PAST_THE_LIMIT;
use super::draft::{Draft, Section};
use super::lines::Lines;
use super::markdown::{IN_BOX, inside, is_quoted, mark, without_rules};
use crate::model::task::Mark;
use crate::model::text::{one_line, pattern};

pub static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(\s*###\s+\W{0,4}(?i:(task|iteration))\s+([^:：\s]*\d[^:：]*|[A-Z])[:：]\**[ \t]*)(.*)")
});
static BOX: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?m)^[ \t>]*(?:[-*+]|\d+[.)])[ \t]+\[{IN_BOX}\](?:[^(\[\n]|$)")));
/// The format has no ids, so one is kept where ralphex does not look.
static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A\s*<!-- *id: *(\S+) *-->"));

pub fn id_line(id: &str) -> String {
    format!("<!-- id: {id} -->")
}

/// `None` if the text is not such a plan. A long checklist with one such heading in it is not.
pub fn read(text: &str) -> Option<Vec<Draft>> {
    text.lines().find(|line| HEADING.is_match(line))?;
    let (mut quoted, mut cuts) = (Vec::new(), Vec::new());
    for (event, span) in Parser::new_ext(text, Options::empty()).into_offset_iter() {
        let written = &text[span.clone()];
        match event {
            Event::Start(Tag::Heading { level, .. }) if written.trim_start().starts_with('#') => {
                let is_task = HEADING.is_match(written);
                if is_task || level <= HeadingLevel::H2 {
                    cuts.push((span, is_task));
                }
            }
            event if is_quoted(&event, written) => quoted.push(span),
            _ => {}
        }
    }
    let mut is_example = inside(&quoted);
    let boxes: Vec<(usize, bool)> = (BOX.captures_iter(text).filter_map(|found| found.get(1)))
        .filter(|sign| !is_example(sign.start()))
        .map(|sign| (sign.start(), mark(sign.as_str()) == Mark::Open))
        .collect();
    let first = cuts.iter().find(|(_, is_task)| *is_task)?.0.start;
    let name = text[..first].lines().find_map(|line| line.strip_prefix("# ")).map(|name| one_line(name, 200));
    let opening = Section::new("", without_rules(&text[..first]));

    let (mut lines, mut drafts, mut used) = (Lines::new(text), Vec::new(), 0);
    for (at, (span, _)) in cuts.iter().enumerate().filter(|(_, (_, is_task))| *is_task).take(PAST_THE_LIMIT) {
        let heading = HEADING.captures(&text[span.clone()])?;
        let end = cuts.get(at + 1).map_or(text.len(), |(next, _)| next.start);
        let body = without_rules(&text[span.end..end]);
        let title = Some(heading[4].trim()).filter(|title| !title.is_empty());
        let mut draft = Draft::new(title.unwrap_or(&format!("{} {}", &heading[2], &heading[3])), lines.at(span.start));
        let id = ID.captures(body);
        let after_id = id.as_ref().map_or(0, |id| id[0].len());
        draft.id = id.map(|id| id[1].to_owned());
        draft.layout.title_end = lines.at(span.end + after_id - 1);
        draft.id_line = draft.layout.title_end;
        draft.describe("", &body[after_id..]);
        let own = &boxes[boxes.partition_point(|it| it.0 < span.end)..boxes.partition_point(|it| it.0 < end)];
        draft.layout.boxes = own.iter().map(|&(at, is_open)| (lines.at(at), is_open)).collect();
        draft.layout.end = lines.at(span.end + body.len() - 1);
        if !own.is_empty() && own.iter().all(|(_, is_open)| !is_open) {
            draft.task.mark = Mark::Done;
        }
        (draft.step, draft.task.section, draft.sections) = (Some(at), name.clone(), vec![opening.clone()]);
        used += own.len();
        drafts.push(draft);
    }
    (used * 4 >= boxes.len()).then_some(drafts)
}
