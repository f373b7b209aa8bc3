//! Installs the skill file, which teaches an interactive agent to queue work and to pick up a handoff.

use std::path::Path;

use serde::Serialize;

use crate::config::{Cli, FILE_NAME, Program};
use crate::error::{Error, Result};
use crate::files;
use crate::git::Repo;
use crate::loops::Loop;

const TEXT: &str = include_str!("../../skills/nightloop/SKILL.md");

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Skill {
    /// From the repository's root.
    pub skill: String,
    /// False if it was there already.
    pub written: bool,
}

pub fn is_configured(dir: &Path) -> Result<bool> {
    Ok(Repo::discover(dir)?.checkout.join(FILE_NAME).exists())
}

/// Puts it where the project's agent looks. A file that differs is left as it is.
pub fn install(dir: &Path) -> Result<Skill> {
    let lp = Loop::open(dir, Loop::names(dir)?.first().map(String::as_str))?;
    let folder = if matches!(lp.settings.agent.program, Program::Cli(Cli::Claude)) { ".claude" } else { ".agents" };
    let skill = format!("{folder}/skills/nightloop/SKILL.md");
    let path = lp.repo.checkout.join(&skill);
    match files::read(&path)? {
        None => files::write(&path, TEXT).map(|()| Skill { skill, written: true }),
        Some(found) if files::decode(&found).is_ok_and(|found| found == TEXT) => Ok(Skill { skill, written: false }),
        Some(_) => Err(Error::refused(
            format!("{skill} exists and differs, so it is left as it is"),
            "move it away, and run `nightloop init --skill` again",
        )),
    }
}
