//! Which variables are secrets, and how their values are kept out of what nightloop writes.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::bytes::Regex;

const MASK: &[u8] = b"[masked]";
const MIN_MASKED_BYTES: usize = 6;
/// A value has to be this long before finding it in a file is proof that it leaked there.
const MIN_TELLING_BYTES: usize = 12;
/// As a terminal gets one, and as it stands in a CLI's JSON. `grep` and diffs put them inside words.
static COLOUR_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:\x1b|\\u001[bB])\[[0-9;:]*[mK]").expect("the pattern is part of the program"));
/// Room for each byte of a value to have a colour of its own.
const MOST_BYTES_A_COLOURED_BYTE: usize = 40;
/// Masking these stand-ins for a password would only garble tasks and logs.
const PLACEHOLDERS: &[&str] = &[
    "password",
    "postgres",
    "secret",
    "changeme",
    "example",
    "testing",
    "default",
    "development",
    "enabled",
    "disabled",
];

fn name_looks_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    let is_word = |word: &str| {
        ["KEY", "KEYS", "PASS", "PAT", "AUTH", "DSN", "COOKIE", "JWT", "WEBHOOK"].contains(&word)
            || word.ends_with("TOKEN")
    };
    // The name of a git setting, and the public keys that a registry signs with.
    let is_public = name.starts_with("GIT_CONFIG_KEY_") || name == "COREPACK_INTEGRITY_KEYS";
    let anywhere = ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "_PWD"]
        .iter()
        .any(|part| name.contains(part));
    !is_public && (anywhere || name.split(['_', '-', '.']).any(is_word))
}

fn url_password(value: &str) -> Option<&str> {
    let (login, _host) = value.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    Some(login.split_once(':')?.1).filter(|password| !password.is_empty())
}

/// The credential in an HTTP header, which is how CI systems hand git a token.
fn header_credential(value: &str) -> Option<&str> {
    let (header, rest) = value.split_once(':')?;
    rest.split_whitespace().last().filter(|_| header.eq_ignore_ascii_case("authorization"))
}

/// Whether a variable is kept from sessions and gates unless `env` names it. A proxy is not, as
/// nothing would work without it; its password is still masked.
pub fn is_withheld(name: &str, value: &str) -> bool {
    name_looks_secret(name)
        || header_credential(value).is_some()
        || (url_password(value).is_some() && !name.to_uppercase().ends_with("_PROXY"))
}

/// The variables of a `.env` file, by both ways in which programs read one: as a shell would, and each line as it stands.
pub fn dotenv_variables(text: &str) -> impl Iterator<Item = (String, String)> {
    let as_it_stands = |line: &str| {
        let (name, value) = line.split_once('=')?;
        let (name, value) =
            (name.split_whitespace().last()?, value.split(" #").next()?.trim().trim_matches(['"', '\'']));
        (!line.trim_start().starts_with('#') && !value.contains("${")).then(|| (name.to_owned(), value.to_owned()))
    };
    dotenvy::from_read_iter(text.as_bytes()).flatten().chain(text.lines().filter_map(as_it_stands))
}

#[derive(Clone, Debug)]
pub struct Mask {
    values: Vec<String>,
    search: AhoCorasick,
}

impl Mask {
    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            let is_path = value.starts_with('/')
                && ["_FILE", "_PATH", "_DIR", "_SOCK", "_CREDENTIALS"].iter().any(|end| name.ends_with(end));
            let whole = (name_looks_secret(&name) && !is_path).then_some(value.as_str());
            // Logs are masked a line at a time, so each line of a key is a value of its own.
            for secret in [whole, url_password(&value), header_credential(&value)]
                .into_iter()
                .flatten()
                .flat_map(str::lines)
                .map(str::trim)
            {
                if secret.len() >= MIN_MASKED_BYTES && !PLACEHOLDERS.contains(&secret.to_lowercase().as_str()) {
                    let in_json = serde_json::Value::from(secret).to_string();
                    values.extend([secret.to_owned(), in_json[1..in_json.len() - 1].to_owned()]);
                }
            }
        }
        values.sort();
        values.dedup();
        let search = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&values)
            .expect("an environment is far below the automaton's limits");
        Self { values, search }
    }

    pub fn text(&self, text: &str) -> String {
        let mut masked = Vec::new();
        self.take(text.as_bytes(), true, &mut masked);
        String::from_utf8_lossy(&masked).into_owned()
    }

    /// Appends to `masked` as much of `stream` as is safe, and returns how much that was. Unless
    /// `is_last`, an ending that could be the start of a value is left for the next call.
    pub fn take(&self, stream: &[u8], is_last: bool, masked: &mut Vec<u8>) -> usize {
        let longest = self.values.iter().map(String::len).max().unwrap_or(0) * MOST_BYTES_A_COLOURED_BYTE;
        let undecided =
            if is_last { 0 } else { stream.iter().rev().take(longest).take_while(|&&byte| byte != b'\n').count() };
        let safe = stream.len() - undecided;
        let mut taken = 0;
        for found in self.places_in(stream).into_iter().take_while(|found| found.start < safe) {
            masked.extend_from_slice(&stream[taken..found.start]);
            masked.extend_from_slice(MASK);
            taken = found.end;
        }
        masked.extend_from_slice(&stream[taken.min(safe)..safe]);
        taken.max(safe)
    }

    /// Where a reader would see a value, each place with the colour codes inside it.
    fn places_in(&self, stream: &[u8]) -> Vec<Range<usize>> {
        let (mut codes, mut skipped) = (COLOUR_CODE.find_iter(stream).peekable(), 0);
        let mut in_stream = |at: usize| {
            while let Some(code) = codes.next_if(|code| code.start() <= at + skipped) {
                skipped += code.len();
            }
            at + skipped
        };
        let seen = COLOUR_CODE.replace_all(stream, b"");
        self.search.find_iter(&seen).map(|found| in_stream(found.start())..in_stream(found.end() - 1) + 1).collect()
    }

    /// A secret value that stands in `text`.
    pub fn leak_in<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.search.find_iter(text).filter(|found| found.len() >= MIN_TELLING_BYTES).map(|found| &text[found.range()])
    }
}
