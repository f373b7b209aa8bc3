//! Writes JSON and YAML in the layout of what is around it.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Value, json};

use super::Splice;
use super::keys::Keys;
use crate::model::text::pattern;
use crate::tasks::tree::Node;

pub struct Pen<'a> {
    pub text: &'a str,
    pub is_json: bool,
}

impl Pen<'_> {
    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    pub fn line_end(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |end| at + end)
    }

    pub fn after_colon(&self, key_end: usize) -> usize {
        self.text[key_end..].find(':').map_or(key_end, |colon| key_end + colon + 1)
    }

    fn column(&self, at: usize) -> String {
        " ".repeat(self.text[self.line_start(at)..at].chars().count())
    }

    /// The white space after the bracket that opens `node`, which is taken to stand before each of its members.
    fn gap(&self, node: &Node) -> &str {
        let inner = &self.text[node.span.start + 1..node.span.end];
        let gap = &inner[..inner.len() - inner.trim_start().len()];
        match gap.rfind('\n') {
            Some(line) => &gap[line..],
            None if self.is_json && !inner[..inner.floor_char_boundary(40)].contains("\": ") => "",
            None => " ",
        }
    }

    /// A value among members that each have `gap` before them.
    fn flow(&self, value: &Value, gap: &str) -> String {
        if !self.is_json {
            return inline(value);
        }
        if !gap.starts_with('\n') {
            return value.to_string();
        }
        let mut pretty = Vec::new();
        let formatter = PrettyFormatter::with_indent(self.indent_unit().as_bytes());
        let _ = value.serialize(&mut serde_json::Serializer::with_formatter(&mut pretty, formatter));
        String::from_utf8_lossy(&pretty).replace('\n', gap)
    }

    fn indent_unit(&self) -> &str {
        let mut indents = self.text.lines().take(10).map(|line| &line[..line.len() - line.trim_start().len()]);
        indents.find(|indent| !indent.is_empty()).unwrap_or("  ")
    }

    pub fn set(&self, entry: &Node, in_block: bool, keys: Keys) -> Vec<Splice> {
        let Some((first, last)) = entry.fields().first().zip(entry.fields().iter().max_by_key(|it| it.node.span.end))
        else {
            return self.expand(entry, in_block, keys);
        };
        let indent = if entry.block { self.column(first.key_span.start) } else { String::new() };
        let gap = if entry.block { "" } else { self.gap(entry) };
        let splice = |(key, value): (String, Value)| match entry.field(&key) {
            Some(field) if entry.block || field.node.span.is_empty() => {
                let old = &field.node;
                let end = if old.span.is_empty() { self.after_colon(field.key_span.end) } else { old.span.end };
                let is_line_free = entry.block && self.text[end..self.line_end(end)].trim().is_empty();
                let new = if is_line_free { block_value(&value, &indent) } else { format!(" {}", inline(&value)) };
                if old.block || old.span.is_empty() || new.contains('\n') {
                    Splice::new(field.key_span.end..end, format!(":{new}"))
                } else {
                    Splice::new(old.span.clone(), new.trim_start())
                }
            }
            Some(field) => Splice::new(field.node.span.clone(), self.flow(&value, gap)),
            None if entry.block => Splice::at(self.line_end(entry.span.end), block_key(&key, &value, &indent)),
            None => {
                let key = if self.is_json { json!(key).to_string() } else { key };
                let space = if gap.is_empty() { "" } else { " " };
                Splice::at(last.node.span.end, format!(",{gap}{key}:{space}{}", self.flow(&value, gap)))
            }
        };
        keys.into_iter().map(splice).collect()
    }

    /// An entry that is a bare title becomes a mapping.
    fn expand(&self, entry: &Node, in_block: bool, mut keys: Keys) -> Vec<Splice> {
        let written = &self.text[entry.span.clone()];
        if in_block && !entry.block && !written.contains('\n') {
            let title = keys.shift_remove("title").map_or_else(|| written.to_owned(), |title| scalar(&title));
            let indent = self.column(entry.span.start);
            let rest: String = keys.iter().map(|(key, value)| block_key(key, value, &indent)).collect();
            return vec![
                Splice::new(entry.span.clone(), format!("title: {title}")),
                Splice::at(self.line_end(entry.span.end), rest),
            ];
        }
        let mut whole = Keys::from_iter([("title".to_owned(), json!(entry.as_str()))]);
        whole.extend(keys);
        vec![Splice::new(entry.span.clone(), self.flow(&whole.into(), ""))]
    }

    pub fn append_to_block(&self, last: &Node, entries: &[Keys]) -> Splice {
        let mut above = self.text[..self.line_end(last.span.start)].lines().rev();
        let dash_line = above.find(|line| line.trim_start().starts_with('-')).unwrap_or("  -");
        let indent = &dash_line[..dash_line.len() - dash_line.trim_start().len()];
        let gap = if above.next().is_some_and(|line| line.trim().is_empty()) { "\n\n" } else { "\n" };
        let end = self.line_end(last.span.end);
        let is_own_comment =
            |line: &&str| line.trim_start().starts_with('#') && line.starts_with(&format!("{indent} "));
        let comments = self.text[end..].lines().skip(1).take_while(is_own_comment).map(|line| line.len() + 1);
        Splice::at(end + comments.sum::<usize>(), block_entries(entries, indent, gap))
    }

    pub fn append_to_flow(&self, list: &Node, entries: Vec<Keys>) -> Splice {
        let joined = |gap: &str| {
            entries.into_iter().map(|keys| format!(",{gap}{}", self.flow(&keys.into(), gap))).collect::<String>()
        };
        if let Some(last) = list.items().last() {
            return Splice::at(last.span.end, joined(self.gap(list)));
        }
        let line = &self.text[self.line_start(list.span.start)..list.span.start];
        let outer = format!("\n{}", &line[..line.len() - line.trim_start().len()]);
        let inner = joined(&format!("{outer}{}", self.indent_unit()));
        Splice::new(list.span.clone(), format!("[{}{outer}]", inner.trim_start_matches(',')))
    }
}

