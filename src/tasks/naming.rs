//! Gives each task its id. What has happened to a task is kept under its id, so one that is not
//! written down depends on what the task says, and never on where in the file it stands: a new line
//! must not take over the id of finished work.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{Draft, Fault, List, split_tag};
use crate::error::Mistake;
use crate::model::ids::{TaskId, digest, name_problem, slug, title_id};
use crate::model::text::one_line;

pub fn assign_ids<'a>(list: &mut List, existing: impl Iterator<Item = &'a TaskId>) -> Result<(), Fault> {
    let prefixes = prefixes(list);
    for drafts in list.drafts.chunk_by_mut(|one, other| one.file == other.file) {
        adopt_numbers(drafts, &prefixes[drafts[0].file]);
    }
    let taken = written_ids(list, existing)?;
    let mut unnamed: Vec<(&mut Draft, String)> = Vec::new();
    for draft in &mut list.drafts {
        if let Some(id) = &draft.id {
            draft.task.id = TaskId::new(id);
        } else {
            let id = match &draft.number {
                Some(number) => format!(
                    "{}{}--{}",
                    prefixes[draft.file],
                    usable(number),
                    &digest([title_id(&draft.task.title)])[..6]
                ),
                None => title_id(&draft.task.title),
            };
            unnamed.push((draft, id));
        }
    }
    tell_apart(&mut unnamed, |draft| digest([list.files[draft.file].0]));
    tell_apart(&mut unnamed, |draft| digest([&draft.place]));
    tell_apart(&mut unnamed, |Draft { task, .. }| {
        let unticked = task.description.replace("[x]", "[ ]").replace("[X]", "[ ]");
        let single = [Some(&unticked), task.check.as_ref(), task.milestone.as_ref()];
        digest(single.into_iter().flatten().chain(&task.accept).chain(&task.scope))
    });
    // Those that still share an id say the same thing, so it does not matter which is which.
    let mut repeats: HashMap<String, u32> = HashMap::new();
    for (draft, stem) in unnamed {
        let count = repeats.entry(stem.to_lowercase()).or_default();
        draft.task.id = loop {
            *count += 1;
            let id = if *count == 1 { stem.clone() } else { format!("{stem}--{count}") };
            if !taken.contains(&id.to_lowercase()) {
                break TaskId::new(id);
            }
        };
    }
    Ok(())
}

/// For each file, what goes before its numbers and phases: nothing, unless another file has the same format.
fn prefixes(list: &List) -> Vec<String> {
    let short = |name: &str| {
        let (path, tag) = split_tag(name);
        let stem = Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or(path);
        let folder = Path::new(path).parent().and_then(|folder| folder.file_name()?.to_str());
        slug(tag.or(folder.filter(|_| ["tasks", "prd"].contains(&&*stem.to_lowercase()))).unwrap_or(stem))
    };
    let shorts: Vec<String> = list.files.iter().map(|(name, _)| short(name)).collect();
    let prefix = |(&(name, format), short): (&(&str, _), &String)| {
        if list.files.iter().filter(|(_, other)| *other == format).count() == 1 {
            String::new()
        } else if shorts.iter().filter(|other| *other == short).count() == 1 {
            format!("{short}.")
        } else {
            format!("{}.", slug(name))
        }
    };
    list.files.iter().zip(&shorts).map(prefix).collect()
}

fn usable(number: &str) -> String {
    if number.len() <= 100 && name_problem(number).is_none() { number.to_owned() } else { slug(number) }
}

/// Makes ids of one file's numbers. A number that is used twice is left to be told apart by title.
fn adopt_numbers(drafts: &mut [Draft], prefix: &str) {
    let mut uses: HashMap<String, u32> = HashMap::new();
    for number in drafts.iter().filter_map(|draft| draft.number.as_ref()) {
        *uses.entry(usable(number).to_lowercase()).or_default() += 1;
    }
    let mut renamed: HashMap<String, String> = HashMap::new();
    for draft in drafts.iter_mut() {
        if let Some(phase) = draft.task.milestone.as_mut().filter(|_| draft.in_phase) {
            let local = std::mem::replace(phase, format!("{prefix}{phase}"));
            renamed.insert(local, phase.clone());
        }
        if let Some(number) = draft.number.as_ref().filter(|number| uses[&usable(number).to_lowercase()] == 1) {
            let id = draft.id.get_or_insert_with(|| format!("{prefix}{}", usable(number)));
            renamed.insert(number.clone(), id.clone());
        }
    }
    for need in drafts.iter_mut().flat_map(|draft| &mut draft.task.needs) {
        if let Some(id) = renamed.get(need.as_str()) {
            *need = TaskId::new(id);
        }
    }
}

/// Where tasks with one id differ in `mark`, each gets its mark as a suffix. None keeps the bare
/// id, as nothing says which of them had it first. No title gives an id with two dashes in a row.
fn tell_apart(tasks: &mut [(&mut Draft, String)], mark: impl Fn(&Draft) -> String) {
    let mut first: HashMap<&str, (&Draft, OnceCell<String>)> = HashMap::new();
    let mut shared = HashSet::new();
    for (draft, id) in tasks.iter() {
        let (other, its_mark) = first.entry(id).or_insert((draft, OnceCell::new()));
        if !std::ptr::eq(*other, &**draft) && *its_mark.get_or_init(|| mark(other)) != mark(draft) {
            shared.insert(id.clone());
        }
    }
    for (draft, id) in tasks.iter_mut().filter(|(_, id)| shared.contains(id)) {
        *id = format!("{id}--{}", &mark(draft)[..6]);
    }
}

/// The names that a derived id must not take, in lower case: ids that differ only in case would share a branch on
/// some file systems.
fn written_ids<'a>(list: &List, existing: impl Iterator<Item = &'a TaskId>) -> Result<HashSet<String>, Fault> {
    let mut written: HashMap<String, Option<&Draft>> = existing.map(|id| (id.as_str().to_lowercase(), None)).collect();
    for draft in &list.drafts {
        let Some(id) = &draft.id else { continue };
        let wrong = |cause: String, fix: &str| Err(list.fault(draft, Mistake::new(draft.id_line, cause, fix)));
        if let Some(problem) = name_problem(id) {
            let cause = format!("the id `{}` cannot be part of a branch name: {problem}", one_line(id, 80));
            return wrong(cause, &format!("use `{}`", slug(id)));
        }
        let other = match written.insert(id.to_lowercase(), Some(draft)) {
            None => continue,
            Some(None) => "an existing task".into(),
            Some(Some(first)) if first.file == draft.file => format!("line {}", first.id_line),
            Some(Some(first)) => format!("{}:{}", list.files[first.file].0, first.id_line),
        };
        return wrong(format!("the id `{id}` is repeated: {other} has it too"), "give each task an id of its own");
    }
    let phases = list.drafts.iter().filter(|draft| draft.in_phase).filter_map(|draft| draft.task.milestone.clone());
    Ok(written.into_keys().chain(phases).collect())
}
