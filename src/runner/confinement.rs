//! What each kind of command gets: its sandbox and its variables.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::node::laid_under;
use crate::agent::adapter;
use crate::config::{self, Agent, Cli, FILE_NAME, Mechanism, Program, Settings};
use crate::error::{Code, Doing, Error, Result};
use crate::files;
use crate::git::{Fittings, MAX_TEXT_BYTES, Pool, Repo, Worktree};
use crate::model::event::Step;
use crate::model::secrets::{Mask, dotenv_variables};
use crate::process::environment::{self, Environment, Variables};
use crate::process::policy::{Access, Policy, cache_variables, download_caches};
use crate::process::sandbox::{Sandbox, Wrapper};

/// What a loop says of this, on whichever machine.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub(super) name: String,
    /// A node may have it too, on a shared disk.
    pub(super) checkout: PathBuf,
    sandbox: config::Sandbox,
    env: Vec<String>,
}

impl Terms {
    pub fn of(repo: &Repo, settings: &Settings) -> Self {
        let Settings { name, sandbox, env, .. } = settings;
        Self { name: name.clone(), checkout: repo.checkout.clone(), sandbox: sandbox.clone(), env: env.clone() }
    }
}

pub struct Confinement {
    pub(super) terms: Terms,
    /// On a node, the folder with the files that the driver sent.
    carried: Option<PathBuf>,
    pub sandbox: Sandbox,
    pub environment: Environment,
    pub bash: PathBuf,
    pub home: PathBuf,
    /// Hides credentials, the CLIs' logins and the worktrees, and keeps the repository read-only.
    common: Policy,
    /// The download caches and the loop's `sandbox.write`.
    writable: Vec<PathBuf>,
    /// `None` if the checkout holds the home directory, and so cannot be kept out of sight.
    checkout: Option<PathBuf>,
}

impl Confinement {
    /// `repo` has the objects that the trees in `worktrees` borrow.
    pub async fn new(terms: Terms, repo: &Repo, worktrees: &Path) -> Result<Self> {
        let sandbox = Sandbox::choose(terms.sandbox.mechanism).await?;
        let home = environment::home()?;
        let bash = which::which("bash")
            .map_err(|_| Error::refused("bash is not on PATH, and gates are run by it", "install bash"))?;
        let checkout = Some(terms.checkout.clone())
            .filter(|checkout| !home.canonicalize().is_ok_and(|home| home.starts_with(checkout)));
        let expand = |paths: &[PathBuf]| -> Vec<PathBuf> {
            paths.iter().map(|path| environment::expanded(path, &home)).collect()
        };

        let mut writable = expand(&terms.sandbox.write);
        if sandbox.mechanism != Mechanism::Off {
            writable.iter().filter(|path| !path.exists()).try_for_each(|path| files::make_dir(path))?;
            writable.extend(download_caches(&home));
        }
        files::make_dir(worktrees)?;
        if sandbox.mechanism == Mechanism::Landlock {
            refuse_writing_around(&writable, [&terms.checkout, &repo.git_dir, worktrees])?;
        }
        let homes = Cli::VARIANTS.iter().filter_map(|&cli| adapter(&Program::Cli(cli)).home(&home));
        let logins = homes.filter(|cli| !writable.contains(&cli.dir)).map(|cli| cli.dir.join(cli.login));
        let common = Policy::hiding_credentials(&home)
            .with(Access::Hidden, logins.chain([worktrees.to_owned()]))
            .with(Access::Read, [&repo.git_dir])
            .with(Access::Read, expand(&terms.sandbox.read));
        Ok(Self {
            terms,
            carried: None,
            sandbox,
            environment: Environment::new(checkout.as_deref(), &bash),
            bash,
            home,
            common,
            writable,
            checkout,
        })
    }

    /// With what the driver sent.
    pub(super) fn on_node(self, carried: PathBuf, variables: Variables) -> Self {
        Self { carried: Some(carried), environment: self.environment.receiving(variables), ..self }
    }

    /// Where the file that the driver has at `path` is on this node, if it was sent.
    pub(super) fn carried(&self, path: &Path) -> Option<PathBuf> {
        Some(laid_under(self.carried.as_ref()?, path)).filter(|path| path.is_file())
    }

    pub fn pool<'a>(&self, repo: &'a Repo, fittings: Fittings, dir: &'a Path) -> Pool<'a> {
        Pool::new(repo, fittings, dir, self.sandbox.clone(), self.common.clone(), self.environment.allowing([]))
    }

    fn policy(&self, tree: Option<&Worktree>, checkout: Access) -> Policy {
        let own = tree.into_iter().flat_map(|tree| [&tree.path, &tree.tmp]);
        self.common
            .clone()
            .with(checkout, self.checkout.iter().chain(&self.carried))
            .with(Access::Write, self.writable.iter().chain(own))
    }

    /// For a gate, a check or `setup`. The checkout is hidden from a command that does not name it,
    /// so that an editable install or a linked package cannot lead back there unnoticed.
    /// Hook managers keep their programs in it.
    pub fn for_command(&self, tree: &Worktree, step: Step, command: &str) -> Wrapper {
        let names_it = |checkout: &Path| command.contains(&*checkout.to_string_lossy());
        let checkout = if step == Step::Hook || self.checkout.as_deref().is_some_and(names_it) {
            Access::Read
        } else {
            Access::Hidden
        };
        self.sandbox.wrapper(&self.policy(Some(tree), checkout))
    }

