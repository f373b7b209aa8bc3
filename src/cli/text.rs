//! An answer as a person reads it, and the pieces that answers share.

use textwrap::indent;

use crate::actions::logs::Line;
use crate::actions::request::Answer;
use crate::clock::local;
use crate::error::Error;
use crate::model::event::Entry;

pub trait Text {
    fn text(&self) -> String;
}

pub fn joined(items: &[impl ToString]) -> String {
    if items.is_empty() { "none".into() } else { items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ") }
}

/// A heading with its text indented beneath, or nothing if there is no text.
pub fn section(heading: &str, body: &str) -> String {
    if body.trim().is_empty() { String::new() } else { format!("\n{heading}\n{}\n", indent(body.trim_end(), "  ")) }
}

pub fn bullets(items: &[String]) -> String {
    items.iter().map(|item| format!("- {item}\n")).collect()
}

impl Text for Error {
    fn text(&self) -> String {
        format!("error: {}\nhint: {}", self.message, self.hint)
    }
}

impl<T: Text> Text for Answer<T> {
    fn text(&self) -> String {
        match self {
            Self::New(answer) => answer.text(),
            Self::Again(answer) => format!("This request has been carried out already. Its answer was:\n{answer:#}"),
        }
    }
}

impl Text for Entry {
    fn text(&self) -> String {
        format!("{} {}", local(self.at), self.event)
    }
}

impl Text for Line<'_> {
    fn text(&self) -> String {
        self.line.into()
    }
}
