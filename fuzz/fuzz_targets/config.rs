//! A config is refused at one of its lines, or gives loops that can be run.

#![no_main]

use nightloop::config;
use nightloop::model::ids::name_problem;
use nightloop_fuzz::{assert_helpful, decoded};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(text) = decoded(input) else { return };
    let loops = config::parse(&text).inspect_err(|mistake| assert_helpful(mistake, &text));
    for settings in loops.into_iter().flatten() {
        assert_eq!(name_problem(&settings.name), None);
        assert!(!settings.tasks.is_empty() && settings.attempts > 0 && !settings.timeout.is_zero(), "{settings:?}");
        assert!((1..=256).contains(&settings.workers) && settings.gate_workers > 0, "{settings:?}");
        let prices = settings.agents().filter_map(|(_, agent)| agent.prices).flat_map(|prices| prices.each());
        let mut dollars = prices.chain(settings.budget.usd).chain(settings.task_budget.usd);
        assert!(dollars.all(|usd| usd.is_finite() && usd >= 0.0), "{settings:?}");
    }
});
