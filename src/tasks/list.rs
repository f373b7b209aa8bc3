//! A loop's files taken together.

use std::collections::HashSet;

use super::draft::MAX_CONTEXT_BYTES;
use super::{Draft, Fault, Format, MAX_TASKS, Past, Source, format, naming, order, past, too_many, validate};
use crate::error::Mistake;
use crate::model::ids::TaskId;
use crate::model::stage::Duty;
use crate::model::task::{Mark, Task};

/// Each open task gets a copy of the prose around it, so a very long list gets less for each.
const ALL_CONTEXT_BYTES: usize = 8 << 20;

/// Tasks that have their ids, and only the needs that are written down.
pub struct List<'a> {
    pub files: Vec<(&'a str, Format)>,
    pub drafts: Vec<Draft>,
    has_intents: bool,
}

impl<'a> List<'a> {
    pub fn read(sources: &'a [Source], past: Past) -> Result<Self, Fault> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        for source in sources {
            let fault = |mistake| Fault { file: source.name.clone(), mistake };
            if !seen.insert(source.name.trim_start_matches("./")) {
                return Err(fault(Mistake::new(1, "the config names this file twice", "name it once")));
            }
            let (format, mut drafts) = format::read(source).map_err(fault)?;
            if source.intents {
                drafts.iter_mut().for_each(|draft| draft.task.duty = Duty::Plan);
            }
            files.push((&*source.name, format, drafts));
        }
        let mut list = Self { has_intents: sources.iter().any(|source| source.intents), ..Self::of(files, &[], &[])? };
        if let Some((name, _)) = list.files.iter().find(|(_, format)| past::matters(*format)) {
            let landed = past()
                .map_err(|error| Fault { file: (*name).into(), mistake: Mistake::new(1, &error, &error.hint) })?;
            past::reconcile(&mut list, &landed);
        }
        Ok(list)
    }

    /// The drafts may not take the ids of `existing` tasks, nor `former` ones, which count towards no limit.
    pub fn of(
        files: impl IntoIterator<Item = (&'a str, Format, Vec<Draft>)>,
        existing: &[Task],
        former: &[&TaskId],
    ) -> Result<Self, Fault> {
        let mut list = Self { files: Vec::new(), drafts: Vec::new(), has_intents: false };
        for (file, (name, format, mut drafts)) in files.into_iter().enumerate() {
            list.files.push((name, format));
            drafts.iter_mut().for_each(|draft| draft.file = file);
            list.drafts.append(&mut drafts);
        }
        if let Some(extra) = list.drafts.get(MAX_TASKS.saturating_sub(existing.len())) {
            return Err(list.fault(extra, too_many(extra.line)));
        }
        naming::assign_ids(&mut list, existing.iter().map(|task| &task.id).chain(former.iter().copied()))?;
        Ok(list)
    }

    pub fn fault(&self, draft: &Draft, mistake: Mistake) -> Fault {
        Fault { file: self.files[draft.file].0.to_owned(), mistake }
    }

    /// A file that yields nothing was most likely misread, unless tasks are to come from planning.
    pub fn refuse_empty(&self) -> Result<(), Fault> {
        let filled: HashSet<usize> = self.drafts.iter().map(|draft| draft.file).collect();
        match (0..self.files.len()).find(|file| !filled.contains(file)).map(|file| self.files[file]) {
            Some((name, format)) if !self.has_intents || filled.is_empty() => {
                Err(Fault { file: name.to_owned(), mistake: format.no_task() })
            }
            _ => Ok(()),
        }
    }

    /// They may need `existing` tasks.
    pub fn into_tasks(mut self, existing: &[Task]) -> Result<Vec<Task>, Fault> {
        self.drafts.chunk_by_mut(|one, other| one.file == other.file).for_each(order::imply);
        validate::check(&self, existing)?;
        let open = self.drafts.iter().filter(|draft| draft.task.mark == Mark::Open).count();
        let limit = MAX_CONTEXT_BYTES.min(ALL_CONTEXT_BYTES / open.max(1));
        let task = |draft: Draft| Task {
            context: if draft.task.mark == Mark::Open { draft.context(limit) } else { String::new() },
            file: Some(self.files[draft.file].0.to_owned()),
            ..draft.task
        };
        Ok(self.drafts.into_iter().map(task).collect())
    }
}
