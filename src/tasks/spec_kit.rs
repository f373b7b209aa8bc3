//! spec-kit's `tasks.md`: a checklist whose items are numbered. Phases go one after another, and so do the tasks in
//! a phase, apart from neighbours marked `[P]`.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::Draft;
use super::draft::Section;
use crate::model::ids::slug;
use crate::model::text::pattern;

/// The number and the tags that open an item, as in `**T012** [P] [US1]`.
pub static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let tags = r"(?:[*`]*\[(?:P|US ?\d+\w*(?:[ ,/+&-]+(?:US)?\d+)*)\][*`]*\s*)*";
    pattern(&format!(
        r"^{tags}[*_`\[]*(?<number>T-?\d+(?:[.-]?[0-9A-Za-z]+)*)[*_`\]]*[:.]?[*_]*(?:\s+|$)(?:[-–—] +)?{tags}"
    ))
});
static PHASE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*phase\s+(\d+(?:\.\d+)*[a-z]?|[a-z]{1,4})\b"));
static WAITS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:depends on|after|requires|blocked by):? T\d"));

pub fn fits(items: &[Draft]) -> bool {
    let numbered = items.iter().filter(|item| OPENING.is_match(&item.task.title)).count();
    numbered > 0 && (numbered * 2 > items.len() || numbered >= 5)
}

fn phase_of(draft: &Draft) -> Option<(Rc<Section>, String)> {
    draft
        .sections
        .iter()
        .rev()
        .find_map(|section| Some((section.clone(), PHASE.captures(&section.title)?[1].to_lowercase())))
}

pub fn refine(mut drafts: Vec<Draft>) -> Vec<Draft> {
    let mut step = 0;
    let mut parallel_under: Option<String> = None;
    let mut phase: Option<(Rc<Section>, String)> = None;
    let mut uses: HashMap<String, u32> = HashMap::new();
    for draft in &mut drafts {
        let title = draft.task.title.clone();
        let is_parallel = title.contains("[P]");
        if let Some(opening) = OPENING.captures(&title) {
            let rest = &title[opening[0].len()..];
            draft.number = Some(opening["number"].to_owned());
            if !rest.is_empty() {
                rest.clone_into(&mut draft.task.title);
            }
        }
        if let Some((heading, label)) = phase_of(draft) {
            if !phase.as_ref().is_some_and(|(current, _)| Rc::ptr_eq(current, &heading)) {
                // One milestone in two places would have to come both before and after what lies between.
                let name = format!("phase-{}", slug(&label));
                let count = uses.entry(label).and_modify(|count| *count += 1).or_insert(1);
                phase = Some((heading, if *count == 1 { name } else { format!("{name}--{count}") }));
                parallel_under = None;
            }
            (draft.task.milestone, draft.in_phase) = (phase.as_ref().map(|(_, name)| name.clone()), true);
        } else {
            phase = None;
        }
        // Tests are written before the code, though both may be marked parallel under their own headings.
        let joins = is_parallel && parallel_under.as_ref() == Some(&draft.place) && !WAITS.is_match(&title);
        step += usize::from(!joins);
        draft.step = Some(step);
        parallel_under = is_parallel.then(|| draft.place.clone());
    }
    drafts
}
