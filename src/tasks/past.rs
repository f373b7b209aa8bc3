//! Keeps the work that has landed with the tasks that it was for.
//!
//! Each spec-kit feature starts again at `T001`, each Ralph file at `US-001`, and each ralphex plan ends with the
//! same few titles. When the next list takes the place of the last, its tasks must not count as done.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::{Draft, Format, List, split_tag};
use crate::error::Result;
use crate::model::ids::{TaskId, title_id};
use crate::model::task::Mark;
use crate::model::text::one_line;

/// Gives the tasks that have landed. It is called only for a list in a format that needs it.
pub type Past<'a> = &'a dyn Fn() -> Result<Vec<Landed>>;

pub struct Landed {
    pub id: TaskId,
    /// `None` if its commit is gone.
    pub message: Option<Rc<Message>>,
}

/// What a landed commit says of its tasks: of one if it is ours, and of any number if it is a squash.
pub struct Message {
    subject: String,
    lines: HashSet<String>,
    files: HashSet<String>,
}

/// A commit's subject is cut at this length.
const SUBJECT_CHARS: usize = 100;

fn gist(title: &str) -> String {
    let words = title.trim_start_matches([' ', '*']).trim_start_matches("Done by hand: ");
    words.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Message {
    pub fn new(text: &str) -> Self {
        let files = text.lines().filter_map(|line| line.trim().strip_prefix("Nightloop-File: "));
        Self {
            subject: gist(text.lines().next().unwrap_or_default()),
            lines: text.lines().filter(|line| !line.trim_start().starts_with("Nightloop-")).map(gist).collect(),
            files: files.map(str::to_owned).collect(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Same,
    Reworded,
    Other,
}

/// A task of the list, as it is held against landed work. A number that every list uses has landed hundreds of times.
struct Probe<'a> {
    title: String,
    is_numbered: bool,
    /// Its file, if that holds one feature, whose work came from no other.
    only_file: Option<&'a str>,
}

impl<'a> Probe<'a> {
    fn new(draft: &Draft, (file, format): (&'a str, Format)) -> Self {
        Self {
            title: gist(&one_line(&draft.task.title, SUBJECT_CHARS)),
            is_numbered: draft.number.is_some(),
            only_file: (format.is_markdown() || split_tag(file).1.is_some()).then_some(file),
        }
    }

    fn fits_file(&self, message: &Message) -> bool {
        self.only_file.is_none_or(|file| message.files.is_empty() || message.files.contains(file))
    }

    fn is_same(&self, landed: &Landed) -> bool {
        let has_title = |message: &Message| !self.is_numbered || message.lines.contains(&self.title);
        landed.message.as_ref().is_none_or(|message| self.fits_file(message) && has_title(message))
    }

    fn likeness(&self, landed: &Landed) -> Likeness {
        let is_near =
            |subject: &str| self.title.starts_with(subject) || strsim::sorensen_dice(&self.title, subject) > 0.5;
        match &landed.message {
            _ if self.is_same(landed) => Likeness::Same,
            Some(message) if self.fits_file(message) && is_near(&message.subject) => Likeness::Reworded,
            _ => Likeness::Other,
        }
    }
}

pub fn matters(format: Format) -> bool {
    matches!(format, Format::SpecKit | Format::TaskMaster | Format::Ralph | Format::Ralphy | Format::Ralphex)
}

/// Gives a task the id that it landed under, and a new id to one whose own was used by other work.
pub fn reconcile(list: &mut List, landed: &[Landed]) {
    let by_id: HashMap<&str, &Landed> = landed.iter().map(|it| (it.id.as_str(), it)).collect();
    let probe = |draft: &Draft| Probe::new(draft, list.files[draft.file]);
    let own: Vec<Option<Likeness>> = (list.drafts.iter())
        .map(|draft| match by_id.get(draft.task.id.as_str()) {
            Some(landed) if matters(list.files[draft.file].1) => Some(probe(draft).likeness(landed)),
            landed => landed.map(|_| Likeness::Same),
        })
        .collect();
    // For each file, how many more of its landed ids say something else than say the same.
    let mut strangers = vec![0; list.files.len()];
    for (draft, own) in list.drafts.iter().zip(&own) {
        strangers[draft.file] += own.map_or(0, |own| if own == Likeness::Same { -1 } else { 1 });
    }
    let is_kept = |at: usize| match own[at] {
        Some(Likeness::Same) => true,
        Some(Likeness::Reworded) => strangers[list.drafts[at].file] < 2,
        _ => false,
    };
    let kept: HashSet<&TaskId> = (0..own.len()).filter(|&at| is_kept(at)).map(|at| &list.drafts[at].task.id).collect();

    // An id may have gained or lost a file's name before it, or a suffix after it.
    let mut by_stem: HashMap<&str, Vec<&Landed>> = HashMap::new();
    for landed in landed.iter().filter(|it| !kept.contains(&it.id) && it.message.is_some()) {
        let stem = landed.id.as_str().split("--").next().unwrap_or_default();
        for stem in [stem].into_iter().chain(stem.split_once('.').map(|(_, number)| number)) {
            by_stem.entry(stem).or_default().push(landed);
        }
    }
    let loose = || (0..own.len()).filter(|&at| !is_kept(at) && matters(list.files[list.drafts[at].file].1));
    let mut claims: HashMap<&TaskId, Vec<usize>> = HashMap::new();
    for at in loose() {
        let draft = &list.drafts[at];
        let stem = draft.number.clone().unwrap_or_else(|| title_id(&draft.task.title));
        let probe = probe(draft);
        if let Some(found) = by_stem.get(&*stem).into_iter().flatten().find(|it| probe.is_same(it)) {
            claims.entry(&found.id).or_default().push(at);
        }
    }
    let mut ids: HashMap<usize, TaskId> =
        claims.iter().filter(|(_, claims)| claims.len() == 1).map(|(id, claims)| (claims[0], (*id).clone())).collect();
    let mut taken: HashSet<String> = list.drafts.iter().map(|draft| draft.task.id.as_str().to_lowercase()).collect();
    for at in loose().filter(|&at| own[at].is_some()) {
        let task = &list.drafts[at].task;
        if task.mark != Mark::Done || claims.contains_key(&task.id) {
            let mut fresh = (2..).map(|count| format!("{}--{count}", task.id));
            let unused = |id: &String| !by_id.contains_key(&**id) && taken.insert(id.to_lowercase());
            ids.entry(at).or_insert_with(|| TaskId::new(fresh.find(unused).unwrap_or_default()));
        }
    }

    let renamed: HashMap<TaskId, TaskId> =
        ids.into_iter().map(|(at, id)| (list.drafts[at].task.id.clone(), id)).collect();
    for draft in &mut list.drafts {
        for id in draft.task.needs.iter_mut().chain([&mut draft.task.id]) {
            if let Some(new) = renamed.get(id) {
                id.clone_from(new);
            }
        }
        draft.has_landed = by_id.contains_key(draft.task.id.as_str());
    }
}
