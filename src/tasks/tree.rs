//! JSON or YAML as a tree that knows where each value is written. Other tools' files have keys and types that no
//! struct foresees, and a change to one must leave the bytes around it alone.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_saphyr::granit_parser::{Event, ScalarStyle, Span, StructureStyle};

use super::MAX_FILE_BYTES;
use super::lines::Lines;
use crate::error::Mistake;
use crate::yaml::{self, MAX_DEPTH};

const MAX_INDENT: usize = 16;

#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub span: Range<usize>,
    /// Laid out by YAML's indentation, and not by brackets or quotes.
    pub block: bool,
    pub value: Value<'a>,
}

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    /// Numbers and truth values too, as they are spelled.
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<Field<'a>>),
}

#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub key: Cow<'a, str>,
    /// Known in YAML only.
    pub key_span: Range<usize>,
    pub node: Node<'a>,
}

impl<'a> Node<'a> {
    pub fn fields(&self) -> &[Field<'a>] {
        if let Value::Map(fields) = &self.value { fields } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub fn field(&self, key: &str) -> Option<&Field<'a>> {
        self.fields().iter().rfind(|field| field.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.field(key).map(|field| &field.node)
    }

    pub fn has_any(&self, keys: &[&str]) -> bool {
        self.fields().iter().any(|field| keys.contains(&&*field.key))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text.trim()).filter(|text| !text.is_empty()) } else { None }
    }

    pub fn word(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.word(key).is_some_and(|word| ["true", "yes"].iter().any(|truth| word.eq_ignore_ascii_case(truth)))
    }

    /// The items of a list, or else the one value, each as prose.
    pub fn points(&self, key: &str) -> Vec<String> {
        let Some(node) = self.get(key) else { return Vec::new() };
        let items = if node.is_list() { node.items() } else { std::slice::from_ref(node) };
        items.iter().map(Self::prose).filter(|point| !point.is_empty()).collect()
    }

    pub fn prose_of(&self, key: &str) -> String {
        self.get(key).map(Self::prose).unwrap_or_default()
    }

    /// Any value, for an agent to read.
    pub fn prose(&self) -> String {
        let mut prose = String::new();
        self.write_prose(&mut prose, "\n");
        prose
    }

    /// `line_break` ends with the indent, which stops growing where it would outweigh the text.
    fn write_prose(&self, prose: &mut String, line_break: &str) {
        if let Some(text) = self.as_str() {
            return prose.push_str(&text.replace('\n', line_break));
        }
        let inner = format!("{line_break}{}", if line_break.len() < MAX_INDENT { "  " } else { "" });
        let items = self.items().iter().map(|item| ("", "- ", item));
        let members = items.chain(self.fields().iter().map(|field| (&*field.key, ": ", &field.node)));
        for (at, (key, sign, node)) in members.enumerate() {
            prose.extend([if at == 0 { "" } else { line_break }, key, sign]);
            node.write_prose(prose, &inner);
        }
    }
}

fn too_deep(text: &str, at: usize) -> Mistake {
    yaml::too_deep(Lines::new(text).at(at))
}

/// The JSON value in `part`, which is a slice of `text`.
pub fn json<'a>(text: &'a str, part: &'a str) -> Result<Node<'a>, Mistake> {
    let invalid = |part: &str, error: serde_json::Error| {
        let cause = error.to_string();
        Mistake::new(
            Lines::new(text).at(offset(text, part)) + (error.line() as u64).saturating_sub(1),
            format!("this is not valid JSON: {}", cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause)),
            "correct that line: JSON has no comments, and no comma before a closing bracket",
        )
    };
    let raw: &RawValue = serde_json::from_str(part).map_err(|error| invalid(part, error))?;
    json_node(text, raw.get(), 0, &invalid)
}

fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn json_node<'a>(
    text: &'a str,
    raw: &'a str,
    depth: usize,
    invalid: &dyn Fn(&str, serde_json::Error) -> Mistake,
) -> Result<Node<'a>, Mistake> {
    let start = offset(text, raw);
    if depth > MAX_DEPTH {
        return Err(too_deep(text, start));
    }
    let child = |raw: &'a RawValue| json_node(text, raw.get(), depth + 1, invalid);
    let wrong = |error| invalid(raw, error);
    let value = match raw.as_bytes()[0] {
        b'{' => {
            let fields: IndexMap<String, &RawValue> = serde_json::from_str(raw).map_err(wrong)?;
            let field = |(key, raw): (String, _)| Ok(Field { key: key.into(), key_span: 0..0, node: child(raw)? });
            Value::Map(fields.into_iter().map(field).collect::<Result<_, _>>()?)
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(raw).map_err(wrong)?;
            Value::List(items.into_iter().map(child).collect::<Result<_, _>>()?)
        }
        // A string that was cut inside an emoji ends in half a surrogate pair, and is still worth reading.
        b'"' if raw.contains('\\') => {
            Value::Text(serde_json::from_str::<String>(raw).map_or(raw[1..raw.len() - 1].into(), Cow::Owned))
        }
        b'"' => Value::Text(raw[1..raw.len() - 1].into()),
        b'n' => Value::Null,
        _ => Value::Text(raw.into()),
    };
    Ok(Node { span: start..start + raw.len(), block: false, value })
}

