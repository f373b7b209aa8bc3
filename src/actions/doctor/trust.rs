//! Whether the CLIs will heed the project's own settings in the worktrees.

use super::{Diagnosis, Verdict};
use crate::agent::trust;
use crate::config::{Cli, Program};
use crate::driver::worktree_of;
use crate::error::Result;
use crate::loops::Loop;
use crate::process::environment;

pub fn examine(found: &mut Diagnosis, lp: &Loop, fix: bool) -> Result<()> {
    let uses = |cli| lp.settings.agents().any(|(_, agent)| agent.program == Program::Cli(cli));
    if uses(Cli::Codex)
        && [".codex/config.toml", ".codex/hooks.json"].iter().any(|name| lp.repo.checkout.join(name).exists())
    {
        found.add(
            "trust",
            Verdict::Warn,
            "Codex does not know the worktrees, so it may pass over the project's .codex settings and hooks",
            Some("put what the night needs in your own Codex config"),
        );
    }
    if !uses(Cli::Claude) {
        return Ok(());
    }
    let project = trust::Project::read(&lp.repo.checkout);
    if project.has_hooks {
        found.add(
            "hooks",
            Verdict::Warn,
            "Claude Code runs the hooks in .claude/settings.json in every session, trusted or not",
            Some("read them, if you have not"),
        );
    }
    let worktrees: Vec<_> =
        (0..lp.settings.workers).map(|worker| lp.places.worktrees.join(worktree_of(worker))).collect();
    let Some(record) = found.take("trust", Verdict::Warn, trust::Record::read(&environment::home()?)) else {
        return Ok(());
    };
    let ignored = "Claude Code ignores `permissions.allow` in .claude/settings.json, as the worktrees are not trusted";
    if !project.has_permissions || worktrees.iter().all(|path| record.trusts(path) == Some(true)) {
        found.pass("trust", "Claude Code will heed what the project allows");
    } else if worktrees.iter().chain([&lp.repo.checkout]).any(|path| record.trusts(path) == Some(false)) {
        found.add(
            "trust",
            Verdict::Warn,
            format!("{ignored}; you have not accepted this project's trust dialog, which --fix leaves as it is"),
            Some("start `claude` in the checkout and accept it, then run `nightloop doctor --fix`"),
        );
    } else if fix {
        record.grant(&worktrees)?;
        found.add("trust", Verdict::Fixed, "Claude Code now trusts the worktrees", None);
    } else {
        found.add("trust", Verdict::Warn, ignored, Some("run `nightloop doctor --fix`"));
    }
    Ok(())
}
