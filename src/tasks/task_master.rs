//! Task Master's `tasks.json`, with or without tags.

use std::collections::HashSet;

use super::PAST_THE_LIMIT;
use super::draft::{Draft, priority, step_item};
use super::lines::Lines;
use super::tree::Node;
use crate::error::Mistake;
use crate::model::ids::TaskId;
use crate::model::task::Mark;
use crate::model::text::{one_line, suggest};

pub const KEYS: &[&str] = &["status", "dependencies", "subtasks", "testStrategy"];
const MEDIUM: i64 = 2;

/// Each tag's name and list.
pub fn tags<'n, 'a>(root: &'n Node<'a>) -> impl Iterator<Item = (&'n str, &'n Node<'a>)> {
    let lists = root.fields().iter().filter_map(|field| Some((&*field.key, field.node.get("tasks")?)));
    lists.filter(|(_, list)| list.is_list())
}

/// The list of the `wanted` tag. With none named it is the untagged list, `master`, or the only tag with tasks.
pub fn list<'n, 'a>(root: &'n Node<'a>, wanted: Option<&str>) -> Result<&'n Node<'a>, Mistake> {
    let untagged = root.get("tasks").filter(|list| list.is_list()).map(|list| ("master", list));
    let all: Vec<_> = untagged.into_iter().chain(tags(root)).collect();
    let filled: Vec<_> = all.iter().filter(|(_, list)| !list.items().is_empty()).collect();
    let names = || all.iter().map(|(name, _)| *name);
    let choose = format!(
        "name one as FILE.json#TAG under `tasks`; the tags are: {}",
        one_line(&names().collect::<Vec<_>>().join(", "), 400)
    );
    let found = match (wanted, &filled[..]) {
        (Some(wanted), _) => all.iter().find(|(name, _)| *name == wanted).ok_or_else(|| {
            Mistake::new(1, format!("there is no tag `{}`", one_line(wanted, 80)), suggest(wanted, names(), &choose))
        }),
        (None, [only]) => Ok(*only),
        (None, _) => (all
            .iter()
            .find(|(name, list)| *name == "master" && filled.is_empty() == list.items().is_empty()))
        .or(all.first().filter(|_| all.len() == 1))
        .ok_or_else(|| Mistake::new(1, "no `master` tag has tasks, and it is not clear which is meant", &choose)),
    };
    Ok(found?.1)
}

pub fn read(text: &str, list: &Node) -> Vec<Draft> {
    let mut lines = Lines::new(text);
    let numbers: HashSet<&str> = list.items().iter().filter_map(|entry| entry.word("id")).collect();
    let draft = |entry: &Node| {
        let mut draft = Draft::new(entry.word("title").unwrap_or_default(), lines.at(entry.span.start));
        draft.number = entry.word("id").map(str::to_owned);
        draft.describe("", &entry.prose_of("description"));
        draft.describe("", &entry.prose_of("details"));
        let subtasks = entry.get("subtasks").map_or(&[][..], Node::items);
        draft.describe("Subtasks", &subtasks.iter().filter_map(subtask).collect::<String>());
        let task = &mut draft.task;
        task.accept = [entry.points("testStrategy"), entry.points("acceptanceCriteria")].concat();
        task.priority = entry.word("priority").and_then(priority).or(Some(MEDIUM));
        task.mark = mark(entry);
        for need in entry.points("dependencies") {
            // `3.2` is a subtask, which is done when task 3 is.
            let parent = need.split_once('.').filter(|_| !numbers.contains(&*need)).map(|(parent, _)| parent);
            match parent.filter(|parent| numbers.contains(parent)) {
                Some(parent) if Some(parent) == entry.word("id") => {}
                parent => task.needs.push(TaskId::new(parent.unwrap_or(&need))),
            }
        }
        draft.needs_line = entry.get("dependencies").map_or(draft.line, |needs| lines.at(needs.span.start));
        draft
    };
    list.items().iter().take(PAST_THE_LIMIT).map(draft).collect()
}

fn mark(entry: &Node) -> Mark {
    match &*entry.word("status").unwrap_or_default().to_lowercase() {
        "done" | "completed" => Mark::Done,
        "cancelled" | "canceled" | "deferred" => Mark::Skipped,
        _ => Mark::Open,
    }
}

fn subtask(entry: &Node) -> Option<String> {
    let test = entry.word("testStrategy").map(|test| format!("To test: {test}"));
    let after =
        Some(entry.points("dependencies").join(", ")).filter(|it| !it.is_empty()).map(|it| format!("After: {it}"));
    let parts = [Some(entry.prose_of("description")), Some(entry.prose_of("details")), test, after];
    let body: Vec<String> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    let title = [entry.word("id"), entry.word("title").or(entry.as_str())].into_iter().flatten().collect::<Vec<_>>();
    (mark(entry) != Mark::Skipped).then(|| step_item(mark(entry) == Mark::Done, &title.join(". "), &body.join("\n")))
}
