//! `init`, and its offer of the skill file.

use std::io::{IsTerminal, stdin, stdout};

use console::Term;
use textwrap::indent;

use super::layout::table;
use super::output::Output;
use super::text::{Text, bullets, section};
use crate::actions::init::Initialised;
use crate::actions::skill::{self, Skill};
use crate::actions::{Target, init};
use crate::error::{Doing, Result};

const PURPOSE: &str = "teach your coding agent to queue work for the night and to pick up a handoff";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also write a skill file for your interactive agent; where there is a config already, only that
    #[arg(long)]
    skill: bool,
}

pub fn carry_out(args: Args, target: &Target, output: &Output) -> Result<()> {
    if args.skill && skill::is_configured(&target.dir)? {
        output.result(&skill::install(&target.dir)?);
        return Ok(());
    }
    let (mut done, term) = (init::init(&target.dir)?, Term::stderr());
    let asks = !args.skill && !output.json && stdin().is_terminal() && stdout().is_terminal() && term.is_term();
    if args.skill {
        let installed = skill::install(&target.dir)?;
        done.created.extend(installed.written.then_some(installed.skill));
    } else if !asks {
        done.next.push(format!("to {PURPOSE}: `nightloop init --skill`"));
    }
    output.result(&done);
    if asks {
        let question = format!("\nWrite a short skill file, to {PURPOSE}? [y/N] ");
        let answer = term.write_str(&question).and_then(|()| term.read_line()).doing("read from", "the terminal")?;
        if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            output.result(&skill::install(&target.dir)?);
        }
    }
    Ok(())
}

impl Text for Skill {
    fn text(&self) -> String {
        if self.written { format!("Created {}.", self.skill) } else { format!("{} is there already.", self.skill) }
    }
}

impl Text for Initialised {
    fn text(&self) -> String {
        let gates = self.gates.iter().map(|(name, command)| [format!("gate {name}"), command.clone()]);
        let setup = self.setup.iter().map(|setup| ["setup".into(), setup.clone()]);
        let lists = [("cache", self.cache.join(", ")), ("copy", self.copy.join(", ")), ("env", self.env.join(", "))];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(key, list)| [key.into(), list]);
        let facts = [["tasks".into(), self.tasks.clone()], ["agent".into(), self.agent.clone()]]
            .into_iter()
            .chain(gates)
            .chain(setup)
            .chain(lists);
        format!(
            "Created {}.\n{}{}",
            self.created.join(" and "),
            indent(&table(facts), "  "),
            section("Next:", &bullets(&self.next))
        )
    }
}
