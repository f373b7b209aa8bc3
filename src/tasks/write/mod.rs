//! Changes to task files, each in the file's own format. Every change is read back, and is refused unless it did
//! what was asked and nothing else.

mod entries;
mod fields;
mod keys;
mod lines;
mod pen;
mod splice;
mod verify;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

pub use self::fields::Fields;
pub use self::splice::Rewrite;
use self::splice::Splice;
use super::{Draft, Format, List, Past, Source, spec_kit};
use crate::error::{Code, Error, Result};
use crate::model::ids::{TaskId, digest, title_id};
use crate::model::task::{Mark, Task};
use crate::model::text::{one_line, pattern, suggest};

/// The file that is being changed.
struct Sheet<'a> {
    sources: &'a [Source],
    past: Past<'a>,
    file: usize,
    source: &'a Source,
    format: Format,
    drafts: &'a [Draft],
    now: Timestamp,
}

impl<'a> Sheet<'a> {
    fn new(sources: &'a [Source], past: Past<'a>, list: &'a List, file: usize, now: Timestamp) -> Self {
        let edge = |file| list.drafts.partition_point(|draft| draft.file < file);
        Self {
            sources,
            past,
            file,
            source: &sources[file],
            format: list.files[file].1,
            drafts: &list.drafts[edge(file)..edge(file + 1)],
            now,
        }
    }

    fn cannot_hold(&self, what: &str) -> Error {
        Error::refused(
            format!("{} is a {} file, which cannot hold {what}; nothing was changed", self.source.name, self.format),
            "leave that out, or name a native file beside it under `tasks` and choose that with --file",
        )
    }

    /// `changes` are by position in `drafts`, in order.
    fn change(&self, changes: &[(usize, Fields)]) -> Result<Vec<Splice>> {
        if self.format.is_markdown() { lines::change(self, changes) } else { entries::change(self, changes) }
    }

    /// Whether a task that is added waits for all before it, with no needs written.
    fn is_sequence(&self) -> bool {
        matches!(self.format, Format::Ralph | Format::Ralphy | Format::Ralphex)
            && self.drafts.iter().all(|draft| draft.step.is_some())
    }

    /// The numbers that go on from the file's highest, if its format numbers tasks.
    fn numbers(&self) -> Option<impl Iterator<Item = String>> {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\D*)([0-9]{1,15})"));
        let start = match self.format {
            Format::SpecKit => "T000",
            Format::Ralph => "US-000",
            Format::TaskMaster => "0",
            _ => return None,
        };
        let used = [start].into_iter().chain(self.drafts.iter().filter_map(|draft| draft.number.as_deref()));
        let parts = used.filter_map(|number| NUMBER.captures(number)).map(|found| found.extract().1);
        let [prefix, digits] = parts.max_by_key(|[_, digits]| digits.parse::<u64>().ok())?;
        Some(
            (digits.parse::<u64>().ok()? + 1..)
                .map(move |next| format!("{prefix}{next:0width$}", width = digits.len())),
        )
    }

    /// Gives new tasks the ids that the format wants, and points their needs at those.
    fn name(&self, new: &mut [Fields], all: &[Draft]) {
        let mut taken: HashSet<String> =
            all.iter().flat_map(|draft| [draft.task.id.as_str().to_lowercase(), title_id(&draft.task.title)]).collect();
        let (mut numbers, mut renamed) = (self.numbers(), HashMap::new());
        for fields in new.iter_mut() {
            let derived = title_id(fields.title());
            let is_free = !taken.contains(&derived);
            let asked = fields.id.take().filter(|id| *id != derived || all.iter().any(|it| it.task.id.as_str() == id));
            let mut unused = |id: &String| taken.insert(id.to_lowercase());
            if self.format == Format::SpecKit {
                let own = asked.clone().filter(|id| spec_kit::OPENING.is_match(id));
                fields.number = own.or_else(|| numbers.as_mut().and_then(Iterator::next));
            }
            fields.id = match (asked, &mut numbers) {
                (Some(id), _) => Some(id),
                (None, _) if fields.number.is_some() => fields.number.clone(),
                (None, Some(numbers)) => numbers.next(),
                (None, None) if self.format == Format::Beads => {
                    let last = self.drafts.last().and_then(|draft| draft.task.id.as_str().rsplit_once('-'));
                    let hash = |salt: u32| digest([&derived, &self.now.to_string(), &salt.to_string()]);
                    (0..).map(|salt| format!("{}-{}", last.map_or("bd", |it| it.0), &hash(salt)[..6])).find(&mut unused)
                }
                (None, None) if is_free => None,
                // Left to itself, a repeated title would change the id of the task that had it first.
                (None, None) => (2..).map(|count| format!("{derived}--{count}")).find(&mut unused),
            };
            if let Some(id) = fields.id.clone().filter(|_| is_free) {
                renamed.insert(derived.clone(), id);
            }
            taken.insert(derived);
        }
        for need in new.iter_mut().flat_map(|fields| fields.needs.iter_mut().flatten()) {
            if let Some(id) = renamed.get(need) {
                need.clone_from(id);
            }
        }
    }

    /// In a sequence, a need of an earlier task goes without saying.
    fn drop_implied_needs(&self, new: &mut [Fields]) {
        let mut earlier: HashSet<String> = self.drafts.iter().map(|draft| draft.task.id.to_string()).collect();
        for fields in new.iter_mut().take_while(|it| it.priority.is_none() && it.milestone.is_none()) {
            fields.needs.take_if(|needs| needs.iter().all(|need| earlier.contains(need)));
            earlier.insert(fields.id.clone().unwrap_or_else(|| title_id(fields.title())));
        }
    }
}

