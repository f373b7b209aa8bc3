//! The variables that sessions, gates and `setup` get.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::model::secrets::is_withheld;

pub type Variables = BTreeMap<OsString, OsString>;

/// These would point git at another repository than the one that it is run in.
pub const GIT_LOCATION: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];
/// A shared build folder would let a session write what a gate runs. The rest describe the shell or
/// the agent that nightloop was started from.
const OTHERS_DROPPED: &[&str] = &[
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "VIRTUAL_ENV",
    "OLDPWD",
    "CLAUDECODE",
    "TMUX",
    "DBUS_SESSION_BUS_ADDRESS",
];

pub fn home() -> Result<PathBuf> {
    env::home_dir().ok_or_else(|| Error::refused("there is no home directory", "set HOME"))
}

/// The folder that `variable` names, or else `fallback` under the home directory.
pub fn folder(variable: &str, home: &Path, fallback: &str) -> PathBuf {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute()).unwrap_or_else(|| home.join(fallback))
}

/// With a leading `~` as the home directory.
pub fn expanded(path: &Path, home: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| home.join(rest))
}

/// This process's variables, as text.
pub fn all() -> impl Iterator<Item = (String, String)> {
    env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
}

#[derive(Clone)]
pub struct Environment {
    passed: Variables,
    withheld: Variables,
}

impl Environment {
    /// Nothing that leads into `checkout` is passed on, or a gate could test the user's files in
    /// place of its own.
    pub fn new(checkout: Option<&Path>, bash: &Path) -> Self {
        let leads_back = |entry: &Path| checkout.is_some_and(|checkout| leads_into(entry, checkout));
        let mut this = Self { passed: Variables::new(), withheld: Variables::new() };
        for (name, value) in env::vars_os() {
            let text = name.to_string_lossy();
            if GIT_LOCATION.iter().chain(OTHERS_DROPPED).any(|dropped| text == *dropped) {
                continue;
            }
            let entries: Vec<PathBuf> = env::split_paths(&value).collect();
            let kept: Vec<&PathBuf> = entries.iter().filter(|entry| !leads_back(entry)).collect();
            let value = match (kept.len() == entries.len(), text.ends_with("PATH") && !kept.is_empty()) {
                (true, _) => value,
                (false, true) => env::join_paths(kept).unwrap_or_default(),
                (false, false) => continue,
            };
            if is_withheld(&text, &value.to_string_lossy()) { &mut this.withheld } else { &mut this.passed }
                .insert(name, value);
        }
        this.stand_in_for_withheld_git_settings();
        // The CLIs run their commands in $SHELL, and zsh fails a whole line on one unmatched glob.
        this.passed.insert("SHELL".into(), bash.into());
        this
    }

    /// Git refuses to start if there is a gap in its numbered settings.
    fn stand_in_for_withheld_git_settings(&mut self) {
        let number = |name: &str| {
            name.strip_prefix("GIT_CONFIG_KEY_").or_else(|| name.strip_prefix("GIT_CONFIG_VALUE_")).map(str::to_owned)
        };
        for number in self.withheld().filter_map(number).collect::<BTreeSet<_>>() {
            for (half, stand_in) in [("KEY", "nightloop.withheld"), ("VALUE", "true")] {
                let name = OsString::from(format!("GIT_CONFIG_{half}_{number}"));
                self.withheld.extend(self.passed.remove_entry(&name));
                self.passed.insert(name, stand_in.into());
            }
        }
    }

    /// With variables from the driver's machine, each of which reaches only what it is named for.
    pub fn receiving(mut self, variables: Variables) -> Self {
        self.withheld.extend(variables);
        self
    }

    /// With those of the withheld variables that are `named` let through.
    pub fn allowing<'a>(&self, named: impl IntoIterator<Item = &'a String>) -> Variables {
        let allowed = named.into_iter().filter_map(|name| self.withheld.get_key_value(&OsString::from(name)));
        self.passed.iter().chain(allowed).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    pub fn withheld(&self) -> impl Iterator<Item = &str> {
        self.withheld.keys().filter_map(|name| name.to_str())
    }
}

/// Whether `entry` is a path into `folder`, through links too, or holds one as `-I/folder/include` does.
fn leads_into(entry: &Path, folder: &Path) -> bool {
    let real = entry.is_absolute().then(|| entry.ancestors().find_map(|path| path.canonicalize().ok())).flatten();
    let (text, wanted) = (entry.to_string_lossy(), folder.to_string_lossy());
    let separates = |c: char| c.is_whitespace() || "=,;'\"".contains(c);
    let is_mention = |(at, _): (usize, &str)| {
        // `/app` is not named by `/srv/app`, by `//host/app` or by `/app-data`.
        let before = text[..at].rsplit(separates).next().unwrap_or_default().trim_end_matches('/');
        let is_option = before.starts_with('-') && !before.contains('/');
        let after = text[at + wanted.len()..].chars().next();
        (before.is_empty() || is_option) && after.is_none_or(|c| c == '/' || separates(c))
    };
    real.is_some_and(|real| real.starts_with(folder)) || text.match_indices(&*wanted).any(is_mention)
}
