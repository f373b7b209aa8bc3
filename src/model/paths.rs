//! Path patterns, and the paths that mean something to the driver.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

const MAX_PATTERN_BYTES: usize = 1000;

/// Patterns from the repository's root. `*` stays within a folder, `**` crosses folders, and a
/// pattern that matches a folder matches all that is in it.
#[derive(Clone, Debug, Default)]
pub struct PathSet(GlobSet);

impl PathSet {
    pub fn new<S: AsRef<str>>(patterns: impl IntoIterator<Item = S>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            for glob in globs(pattern.as_ref())? {
                set.add(glob);
            }
        }
        set.build().map(Self).map_err(|error| error.to_string())
    }

    /// Whether [`PathSet::new`] would take `pattern`. Compiling is most of the cost, and only a long
    /// pattern can fail at it.
    pub fn check(pattern: &str) -> Result<(), String> {
        if pattern.len() > 100 { Self::new([pattern]).map(drop) } else { globs(pattern).map(drop) }
    }

    /// For patterns that are part of the program or have been through [`PathSet::new`] before.
    pub fn known<S: AsRef<str>>(patterns: impl IntoIterator<Item = S>) -> Self {
        Self::new(patterns).expect("the patterns were checked")
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.is_match(path.trim_end_matches('/'))
    }
}

fn globs(written: &str) -> Result<Vec<Glob>, String> {
    if written.len() > MAX_PATTERN_BYTES {
        return Err(format!("a pattern is longer than {MAX_PATTERN_BYTES} bytes"));
    }
    let pattern = written.trim_start_matches("./").trim_matches('/');
    if pattern.is_empty() || pattern.starts_with('!') || pattern.split('/').any(|part| part == "..") {
        return Err(format!("`{written}` is not a pattern for paths inside the repository"));
    }
    let pattern = if pattern == "." { "**" } else { pattern };
    // Route folders such as `app/[id]` are meant as they are written.
    [pattern.to_owned(), globset::escape(pattern)]
        .into_iter()
        .flat_map(|spelling| [format!("{spelling}/**"), spelling])
        .map(|glob| GlobBuilder::new(&glob).literal_separator(true).build())
        .map(|glob| glob.map_err(|error| format!("`{written}` is not a valid pattern: {}", error.kind())))
        .collect()
}

/// Whether `path` is `folder` or lies inside it.
pub fn within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The outermost folder of installed dependencies or interpreter caches that `path` is or lies in.
pub fn dependency_folder(path: &str) -> Option<&str> {
    let mut end = 0;
    path.split('/').find_map(|part| {
        end += part.len() + 1;
        ["node_modules", ".venv", "__pycache__", ".pytest_cache"].contains(&part).then(|| &path[..end - 1])
    })
}

/// Whether a change to this file can change what `setup` installs.
pub fn declares_dependencies(file_name: &str) -> bool {
    const NAMES: &[&str] = &[
        "package.json",
        "package-lock.json",
        "npm-shrinkwrap.json",
        "pnpm-lock.yaml",
        "pnpm-workspace.yaml",
        "bun.lockb",
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "Pipfile",
        "go.mod",
        "go.sum",
        "Cargo.toml",
        "Gemfile",
        "composer.json",
    ];
    NAMES.contains(&file_name)
        || file_name.ends_with(".lock")
        || (file_name.contains("requirements") && file_name.ends_with(".txt"))
}

/// The words of a shell command, as paths from the root. Most name no file, which does no harm.
pub fn named_in(command: &str) -> Vec<String> {
    let quoted = shlex::split(command).unwrap_or_default();
    let bare = command.split(|c: char| c.is_whitespace() || "\"'`;&|()<>=:,".contains(c));
    let words: Vec<&str> = quoted.iter().map(String::as_str).chain(bare).filter(|word| !word.is_empty()).collect();
    let entered = words
        .windows(2)
        .filter(|pair| ["cd", "-C"].contains(&pair[0]))
        .map(|pair| pair[1].trim_end_matches(['/', ';']));
    let folders: Vec<String> = entered.map(|folder| format!("{}/", from_root(folder))).chain([String::new()]).collect();
    let mut paths: Vec<String> = folders
        .iter()
        .flat_map(|folder| words.iter().map(move |word| format!("{folder}{}", from_root(word))))
        .collect();
    paths.sort();
    paths.dedup();
    paths
}

fn from_root(word: &str) -> &str {
    word.trim_start_matches("$PWD/").trim_start_matches("${PWD}/").trim_start_matches("./")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_star_stays_in_its_folder_and_a_folder_holds_its_files() {
        let set = PathSet::known(["./src/*.rs", "docs/", "**/*.lock"]);
        for path in ["src/a.rs", "docs", "docs/a/b", "a.lock", "a/b/c.lock"] {
            assert!(set.has(path), "{path}");
        }
        for path in ["src/a/b.rs", "lib/src/a.rs", "docs2/a"] {
            assert!(!set.has(path), "{path}");
        }
    }

    #[test]
    fn patterns_that_cannot_mean_what_they_seem_to_are_refused() {
        for pattern in ["", "/", "!src", "../other", "a/[", "{a"] {
            assert!(PathSet::new([pattern]).is_err(), "{pattern}");
        }
    }

    #[test]
    fn the_outermost_dependency_folder_is_named() {
        assert_eq!(dependency_folder("web/node_modules/a/node_modules/b"), Some("web/node_modules"));
        assert_eq!(dependency_folder(".venv/"), Some(".venv"));
        assert_eq!(dependency_folder("my_node_modules/a"), None);
    }

    #[test]
    fn a_command_names_files_however_it_spells_them() {
        for command in
            ["./ci/all", "a&&ci/all;b", "sh \"$PWD/ci/all\"", "cd ci; ./all", "make -C ./ci/ -f all", "x --with=ci/all"]
        {
            assert!(named_in(command).contains(&"ci/all".into()), "{command}");
        }
        assert!(named_in("sh 'my tests.sh'").contains(&"my tests.sh".into()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_path_as_a_pattern_covers_what_is_within_it(folder in "[ab é]{1,2}(/(a|b|\\[id\\])){0,2}", rest in "(/?[ab]){0,3}") {
            let path = format!("{folder}{rest}");
            prop_assert_eq!(PathSet::known([&folder]).has(&path), within(&path, &folder));
        }
    }
}
