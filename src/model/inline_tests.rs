//! Tests that live inside source files, where the base's version cannot be put back on its own.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::text::pattern;

static COMMENTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?ms)^[ \t]*/\*.*?\*/|^[ \t]*(?://|# )[^\n]*"));
static SWITCHED_OFF: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\bignore\b|(?i:skip)|xfail|expectedFailure|Disabled|Ignore|cfg\((?:any\(\)|(?i:false))\)")
});
/// A test that gains one of these may no longer run, or no longer mean the same.
static QUALIFIED: LazyLock<Regex> = LazyLock::new(|| pattern(r"cfg\(|should_panic|Enabled(?:If|On)"));
/// Each captures what stands before a test (attributes, decorators) and its name.
static DECLARATIONS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        pattern(
            r"(?m)^[ \t]*((?:#\[[^\]]*\]\s*)*#\[(?:\w+::)*(?:test|rstest)\b[^\]]*\]\s*(?:#\[[^\]]*\]\s*)*)(?:pub\s+)?(?:async\s+)?fn\s+(\w+)",
        ),
        pattern(r"(?m)^((?:[ \t]*@[^\n]*\n)*)[ \t]*(?:async\s+)?def\s+(test_\w+)"),
        pattern(r#"(?m)^[ \t]*(?:it|test|describe|Deno\.test)()\(\s*["'`]([^"'`\n]+)"#),
        pattern(r"(?m)^[ \t]*((?:@\w+[^\n@]*?\s+)*@Test\b\s*(?:@\w+[^\n]*\s*)*)(?:public\s+)?(?:void|fun)\s+(\w+)"),
        pattern(r#"(?m)^()test\s+"([^"\n]+)"\s*\{"#),
    ]
});
/// Captures a module's attributes, its name, and whether its body is here or in another file.
static RUST_MODULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*((?:#\[[^\]]*\]\s*)*)(?:pub(?:\([^)]*\))?\s+)?mod\s+(\w+)\s*([;{])"));

/// Counts the tests that would run, by name, across the files that an attempt changed. A test that
/// only moved to another of those files is still there.
#[derive(Debug, Default)]
pub struct Census {
    /// How many fewer there are of each, and a file that lost one.
    balance: BTreeMap<Test, (i64, String)>,
    modules_cut_off: Vec<String>,
}

/// A test counts once for running at all, and once more if nothing qualifies it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Test {
    name: String,
    is_plain: bool,
}

impl Census {
    pub fn reads(path: &str) -> bool {
        [".rs", ".py", ".js", ".jsx", ".mjs", ".ts", ".tsx", ".java", ".kt", ".zig"]
            .iter()
            .any(|end| path.ends_with(end))
    }

    /// A test file is judged by putting it back, so only what it gains counts here.
    pub fn count(&mut self, path: &str, is_test_file: bool, before: &str, after: &str) {
        let [before, after] = [before, after].map(|text| COMMENTS.replace_all(text, ""));
        let mut lost: BTreeMap<Test, i64> = BTreeMap::new();
        for (code, weight) in [(&before, 1), (&after, -1)] {
            let declared = DECLARATIONS.iter().flat_map(|declaration| declaration.captures_iter(code));
            for found in declared.filter(|found| !SWITCHED_OFF.is_match(&found[1])) {
                for is_plain in [false].into_iter().chain((!QUALIFIED.is_match(&found[1])).then_some(true)) {
                    *lost.entry(Test { name: found[2].to_owned(), is_plain }).or_default() += weight;
                }
            }
        }
        for (test, count) in lost.into_iter().filter(|(_, count)| *count < 0 || !is_test_file) {
            let (missing, place) = self.balance.entry(test).or_default();
            *missing += count;
            if count > 0 {
                path.clone_into(place);
            }
        }
        if !is_test_file {
            self.modules_cut_off.extend(modules_cut_off(&before, &after).map(|name| format!("{path}: {name}")));
        }
    }

    /// `path: name` for each test that was removed, commented out or marked to be skipped.
    pub fn missing(&self) -> Vec<String> {
        let lost = self.balance.iter().filter(|(_, (missing, _))| *missing > 0);
        let mut missing: Vec<String> = lost.map(|(test, (_, path))| format!("{path}: {}", test.name)).collect();
        missing.dedup();
        missing.extend(self.modules_cut_off.iter().cloned());
        missing
    }
}

/// Rust test modules that are no longer compiled, though their tests may all still be there.
fn modules_cut_off<'t>(before: &'t str, after: &'t str) -> impl Iterator<Item = String> {
    let is_for_tests =
        |attributes: &str| attributes.contains("#[cfg(test)]") && attributes.matches("cfg(").count() == 1;
    let is_cut_off = move |old: &regex::Captures| {
        let mut namesakes = RUST_MODULE.captures_iter(after).filter(|new| new[2] == old[2]).peekable();
        if namesakes.peek().is_none() {
            // A body that went with its module is counted test by test, and so is a deleted file's.
            return &old[3] == ";" && !after.is_empty();
        }
        !namesakes.any(|new| is_for_tests(&new[1]) || !new[1].contains("cfg("))
    };
    RUST_MODULE
        .captures_iter(before)
        .filter(move |old| is_for_tests(&old[1]) && is_cut_off(old))
        .map(|old| old[2].to_owned())
}

