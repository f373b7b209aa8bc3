//! The pure decisions in `model`, with no git and no process: a module a topic.

mod attempts;
mod board;
mod claims;
mod events;
mod history;
mod judges;
mod kin;
mod line;
mod metrics;
mod milestones;
mod money;
mod orders;
mod pace;
mod records;
mod roster;
mod secrets;
mod squashes;
mod text;
mod thresholds;
mod world;

use jiff::Timestamp;
use nightloop::model::ids::TaskId;
use nightloop::model::task::Task;
use proptest::test_runner::{Config, RngSeed};

fn id(name: &str) -> TaskId {
    TaskId::new(name)
}

fn task(name: &str) -> Task {
    Task::new(id(name), name.to_uppercase())
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn ids<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Vec<&'a str> {
    tasks.into_iter().map(|task| task.id.as_str()).collect()
}

fn seeded(seed: u64) -> Config {
    Config { cases: 500, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}
