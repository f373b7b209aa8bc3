//! Reads the YAML that people write, and turns its mistakes into a line, a cause and a fix.

mod schema;

use std::fmt;
use std::marker::PhantomData;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, ScanError, Span};
use serde_saphyr::{Error, Location, UserMessageFormatter};

pub use self::schema::schema_of;
use crate::error::Mistake;
use crate::model::text::{comma_separated, one_line, pattern, suggest};

/// How deeply any file that a person writes may be nested.
pub const MAX_DEPTH: usize = 64;
/// Keys, lists and the like count too, and an alias counts as all that it stands for.
const MAX_VALUES: usize = 4_000_000;
const QUOTE_IT: &str = "indent with spaces, and quote text that holds `: ` or starts with one of * [ { ! & @ `";

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Mistake> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: false,
        coerce_quoted_scalars: true,
        // The parser would hold a run of comments in memory, and refuse a long one.
        emit_comments: false,
        // The library's own limits on aliases would refuse a hundred tasks that share one `check`.
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_events: 2 * MAX_VALUES,
            max_nodes: MAX_VALUES,
            max_aliases: MAX_VALUES,
            max_anchors: MAX_VALUES,
            max_merge_keys: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let value = serde_saphyr::from_str_with_options(text, options).map_err(|error| explain(&error, text))?;
    swallowed_text(text).map_or(Ok(value), Err)
}

/// What the parser makes of `text`, without its comments.
pub fn events(text: &str) -> impl Iterator<Item = Result<(Event<'_>, Span), ScanError>> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
}

pub fn too_deep(line: u64) -> Mistake {
    let fix = format!("keep to {MAX_DEPTH} levels, and write out what the aliases stand for");
    Mistake::new(line, "the file is nested too deeply, or its aliases expand too far", fix)
}

fn explain(error: &Error, text: &str) -> Mistake {
    let line = error.location().map_or(1, |location| location.line()).max(1);
    let mistake = |cause: &str, fix: &str| Mistake::new(line, cause, fix);
    let unknown = |what: &str, typed: &str, known: &[&str], otherwise: &str| {
        let choices = format!("use one of: {}{otherwise}", known.join(", "));
        mistake(&format!("unknown {what} `{}`", one_line(typed, 80)), &suggest(typed, known.iter().copied(), &choices))
    };
    // The parser may notice only on the next line.
    let mut nearby = (1..).zip(text.lines()).take(line as usize).skip((line as usize).saturating_sub(2));
    if let Some((line, _)) = nearby.find(|(_, written)| written.contains(":\u{a0}") || written.starts_with('\u{a0}')) {
        return Mistake::new(
            line,
            "this line has a no-break space, which YAML does not take for a space",
            "type it again",
        );
    }
    if line == 1 && text.starts_with("```") {
        return mistake("this line is a Markdown code fence", "remove it, and the one that closes it");
    }
    match error.original_error() {
        Error::SerdeUnknownField { field, expected, .. } => {
            unknown("key", field, expected, "; or, if this is text that holds `: `, put it in quotes")
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected, ""),
        Error::SerdeMissingField { field, .. } => {
            mistake(&format!("`{field}` is missing"), &format!("add `{field}:` to this entry"))
        }
        Error::DuplicateMappingKey { key: Some(key), .. } => {
            mistake(&format!("`{key}` is given twice"), "keep one of the two")
        }
        Error::InvalidScalar { ty, .. } if ty.starts_with("bool") => {
            mistake("this value is neither true nor false", "write true or false")
        }
        Error::InvalidScalar { ty, .. } if ty.starts_with(['i', 'u', 'f']) => {
            let kind = if ty.starts_with('f') { "a number" } else { "a whole number" };
            mistake(&format!("this value is not {kind}"), &format!("write {kind}, in digits alone"))
        }
        Error::NullIntoString { .. } => mistake("a value is missing", "give it one, or remove the line"),
        Error::Unexpected { expected: "mapping start", .. } => mistake(
            "`key: value` lines are expected here",
            "start with a key, such as `tasks:`, and indent what belongs to it",
        ),
        Error::SerdeInvalidLength { .. } => {
            mistake("this is a list, where none is expected", "remove the brackets, or quote text that starts with [")
        }
        Error::Budget { breach: BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. }, .. } => mistake(
            &format!("the file has too many values: the limit is {MAX_VALUES}"),
            "split it, or remove what is finished",
        ),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => too_deep(line),
        other => {
            mistake(&other.render_with_formatter(&UserMessageFormatter), &format!("correct that line: {QUOTE_IT}"))
        }
    }
}