/// Outside brackets, where a comma is only a comma.
fn scalar(value: &Value) -> String {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\pL[\pL\pN _./*()+=,'`"?!<>-]*$"#));
    const TYPED: [&str; 11] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null", "nan", "inf"];
    match value {
        Value::String(text)
            if PLAIN.is_match(text) && !text.ends_with(' ') && !TYPED.contains(&&*text.to_lowercase()) =>
        {
            text.clone()
        }
        other => other.to_string(),
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(keys) => {
            format!(
                "{{{}}}",
                keys.iter().map(|(key, it)| format!("{key}: {}", inline(it))).collect::<Vec<_>>().join(", ")
            )
        }
        Value::String(text) if text.contains([',', '?']) => value.to_string(),
        other => scalar(other),
    }
}

/// What follows the colon of a key that stands at `indent`.
fn block_value(value: &Value, indent: &str) -> String {
    let is_printable =
        |c: char| matches!(c, '\n' | '\t') || !(c.is_control() || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}'));
    match value {
        Value::String(text) if text.contains('\n') && text.chars().all(is_printable) => {
            let line = |line: &str| if line.is_empty() { "\n".into() } else { format!("\n{indent}  {line}") };
            format!(" |-{}", text.lines().map(line).collect::<String>())
        }
        Value::Array(items) if items.iter().any(|item| item.as_str().is_some_and(|text| text.contains(' '))) => {
            items.iter().map(|item| format!("\n{indent}  - {}", scalar(item))).collect()
        }
        Value::Array(_) => format!(" {}", inline(value)),
        other => format!(" {}", scalar(other)),
    }
}

fn block_key(key: &str, value: &Value, indent: &str) -> String {
    format!("\n{indent}{key}:{}", block_value(value, indent))
}

/// Each entry after `gap`, with its dash at `indent`.
pub fn block_entries(entries: &[Keys], indent: &str, gap: &str) -> String {
    let entry = |keys: &Keys| {
        let lines: String = keys.iter().map(|(key, value)| block_key(key, value, &format!("{indent}  "))).collect();
        format!("{gap}{indent}- {}", lines.trim_start())
    };
    entries.iter().map(entry).collect()
}
