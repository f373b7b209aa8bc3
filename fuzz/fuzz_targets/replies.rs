//! An agent's reply passes a review only if it says so, shows no secret, and plans the tasks that it lists.

#![no_main]

use std::sync::LazyLock;

use nightloop::agent::Reply;
use nightloop::model::ids::name_problem;
use nightloop::model::secrets::Mask;
use nightloop::tasks;
use nightloop_fuzz::decoded;
use serde_json::Value;

const SECRET: &str = "hunter2secret";
static MASK: LazyLock<Mask> = LazyLock::new(|| Mask::new([("API_KEY".into(), SECRET.into())]));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let reply = Reply::parse(input, &MASK);
    let said: Value = decoded(input).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let mut shown = reply.summary.iter().chain(&reply.question).chain(reply.findings.iter().flatten());
    assert!(shown.all(|text| !text.contains(SECRET) && !text.contains('\u{1b}')), "{reply:?}");
    if let Some(Ok(tasks)) = reply.tasks.as_ref().map(|text| tasks::proposed(text, &[], &[])) {
        assert_eq!(Some(tasks.len()), said["tasks"].as_array().map(Vec::len));
        for (task, said) in tasks.iter().zip(said["tasks"].as_array().unwrap()) {
            assert_eq!(name_problem(task.id.as_str()), None);
            if let Some(check) = said["check"].as_str().filter(|it| !it.contains(SECRET) && !it.trim().is_empty()) {
                assert_eq!(task.check.as_deref(), Some(check));
            }
        }
    }
    if let Ok((true, _)) = reply.ruling() {
        assert!(said["verdict"].as_str().is_some_and(|verdict| verdict.contains(['p', 'P'])), "{said}");
    }
});
