//! Ralph's `prd.json`. Stories are written to build on those of a lower priority number, unless the file is of the
//! dialect that says with `dependsOn` what each one waits for.

use super::PAST_THE_LIMIT;
use super::draft::{Draft, Section, priority};
use super::lines::Lines;
use super::tree::Node;
use crate::model::ids::TaskId;
use crate::model::task::Mark;
use crate::model::text::one_line;

/// For each of these fields, the first key is the usual one.
pub const TITLE: &[&str] = &["title", "name"];
pub const ACCEPT: &[&str] = &["acceptanceCriteria", "acceptance_criteria", "acceptance"];
pub const NEEDS: &[&str] = &["dependsOn", "depends_on", "dependencies"];

pub fn stories<'n, 'a>(root: &'n Node<'a>) -> Option<&'n Node<'a>> {
    let others = ["user_stories", "stories", "features", "tasks"].into_iter().filter_map(|key| root.get(key));
    let has_passes = |list: &&Node| list.items().iter().any(|story| story.has_any(&["passes"]));
    root.get("userStories").filter(|list| list.is_list()).or_else(|| others.chain([root]).find(has_passes))
}

pub fn read(text: &str, root: &Node, stories: &Node) -> Vec<Draft> {
    let project = root.word("project").or(root.word("name"));
    let section = Section::new(project.unwrap_or_default(), &root.prose_of("description"));
    let number = |story: &Node| story.word("priority")?.parse::<f64>().ok();
    let says_needs = stories.items().iter().any(|story| story.has_any(NEEDS));
    // People squeeze a story in at 2.5. One with no number comes last.
    let mut levels: Vec<f64> = stories.items().iter().filter_map(number).collect();
    levels.sort_by(f64::total_cmp);
    let step = |story: &Node| number(story).map_or(levels.len(), |own| levels.partition_point(|level| *level < own));
    let mut lines = Lines::new(text);
    let draft = |story: &Node| {
        let title = TITLE.iter().find_map(|key| story.word(key));
        let mut draft = Draft::new(title.or(story.word("description")).unwrap_or_default(), lines.at(story.span.start));
        draft.number = story.word("id").map(str::to_owned);
        draft.sections.push(section.clone());
        draft.step = (!says_needs && !levels.is_empty()).then(|| step(story));
        if title.is_some() {
            draft.describe("", &story.prose_of("description"));
        }
        for field in story.fields() {
            match &*field.key {
                "id" | "description" | "priority" | "passes" => {}
                key if TITLE.contains(&key) => {}
                key if ACCEPT.contains(&key) => draft.task.accept.extend(story.points(key)),
                key if NEEDS.contains(&key) => {
                    draft.task.needs.extend(story.points(key).into_iter().map(TaskId::new));
                    draft.needs_line = lines.at(field.node.span.start);
                }
                key => draft.describe(key, &field.node.prose()),
            }
        }
        let task = &mut draft.task;
        task.section = project.map(|name| one_line(name, 200));
        task.priority = story.word("priority").and_then(priority);
        task.mark = if story.is_true("passes") { Mark::Done } else { Mark::Open };
        draft
    };
    stories.items().iter().take(PAST_THE_LIMIT).map(draft).collect()
}
