//! Tells a file's format from what is in it.

use std::sync::LazyLock;

use regex::Regex;

use super::tree::{self, Node};
use super::{
    Draft, Source, beads, checklist, intents, markdown, native, ralph, ralphex, ralphy, spec_kit, split_tag,
    task_master,
};
use crate::error::Mistake;
use crate::model::text::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum Format {
    #[strum(to_string = "native")]
    Native,
    #[strum(to_string = "checklist")]
    Checklist,
    #[strum(to_string = "spec-kit")]
    SpecKit,
    #[strum(to_string = "Task Master")]
    TaskMaster,
    #[strum(to_string = "Ralph")]
    Ralph,
    #[strum(to_string = "ralphy")]
    Ralphy,
    #[strum(to_string = "ralphex")]
    Ralphex,
    #[strum(to_string = "beads")]
    Beads,
    /// Intents with no checkboxes.
    #[strum(to_string = "plain text")]
    Prose,
}

const LOOKED_FOR: &str = "looked for a `tasks` list (native, ralphy, Task Master), `userStories` (Ralph), one issue a \
    line (beads), `- [ ]` checkboxes (checklist, spec-kit) and `### Task 1:` sections (ralphex)";
/// An entry with one of these is meant for nightloop, and a foreign key beside it is a slip.
const NATIVE_KEYS: &[&str] = &["accept", "check", "needs", "done", "skip", "repair", "changes_tests"];

static LIST_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^["']?(?:tasks|userStories)["']?[ \t]*:"#));
static FOREIGN_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:completed|parallel_group|passes)["']?[ \t]*:"#));
static OUTER_BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[-*+] \[[ xX]\] "));
static JSON_OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\A\s*(?:\[\s*)?\{\s*["}/]"#));

impl Format {
    pub fn is_markdown(self) -> bool {
        matches!(self, Self::Checklist | Self::SpecKit | Self::Ralphex)
    }

    /// Whether it has its own way to give out ids.
    pub fn numbers_tasks(self) -> bool {
        matches!(self, Self::SpecKit | Self::Ralph | Self::TaskMaster | Self::Beads)
    }

    /// Whether its author wrote ids and needs for another tool, which may not have minded a stale one.
    pub(super) fn is_foreign(self) -> bool {
        !matches!(self, Self::Native | Self::Checklist)
    }

    pub(super) fn no_task(self) -> Mistake {
        let example = match self {
            Self::Native => native::EXAMPLE,
            Self::Checklist => checklist::EXAMPLE,
            _ => {
                let cause = format!("there is no task in this {self} file");
                return Mistake::new(1, cause, "add one with `nightloop task add TITLE`");
            }
        };
        Mistake::new(1, format!("there is no task in this file: {LOOKED_FOR}"), format!("add one, such as {example}"))
    }
}

enum Syntax {
    Markdown,
    Yaml,
    Json,
    JsonLines,
}

/// The name settles only what the text leaves open, as when it is empty or broken.
fn syntax(source: &Source) -> Syntax {
    let (name, text) = (split_tag(&source.name).0.to_lowercase(), &source.text);
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#') && *line != "---");
    let named_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
    if first.is_some_and(beads::is_record) || (name.ends_with(".jsonl") && !text.contains("\"tasks\"")) {
        Syntax::JsonLines
    } else if JSON_OPENING.is_match(text) || (name.ends_with(".json") && text.starts_with('/')) {
        let is_flow_yaml = named_yaml && serde_json::from_str::<serde::de::IgnoredAny>(text).is_err();
        if is_flow_yaml { Syntax::Yaml } else { Syntax::Json }
    } else if named_yaml || name.ends_with(".json") {
        if !LIST_KEY.is_match(text) && OUTER_BOX.is_match(text) { Syntax::Markdown } else { Syntax::Yaml }
    } else if first.is_some_and(|line| LIST_KEY.is_match(line)) && !OUTER_BOX.is_match(text) {
        Syntax::Yaml
    } else {
        Syntax::Markdown
    }
}

pub fn read(source: &Source) -> Result<(Format, Vec<Draft>), Mistake> {
    let (text, tag) = (&*source.text, split_tag(&source.name).1);
    let root = match syntax(source) {
        Syntax::Markdown => return read_markdown(source),
        Syntax::JsonLines => return Ok((Format::Beads, beads::read(text)?)),
        Syntax::Yaml if !FOREIGN_KEY.is_match(text) => return Ok((Format::Native, native::read(text)?)),
        Syntax::Yaml => tree::yaml(text)?,
        Syntax::Json => tree::json(text, text)?,
    };
    let is_json = !root.block;
    let entries = root.get("tasks").map_or(&[][..], Node::items);
    let has_native_key = entries.iter().any(|entry| entry.has_any(NATIVE_KEYS));
    let is_like = |keys: &[&str]| {
        let having = entries.iter().filter(|entry| entry.has_any(keys)).count();
        having > 0 && (having == entries.len() || !has_native_key)
    };
    let has_metadata = entries.is_empty() && root.has_any(&["tasks"]) && root.has_any(&["metadata", "meta"]);
    let is_tagged = tag.is_some() || task_master::tags(&root).next().is_some();
    if let Some(stories) = ralph::stories(&root).filter(|_| !has_native_key || is_like(&["passes"])) {
        Ok((Format::Ralph, ralph::read(text, &root, stories)))
    } else if is_like(ralphy::KEYS) {
        Ok((Format::Ralphy, ralphy::read(text, entries)?))
    } else if is_json && (is_tagged || has_metadata || is_like(task_master::KEYS)) {
        Ok((Format::TaskMaster, task_master::read(text, task_master::list(&root, tag)?)))
    } else if is_json && !root.has_any(&["tasks"]) {
        let fix = "name a file in one of those formats under `tasks`";
        Err(Mistake::new(1, format!("this file fits no task format: {LOOKED_FOR}"), fix))
    } else {
        Ok((Format::Native, native::read(text)?))
    }
}

fn read_markdown(source: &Source) -> Result<(Format, Vec<Draft>), Mistake> {
    let text = markdown::cleaned(&source.text);
    let plan = ralphex::read(&text);
    Ok(match (checklist::read(&text), plan) {
        (Ok(items), _) if spec_kit::fits(&items) => (Format::SpecKit, spec_kit::refine(items)),
        (_, Some(sections)) => (Format::Ralphex, sections),
        (Ok(items), None) if items.is_empty() && source.intents => (Format::Prose, intents::read(&text)),
        (items, None) => (Format::Checklist, items?),
    })
}

/// The tree of a file in a format that is one JSON or YAML document, and whether it is JSON.
pub fn document(source: &Source) -> Result<(Node<'_>, bool), Mistake> {
    let text = &source.text;
    match syntax(source) {
        Syntax::Json => Ok((tree::json(text, text)?, true)),
        _ => Ok((tree::yaml(text)?, false)),
    }
}
