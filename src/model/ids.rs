//! A type for each kind of id.

use std::borrow::{Borrow, Cow};
use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use super::text::reorders;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
        #[schemars(inline, description = "")]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }
    };
}

id!(
    /// Safe as one part of a ref name or a path: see [`name_problem`].
    TaskId
);
id!(CommitId);
id!(TreeId);
id!(BlobId);

impl CommitId {
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

const MAX_NAME_BYTES: usize = 200;
const MAX_SLUG_CHARS: usize = 40;

/// Why `name` cannot be one part of a branch name, if it cannot. These are the rules of
/// `git check-ref-format`, plus no `/` (tasks `a` and `a/1` would share a branch), no leading `-`
/// (a command line would take it for an option) and no white space or control character of any script.
pub fn name_problem(name: &str) -> Option<String> {
    let forbidden = |c: &char| c.is_control() || c.is_whitespace() || reorders(*c) || "~^:?*[\\/".contains(*c);
    if name.is_empty() {
        Some("it is empty".into())
    } else if name.len() > MAX_NAME_BYTES {
        Some(format!("it is longer than {MAX_NAME_BYTES} bytes"))
    } else if let Some(c) = name.chars().find(forbidden) {
        Some(format!("it contains {c:?}"))
    } else if let Some(part) = ["..", "@{"].iter().find(|part| name.contains(**part)) {
        Some(format!("it contains `{part}`"))
    } else if let Some(start) = [".", "-"].iter().find(|start| name.starts_with(**start)) {
        Some(format!("it starts with `{start}`"))
    } else {
        let end = [".", ".lock"].into_iter().find(|end| name.ends_with(end))?;
        Some(format!("it ends with `{end}`"))
    }
}

/// A valid name made from the letters and digits of `text`. One that had to be cut gets a digest of
/// the whole, so that two texts with the same opening do not share it.
pub fn slug(text: &str) -> String {
    let whole = dashed(text);
    match whole.chars().count() {
        0 => with_digest("task", [text.trim()]),
        1..=MAX_SLUG_CHARS => whole,
        _ => with_digest(&whole, [&whole]),
    }
}

/// A task's id if it has none written. The punctuation of a sentence makes no difference to it. Any
/// other symbol does, as `C++` is not `C#` and `-v` is not `-V`, so it brings a digest.
pub fn title_id(title: &str) -> String {
    // An accent can be saved as part of its letter, or after it.
    let title = &if title.is_ascii() { Cow::Borrowed(title) } else { title.nfc().collect() };
    let is_prose = |word: &str| {
        word.split(['-', '\'', '’']).all(|part| !part.is_empty() && part.chars().all(char::is_alphanumeric))
    };
    let words: Vec<String> = (title.split_whitespace())
        .map(|written| {
            match written
                .trim_end_matches(['.', ',', ':', ';', '!', '?', '。'])
                .trim_matches(['`', '"', '\'', '(', ')'])
            {
                word if is_prose(word) => word.to_lowercase(),
                "" => written.into(),
                word => word.into(),
            }
        })
        .collect();
    let whole = dashed(title);
    if whole.is_empty() || words.iter().all(|word| is_prose(word)) { slug(title) } else { with_digest(&whole, &words) }
}

fn dashed(text: &str) -> String {
    let lower = text.to_lowercase();
    lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

fn with_digest<T: AsRef<[u8]>>(name: &str, parts: impl IntoIterator<Item = T>) -> String {
    let opening = match name.char_indices().nth(MAX_SLUG_CHARS - 7) {
        Some((end, _)) => name[..end].rsplit_once('-').map_or(&name[..end], |(words, _)| words),
        None => name,
    };
    format!("{opening}-{}", &digest(parts)[..6])
}

/// SHA-256 of a list of parts, in hex.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    hex::encode(hash.finalize())
}

/// A process, told apart from any later one that is given the same id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ProcessId {
    pub pid: i32,
    /// Clock ticks since boot.
    pub started: u64,
    /// The boot and pid namespace in which the other two mean something.
    pub realm: String,
}
