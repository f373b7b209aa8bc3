//! beads' `issues.jsonl`. An epic is a milestone, and a child of anything else is a step of its parent.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use serde::de::IgnoredAny;

use super::PAST_THE_LIMIT;
use super::draft::{Draft, Section, priority, step_item};
use super::tree::{self, Node};
use crate::error::Mistake;
use crate::model::ids::TaskId;
use crate::model::task::Mark;
use crate::model::text::one_line;
use crate::yaml::MAX_DEPTH;

const BLOCKING: [&str; 5] = ["blocks", "blocked-by", "blocked_by", "waits-for", "conditional-blocks"];
/// Each task under an epic takes on the epic's blockers, so a small file could make very many needs.
const MAX_NEEDS: usize = 2_000_000;

struct Issue<'a> {
    node: Node<'a>,
    line: u64,
}

pub fn is_record(line: &str) -> bool {
    serde_json::from_str::<HashMap<String, IgnoredAny>>(line).is_ok_and(|keys| {
        let has = |key: &str| keys.contains_key(key);
        has("_type") || has("issue_type") || (has("id") && has("title") && !has("tasks") && !has("userStories"))
    })
}

impl Issue<'_> {
    fn id(&self) -> &str {
        self.node.word("id").unwrap_or_default()
    }

    fn title(&self) -> &str {
        self.node.word("title").unwrap_or_default()
    }

    fn is_epic(&self) -> bool {
        self.node.word("issue_type") == Some("epic")
    }

    fn mark(&self) -> Mark {
        let is_no_work = ["pinned", "is_template", "ephemeral"].iter().any(|key| self.node.is_true(key));
        match &*self.node.word("status").unwrap_or_default().to_lowercase() {
            "closed" => Mark::Done,
            status if is_no_work || ["deferred", "pinned"].contains(&status) => Mark::Skipped,
            _ => Mark::Open,
        }
    }

    fn links(&self, kinds: &[&str]) -> impl Iterator<Item = &str> {
        let links = self.node.get("dependencies").map_or(&[][..], Node::items).iter();
        links.filter(|link| kinds.contains(&kind_of(link))).filter_map(|link| link.word("depends_on_id"))
    }

    fn prose(&self) -> Draft {
        let mut draft = Draft::new(self.title(), self.line);
        for (label, key) in [("", "description"), ("Design", "design"), ("Notes", "notes")] {
            draft.describe(label, &self.node.prose_of(key));
        }
        draft.task.accept = self.node.points("acceptance_criteria");
        draft
    }

    /// All that it says, for an issue that is not a task itself.
    fn body(&self) -> String {
        let mut draft = self.prose();
        draft.describe("Acceptance", &draft.task.accept.join("\n"));
        draft.task.description
    }
}

fn kind_of<'n>(link: &'n Node) -> &'n str {
    link.word("type").unwrap_or("blocks")
}

pub fn is_blocker(link: &Node) -> bool {
    BLOCKING.contains(&kind_of(link))
}

/// The issues that have not been deleted. A merge can leave two lines for one, and then the newer counts.
fn issues(text: &str) -> Result<Vec<Issue<'_>>, Mistake> {
    let mut issues: IndexMap<String, Issue> = IndexMap::new();
    let updated = |issue: &Issue| issue.node.word("updated_at")?.parse::<jiff::Timestamp>().ok();
    for (line, written) in (1..).zip(text.lines()).filter(|(_, written)| !written.trim().is_empty()) {
        let issue = Issue { node: tree::json(text, written)?, line };
        if issue.node.word("_type").is_some_and(|kind| kind != "issue") {
            continue;
        }
        if issue.id().is_empty() {
            return Err(Mistake::new(line, "this beads issue has no `id`", "export the file again with `bd export`"));
        }
        if issues.get(issue.id()).is_none_or(|earlier| updated(earlier) <= updated(&issue)) {
            issues.insert(issue.id().to_owned(), issue);
        }
    }
    Ok(issues.into_values().filter(|issue| issue.node.word("status") != Some("tombstone")).collect())
}

struct Family<'i, 'a> {
    issues: &'i [Issue<'a>],
    position: HashMap<&'i str, usize>,
    /// For each issue, itself and then its ancestors.
    lineage: Vec<Vec<usize>>,
}

impl<'i, 'a> Family<'i, 'a> {
    fn new(issues: &'i [Issue<'a>]) -> Result<Self, Mistake> {
        let position: HashMap<&str, usize> = issues.iter().map(Issue::id).zip(0..).collect();
        let parent = |issue: &Issue| issue.links(&["parent-child"]).find_map(|id| position.get(id).copied());
        let parents: Vec<Option<usize>> = issues.iter().map(parent).collect();
        let mut lineage = Vec::new();
        for (at, issue) in issues.iter().enumerate() {
            let line: Vec<usize> = std::iter::successors(Some(at), |&at| parents[at]).take(MAX_DEPTH + 1).collect();
            if line.len() > MAX_DEPTH {
                let cause = format!("this issue's parents go round in a circle, or past {MAX_DEPTH} levels");
                return Err(Mistake::new(issue.line, cause, "remove one of the `parent-child` dependencies"));
            }
            lineage.push(line);
        }
        Ok(Self { issues, position, lineage })
    }

    /// The task that an issue is, or is a step of. An epic has none.
    fn task_of(&self, at: usize) -> Option<usize> {
        self.lineage[at].iter().copied().take_while(|&at| !self.issues[at].is_epic()).last()
    }

    fn epics_of(&self, at: usize) -> impl Iterator<Item = usize> {
        self.lineage[at][1..].iter().copied().filter(|&at| self.issues[at].is_epic())
    }

    /// Like beads itself, this takes a blocker that is not in the file for one that is gone.
    fn blockers(&self, at: usize) -> impl Iterator<Item = usize> {
        self.issues[at].links(&BLOCKING).filter_map(|id| self.position.get(id).copied())
    }
}

