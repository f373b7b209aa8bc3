//! Refuses a list that cannot be worked through.

use std::collections::HashSet;

use super::{Draft, Fault, List};
use crate::error::Mistake;
use crate::model::graph::{self, Graph};
use crate::model::paths::PathSet;
use crate::model::task::{Mark, Task};
use crate::model::text::{one_line, suggest};

/// Linux takes 128 KiB in one argument.
const MAX_CHECK_BYTES: usize = 100 << 10;
const MAX_SCOPE_BYTES: usize = 16 << 10;
/// Patterns that are each valid can be too much together, but not in a scope as short as this.
const SURELY_COMPILES_BYTES: usize = 2 << 10;

pub fn check(list: &List, existing: &[Task]) -> Result<(), Fault> {
    let mut graph = Graph::new(list.drafts.iter().map(|draft| &draft.task).chain(existing));
    let mut checked_scopes = HashSet::new();
    for (at, draft) in list.drafts.iter().enumerate() {
        // Other tools leave stale needs on finished tasks, where they can do no harm.
        if draft.task.mark != Mark::Open && list.files[draft.file].1.is_foreign() {
            graph.needs[at].clear();
        } else {
            check_task(draft, &graph, &mut checked_scopes).map_err(|mistake| list.fault(draft, mistake))?;
        }
    }
    let Err(cycle) = graph::sorted(&graph.needs) else { return Ok(()) };
    // One among the existing tasks alone is not the drafts' doing.
    let Some(draft) = cycle.iter().find_map(|&at| list.drafts.get(at)) else { return Ok(()) };
    let names: Vec<&str> = cycle.iter().chain(&cycle[..1]).map(|&at| graph.names[at]).collect();
    let fix = match draft.step {
        Some(_) => "remove one of those needs, or move a task: in this format each waits for those before it",
        None => "remove one of those needs",
    };
    let cause = format!("dependency cycle: {}", one_line(&names.join(" -> "), 400));
    Err(list.fault(draft, Mistake::new(draft.needs_line, cause, fix)))
}

fn check_task<'a>(draft: &'a Draft, graph: &Graph, checked_scopes: &mut HashSet<&'a str>) -> Result<(), Mistake> {
    let task = &draft.task;
    if task.title.is_empty() {
        return Err(Mistake::new(draft.line, "this task has no title", "say in one line what is to be done"));
    }
    if let Some(need) = task.needs.iter().map(|need| need.as_str()).find(|need| graph.find(need).is_none()) {
        let others = || graph.names.iter().copied().filter(|id| *id != task.id.as_str());
        let qualified: Vec<&str> =
            others().filter(|id| id.strip_suffix(need).is_some_and(|file| file.ends_with('.'))).take(5).collect();
        let fix = match qualified.len() {
            0 => suggest(need, others(), "name the `id` of another task or a milestone, or remove the need"),
            _ => format!("say which file's is meant: {}", qualified.join(" or ")),
        };
        let cause = format!("`{}` needs `{}`, and no task has that id", task.id, one_line(need, 80));
        return Err(Mistake::new(draft.needs_line, cause, fix));
    }
    if task.check.as_ref().is_some_and(|check| check.len() > MAX_CHECK_BYTES || check.contains('\0')) {
        let cause = format!("this task's `check` has a NUL in it, or is longer than {} KiB", MAX_CHECK_BYTES >> 10);
        return Err(Mistake::new(draft.line, cause, "put it in a script, and name that"));
    }
    let fix = "write a path or a pattern from the repository's root, such as src/**";
    check_scope(&task.scope, checked_scopes).map_err(|cause| Mistake::new(draft.scope_line, cause, fix))
}

fn check_scope<'a>(scope: &'a [String], checked: &mut HashSet<&'a str>) -> Result<(), String> {
    match scope.iter().map(String::len).sum() {
        ..SURELY_COMPILES_BYTES => scope.iter().filter(|it| checked.insert(it)).try_for_each(|it| PathSet::check(it)),
        SURELY_COMPILES_BYTES..=MAX_SCOPE_BYTES => PathSet::new(scope).map(drop),
        _ => Err(format!("this task's `scope` is longer than {} KiB", MAX_SCOPE_BYTES >> 10)),
    }
}
