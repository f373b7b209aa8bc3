//! A task file is refused at one of its lines, or gives a list that can be worked through.

#![no_main]

use std::collections::HashSet;

use nightloop::model::graph::{self, Graph};
use nightloop::model::ids::name_problem;
use nightloop::model::paths::PathSet;
use nightloop::model::task::{Mark, Task};
use nightloop::tasks::{self, Source};
use nightloop_fuzz::{assert_helpful, decoded, from_windows, labelled};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((name, Some(text))) = labelled(input).map(|(name, saved)| (name, decoded(saved))) else { return };
    let read = |text: &str| {
        let source = Source { intents: name.starts_with('i'), ..Source::new(name, text) };
        tasks::read(&[source]).map_err(|fault| fault.mistake)
    };
    let listed = read(&text);
    match &listed {
        Ok(tasks) => assert_workable(tasks),
        Err(mistake) => assert_helpful(mistake, &text),
    }
    if let Some(saved) = from_windows(&text).filter(|_| listed.is_ok()) {
        assert_eq!(read(&decoded(&saved).unwrap()), listed);
    }
});

fn assert_workable(tasks: &[Task]) {
    let (mut graph, mut ids) = (Graph::new(tasks), HashSet::new());
    for (at, task) in tasks.iter().enumerate() {
        assert_eq!(name_problem(task.id.as_str()), None, "{task:?}");
        assert!(ids.insert(task.id.as_str().to_lowercase()), "the id is repeated: {task:?}");
        assert!(!task.title.contains(char::is_control), "{task:?}");
        if task.mark == Mark::Open {
            assert!(!task.title.is_empty(), "{task:?}");
            assert!(task.needs.iter().all(|need| graph.find(need.as_str()).is_some()), "{task:?}");
            // The driver takes these for granted, whenever it compares two scopes.
            assert!(task.scope.len() > 3 || PathSet::new(&task.scope).is_ok(), "{task:?}");
        } else {
            graph.needs[at].clear();
        }
    }
    assert!(!tasks.is_empty() && graph::sorted(&graph.needs).is_ok());
}