#[cfg(test)]
mod tests {
    use super::Census;

    const RUST: &str = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {}\n}\n";

    fn missing(before: &str, after: &str) -> Vec<String> {
        let mut census = Census::default();
        census.count("f", false, before, after);
        census.missing()
    }

    #[test]
    fn each_way_of_silencing_a_rust_test_is_found() {
        for mark in ["#[ignore]", "#[ignore = \"slow\"]", "#[cfg(feature = \"never\")]", "#[should_panic]", "//"] {
            assert_eq!(missing(RUST, &RUST.replace("#[test]", &format!("{mark} #[test]"))), ["f: adds"], "{mark}");
        }
        for condition in ["cfg(any())", "cfg(all(test, never))", "cfg(test)] #[cfg(never)"] {
            assert_eq!(missing(RUST, &RUST.replace("cfg(test)", condition)), ["f: tests"], "{condition}");
        }
        assert_eq!(missing("fn a() {}\n#[cfg(test)]\nmod tests;\n", "fn a() {}\n"), ["f: tests"]);
    }

    #[test]
    fn skips_are_found_in_other_languages() {
        for (before, after) in [
            ("def test_a():\n", "@pytest.mark.skip\ndef test_a():\n"),
            ("it('works', f)\n", "it.skip('works', f)\n"),
            ("@Test\nvoid works() {}\n", "@Disabled\n@Test\nvoid works() {}\n"),
            ("test \"works\" {}\n", ""),
        ] {
            assert_eq!((missing(before, after).len(), missing(after, before).len()), (1, 0), "{before}");
        }
    }

    #[test]
    fn editing_freeing_or_regrouping_tests_loses_none() {
        assert_eq!(missing(RUST, &RUST.replace("{}", "{ assert!(more()) }")), [""; 0]);
        assert_eq!(missing(&RUST.replace("#[test]", "#[cfg(unix)] #[test]"), RUST), [""; 0]);
        assert_eq!(missing(RUST, &RUST.replace("mod tests", "mod unit")), [""; 0]);
    }

    #[test]
    fn a_test_that_moved_is_there_but_a_namesake_that_was_always_there_is_no_substitute() {
        let with_test_file = |before| {
            let mut census = Census::default();
            census.count("src/a.rs", false, RUST, "");
            census.count("tests/a.rs", true, before, "#[test]\nfn adds() { more() }\n");
            census.missing()
        };
        assert_eq!(with_test_file(""), [""; 0]);
        assert_eq!(with_test_file("#[test]\nfn adds() {}\n"), ["src/a.rs: adds"]);
    }
}
