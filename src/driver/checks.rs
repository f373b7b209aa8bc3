//! What is checked before any model spend.

use super::{Driver, Halt};
use crate::config::Agent;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Fittings, Refs, Signing};
use crate::loops::Loop;
use crate::model::secrets::Mask;
use crate::model::stop::{Stop, StopReason};
use crate::process::sandbox::Sandbox;
use crate::runner::{self, AgentFacts, Confinement, Terms};

pub async fn repository(lp: &Loop) -> Result<Signing> {
    let (_, source) = lp.source_tip()?;
    for branch in lp.refs.obstacles() {
        if lp.repo.tip(&Refs::branch_ref(&branch))?.is_some() {
            let message = format!("there is a branch called `{branch}`, so git cannot make {}", lp.refs.base_branch());
            return Err(Error::refused(message, format!("rename it: git branch -m {branch} {branch}-old")));
        }
    }

    lp.repo.check_can_commit(&lp.repo.tree_of(&source)?).await
}

pub fn base_is_not_checked_out(lp: &Loop) -> Result<()> {
    let Some(path) = lp.repo.checked_out_at(&lp.refs.base())? else { return Ok(()) };
    let message = format!("{} is checked out at {path}, and is never moved under you", lp.refs.base_branch());
    Err(Error::refused(message, "switch that checkout to another branch, or run `git switch --detach` there"))
}

pub async fn secrets(lp: &Loop) -> Result<Mask> {
    runner::secrets(&Fittings::of(&lp.repo, &lp.settings).await?, &Default::default())
}

pub async fn confinement(lp: &Loop) -> Result<Confinement> {
    Confinement::new(Terms::of(&lp.repo, &lp.settings), &lp.repo, &lp.places.worktrees).await
}

pub fn disk(lp: &Loop) -> Result<Option<Stop>> {
    for path in [&lp.places.state, &lp.places.worktrees] {
        if let Some(shortage) = files::shortage(path, lp.settings.limits.free_space)? {
            let next = format!("Free some; `{} gc` lists what nightloop can give back.", lp.program);
            return Ok(Some(StopReason::DiskLow.because(format!("{shortage}\n{next}"))));
        }
    }
    Ok(None)
}

async fn agent(confinement: &Confinement, agent: &Agent, with_version: bool) -> Result<AgentFacts, Halt> {
    Ok(runner::vet(confinement, agent, with_version).await?.map_err(|why| StopReason::AgentUnavailable.because(why))?)
}

impl Driver<'_> {
    /// With runners, each job does this on its own node, and this machine needs no agent.
    pub(super) async fn vet(&self, which: &Agent) -> Result<(), Halt> {
        if self.runners.is_some() { Ok(()) } else { agent(&self.confinement, which, false).await.map(drop) }
    }
}

/// The run's own checks, one at a time, with no lock taken and no gate run.
pub struct Checker<'a> {
    lp: &'a Loop,
    confinement: Confinement,
}

impl<'a> Checker<'a> {
    pub async fn repository(lp: &Loop) -> Result<Signing> {
        secrets(lp).await?;
        base_is_not_checked_out(lp)?;
        repository(lp).await
    }

    /// Fails if there is no sandbox.
    pub async fn new(lp: &'a Loop) -> Result<Self> {
        Ok(Self { lp, confinement: confinement(lp).await? })
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.confinement.sandbox
    }

    pub fn withheld(&self) -> impl Iterator<Item = &str> {
        self.confinement.environment.withheld()
    }

    pub async fn agent(&self, which: &Agent) -> Result<AgentFacts, Halt> {
        agent(&self.confinement, which, true).await
    }

    pub fn disk(&self) -> Result<Option<Stop>> {
        disk(self.lp)
    }
}
