//! `init`: writes a first config that fits the project. It overwrites nothing.

mod local;
mod survey;

use std::fs::File;
use std::io::Write as _;
use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;
use strum::VariantArray;

use crate::agent::adapter;
use crate::config::{Cli, FILE_NAME, Program};
use crate::error::{Doing, Error, Result};
use crate::git::Repo;
use crate::process::environment;
use crate::{files, tasks};

const STARTER: &str = "\
# Each task lands as one commit. A title alone is enough.
tasks:
  - title: An example to replace
    skip: true
    # id: week-dates
    # description: What to do, and why.
    # accept: [2027-W01-1 parses, old formats still parse]
    # check: a command that fails now, and passes once the task is done
    # scope: [src/**, tests/**]
    # needs: [another-id]
";

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Initialised {
    pub created: Vec<String>,
    pub tasks: String,
    pub agent: String,
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    pub gates: IndexMap<String, String>,
    pub setup: Option<String>,
    pub cache: Vec<String>,
    pub copy: Vec<&'static str>,
    pub env: Vec<String>,
    /// What is left to do before a first night.
    pub next: Vec<String>,
}

pub fn init(dir: &Path) -> Result<Initialised> {
    let repo = Repo::discover(dir)?;
    let root = &repo.checkout;
    if root.join(FILE_NAME).symlink_metadata().is_ok() {
        return Err(Error::refused(
            format!("{} exists already, and is left as it is", root.join(FILE_NAME).display()),
            "edit it, or move it away and run `nightloop init` again",
        ));
    }
    let read = |name: &str| {
        let bytes = files::read_up_to(&root.join(name), tasks::MAX_FILE_BYTES).ok()?;
        Some(files::decode_lossy(&bytes))
    };
    let (survey, local) = (survey::survey(&repo, &read)?, local::find(&repo, &read)?);
    let (mut created, mut next) = (Vec::new(), Vec::new());

    let modelines = super::editors::write_schemas(&repo)?;
    let names = task_files(root, &(modelines.tasks + STARTER), &read, &mut created, &mut next)?;
    let agent = choose_agent(&mut next)?;
    let project = survey.project;
    let mut gates: IndexMap<_, _> =
        project.gates.iter().map(|gate| (gate.name.clone(), gate.command.clone())).collect();
    let starts_red = gates.is_empty() || project.fails_until_it_has_a_test();
    if gates.is_empty() {
        gates.insert("test".into(), "bash test.sh".into());
        next.push(format!(
            "no test command was found: name yours under `gates` in {FILE_NAME}, or let the first night write test.sh"
        ));
    } else if starts_red {
        next.push("there is no test yet: write one, or let the first night begin with that".into());
    } else if project.only_builds() {
        next.push(format!(
            "no test command was found, so whatever builds will land: add yours to `gates` in {FILE_NAME}"
        ));
    }
    next.extend(local.left_out.iter().map(|(file, reason)| {
        format!(
            "{file} is not copied to the worktrees, as {reason}: if the tests need it, name it in `copy` in {FILE_NAME}"
        )
    }));
    if survey.needs_commit {
        let has_dotenv = !local.copy.is_empty() || !local.left_out.is_empty();
        let how = if has_dotenv { "keep .env files out of it" } else { "`git add -A && git commit -m Start`" };
        next.push(format!("commit your files, as a night starts from the last commit: {how}"));
    }
    next.push("check it with `nightloop doctor`, then start with `nightloop run --until 07:00`".into());

    let mut found = Initialised {
        created,
        tasks: names.join(", "),
        agent: agent.to_string(),
        gates,
        setup: Some(project.setup.join(" && ")).filter(|setup| !setup.is_empty()),
        cache: project.cache,
        copy: local.copy,
        env: local.env,
        next,
    };
    create(root, FILE_NAME, &(modelines.config + &config_text(&found, &names, starts_red)), &mut found.created)?;
    Ok(found)
}

