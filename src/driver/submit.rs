//! Takes a claim's work through the same gates and the same landing as a night's attempt.

use super::attempt::Attempt;
use super::candidate::Offer;
use super::claimed_tree::Work;
use super::claims::Grip;
use super::{Driver, Miss};
use crate::clock;
use crate::error::{Error, Result};
use crate::model::attempt::{Cause, Failure};
use crate::model::event::Event;
use crate::model::record::Record;
use crate::model::task::Task;
use crate::model::trailers;

impl Driver<'_> {
    /// `None` if the work landed. Otherwise the failure is recorded, unless the claim has ended meanwhile.
    pub async fn submit(
        &self,
        grip: Grip,
        task: &Task,
        summary: &str,
        allow_test_changes: bool,
    ) -> Result<Option<Failure>> {
        let (lp, claim, number) = (self.lp, grip.claim.clone(), grip.claim.attempt);
        let unready = || Error::refused("this claim's worktree is not ready for a submit", "try again");
        let _submitting = grip.tree.submit_lock()?.ok_or_else(unready)?;
        let start = grip.tree.handover()?.ok_or_else(unready)?.start;
        let message = self.mask.text(&trailers::landed(&lp.settings.name, task, number, &claim.holder, summary));
        let saved_ref = lp.refs.saved(&task.id, number);
        let work = self.save_claimed(&grip.tree, &start, &saved_ref, &message, task.merge.is_some()).await?;
        // The gates may take long, and the claim can be ended meanwhile: then the store refuses the landing.
        drop(grip);

        let verdict = match work {
            Work { unsaved: Some(why), .. } => Err(Failure::unsaved(why).into()),
            Work { commit: None, .. } => {
                Err(Cause::NoChange.failure("the worktree does not differ from the base").into())
            }
            Work { commit: Some(work), .. } => {
                let stored = self.store.record(&task.id)?;
                let record = Record { tests_allowed: stored.tests_allowed || allow_test_changes, ..stored };
                let attempt = Attempt::new(task, number, self.gate_slot(0), &lp.settings.agent);
                let offer = Offer { attempt: &attempt, record: &record, made_on: start.base, work, message };
                self.offer(&self.queue(), &offer).await
            }
        };
        self.settle_landing(&task.id)?;
        match verdict {
            Ok(()) => Ok(None),
            Err(Miss::Error(error)) => Err(error),
            Err(Miss::Failed(failure)) => {
                self.record_unless_overtaken([Event::SubmitFailed {
                    task: task.id.clone(),
                    attempt: number,
                    failure: failure.clone(),
                    expires: claim.renewed(clock::now()),
                }])?;
                Ok(Some(failure))
            }
        }
    }
}
