//! Changes and appends the tasks of a Markdown file. It goes by lines, as readers see a cleaned text in which only
//! those are sure to be where they are in the file.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::fields::words;
use super::{Fields, Sheet, Splice};
use crate::error::Result;
use crate::model::task::Mark;
use crate::model::text::{fenced, pattern};
use crate::tasks::markdown::IN_BOX;
use crate::tasks::{Draft, Format, checklist, ralphex, spec_kit};

static BOX: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\[(?<inside>{})\]\s*", IN_BOX.replace(' ', r"\s"))));
/// Prose that Markdown might take for a task, a heading, or the start of something that swallows what follows.
static ACTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)\[\s*\S?\s*\]|```|~~~|<|^\s*(?:#|[-=]+\s*$)"));

struct Page<'a> {
    text: &'a str,
    /// Where each line ends, before its line break.
    ends: Vec<usize>,
}

impl<'a> Page<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, ends: text.match_indices(['\n', '\r']).map(|(at, _)| at).chain([text.len()]).collect() }
    }

    fn end(&self, line: u64) -> usize {
        self.ends.get(line as usize - 1).copied().unwrap_or(self.text.len())
    }

    fn line(&self, line: u64) -> (usize, &'a str) {
        let start = if line == 1 { 0 } else { (self.end(line - 1) + 1).min(self.text.len()) };
        (start, &self.text[start..self.end(line)])
    }

    /// With the line break before it.
    fn whole(&self, line: u64) -> Range<usize> {
        self.end(line - 1)..self.end(line)
    }

    /// What stands before the box on an item's line.
    fn bullet(&self, draft: &Draft) -> &'a str {
        let line = self.line(draft.line).1;
        &line[..BOX.find(line).map_or(0, |found| found.start())]
    }

    fn set_box(&self, line: u64, sign: char) -> Option<Splice> {
        let (start, text) = self.line(line);
        let inside = BOX.captures(text)?.name("inside")?;
        Some(Splice::new(start + inside.start()..start + inside.end(), sign))
    }
}

/// What lines under an item with this bullet start with.
fn indent_under(bullet: &str) -> String {
    let spaced = format!("{} ", bullet.trim_end());
    spaced.chars().map(|c| if matches!(c, '>' | '\t') { c } else { ' ' }).collect()
}

fn sign(mark: Option<Mark>, done: char) -> char {
    match mark.unwrap_or_default() {
        Mark::Open => ' ',
        Mark::Done => done,
        Mark::Skipped => '-',
    }
}

/// A description, after an empty line. It is fenced if it could be read as anything but prose.
fn paragraph(text: &str, indent: &str) -> String {
    let is_active = ACTIVE.is_match(text) || text.lines().any(checklist::is_field);
    let text = if is_active { fenced(text) } else { text.to_owned() };
    let lines = [""].into_iter().filter(|_| !text.is_empty()).chain(text.lines());
    lines.map(|line| format!("\n{}", format!("{indent}{line}").trim_end())).collect()
}

/// Each key that has a line of its own, with its lines.
fn field_lines(fields: &Fields, indent: &str) -> Vec<(String, String)> {
    let lines = |(key, value): (String, serde_json::Value)| {
        let values = match (&*key, words(&value)) {
            ("title" | "description" | "mark", _) => return None,
            ("id", _) if fields.id == fields.number => return None,
            (_, words) if words.is_empty() || value == false => Vec::new(),
            ("accept", points) => points,
            ("check" | "scope", words) if !words.concat().contains('`') => {
                vec![words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")]
            }
            (_, words) => vec![words.join(", ")],
        };
        Some((values.iter().map(|value| format!("\n{indent}- {key}: {value}")).collect(), key))
    };
    fields.given().into_iter().filter_map(lines).map(|(lines, key)| (key, lines)).collect()
}

fn refuse_unheld(sheet: &Sheet, fields: &Fields, ralphex_holds: &[&str]) -> Result<()> {
    if fields.check.as_ref().is_some_and(|check| check.contains('\n')) {
        return Err(sheet.cannot_hold("a `check` of several lines"));
    }
    if sheet.format != Format::Ralphex {
        return Ok(());
    }
    match fields.given().into_iter().find(|(key, _)| !ralphex_holds.contains(&&**key)) {
        Some((key, _)) => Err(sheet.cannot_hold(&format!("`{key}`"))),
        None if fields.mark == Some(Mark::Skipped) => Err(sheet.cannot_hold("a skipped task")),
        None => Ok(()),
    }
}

pub fn change(sheet: &Sheet, changes: &[(usize, Fields)]) -> Result<Vec<Splice>> {
    let page = Page::new(&sheet.source.text);
    let done = if page.text.matches("[X]").count() > page.text.matches("[x]").count() { 'X' } else { 'x' };
    let mut splices = Vec::new();
    for (at, fields) in changes {
        refuse_unheld(sheet, fields, &["id", "title", "description", "mark"])?;
        let draft = &sheet.drafts[*at];
        if sheet.format == Format::Ralphex {
            change_section(&page, draft, fields, done, &mut splices);
        } else {
            change_item(&page, draft, fields, done, &mut splices);
        }
    }
    Ok(splices)
}