    /// For a session. A `command` agent is the user's own program, and may keep its keys in the checkout's `.env`.
    pub fn for_agent(&self, tree: &Worktree, agent: &Agent) -> Result<Wrapper> {
        let mut policy = self.policy(Some(tree), Access::Read);
        if let (Program::Cli(_), Some(checkout)) = (&agent.program, &self.checkout) {
            let is_dotenv = |path: &PathBuf| {
                path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env")) && path.is_file()
            };
            policy = policy.with(Access::Hidden, files::list(checkout)?.into_iter().filter(is_dotenv));
        }
        self.with_home_of(agent, policy)
    }

    /// For asking the CLI about itself. OpenCode cannot even give its version with no `tmp` to write in.
    pub fn for_asking(&self, tmp: &Path, agent: &Agent) -> Result<Wrapper> {
        self.with_home_of(agent, self.policy(None, Access::Read).with(Access::Write, [tmp]))
    }

    fn with_home_of(&self, agent: &Agent, mut policy: Policy) -> Result<Wrapper> {
        if let Some(cli) = adapter(&agent.program).home(&self.home).filter(|_| self.sandbox.mechanism != Mechanism::Off)
        {
            // The real folder, since a subscription rotates its token and a copy would log the user out.
            let settings = cli.prepare()?;
            policy = policy
                .without(&cli.dir.join(cli.login))
                .opening_keychain(&self.home)
                .with(Access::Write, cli.scratch.iter().chain([&cli.dir]))
                .with(Access::Read, settings);
        }
        Ok(self.sandbox.wrapper(&policy))
    }

    /// The setting that would allow what `output` shows being refused, if it shows that.
    pub fn advice(&self, output: &str) -> Option<String> {
        let missed = |checkout: &&Path| {
            output.lines().filter(|line| line.contains(&*checkout.to_string_lossy())).any(|line| {
                ["No such file", "ENOENT", "Permission denied", "EACCES", "not permitted", "EPERM"]
                    .iter()
                    .any(|sign| line.contains(sign))
            })
        };
        match self.checkout.as_deref().filter(|_| self.sandbox.mechanism != Mechanism::Off).filter(missed) {
            Some(checkout) => Some(format!(
                "{} is hidden from gates and `setup`, so that they judge the worktree's files. Have `setup` install the project there, or add the path to `sandbox: {{read: [PATH]}}` (or `write`) in {FILE_NAME}.",
                checkout.display()
            )),
            None => self.sandbox.advice(output).map(str::to_owned),
        }
    }

    pub fn variables(&self, agent: Option<&Agent>, tree: Option<&Worktree>) -> Variables {
        let mut variables =
            self.environment.allowing(self.terms.env.iter().chain(agent.into_iter().flat_map(|agent| &agent.env)));
        for (name, value) in agent.into_iter().flat_map(|agent| adapter(&agent.program).variables()) {
            variables.entry(name.into()).or_insert_with(|| value.into());
        }
        if self.sandbox.mechanism != Mechanism::Off {
            variables = cache_variables(&self.home, self.sandbox.mechanism).into_iter().chain(variables).collect();
        }
        let for_agent = agent.into_iter().flat_map(|agent| adapter(&agent.program).variables_for(agent));
        variables.extend(for_agent.map(|(name, value)| (name.into(), value.into())));
        variables.insert("NIGHTLOOP_LOOP".into(), self.terms.name.clone().into());
        if let Some(tree) = tree {
            variables.insert("TMPDIR".into(), tree.tmp.clone().into());
            if self.sandbox.mechanism != Mechanism::Off {
                // Programs keep locks and sockets there, or else in /tmp, and both are read-only.
                variables.insert("XDG_RUNTIME_DIR".into(), tree.tmp.clone().into());
                // Java takes no notice of TMPDIR.
                let options = variables.entry("JAVA_TOOL_OPTIONS".into()).or_default();
                options.push(format!(" \"-Djava.io.tmpdir={}\"", tree.tmp.display()));
            }
        }
        variables
    }
}

/// Under Landlock, all that is inside a writable folder is writable too.
fn refuse_writing_around(writable: &[PathBuf], guarded: [&Path; 3]) -> Result<()> {
    let real = |path: &Path| path.canonicalize().ok();
    for folder in writable.iter().filter_map(|path| real(path)) {
        let is_inside = |path: &PathBuf| path.parent().is_some_and(|parent| parent.starts_with(&folder));
        if let Some(inside) = guarded.into_iter().filter_map(real).find(is_inside) {
            let message = format!(
                "{FILE_NAME}: `sandbox.write` opens {}, and Landlock cannot protect {} inside it",
                folder.display(),
                inside.display()
            );
            return Err(Error::new(Code::Config, message, "name only the folders that are needed, or use bubblewrap"));
        }
    }
    Ok(())
}

/// Masks the secrets in the environment, in `more` variables, and in the files that `copy` brings in.
pub fn secrets(fittings: &Fittings, more: &Variables) -> Result<Mask> {
    if let Some(marker) = fittings.copies.iter().find(|path| path.ends_with("pyvenv.cfg")) {
        let message = format!(
            "{FILE_NAME}: `copy` takes in a virtualenv ({}), which would import your checkout's code in place of the code being judged",
            marker.display()
        );
        return Err(Error::new(Code::Config, message, "take it out of `copy`, and have `setup` create it"));
    }
    let more = more.iter().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    let mut variables: Vec<(String, String)> = environment::all().chain(more).collect();
    let is_dotenv = |path: &&PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains("env"));
    let paths = fittings.copies.iter().filter(is_dotenv).map(|path| fittings.copies_from.join(path));
    for path in paths.filter(|path| path.is_file()) {
        let bytes = files::read_up_to(&path, MAX_TEXT_BYTES).doing("read", &path)?;
        variables.extend(dotenv_variables(&files::decode_lossy(&bytes)));
    }
    Ok(Mask::new(variables))
}
