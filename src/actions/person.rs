//! Whoever asks for an action, and what they say with it.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::request::Terms;
use crate::driver::{Driver, Observer, open_journal};
use crate::error::{Code, Error, Result};
use crate::loops::Loop;
use crate::model::claim::without_tokens;
use crate::model::secrets::Mask;
use crate::store::Store;

/// Notes go into the journal and into prompts.
const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// How often a command that waits on a driver looks again.
pub(super) const POLL: Duration = Duration::from_millis(25);

/// Who is watching, what calls it off, and on what terms they ask.
#[derive(Clone, Copy)]
pub struct Person<'a> {
    pub observer: &'a dyn Observer,
    pub cancel: &'a CancellationToken,
    pub terms: &'a Terms,
}

impl<'a> Person<'a> {
    pub(super) async fn visit(self, lp: &'a Loop) -> Result<Driver<'a>> {
        Driver::visit(lp, self.observer, self.cancel).await
    }

    pub(super) async fn drop_in(self, lp: &'a Loop) -> Result<Driver<'a>> {
        Driver::drop_in(lp, self.observer, self.cancel).await
    }

    pub(super) async fn journal(self, lp: &Loop) -> Result<(Store, Mask)> {
        open_journal(lp, self.observer, self.cancel).await
    }

    /// Waits a moment between two looks. `left` and `hint` are for a person who stops waiting.
    pub(super) async fn pause(self, left: &str, hint: &str) -> Result<()> {
        let paused = self.cancel.run_until_cancelled(tokio::time::sleep(POLL)).await;
        paused.ok_or_else(|| Error::refused(format!("no longer waiting for {left}"), hint))
    }
}

/// `text` trimmed, which must leave something, and without any claim's token.
pub(super) fn said(text: &str) -> Result<String> {
    match text.trim() {
        "" => Err(Error::new(Code::Usage, "the message is empty", "say it after -m")),
        text if text.len() > MAX_MESSAGE_BYTES => Err(Error::new(
            Code::Usage,
            format!("the message is longer than the limit of {} KiB", MAX_MESSAGE_BYTES >> 10),
            "put the rest in a file, and name that",
        )),
        text => Ok(without_tokens(text)),
    }
}

/// The same, for words that may be left out or blank.
pub(super) fn said_if_any(text: Option<&str>) -> Result<Option<String>> {
    text.filter(|text| !text.trim().is_empty()).map(said).transpose()
}
