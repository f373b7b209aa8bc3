//! The commit messages that nightloop writes, and what can be read back from them.

use super::attempt::Failure;
use super::ids::{CommitId, TaskId};
use super::task::Task;
use super::text::{excerpt, one_line, plain};

/// What one landed commit says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Landing {
    pub task: TaskId,
    /// 0 for work done by hand.
    pub attempt: u32,
}

/// Text that is not ours must not be able to pass for a trailer, or an agent could mark tasks done.
fn disarmed(text: &str) -> String {
    plain(text).replace("Nightloop-", "Nightloop ")
}

fn message(subject: &str, body: &str, trailers: &str) -> String {
    let parts = [disarmed(&one_line(subject, 100)), disarmed(body.trim()), trailers.trim().to_owned()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn promoted_trailers(promoted: &[CommitId]) -> String {
    promoted.iter().map(|commit| format!("Nightloop-Promoted: {commit}\n")).collect()
}

fn task_trailers(name: &str, task: &Task, attempt: u32, agent: &str) -> String {
    let promoted = task.merge.as_ref().map(|merge| promoted_trailers(&merge.promoted)).unwrap_or_default();
    let agent = disarmed(&one_line(agent, 100));
    let file = task.file.as_ref().map(|file| format!("Nightloop-File: {}\n", disarmed(&one_line(file, 1000))));
    let file = file.unwrap_or_default();
    format!(
        "Nightloop-Loop: {name}\nNightloop-Task: {}\nNightloop-Attempt: {attempt}\nNightloop-Agent: {agent}\n{file}{promoted}",
        task.id
    )
}

pub fn landed(name: &str, task: &Task, attempt: u32, agent: &str, summary: &str) -> String {
    message(&task.title, &excerpt(summary, 2000), &task_trailers(name, task, attempt, agent))
}

pub fn by_hand(name: &str, task: &Task, why: &str) -> String {
    message(
        &format!("Done by hand: {}", task.title),
        &format!("A person marked this task done: {why}"),
        &task_trailers(name, task, 0, "by-hand"),
    )
}

pub fn reverted(name: &str, task: &Task, commit: &CommitId, why: &str) -> String {
    message(
        &format!("Revert \"{}\"", task.title),
        &format!("This reverts commit {commit}, which a person rejected: {why}"),
        &format!("Nightloop-Loop: {name}\nNightloop-Reverts: {}\nNightloop-Undoes: {commit}", task.id),
    )
}

/// A failed attempt carries none of a landing's trailers, so merging one by hand marks nothing done.
pub fn failed(name: &str, task: &TaskId, attempt: u32, failure: &Failure) -> String {
    let subject = format!("{task}, attempt {attempt}: {}", failure.summary);
    message(
        &subject,
        &failure.in_full(),
        &format!("Nightloop-Failed: {name}/{task}/{attempt}\nNightloop-Cause: {}", failure.cause),
    )
}

pub fn synced(source: &str, base: &str, promoted: &[CommitId]) -> String {
    message(&format!("Merge {source} into {base}"), "", &promoted_trailers(promoted))
}

fn trailers(message: &str) -> impl Iterator<Item = (&str, &str)> {
    // A squash quotes the messages that it replaces, indented, so trailers count wherever they stand.
    message.lines().filter_map(|line| line.trim().strip_prefix("Nightloop-")?.split_once(": "))
}

/// What a message says of loop `name`'s tasks, oldest first: the attempt that landed, or `None` for a revert.
pub fn history(message: &str, name: &str) -> Vec<(TaskId, Option<u32>)> {
    let mut found: Vec<(TaskId, Option<u32>)> = Vec::new();
    let mut ours = false;
    for (key, value) in trailers(message) {
        match (key, found.last_mut()) {
            ("Loop", _) => ours = value == name,
            ("Task", _) if ours => found.push((TaskId::new(value), Some(0))),
            ("Reverts", _) if ours => found.push((TaskId::new(value), None)),
            ("Attempt", Some((_, Some(attempt)))) if ours => *attempt = value.parse().unwrap_or(0),
            _ => {}
        }
    }
    // A forge lists the commits of a squash oldest first, and git itself newest first.
    if message.contains("Squashed commit of the following:") {
        found.reverse();
    }
    found
}

/// The landings of loop `name` in a message: one for our own commit, any number for a squash.
pub fn landings(message: &str, name: &str) -> Vec<Landing> {
    history(message, name).into_iter().filter_map(|(task, attempt)| Some(Landing { task, attempt: attempt? })).collect()
}

/// The commits that a message's reverts take back, which tells one revert of a task from another.
pub fn undone(message: &str) -> impl Iterator<Item = &str> {
    trailers(message).filter(|(key, _)| *key == "Undoes").map(|(_, commit)| commit)
}

pub fn undoes(message: &str, landed: &CommitId) -> bool {
    undone(message).any(|commit| commit == landed.as_str())
}

/// The commits that a sync found on the source in another form.
pub fn promoted(message: &str) -> impl Iterator<Item = CommitId> {
    trailers(message).filter(|(key, _)| *key == "Promoted").map(|(_, commit)| CommitId::new(commit))
}

pub fn is_failed_attempt(message: &str) -> bool {
    trailers(message).any(|(key, _)| key == "Failed")
}
