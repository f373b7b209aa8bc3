//! Everything that starts, confines and ends other programs.

pub mod awake;
pub mod doorbell;
pub mod environment;
pub mod family;
pub mod identity;
pub mod job;
#[cfg_attr(target_os = "macos", path = "no_landlock.rs")]
pub mod landlock;
#[cfg(target_os = "linux")]
mod linux;
pub mod log;
pub mod macos;
pub mod notifier;
pub mod policy;
pub mod relay;
pub mod sandbox;
pub mod signals;
pub mod tool;
pub mod warden;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(target_os = "macos")]
use macos::system;