/// The tasks as they are written, with no check of the list as a whole.
pub fn written(sources: &[Source], past: Past) -> Result<Vec<Task>> {
    let List { files, drafts, .. } = List::read(sources, past)?;
    Ok(drafts.into_iter().map(|draft| Task { file: Some(files[draft.file].0.to_owned()), ..draft.task }).collect())
}

/// Appends tasks to `sources[file]`.
pub fn add(sources: &[Source], past: Past, file: usize, new: Vec<Fields>, now: Timestamp) -> Result<Rewrite> {
    let before = List::read(sources, past)?;
    let sheet = Sheet::new(sources, past, &before, file, now);
    let mut new = new.into_iter().map(Fields::tidied).collect::<Result<Vec<_>>>()?;
    sheet.name(&mut new, &before.drafts);
    if sheet.is_sequence() {
        sheet.drop_implied_needs(&mut new);
    }
    let splices =
        if sheet.format.is_markdown() { lines::append(&sheet, &new)? } else { entries::append(&sheet, &new)? };
    verify::rewrite(&before, &sheet, splices, &[], &new)
}

/// Changes the task `id`, which keeps that id.
pub fn edit(sources: &[Source], past: Past, id: &str, fields: Fields, now: Timestamp) -> Result<Rewrite> {
    let before = List::read(sources, past)?;
    let listed = || before.drafts.iter().filter(|draft| !draft.stand_in);
    let Some(draft) = listed().find(|draft| draft.task.id.as_str() == id) else {
        let hint = suggest(id, listed().map(|draft| draft.task.id.as_str()), "`nightloop task list` shows the ids");
        return Err(Error::new(Code::UnknownTask, format!("no task file has a task `{}`", one_line(id, 200)), hint));
    };
    let sheet = Sheet::new(sources, past, &before, draft.file, now);
    let fields = Fields { id: None, ..fields.tidied()? };
    // What a task says makes its id, and tells it from others of its title. Those ids are written down first.
    let stem = title_id(&draft.task.title);
    let is_retitled = fields.title.as_deref().is_some_and(|title| title_id(title) != stem);
    let is_repeat = id != stem;
    let mut changes = Vec::new();
    for (at, other) in sheet.drafts.iter().enumerate() {
        let is_own = other.task.id == draft.task.id;
        let is_derived = other.id.is_none() && other.number.is_none();
        let pin = is_derived && ((is_own && is_retitled) || (is_repeat && title_id(&other.task.title) == stem));
        let id = pin.then(|| other.task.id.to_string());
        if is_own || pin {
            changes.push((at, Fields { id, ..if is_own { fields.clone() } else { Fields::default() } }));
        }
    }
    let rewrite = verify::rewrite(&before, &sheet, sheet.change(&changes)?, &changes, &[])?;
    Ok(Rewrite { ids: vec![draft.task.id.clone()], ..rewrite })
}

/// Marks those of `done` that are open in their files. Files with nothing to mark are left out.
pub fn tick(sources: &[Source], past: Past, done: &HashSet<TaskId>, now: Timestamp) -> Result<Vec<Rewrite>> {
    let before = List::read(sources, past)?;
    let mut rewrites = Vec::new();
    for file in 0..sources.len() {
        let sheet = Sheet::new(sources, past, &before, file, now);
        let is_due = |draft: &Draft| draft.task.mark == Mark::Open && done.contains(&draft.task.id);
        let due = sheet.drafts.iter().enumerate().filter(|(_, draft)| is_due(draft));
        let changes: Vec<_> = due.map(|(at, _)| (at, Fields { mark: Some(Mark::Done), ..Fields::default() })).collect();
        if !changes.is_empty() && sheet.format != Format::Prose {
            rewrites.push(verify::rewrite(&before, &sheet, sheet.change(&changes)?, &changes, &[])?);
        }
    }
    Ok(rewrites)
}
