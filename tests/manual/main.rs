//! What describes nightloop is true of it: help, the man page, the schemas and the docs.

#[path = "../common/mod.rs"]
mod common;
mod docs;
mod help;
mod layers;
mod pages;
mod schemas;
mod terminal;

/// The words of each command and subcommand that `--help` lists.
fn commands() -> Vec<Vec<String>> {
    fn below(command: &clap::Command, path: &[String]) -> Vec<Vec<String>> {
        let listed = command.get_subcommands().filter(|command| !command.is_hide_set());
        let with_its_own = |command: &clap::Command| {
            let path = [path, &[command.get_name().to_owned()]].concat();
            [vec![path.clone()], below(command, &path)].concat()
        };
        listed.flat_map(with_its_own).collect()
    }
    below(&nightloop::cli::command(), &[])
}

/// The arguments of each call of nightloop in a line of shell.
fn calls(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(line).unwrap_or_else(|| panic!("a shell cannot read: {line}"));
    let pieces = words.split(|word| ["$", "|", ">", "&&", "--"].contains(&word.as_str()));
    pieces
        .filter(|piece| piece.first().is_some_and(|word| word == "nightloop"))
        .map(|piece| piece[1..].to_vec())
        .collect()
}

fn parse(args: &[String]) -> Result<(), clap::Error> {
    match nightloop::cli::command().no_binary_name(true).try_get_matches_from(args) {
        Err(error) if error.use_stderr() => Err(error),
        _ => Ok(()),
    }
}

fn strs(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}