/// Valid YAML that drops part of what its author meant as text: `! grep -r TODO` loses the `!` that
/// reverses it, and `Fix bug #12` loses its number.
fn swallowed_text(text: &str) -> Option<Mistake> {
    static NUMBER_SIGN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\S #\d"));
    if !text.contains('!') && !NUMBER_SIGN.is_match(text) {
        return None;
    }
    events(text).map_while(Result::ok).find_map(|(event, span)| {
        let Event::Scalar { value, style, tag, .. } = event else { return None };
        let after = text.get(span.end.byte_offset()?..)?.strip_prefix(" #");
        if tag.is_some_and(|tag| !tag.is_yaml_core_schema()) {
            let cause = "YAML takes the `!` that starts this value for a tag, and drops it";
            Some(Mistake::new(span.start.line() as u64, cause, "put the whole value in quotes"))
        } else if matches!(style, ScalarStyle::Plain { .. }) && after?.starts_with(|c: char| c.is_ascii_digit()) {
            Some(Mistake::new(
                span.end.line() as u64,
                format!("YAML takes the `#` after `{}` for the start of a comment", one_line(&value, 80)),
                "put the whole value in quotes or, if it is a comment, put a space after the `#`",
            ))
        } else {
            None
        }
    })
}

/// With a word that YAML took for a number or a truth value, such as `1.10` or `no`, spelled as in `text`.
pub fn as_written<T>(value: Spanned<Either<T>>, text: &str) -> Either<T> {
    let span = value.defined.span();
    let source =
        span.byte_offset().zip(span.byte_len()).and_then(|(at, len)| text.get(at as usize..(at + len) as usize));
    match (value.value, source) {
        (Either::Word(word), Some(source))
            if (word.parse::<f64>().is_ok() || word.parse::<bool>().is_ok()) && !source.contains(['"', '\'', '\n']) =>
        {
            Either::Word(source.trim().into())
        }
        (other, _) => other,
    }
}

/// A value and where it stands. It is our own type so that it can have a schema.
#[derive(Clone, Debug)]
pub struct Spanned<T> {
    pub value: T,
    referenced: Location,
    defined: Location,
}

impl<T> Spanned<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Spanned<U> {
        Spanned { value: change(self.value), referenced: self.referenced, defined: self.defined }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let serde_saphyr::Spanned { value, referenced, defined } = Deserialize::deserialize(deserializer)?;
        Ok(Self { value, referenced, defined })
    }
}

pub fn line_of<T>(value: &Spanned<T>) -> u64 {
    value.referenced.line()
}

/// A value that is written as one word or, in full, as a mapping or a list.
#[derive(Clone, Debug)]
pub enum Either<T> {
    Word(String),
    Full(T),
}

/// A list, with or without its brackets.
pub type Words = Either<Vec<String>>;

impl Words {
    pub fn into_vec(self) -> Vec<String> {
        match self {
            Self::Word(line) => comma_separated(&line),
            Self::Full(words) => words,
        }
    }
}

// By hand, because serde's `untagged` would drop the line and the name of a mistyped key.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Either<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherVisitor(PhantomData))
    }
}

struct EitherVisitor<T>(PhantomData<T>);

macro_rules! as_word {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $kind) -> Result<Self::Value, E> {
            Ok(Either::Word(value.to_string()))
        }
    )*};
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for EitherVisitor<T> {
    type Value = Either<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    as_word!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Either::Word(String::new()))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Either::Full)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, seq: A) -> Result<Self::Value, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(seq)).map(Either::Full)
    }
}
