//! Markdown checklists. A task is a checkbox that is not inside another; what is nested under it
//! is its description, apart from lines such as `needs: parser`, which are its fields.

use std::collections::HashMap;
use std::iter::successors;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use super::lines::Lines;
use super::markdown::{self, Heading, IN_BOX, inside};
use super::{Draft, MAX_TASKS, too_many};
use crate::error::Mistake;
use crate::model::ids::{TaskId, digest};
use crate::model::task::Mark;
use crate::model::text::{comma_separated, pattern};
use crate::yaml::MAX_DEPTH;

pub const EXAMPLE: &str = "the line `- [ ] Add a --version flag`";

/// A box that is followed by `(` or `[` is a link.
static CHECKBOX: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^(\s*(?:[-*+]|\d+[.)])\s+\[{IN_BOX}\])(?:[^(\[]|$)")));
static OPEN_BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:[-*+•–]|\d+[.)])?[ \t]*(\[ \])[ \t]+\S"));
static KEYED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+]\s+)?\**([A-Za-z_]+)\**:\**\s+(\S.*)$"));
const KEYS: [&str; 9] = ["id", "needs", "priority", "check", "scope", "accept", "milestone", "repair", "changes_tests"];
static BLOCK_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:$|[-*+]\s|\d+[.)]\s|```|~~~|>|<!--)"));

struct Item {
    span: Range<usize>,
    section: Option<String>,
    /// The innermost.
    heading: Option<usize>,
    place: String,
    /// Code blocks, comments and boxes inside the item, where a line that looks like a field is not the task's.
    quoted: Vec<Range<usize>>,
}

/// A plain bullet, and so the place of the tasks under it.
struct Bullet {
    end: usize,
    title: String,
    place: String,
}

struct Outline {
    items: Vec<Item>,
    headings: Vec<Heading>,
    /// The spans in which a box is either a task's or only an example.
    settled: Vec<Range<usize>>,
}

fn outline(text: &str) -> Result<Outline, Mistake> {
    let (mut items, mut settled): (Vec<Item>, _) = (Vec::new(), Vec::new());
    let (mut headings, mut places): (Vec<Heading>, Vec<String>) = (Vec::new(), Vec::new());
    let mut bullets: Vec<Bullet> = Vec::new();
    for (event, span) in Parser::new_ext(text, Options::empty()).into_offset_iter() {
        let written = &text[span.clone()];
        let first_line = || written[..written.floor_char_boundary(1000)].lines().next().unwrap_or_default();
        if let Some(item) = items.last_mut().filter(|item| span.start < item.span.end) {
            match event {
                Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock) => item.quoted.push(span),
                Event::Start(Tag::Item) if CHECKBOX.is_match(written) => item.quoted.push(span),
                _ => {}
            }
            continue;
        }
        while bullets.pop_if(|bullet| bullet.end <= span.start).is_some() {}
        let innermost = headings.len().checked_sub(1);
        let line = || Lines::new(text).at(span.start);
        match event {
            Event::Start(Tag::Item) if items.len() == MAX_TASKS && CHECKBOX.is_match(written) => {
                return Err(too_many(line()));
            }
            Event::Start(Tag::Item) if bullets.len() == MAX_DEPTH => {
                return Err(Mistake::new(
                    line(),
                    "this list is nested too deeply",
                    format!("keep to {MAX_DEPTH} levels"),
                ));
            }
            Event::Start(Tag::Heading { level, .. }) => {
                let parent = successors(innermost, |&at| headings[at].parent).find(|&at| headings[at].level < level);
                let title = first_line().trim_matches(['#', ' ']).to_owned();
                places.push(digest([parent.map_or("", |at| &places[at]), &title]));
                headings.push(Heading { level, span, title, parent });
            }
            Event::Start(Tag::Item) => {
                let heading = headings.last();
                let place = bullets.last().map(|bullet| &bullet.place).or(places.last()).cloned().unwrap_or_default();
                if CHECKBOX.is_match(written) {
                    let titles = [heading.map(|it| it.title.as_str()), bullets.last().map(|it| it.title.as_str())];
                    let section = titles.into_iter().flatten().collect::<Vec<_>>().join(": ");
                    settled.push(span.clone());
                    items.push(Item {
                        span,
                        section: Some(section).filter(|it| !it.is_empty()),
                        heading: innermost,
                        place,
                        quoted: Vec::new(),
                    });
                } else {
                    let title = first_line().trim().split_once(' ').unwrap_or_default().1.trim().to_owned();
                    bullets.push(Bullet { end: span.end, place: digest([&place, &title]), title });
                }
            }
            event if markdown::is_quoted(&event, written) => settled.push(span),
            _ => {}
        }
    }
    Ok(Outline { items, headings, settled })
}

/// An open box that Markdown does not take for a list item would be passed over without a word.
fn refuse_stray_box(text: &str, settled: &[Range<usize>]) -> Result<(), Mistake> {
    let mut is_settled = inside(settled);
    for at in OPEN_BOX.captures_iter(text).filter_map(|found| Some(found.get(1)?.start())) {
        if !is_settled(at) {
            return Err(Mistake::new(
                Lines::new(text).at(at),
                "this checkbox is not a Markdown list item, so it would not be a task",
                "start the line with `- [ ]`, leave an empty line above the list, and close any code fence before it",
            ));
        }
    }
    Ok(())
}

pub fn read(text: &str) -> Result<Vec<Draft>, Mistake> {
    let Outline { items, headings, settled } = outline(text)?;
    refuse_stray_box(text, &settled)?;
    let spans: Vec<_> = items.iter().map(|item| item.span.clone()).collect();
    let (mut lines, mut sections, mut drafts) = (Lines::new(text), HashMap::new(), Vec::new());
    for item in items {
        let (innermost, line) = (item.heading, lines.at(text.len() - text[item.span.start..].trim_start().len()));
        let Some(mut draft) = draft(text, item, line)? else { continue };
        for at in successors(innermost, |&at| headings[at].parent) {
            let section = sections.entry(at).or_insert_with(|| markdown::section(text, &headings, &spans, at));
            draft.sections.insert(0, section.clone());
        }
        drafts.push(draft);
    }
    Ok(drafts)
}

/// `None` for an empty checkbox, which is a row waiting to be filled in.
fn draft(text: &str, item: Item, first_line: u64) -> Result<Option<Draft>, Mistake> {
    let Some(checkbox) = CHECKBOX.captures(&text[item.span.clone()]) else { return Ok(None) };
    let mut offset = item.span.start + checkbox[1].len();
    let rest = &text[offset..item.span.end];
    if rest.trim().is_empty() {
        return Ok(None);
    }
    let title_lines =
        1 + rest.lines().skip(1).take_while(|line| !BLOCK_START.is_match(line) && !is_field(line)).count();
    let mut draft = Draft::new(&rest.lines().take(title_lines).collect::<Vec<_>>().join(" "), first_line);
    (draft.task.section, draft.place) = (item.section, item.place);
    draft.task.mark = markdown::mark(&checkbox[2]);
    draft.layout.boxes.push((first_line, draft.task.mark == Mark::Open));
    draft.layout.title_end = first_line + title_lines as u64 - 1;
    draft.layout.end = first_line + rest.trim_end().matches('\n').count() as u64;
    let mut description = String::new();
    let mut is_inside_quote = inside(&item.quoted);
    for (at, line) in rest.split_inclusive('\n').enumerate() {
        let last_byte = offset + line.len() - 1;
        offset += line.len();
        let is_quoted = is_inside_quote(last_byte);
        if at >= title_lines && (is_quoted || !take_field(&mut draft, line.trim_end(), first_line + at as u64)?) {
            description.push_str(line);
        }
    }
    textwrap::dedent(&description).trim().clone_into(&mut draft.task.description);
    Ok(Some(draft))
}

pub fn is_field(line: &str) -> bool {
    KEYED
        .captures(line)
        .is_some_and(|field| KEYS.contains(&field[1].to_lowercase().as_str()) || meant_key(&field[1]).is_some())
}

/// The key that `typed` is one slip away from. Any word is that close to `id`.
fn meant_key(typed: &str) -> Option<&'static str> {
    KEYS[1..]
        .iter()
        .copied()
        .find(|key| key[..1] == typed[..1] && typed.len() < 20 && strsim::osa_distance(key, typed) == 1)
}

/// Whether `text` was a field. Plans are full of prose such as "Check: the logo looks right", so a
/// key with a capital is a field only if its value could be nothing else.
fn take_field(draft: &mut Draft, text: &str, line: u64) -> Result<bool, Mistake> {
    let Some(field) = KEYED.captures(text) else { return Ok(false) };
    let (key, value) = (field[1].to_lowercase(), field[2].trim());
    if !KEYS.contains(&key.as_str()) {
        return meant_key(&field[1]).map_or(Ok(false), |meant| {
            let fix = format!("did you mean `{meant}`? If it is not a field, start it with a capital");
            Err(Mistake::new(line, format!("unknown key `{key}`"), fix))
        });
    }
    let in_backticks = value.starts_with('`') && value.ends_with('`');
    let code = if in_backticks { value.trim_matches('`').trim() } else { value };
    let list = comma_separated(value.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(value));
    let unmistakable = match key.as_str() {
        "check" => in_backticks,
        "scope" => in_backticks || list.iter().all(|item| item.contains(['/', '*']) && !item.contains(' ')),
        "priority" => code.parse::<i64>().is_ok(),
        "accept" => true,
        _ => list.iter().all(|item| !item.contains(' ')),
    };
    if key != field[1] && !unmistakable {
        return Ok(false);
    }
    let wrong = |expected: &str| {
        Mistake::new(
            line,
            format!("`{key}` is `{code}`, which is not {expected}"),
            format!("write {expected}, or reword the line if it is not meant as a field"),
        )
    };
    let flag = || code.to_lowercase().parse::<bool>().map_err(|_| wrong("true or false"));
    draft.layout.fields.push((key.clone(), line));
    let task = &mut draft.task;
    match key.as_str() {
        "id" => (draft.id, draft.id_line) = (Some(code.to_owned()), line),
        "needs" => {
            task.needs.extend(list.into_iter().filter(|id| !id.eq_ignore_ascii_case("none")).map(TaskId::new));
            draft.needs_line = line;
        }
        "scope" => {
            task.scope.extend(list);
            draft.scope_line = line;
        }
        "priority" => task.priority = Some(code.parse().map_err(|_| wrong("a whole number"))?),
        "check" if task.check.is_some() => {
            return Err(Mistake::new(line, "this task has a `check` already", "join the two commands with &&"));
        }
        "check" => task.check = Some(code.to_owned()),
        "accept" => task.accept.push(value.to_owned()),
        "milestone" => task.milestone = Some(code.to_owned()),
        "repair" => task.repair = flag()?,
        _ => task.changes_tests = flag()?,
    }
    Ok(true)
}