/// The project's own, or else a new one.
fn task_files(
    root: &Path,
    starter: &str,
    read: &dyn Fn(&str) -> Option<String>,
    created: &mut Vec<String>,
    next: &mut Vec<String>,
) -> Result<Vec<String>> {
    let mut names = tasks::find(root, read);
    if names.is_empty() {
        names.push("tasks.yaml".into());
    }
    let sources: Vec<_> = names.iter().filter_map(|name| Some(tasks::Source::new(name, read(name)?))).collect();
    if sources.is_empty() {
        create(root, &names[0], starter, created)?;
        next.push(format!("write your tasks in {}", names[0]));
    } else if let Err(error) = tasks::read(&sources).map_err(Error::from) {
        next.push(format!("mend the task file: {error}; {}", error.hint));
    }
    Ok(names)
}

/// Of the CLIs that are installed, the first with a stored login, or else the first.
fn choose_agent(next: &mut Vec<String>) -> Result<Cli> {
    let home = environment::home()?;
    let has_login =
        |cli: &Cli| adapter(&Program::Cli(*cli)).home(&home).is_some_and(|own| own.dir.join(own.login).exists());
    let installed = || Cli::VARIANTS.iter().copied().filter(|cli| which::which(cli.to_string()).is_ok());
    Ok(installed().find(has_login).or_else(|| installed().next()).unwrap_or_else(|| {
        let known: Vec<String> = Cli::VARIANTS.iter().map(Cli::to_string).collect();
        next.push(format!("install a coding CLI and log in: none of {} is on PATH", known.join(", ")));
        Cli::VARIANTS[0]
    }))
}

fn config_text(found: &Initialised, task_files: &[String], starts_red: bool) -> String {
    let tasks = match task_files {
        [only] => format!(" {}", scalar(only)),
        several => several.iter().map(|name| format!("\n  - {}", scalar(name))).collect(),
    };
    let gates: String =
        found.gates.iter().map(|(name, run)| format!("\n  {}: {}", scalar(name), scalar(run))).collect();
    let sections = [
        ("Each must exit 0 on the exact commit that lands.", "gates:", Some(gates)),
        (
            "When the gates fail before any task has started, file a task to mend them.",
            "on_red: ",
            starts_red.then(|| "repair".into()),
        ),
        ("Runs in a new worktree, and again when a lock file changes.", "setup: ", found.setup.as_deref().map(scalar)),
        ("Ignored paths that survive between attempts.", "cache: ", list(&found.cache)),
        ("Untracked files that the tests need. Agents can read them; they never land.", "copy: ", list(&found.copy)),
        ("Variables that look like secrets are withheld unless they are named here.", "env: ", list(&found.env)),
    ];
    let sections =
        sections.into_iter().filter_map(|(comment, key, value)| Some(format!("\n# {comment}\n{key}{}\n", value?)));
    format!("tasks:{tasks}\nagent: {}\n{}", found.agent, sections.collect::<String>())
}

fn list(items: &[impl AsRef<str>]) -> Option<String> {
    let written = items.iter().map(AsRef::as_ref).map(|item| {
        if item.contains([',', '[', ']', '{', '}']) { serde_json::Value::from(item).to_string() } else { scalar(item) }
    });
    (!items.is_empty()).then(|| format!("[{}]", written.collect::<Vec<_>>().join(", ")))
}

fn create(root: &Path, name: &str, text: &str, created: &mut Vec<String>) -> Result<()> {
    File::create_new(root.join(name))
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .doing("create", root.join(name))?;
    created.push(name.into());
    Ok(())
}

/// Quoted only if YAML would read it as something else.
fn scalar(text: &str) -> String {
    let reads_back = crate::yaml::parse::<IndexMap<String, String>>(&format!("key: {text}"))
        .is_ok_and(|parsed| parsed["key"] == text);
    if reads_back { text.into() } else { serde_json::Value::from(text).to_string() }
}
