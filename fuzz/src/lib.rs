//! What the targets share. Run them with `scripts/fuzz`.

use nightloop::error::Mistake;
use nightloop::files;

/// An input's first line says what the rest is: a file's name, a CLI, or which side of a runner speaks.
pub fn labelled(input: &[u8]) -> Option<(&str, &[u8])> {
    let end = input.iter().take(40).position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&input[..end]).ok()?, &input[end + 1..]))
}

/// The text that nightloop would make of a saved file.
pub fn decoded(saved: &[u8]) -> Option<String> {
    files::decode(saved).ok()
}

/// As an editor on Windows would save `text`. `None` if it has a CR or a byte-order mark already.
pub fn from_windows(text: &str) -> Option<Vec<u8>> {
    (!text.contains(['\r', '\u{feff}'])).then(|| format!("\u{feff}{}", text.replace('\n', "\r\n")).into())
}

pub fn assert_helpful(mistake: &Mistake, text: &str) {
    let lines = text.split(['\n', '\r']).count() as u64;
    assert!((1..=lines).contains(&mistake.line), "in a file of {lines} lines: {mistake:?}");
    assert!(!mistake.cause.is_empty() && !mistake.fix.is_empty(), "{mistake:?}");
}

/// Cuts `bytes` into pieces whose lengths follow from the bytes themselves.
pub fn pieces(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = 1 + usize::from(*bytes.first()?) % 23;
        bytes.split_off(..length.min(bytes.len()))
    })
}
