//! `--request-id` and `--expect-revision`, for every action that changes the store.
//!
//! An action makes its change through [`Request::admit`], which checks the revision and writes the
//! request's receipt in the same transaction. Requests with one id take turns, so a second finds the
//! first's answer. After a crash it finds a receipt with no answer, and finishes what is left.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::person::Person;
use super::store_of;
use crate::error::{Code, Error, Result};
use crate::loops::Loop;
use crate::model::event::Event;
use crate::model::ids::digest;
use crate::store::{Admission, Receipt, Store, revision_conflict};
use crate::{file_lock, files, random};

const MAX_ID_BYTES: usize = 200;
/// Stands for the request's secret in a stored answer.
const SECRET: &str = "\u{1}secret\u{1}";

/// The conditions on which a change is asked for.
#[derive(Clone, Debug, Default, Deserialize, clap::Args)]
pub struct Terms {
    /// Makes it safe to repeat: the same ID and request give the first answer again
    #[arg(long, value_name = "ID")]
    pub request_id: Option<String>,
    /// Change nothing unless the loop is still at this revision, from `status`
    #[arg(long, value_name = "N")]
    pub expect_revision: Option<i64>,
}

impl Terms {
    pub fn are_set(&self) -> bool {
        self.request_id.is_some() || self.expect_revision.is_some()
    }
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Answer<T> {
    New(T),
    /// What the request was answered when it was first made.
    Again(Value),
}

/// A request that is being carried out.
pub struct Request<'a> {
    person: Person<'a>,
    receipt: Option<Receipt>,
    /// That of the store on disk, when it was found to be as the asker expected.
    revision: Option<i64>,
    is_admitted: Cell<bool>,
    /// Known only to the asker, and the same when the request is repeated.
    pub secret: String,
}

impl Request<'_> {
    /// Whether the change has been made. At the start of an action, that was by a try that was cut off.
    pub fn is_admitted(&self) -> bool {
        self.is_admitted.get()
    }

    /// For a step that the state of the task shows to be needed, whatever an earlier try did.
    pub fn reopened(&self) -> &Self {
        self.is_admitted.set(false);
        self
    }

    /// Records `events` as the request's change, unless an earlier try did.
    pub fn admit(&self, store: &Store, events: impl IntoIterator<Item = Event>) -> Result<()> {
        if !self.is_admitted() {
            let admission = Admission { receipt: self.receipt.as_ref(), revision: self.revision };
            let entries = store.append_if(admission, None, events.into_iter().collect())?;
            self.is_admitted.set(true);
            entries.iter().for_each(|entry| self.person.observer.entry(entry));
        }
        Ok(())
    }

    /// For a change that is made outside the store first. If it is conditional, `what` is journalled
    /// beforehand, so that of two requests that expect the same revision only one goes ahead.
    pub fn announce(&self, store: &Store, what: &str) -> Result<()> {
        self.admit(store, self.revision.map(|_| Event::Notice { text: format!("asked to {what}") }))
    }
}

/// Carries out `act` on the person's terms. `payload` is all that tells this request from another.
pub async fn once<'a, T: Serialize>(
    lp: &Loop,
    person: Person<'a>,
    payload: Value,
    act: impl AsyncFnOnce(&Request<'a>) -> Result<T>,
) -> Result<Answer<T>> {
    let mut request =
        Request { person, receipt: None, revision: None, is_admitted: false.into(), secret: random::hex::<16>() };
    let (lock_of, mut _turn) = (|key: &str| lp.places.state.join("requests").join(key), None);
    if let Some(id) = &person.terms.request_id {
        if id.is_empty() || id.len() > MAX_ID_BYTES {
            let message = format!("a request id has 1 to {MAX_ID_BYTES} bytes");
            return Err(Error::new(Code::Usage, message, "use a UUID, for example"));
        }
        let (key, payload) = (digest(["request", id]), digest([payload.to_string()]));
        _turn = Some(file_lock::take_unless(&lock_of(&key), person.cancel).await?);
        let earlier = lp.store()?.map(|store| store.receipt(&key)).transpose()?.flatten();
        if earlier.as_ref().is_some_and(|earlier| earlier.payload != payload) {
            return Err(Error::new(
                Code::RequestCollision,
                "this request id has been used for a different request, so nothing was changed",
                "give each new request an id of its own",
            ));
        }
        request.is_admitted.set(earlier.is_some());
        let receipt =
            earlier.unwrap_or_else(|| Receipt { id: key, payload, salt: request.secret.clone(), answer: None });
        request.secret = digest([&receipt.salt, id])[..32].to_owned();
        if let Some(answer) = &receipt.answer {
            files::remove(&lock_of(&receipt.id))?;
            return serde_json::from_str::<Result<Value>>(&answer.replace(SECRET, &request.secret))?.map(Answer::Again);
        }
        request.receipt = Some(receipt);
    }
    if let Some(expected) = person.terms.expect_revision.filter(|_| !request.is_admitted()) {
        // With no store on disk, the revision that `status` gave counts what git knows.
        request.revision = Some(if lp.places.store().exists() { expected } else { 0 });
        let found = store_of(lp).await?.revision()?;
        if found != expected {
            return Err(revision_conflict(expected, found));
        }
    }

    let answer = act(&request).await;
    // Any other error leaves the request open, so that repeating it tries again.
    let is_final = answer.as_ref().err().is_none_or(|error| error.code == Code::SubmitFailed);
    if let Some(mut receipt) = request.receipt.filter(|_| is_final) {
        receipt.answer = Some(serde_json::to_string(&answer)?.replace(&request.secret, SECRET));
        if let Some(store) = lp.store()? {
            store.keep_receipt(&receipt)?;
            // Whoever comes next only reads the answer, and needs no turn.
            files::remove(&lock_of(&receipt.id))?;
        }
    }
    answer.map(Answer::New)
}