pub fn yaml(text: &str) -> Result<Node<'_>, Mistake> {
    // Each open list or mapping, with its anchor, its children so far, and the weight before it.
    let mut open: Vec<(Node, usize, Vec<Node>, usize)> = Vec::new();
    let mut anchors: HashMap<usize, (Node, usize)> = HashMap::new();
    // Bytes in the tree, and those among them that were copied for an anchor or an alias.
    let (mut weight, mut copied) = (0, 0);
    let mut root = None;
    for event in yaml::events(text) {
        let (event, span) = event.map_err(|error| unreadable(text, &error.to_string()))?;
        let span = bytes(span);
        let before = weight;
        let (node, anchor, before) = match event {
            Event::SequenceStart { style, anchor_id, .. } | Event::MappingStart { style, anchor_id, .. } => {
                if open.len() > MAX_DEPTH {
                    return Err(too_deep(text, span.start));
                }
                let block = matches!(style, StructureStyle::Block);
                open.push((Node { span, block, value: Value::Null }, anchor_id, Vec::new(), weight));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some((mut node, anchor, children, before)) = open.pop() else { continue };
                let written = children.iter().rfind(|child| !child.span.is_empty()).or(children.last());
                node.span.end = written.filter(|_| node.block).map_or(span.end, |last| last.span.end);
                node.value = if matches!(event, Event::MappingEnd { .. }) {
                    Value::Map(paired(children))
                } else {
                    Value::List(children)
                };
                (node, anchor, before)
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                weight += value.len();
                (scalar(text, span, value, &style), anchor_id, before)
            }
            Event::Alias { anchor_id, .. } => {
                let (node, size) = anchors.get(&anchor_id).ok_or_else(|| too_deep(text, span.start))?;
                (weight, copied) = (weight + size, copied + size);
                (Node { span, block: false, value: node.value.clone() }, 0, before)
            }
            _ => continue,
        };
        weight += 16;
        if anchor != 0 {
            copied += weight - before;
            anchors.insert(anchor, (node.clone(), weight - before));
        }
        if copied as u64 > MAX_FILE_BYTES || depth_exceeded(&node, anchor) {
            return Err(too_deep(text, node.span.start));
        }
        match open.last_mut() {
            Some((_, _, children, _)) => children.push(node),
            None if root.is_none() => root = Some(node),
            None if matches!(node.value, Value::Null) => {}
            None => return Err(unreadable(text, "the file holds more than one YAML document")),
        }
    }
    Ok(root.unwrap_or(Node { span: 0..0, block: true, value: Value::Null }))
}

/// Aliases of aliases can nest a value far deeper than the text does.
fn depth_exceeded(node: &Node, anchor: usize) -> bool {
    fn depth(node: &Node) -> usize {
        let children = node.items().iter().chain(node.fields().iter().map(|field| &field.node));
        1 + children.map(depth).max().unwrap_or(0)
    }
    anchor != 0 && depth(node) > MAX_DEPTH
}

fn bytes(span: Span) -> Range<usize> {
    span.byte_range().unwrap_or_default()
}

fn unreadable(text: &str, cause: &str) -> Mistake {
    yaml::parse::<IgnoredAny>(text).err().unwrap_or_else(|| Mistake::new(1, cause, "make it one valid YAML document"))
}

fn paired(children: Vec<Node>) -> Vec<Field> {
    let mut children = children.into_iter();
    let pairs = std::iter::from_fn(|| children.next().zip(children.next()));
    let name = |key| if let Value::Text(name) = key { name } else { Cow::default() };
    pairs.map(|(key, node)| Field { key: name(key.value), key_span: key.span, node }).collect()
}

fn scalar<'a>(text: &'a str, mut span: Range<usize>, mut value: Cow<'a, str>, style: &ScalarStyle) -> Node<'a> {
    let is_plain = matches!(style, ScalarStyle::Plain { .. });
    let block = matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. });
    if is_plain && ["", "~", "null", "Null", "NULL"].contains(&&*value) {
        let is_written = !value.is_empty() && text[span.clone()] == value;
        let end = if is_written { span.end } else { span.start };
        return Node { span: span.start..end, block: false, value: Value::Null };
    }
    let after = &text[span.end..];
    // YAML would take the end of `Fix bug #12` for a comment.
    if is_plain && value.contains(' ') && after.strip_prefix(" #").is_some_and(|it| it.starts_with(char::is_numeric)) {
        let rest = after.split(['\n', '\r']).next().unwrap_or_default();
        value.to_mut().push_str(rest);
        span.end += rest.len();
    }
    if block {
        span = span.start.min(text[..span.end].trim_end().len())..text[..span.end].trim_end().len();
    }
    Node { span, block, value: Value::Text(value) }
}
