//! Single config values: durations, sizes, counts and paths.

use std::path::PathBuf;
use std::time::Duration;

use strum::VariantNames;

use super::file::Key;
use crate::error::Mistake;
use crate::model::calendar;
use crate::model::paths::PathSet;
use crate::model::stage::Field;
use crate::model::text::suggest;
use crate::yaml::{Either, Words, line_of};

const MAX_PATTERNS: usize = 1000;
/// Linux refuses an argument of 128 KiB.
const MAX_COMMAND_BYTES: usize = 100 << 10;

pub fn parse_duration(text: &str, line: u64) -> Result<Duration, Mistake> {
    let wrong = || {
        Mistake::new(
            line,
            format!("`{text}` is not a length of time above zero and within a year"),
            "give a number and its unit, such as 90s, 45m or 1h30m",
        )
    };
    calendar::duration(text).ok_or_else(wrong)
}

pub fn duration(key: &Key<String>) -> Result<Option<Duration>, Mistake> {
    key.as_ref().map(|text| parse_duration(&text.value, line_of(text))).transpose()
}

pub fn size(key: &Key<String>, default: u64) -> Result<u64, Mistake> {
    let Some(text) = key else { return Ok(default) };
    let size = text.value.parse::<bytesize::ByteSize>();
    size.map(|size| size.as_u64()).map_err(|_| {
        Mistake::new(
            line_of(text),
            format!("`{}` is not a size", text.value),
            "give a number and its unit, such as 500MB or 2GiB",
        )
    })
}

pub fn count(key: &Key<i64>, name: &str, default: u16, most: u16) -> Result<u16, Mistake> {
    let Some(number) = key else { return Ok(default) };
    let allowed = u16::try_from(number.value).ok().filter(|count| (1..=most).contains(count));
    allowed.ok_or_else(|| {
        Mistake::new(
            line_of(number),
            format!("`{name}` is {}", number.value),
            format!("give a number from 1 to {most}"),
        )
    })
}

/// The items of a list, each read by `read`, which also gets the line.
pub fn each<T>(key: &Key<Words>, read: impl Fn(&str, u64) -> Result<T, Mistake>) -> Result<Vec<T>, Mistake> {
    let Some(words) = key else { return Ok(Vec::new()) };
    words.value.clone().into_vec().iter().map(|word| read(word, line_of(words))).collect()
}

pub fn patterns(key: &Key<Words>) -> Result<Vec<String>, Mistake> {
    let patterns = each(key, |pattern, line| {
        PathSet::check(pattern).map_err(|cause| {
            Mistake::new(line, cause, "write a path or a pattern from the repository's root, such as docs/**")
        })?;
        Ok(pattern.trim_start_matches("./").trim_matches('/').to_owned())
    })?;
    if patterns.len() > MAX_PATTERNS || PathSet::new(&patterns).is_err() {
        let cause = format!("these patterns are too many or too long to match; the limit is {MAX_PATTERNS} usual ones");
        return Err(Mistake::new(key.as_ref().map_or(1, line_of), cause, "name their folders in place of each file"));
    }
    Ok(patterns)
}

pub fn command(text: String, line: u64) -> Result<String, Mistake> {
    if text.len() > MAX_COMMAND_BYTES || text.contains('\0') {
        let cause = format!("this command is longer than {} KiB, or holds a NUL", MAX_COMMAND_BYTES >> 10);
        return Err(Mistake::new(line, cause, "put it in a script, and name that"));
    }
    Ok(text)
}

/// A blank one is none.
pub fn optional_command(key: Key<String>) -> Result<Option<String>, Mistake> {
    key.filter(|text| !text.value.trim().is_empty()).map(|text| command(text.value.clone(), line_of(&text))).transpose()
}

/// One name is taken whole, commas and all.
pub fn files(key: &Key<Words>) -> Result<Vec<String>, Mistake> {
    let Some(written) = key else { return Ok(Vec::new()) };
    let names = match &written.value {
        Either::Word(name) => std::slice::from_ref(name),
        Either::Full(names) => names,
    };
    let names: Vec<String> = names.iter().map(|name| name.trim_start_matches("./").to_owned()).collect();
    match names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
        Some((_, name)) => {
            Err(Mistake::new(line_of(written), format!("{name} is listed twice"), "keep one of the two"))
        }
        None => Ok(names),
    }
}

pub fn field(name: &str, line: u64) -> Result<Field, Mistake> {
    name.parse().map_err(|_| {
        let choices = format!("use any of: {}", Field::VARIANTS.join(", "));
        Mistake::new(
            line,
            format!("`{name}` is not a field that can be required"),
            suggest(name, Field::VARIANTS.iter().copied(), &choices),
        )
    })
}

pub fn variables(key: &Key<Words>) -> Result<Vec<String>, Mistake> {
    each(key, |name, line| match name.split_once('=') {
        Some((name, _)) => Err(Mistake::new(
            line,
            "`env` lists the names of variables, without values",
            format!("write {name} alone, and set it in the environment that starts nightloop"),
        )),
        None => Ok(name.to_owned()),
    })
}

pub fn absolute_paths(key: &Key<Words>) -> Result<Vec<PathBuf>, Mistake> {
    each(key, |path, line| {
        if path.starts_with('/') || path.starts_with("~/") {
            return Ok(path.into());
        }
        Err(Mistake::new(line, format!("`{path}` is not an absolute path"), "start it with / or ~/"))
    })
}
