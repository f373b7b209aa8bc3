//! nightloop works through a task list overnight with an AI coding CLI. Agents propose; only the
//! driver declares a task done, after the gates passed on the exact tree that lands.
//!
//! Imports point one way: `cli`, then `actions` and `driver`, then the parts that touch the world,
//! then `model`. This library exists for the binary and its tests, and is no stable interface.

pub mod actions;
pub mod agent;
pub mod cli;
pub mod clock;
pub mod config;
pub mod driver;
pub mod error;
pub mod file_lock;
pub mod files;
pub mod git;
pub mod loops;
pub mod mcp;
pub mod model;
pub mod process;
pub mod random;
pub mod report;
pub mod runner;
pub mod runtime;
pub mod schedule;
pub mod store;
pub mod tasks;
pub mod web;
pub mod yaml;