fn change_item(page: &Page, draft: &Draft, fields: &Fields, done: char, splices: &mut Vec<Splice>) {
    let (layout, indent) = (&draft.layout, indent_under(page.bullet(draft)));
    if fields.mark.is_some_and(|mark| mark != draft.task.mark) {
        splices.extend(page.set_box(draft.line, sign(fields.mark, done)));
    }
    if let Some(title) = &fields.title {
        let (start, line) = page.line(draft.line);
        let mut kept = BOX.find(line).map_or(0, |found| found.end());
        if draft.number.is_some() {
            kept += spec_kit::OPENING.find(&line[kept..]).map_or(0, |found| found.end());
        }
        let space = if line[..kept].ends_with(char::is_whitespace) { "" } else { " " };
        splices.push(Splice::new(start + kept..page.end(layout.title_end), format!("{space}{title}")));
    }
    for (key, mut lines) in field_lines(fields, &indent) {
        for (_, line) in layout.fields.iter().filter(|(written, _)| *written == key) {
            splices.push(Splice::new(page.whole(*line), std::mem::take(&mut lines)));
        }
        splices.push(Splice::at(page.end(layout.fields.last().map_or(layout.title_end, |last| last.1)), lines));
    }
    if let Some(description) = &fields.description {
        let is_field = |line: &u64| layout.fields.binary_search_by_key(line, |field| field.1).is_ok();
        let old = (layout.title_end + 1..=layout.end).filter(|line| !is_field(line));
        splices.extend(old.map(|line| Splice::new(page.whole(line), "")));
        splices.push(Splice::at(page.end(layout.end), paragraph(description, &indent)));
    }
}

fn change_section(page: &Page, draft: &Draft, fields: &Fields, done: char, splices: &mut Vec<Splice>) {
    let layout = &draft.layout;
    let (start, heading) = page.line(draft.line);
    if let (Some(title), Some(parts)) = (&fields.title, ralphex::HEADING.captures(heading)) {
        splices.push(Splice::new(start + parts[1].trim_end().len()..page.end(draft.line), format!(" {title}")));
    }
    splices.extend(fields.id.iter().map(|id| Splice::at(page.end(draft.line), format!("\n{}", ralphex::id_line(id)))));
    let mark = fields.mark.unwrap_or(draft.task.mark);
    let own_box = || step(fields.title.as_ref().unwrap_or(&draft.task.title), sign(Some(mark), done));
    if let Some(description) = &fields.description {
        let body = page.end(layout.title_end)..page.end(layout.end.max(layout.title_end));
        splices.push(Splice::new(body, format!("{}\n{}", paragraph(description, ""), own_box())));
    } else if mark != draft.task.mark && layout.boxes.is_empty() {
        splices.push(Splice::at(page.end(layout.end), format!("\n{}", own_box())));
    } else if mark != draft.task.mark {
        let due = layout.boxes.iter().filter(|(_, is_open)| *is_open != (mark == Mark::Open));
        splices.extend(due.filter_map(|(line, _)| page.set_box(*line, sign(Some(mark), done))));
    }
}

fn step(text: &str, sign: char) -> String {
    format!("\n- [{sign}] {text}")
}

pub fn append(sheet: &Sheet, new: &[Fields]) -> Result<Vec<Splice>> {
    let (page, last) = (Page::new(&sheet.source.text), sheet.drafts.last());
    let mut text = String::new();
    for (count, fields) in (1..).zip(new) {
        refuse_unheld(sheet, fields, &["id", "title", "description", "accept", "mark"])?;
        let (sign, description) = (sign(fields.mark, 'x'), fields.description.as_deref().unwrap_or_default());
        if let Some(last) = last.filter(|_| sheet.format == Format::Ralphex) {
            let heading = ralphex::HEADING.captures(page.line(last.line).1);
            let number = heading.as_ref().and_then(|parts| parts[3].parse::<u32>().ok());
            let number = u64::from(number.unwrap_or(sheet.drafts.len() as u32)) + count;
            text += &format!("\n\n### {} {number}: {}", heading.as_ref().map_or("Task", |it| &it[2]), fields.title());
            text.extend(fields.id.iter().map(|id| format!("\n{}", ralphex::id_line(id))));
            text += &format!("{}\n", paragraph(description, ""));
            let steps = fields.accept.clone().filter(|points| !points.is_empty());
            text.extend(steps.unwrap_or_else(|| vec![fields.title().into()]).iter().map(|point| step(point, sign)));
        } else {
            let bullet = next_bullet(last.map_or("-", |last| page.bullet(last)), count);
            let indent = indent_under(&bullet);
            let number = fields.number.as_ref().map(|number| format!("{number} ")).unwrap_or_default();
            text += &format!("\n{bullet} [{sign}] {number}{}", fields.title());
            text.extend(field_lines(fields, &indent).into_iter().map(|(_, lines)| lines));
            text += &paragraph(description, &indent);
        }
    }
    Ok(vec![match last {
        Some(last) => Splice::at(page.end(last.layout.end), text),
        None if page.text.trim().is_empty() || page.text.ends_with("\n\n") => {
            Splice::at(page.text.len(), format!("{}\n", text.trim_start()))
        }
        None => Splice::at(page.text.len(), format!("{}{text}\n", if page.text.ends_with('\n') { "" } else { "\n" })),
    }])
}

/// The bullet of the item `count` after one with `bullet`.
fn next_bullet(bullet: &str, count: u64) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]+"));
    let next = |found: &regex::Captures| (found[0].parse::<u64>().unwrap_or(0) + count).to_string();
    NUMBER.replace(bullet.trim_end(), next).into_owned()
}
