//! Reads task files, and changes them. Each format's reader yields drafts, and `list` makes one checked list of them.

mod beads;
mod cache;
mod checklist;
mod draft;
mod find;
mod format;
mod intents;
mod lines;
mod list;
mod markdown;
mod naming;
mod native;
mod order;
mod past;
mod ralph;
mod ralphex;
mod ralphy;
mod spec_kit;
mod task_master;
mod tree;
mod validate;
pub mod write;

pub use self::cache::read_cached;
use self::draft::Draft;
pub use self::find::find;
pub use self::format::Format;
use self::list::List;
pub use self::native::schema;
pub use self::past::{Landed, Message, Past};
use crate::error::{Code, Error, Mistake, Result};
use crate::model::ids::TaskId;
use crate::model::task::Task;

pub const MAX_FILE_BYTES: u64 = 16 << 20;
pub const MAX_TASKS: usize = 100_000;
/// A reader stops here, which is enough for the list to be refused.
const PAST_THE_LIMIT: usize = MAX_TASKS + 1;

fn too_many(line: u64) -> Mistake {
    let cause = format!("a loop takes at most {MAX_TASKS} tasks");
    Mistake::new(line, cause, "remove finished tasks, or split the list between loops")
}

/// One of a loop's files.
#[derive(Clone, Debug)]
pub struct Source {
    /// As the config has it: a path, or `PATH.json#TAG` for one tag of a Task Master file.
    pub name: String,
    /// Decoded, with LF line endings.
    pub text: String,
    /// It lists intents to plan, and not tasks to carry out.
    pub intents: bool,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), intents: false }
    }

    pub fn format(&self) -> Result<Format> {
        Ok(format::read(self).map_err(|mistake| mistake.in_file(Code::TaskFile, &self.name))?.0)
    }
}

/// The path and the tag in a file's name.
pub fn split_tag(name: &str) -> (&str, Option<&str>) {
    match name.rsplit_once('#') {
        Some((path, tag)) if path.ends_with(".json") && !tag.contains('/') => (path, Some(tag)),
        _ => (name, None),
    }
}

/// A mistake, and the name of the file that has it.
#[derive(Debug)]
pub struct Fault {
    pub file: String,
    pub mistake: Mistake,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.mistake.in_file(Code::TaskFile, &fault.file)
    }
}

/// The tasks of all `sources`, as one list that can be worked through, for a loop in which nothing has landed.
pub fn read(sources: &[Source]) -> Result<Vec<Task>, Fault> {
    read_after(sources, &|| Ok(Vec::new()))
}

pub fn read_after(sources: &[Source], past: Past) -> Result<Vec<Task>, Fault> {
    let list = List::read(sources, past)?;
    list.refuse_empty()?;
    list.into_tasks(&[])
}

/// The tasks of one file.
pub fn parse(file: &str, text: &str) -> Result<Vec<Task>> {
    Ok(read(&[Source::new(file, text)])?)
}

/// Tasks that a planner proposes, as `{"tasks": [...]}` in the native format. They may need `existing` tasks and
/// milestones. A written id that exists or is `former` is a mistake, and a derived one gets a suffix.
pub fn proposed(text: &str, existing: &[Task], former: &[&TaskId]) -> Result<Vec<Task>, Mistake> {
    let drafts = native::read(text)?;
    if drafts.is_empty() {
        return Err(Mistake::new(1, "there is no task in this list", format!("add one, such as {}", native::EXAMPLE)));
    }
    let tasks = List::of([("", Format::Native, drafts)], existing, former).and_then(|list| list.into_tasks(existing));
    Ok(tasks.map_err(|fault| fault.mistake)?.into_iter().map(|task| Task { file: None, ..task }).collect())
}
