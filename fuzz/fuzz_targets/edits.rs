//! A tick, an add or an edit is refused, or changes the saved bytes in what was asked and nothing else.

#![no_main]

use jiff::Timestamp;
use nightloop::model::task::{Mark, Task};
use nightloop::tasks::write::{self, Fields, Rewrite};
use nightloop::tasks::{self, Past, Source};
use nightloop_fuzz::{decoded, from_windows, labelled};

const FRESH: Past = &|| Ok(Vec::new());
/// Later than any that a beads file may give.
const NOW: Timestamp = Timestamp::MAX;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((name, saved)) = labelled(input) else { return };
    let Some(text) = decoded(saved) else { return };
    let Ok(before) = tasks::parse(name, &text) else { return };
    let (sources, chosen) = ([Source::new(name, &*text)], &before[saved.len() / 3 % before.len()]);
    // Words from the end of the file, which the fuzzer steers like all the rest.
    let prose = Some(text[text.ceil_char_boundary(text.len().saturating_sub(40))..].to_owned());
    let fields = Fields { title: Some("Zebra crossing".into()), description: prose, ..Fields::default() };
    let read_back = |rewrite: &Rewrite| {
        let changed = decoded(&rewrite.apply(saved)).unwrap();
        if let Some(saved) = from_windows(&text) {
            assert_eq!(decoded(&rewrite.apply(&saved)).unwrap(), changed);
        }
        let after = tasks::parse(name, &changed).unwrap_or_else(|error| panic!("{error} in:\n{changed}"));
        let mut others = before.iter().filter(|task| !rewrite.ids.contains(&task.id) && task.mark != Mark::Skipped);
        assert!(others.all(|old| after.iter().any(|new| said(new) == said(old))), "another task differs:\n{changed}");
        let [id] = &rewrite.ids[..] else { panic!("it changes {:?}", rewrite.ids) };
        (after.into_iter().find(|task| task.id == *id).unwrap(), changed)
    };
    match saved.len() % 3 {
        0 => {
            for rewrite in write::tick(&sources, FRESH, &[chosen.id.clone()].into(), NOW).into_iter().flatten() {
                let task = read_back(&rewrite).0;
                assert_eq!((&task.id, &task.title, task.mark), (&chosen.id, &chosen.title, Mark::Done));
            }
        }
        1 => {
            let Ok(rewrite) = write::add(&sources, FRESH, 0, vec![fields], NOW) else { return };
            let (task, changed) = read_back(&rewrite);
            assert_eq!((&*task.title, &task.check), ("Zebra crossing", &None));
            assert!(before.iter().all(|old| old.id != task.id));
            let mut kept = changed.chars();
            let mut letters = text.chars().filter(|c| c.is_alphanumeric());
            assert!(letters.all(|old| kept.any(|new| new == old)), "text is lost:\n{changed}");
        }
        _ => {
            let Ok(rewrite) = write::edit(&sources, FRESH, chosen.id.as_str(), fields, NOW) else { return };
            let task = read_back(&rewrite).0;
            assert_eq!((&task.id, &*task.title, task.mark), (&chosen.id, "Zebra crossing", chosen.mark));
        }
    }
});

/// All of a task that does not follow from its neighbours. An edit may trim a command.
fn said(task: &Task) -> impl PartialEq {
    let check = task.check.as_deref().map(str::trim);
    (&task.id, &task.title, &task.description, &task.accept, check, &task.scope, task.priority, task.mark)
}
