//! What the sessions that give an answer and no work have in common: the reviewer's, the planner's and the auditor's.

use serde::Serialize;

use super::attempt::Attempt;
use super::session::Brief;
use super::trial::Trial;
use super::{Catch, Driver, Miss};
use crate::agent::Reply;
use crate::agent::stages::Asked;
use crate::error::Result;
use crate::loops::Prompt;
use crate::model::attempt::{Cause, SessionFacts, judge_session};
use crate::model::calendar::spoken;
use crate::model::event::Subject;
use crate::model::ids::CommitId;
use crate::model::record::Record;
use crate::model::runners::Purpose;
use crate::model::stage::Part;
use crate::model::task::Task;
use crate::model::text::{excerpt, plain};
use crate::runner::Place;

/// The agent has the repository, and is told to read the rest there.
const PATCH_BYTES: usize = 100 << 10;

impl<'a> Driver<'a> {
    /// A worktree for an agent, beside the gate worktree `name`, which no agent may write to.
    pub(super) fn throwaway(&self, name: &str) -> Result<Place<'_>> {
        self.place(&format!("{name}-copy"), Purpose::Sessions)
    }

    /// Brings `copy` to the trial's tree. One can read code on which `setup` fails.
    pub(super) async fn furnish(&self, copy: &mut Place<'_>, trial: &Trial<'_>) -> Result<(), Miss> {
        self.prepare(copy, &Trial { subject: Subject::Worktree, ..trial.clone() }).await.catch(Cause::Setup).map(drop)
    }

    /// The commits' changes as far as a prompt has room, and whether any were cut off.
    pub(super) async fn patches(&self, commits: &[CommitId]) -> Result<(String, bool)> {
        let mut text = String::new();
        for commit in commits {
            let patch = self.lp.repo.patch(commit).await?;
            if !patch.is_empty() {
                text += &format!("commit {commit}\n{patch}\n\n");
            }
            if text.len() > PATCH_BYTES {
                return Ok((plain(&text[..text.floor_char_boundary(PATCH_BYTES)]), true));
            }
        }
        Ok((plain(&text), false))
    }

    pub(super) fn stage_prompt(
        &self,
        which: Prompt,
        place: &Place,
        task: &Task,
        record: &Record,
        about: impl Serialize,
    ) -> Result<String> {
        let (settings, reply) = (&self.lp.settings, place.reply_path());
        let (reply, timeout) = (&*reply.to_string_lossy(), spoken(settings.timeout.as_secs_f64()));
        let asked = Asked { loop_name: &settings.name, task, notes: &record.notes, reply, timeout, about };
        Ok(self.mask.text(&self.lp.prompts.render(which, &asked)?))
    }

    /// A planner's or an auditor's session. What it does to the files is dropped.
    pub(super) async fn consult(
        &self,
        place: &mut Place<'_>,
        attempt: &Attempt<'_>,
        record: &Record,
        part: Part,
        prompt: String,
    ) -> Result<Reply, Miss> {
        let heard = self.session(place, Brief::of(attempt, record, part, prompt)).await?;
        attempt.resets.set(heard.resets);
        let is_quick = heard.is_quick();
        self.record(heard.ended)?;
        let has_answer = heard.reply.tasks.is_some() || heard.reply.findings.is_some();
        let failure = judge_session(SessionFacts { progressed: has_answer, changed: true, ..heard.facts });
        self.apportion(attempt.task, failure, is_quick && !has_answer)?
            .map_or(Ok(heard.reply), |failure| Err(failure.into()))
    }
}

/// What the next session is told of the last one's failure.
pub(super) fn rejection(record: &Record) -> Option<String> {
    record.failure.as_ref().map(|failure| excerpt(&failure.in_full(), 32 << 10))
}