pub fn read(text: &str) -> Result<Vec<Draft>, Mistake> {
    let issues = issues(text)?;
    let family = Family::new(&issues)?;
    let mut steps: IndexMap<usize, Vec<usize>> =
        (0..issues.len()).filter(|&at| family.task_of(at) == Some(at)).map(|at| (at, Vec::new())).collect();
    // For each epic, the milestones that make it up: itself and the epics inside it, where these have tasks.
    let mut milestones: HashMap<usize, IndexSet<usize>> = HashMap::new();
    for at in 0..issues.len() {
        match (family.task_of(at), family.epics_of(at).next()) {
            (Some(task), _) if task != at => steps[&task].push(at),
            (Some(_), Some(own)) => {
                family.epics_of(at).for_each(|epic| _ = milestones.entry(epic).or_default().insert(own))
            }
            _ => {}
        }
    }
    let mut sections: HashMap<usize, Rc<Section>> = HashMap::new();
    let (mut drafts, mut empty_epics, mut budget) = (Vec::new(), IndexSet::new(), MAX_NEEDS);
    for (&at, steps) in steps.iter().take(PAST_THE_LIMIT) {
        let issue = &issues[at];
        let mut draft = issue.prose();
        let live = steps.iter().map(|&step| &issues[step]).filter(|step| step.mark() != Mark::Skipped);
        let items = live.map(|step| step_item(step.mark() == Mark::Done, step.title(), &step.body()));
        draft.describe("Subtasks", &items.collect::<String>());
        draft.id = Some(issue.id().to_owned());
        draft.task.priority = issue.node.word("priority").and_then(priority);
        draft.task.mark = issue.mark();
        for epic in family.epics_of(at) {
            let section = sections
                .entry(epic)
                .or_insert_with(|| Section::new(one_line(issues[epic].title(), 200), &issues[epic].body()));
            draft.sections.insert(0, section.clone());
            draft.task.milestone.get_or_insert_with(|| issues[epic].id().to_owned());
            draft.task.section.get_or_insert_with(|| section.title.clone());
            if issues[epic].mark() == Mark::Skipped && draft.task.mark == Mark::Open {
                draft.task.mark = Mark::Skipped;
            }
        }

        let is_open = draft.task.mark == Mark::Open;
        let open_steps = steps.iter().copied().filter(|&step| is_open && issues[step].mark() == Mark::Open);
        let holders = [at].into_iter().chain(open_steps).chain(family.epics_of(at).filter(|_| is_open));
        let mut seen = HashSet::new();
        for (holder, blocker) in holders.flat_map(|holder| family.blockers(holder).map(move |it| (holder, it))) {
            // People make an epic wait for its children, and a child for its parent, only to tie them together.
            let is_own = family.task_of(blocker) == Some(at)
                || family.lineage[at].contains(&blocker)
                || (issues[holder].is_epic() && family.lineage[blocker].contains(&holder));
            let needs: Vec<usize> = match (family.task_of(blocker), milestones.get(&blocker)) {
                _ if is_own => Vec::new(),
                (Some(task), _) if task == blocker || issues[blocker].mark() != Mark::Done => vec![task],
                _ if issues[blocker].mark() == Mark::Done => Vec::new(),
                (_, Some(parts)) if issues[blocker].mark() == Mark::Open => parts.iter().copied().collect(),
                _ => {
                    empty_epics.insert(blocker);
                    vec![blocker]
                }
            };
            budget = budget.checked_sub(needs.len() + 1).ok_or_else(|| {
                let cause =
                    format!("with what tasks take on from their epics, there are over {MAX_NEEDS} dependencies");
                Mistake::new(issue.line, cause, "remove closed issues, or dependencies between epics")
            })?;
            let fresh = needs.into_iter().filter(|&need| seen.insert(need));
            draft.task.needs.extend(fresh.map(|need| TaskId::new(issues[need].id())));
        }
        drafts.push(draft);
    }
    // No work can finish an epic that is deferred or has no tasks, so what waits for one is held for a person.
    for at in empty_epics {
        let mut draft = issues[at].prose();
        (draft.id, draft.task.mark, draft.stand_in) = (Some(issues[at].id().to_owned()), Mark::Skipped, true);
        drafts.push(draft);
    }
    Ok(drafts)
}
