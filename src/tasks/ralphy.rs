//! ralphy's `tasks.yaml`. A task runs alone and in its turn, unless it shares a `parallel_group`.

use std::collections::BTreeMap;

use super::lines::Lines;
use super::tree::Node;
use super::{Draft, PAST_THE_LIMIT};
use crate::error::Mistake;
use crate::model::task::Mark;

pub const KEYS: &[&str] = &["completed", "parallel_group"];
pub const ACCEPT: &[&str] = &["acceptance", "acceptance_criteria", "accept"];
pub const GROUP_PREFIX: &str = "group-";

pub fn read(text: &str, entries: &[Node]) -> Result<Vec<Draft>, Mistake> {
    let mut lines = Lines::new(text);
    let (mut drafts, mut groups) = (Vec::new(), BTreeMap::<u64, Vec<usize>>::new());
    for (at, entry) in entries.iter().take(PAST_THE_LIMIT).enumerate() {
        let title = entry.word("title").or(entry.word("name")).or(entry.as_str()).unwrap_or_default();
        let mut draft = Draft::new(title, lines.at(entry.span.start));
        (draft.number, draft.step) = (entry.word("id").map(str::to_owned), Some(at));
        draft.task.mark = if entry.is_true("completed") { Mark::Done } else { Mark::Open };
        draft.describe("", &entry.prose_of("description"));
        for field in entry.fields() {
            match (&*field.key, field.node.as_str()) {
                ("id" | "title" | "name" | "description" | "completed", _) | ("parallel_group", None | Some("0")) => {}
                ("parallel_group", Some(group)) => {
                    let group = group.parse().map_err(|_| {
                        let line = lines.at(field.node.span.start);
                        Mistake::new(line, "`parallel_group` is not a whole number", "write one, in digits alone")
                    })?;
                    groups.entry(group).or_default().push(at);
                    (draft.task.milestone, draft.in_phase) = (Some(format!("{GROUP_PREFIX}{group}")), true);
                }
                ("details", _) => draft.describe("", &field.node.prose()),
                ("verify" | "check", _) => {
                    let points = entry.points(&field.key).into_iter();
                    draft.task.accept.extend(points.map(|point| format!("Verify: {}", point.replace('\n', "; "))));
                }
                (key, _) if ACCEPT.contains(&key) => draft.task.accept.extend(entry.points(key)),
                (key, _) => draft.describe(key, &field.node.prose()),
            }
        }
        drafts.push(draft);
    }
    // The groups take the turns at which each first appears, lowest number first.
    let mut turns: Vec<usize> = groups.values().map(|members| members[0]).collect();
    turns.sort_unstable();
    for (members, turn) in groups.values().zip(turns) {
        members.iter().for_each(|&at| drafts[at].step = Some(turn));
    }
    Ok(drafts)
}
