//! `completions` and `man`: the command line, described for shells and for `man`.

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use serde::Serialize;

use super::args::Args;
use super::examples;
use super::text::Text;

/// The command line with its examples.
pub fn command() -> Command {
    examples::attach(Args::command())
}

/// Without the commands by which nightloop starts itself, which clap would offer to a shell.
fn public() -> Command {
    let all = command();
    Command::new("nightloop")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .after_help(all.get_after_help().cloned().unwrap_or_default())
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()))
        .subcommand_required(true)
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct Generated {
    text: String,
}

impl Text for Generated {
    fn text(&self) -> String {
        self.text.clone()
    }
}

pub fn completions(shell: Shell) -> Generated {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public(), "nightloop", &mut script);
    Generated { text: String::from_utf8_lossy(&script).into_owned() }
}

/// One page, with a section for each command.
pub fn man() -> Generated {
    let mut root = public().disable_help_subcommand(true);
    root.build();
    let sections = [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_description_section,
        Man::render_options_section,
    ];
    let mut text = rendered(&root, &sections)
        + ".SH EXAMPLES\n"
        + &closing(&root).replacen("Examples:\n", "", 1)
        + ".SH COMMANDS\n";
    text.extend(root.get_subcommands().map(section));
    Generated { text }
}

fn section(command: &Command) -> String {
    let own = command.clone().mut_args(|arg| {
        let is_told_above = arg.is_global_set() || arg.get_id() == "help";
        if is_told_above { arg.hide(true) } else { arg }
    });
    let parts = [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section];
    let paragraphs: String = rendered(&own, &parts)
        .split_inclusive('\n')
        .map(|line| if line.starts_with(".SH ") { ".PP\n" } else { line })
        .collect();
    let heading = Roff::new().control("SS", command.get_bin_name()).to_roff();
    [heading, paragraphs, closing(command)].into_iter().chain(command.get_subcommands().map(section)).collect()
}

type Part = fn(&Man, &mut dyn std::io::Write) -> std::io::Result<()>;

fn rendered(command: &Command, parts: &[Part]) -> String {
    let (man, mut roff) = (Man::new(command.clone()), Vec::new());
    parts.iter().try_for_each(|part| part(&man, &mut roff)).expect("a Vec takes every write");
    String::from_utf8_lossy(&roff).into_owned()
}

/// What ends the command's `--help`, line for line, where clap_mangen would run the examples together.
fn closing(command: &Command) -> String {
    let mut roff = Roff::new();
    roff.control("PP", []).control("nf", []);
    for line in command.get_after_help().map(ToString::to_string).unwrap_or_default().lines() {
        roff.text([roman(line)]);
    }
    roff.control("fi", []).render()
}
