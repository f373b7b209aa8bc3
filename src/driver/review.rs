//! A second agent's verdict on a commit that has passed its gates.

use super::attempt::Attempt;
use super::candidate::Offer;
use super::session::Brief;
use super::trial::Trial;
use super::{Driver, Miss};
use crate::agent::stages::Review;
use crate::clock;
use crate::config::Agent;
use crate::loops::Prompt;
use crate::model::attempt::{Cause, Failure};
use crate::model::event::Event;
use crate::model::roster::Role;
use crate::model::stage::Part;
use crate::model::stop::StopReason;
use crate::runner::Place;

/// How often a reviewer that gives no verdict is asked.
const ASKS: u32 = 3;

impl Driver<'_> {
    /// `trial` is the candidate's, judged in the worktree `gated_in`. `tests` is what was found of its changes to tests.
    pub(super) async fn review(
        &self,
        gated_in: &str,
        trial: &Trial<'_>,
        offer: &Offer<'_>,
        tests: Option<Failure>,
    ) -> Result<(), Miss> {
        let Some(reviewer) = &self.lp.settings.reviewer else {
            return tests.map_or(Ok(()), |failure| Err(failure.into()));
        };
        let mut copy = self.throwaway(gated_in)?;
        let mut rule = async |prompt, tests: &str| {
            // A commit that is only built again on a newer base is the same work, and is not paid for twice.
            let known = offer
                .attempt
                .rulings
                .borrow()
                .iter()
                .find(|(asked, _)| *asked == prompt)
                .map(|(_, ruling)| ruling.clone());
            if let Some(ruling) = known {
                return Ok(ruling);
            }
            let ruling = self.ruling(&mut copy, trial, offer, reviewer, prompt, tests).await;
            let failure = if let Err(Miss::Failed(failure)) = &ruling { Some(failure) } else { None };
            let attempt = offer.attempt;
            attempt.reviewer_failed.set(failure.is_some());
            if let Some(stop) =
                self.shift.roster.borrow_mut().note(Role::Reviewer, failure, attempt.resets.get(), clock::now())
            {
                self.wind_down(stop);
            }
            ruling.inspect(|ruling| attempt.rulings.borrow_mut().push((prompt, ruling.clone())))
        };
        if let Some(tests) = tests
            && let Some(findings) = rule(Prompt::ReviewTests, &tests.in_full()).await?
        {
            let output = format!("{}\n\nThe reviewer did not agree to them:\n{findings}", tests.output);
            return Err(tests.with_output(output).into());
        }
        let findings = rule(Prompt::Review, "").await?;
        findings.map_or(Ok(()), |findings| {
            Err(Cause::Review.failure("the reviewer sent it back").with_output(findings).into())
        })
    }

    /// The findings that fail the commit, or `None` for a pass.
    async fn ruling(
        &self,
        copy: &mut Place<'_>,
        trial: &Trial<'_>,
        offer: &Offer<'_>,
        agent: &Agent,
        prompt: Prompt,
        tests: &str,
    ) -> Result<Option<String>, Miss> {
        let Attempt { task, number, .. } = *offer.attempt;
        let (patch, is_cut) = self.patches(std::slice::from_ref(&trial.commit)).await?;
        let earlier =
            offer.record.failure.as_ref().filter(|last| last.cause == Cause::Review).map(|last| last.output.as_str());
        let mut about = Review { message: &offer.message, patch: &patch, is_cut, earlier, tests, reminder: None };
        let about_tests = prompt == Prompt::ReviewTests;
        for _ in 0..ASKS {
            let lane = self.lane(trial.slot);
            self.record([Event::ReviewStarted {
                task: task.id.clone(),
                attempt: number,
                agent: agent.label(),
                lane,
                about_tests,
            }])?;
            if let Some(reached) = self.lp.settings.budget.reached(self.shift.ledger.borrow().spent()) {
                self.wind_down(StopReason::Budget.because(reached));
                return Err(Failure::stopped().into());
            }
            self.furnish(copy, trial).await?;
            let record = self.store.record(&task.id)?;
            let brief = Brief {
                task: &task.id,
                attempt: number,
                part: Part::Review,
                log: if about_tests { "review-tests" } else { "review" },
                slot: trial.slot,
                agent,
                prompt: self.stage_prompt(prompt, copy, task, &record, about.clone())?,
                spent: record.spent,
            };
            let heard = self.session(copy, brief).await?;
            self.record(heard.ended)?;
            offer.attempt.resets.set(heard.resets);
            about.reminder = Some(match (heard.facts.failure, heard.reply.ruling()) {
                (Some(failure), _) if !failure.cause.concerns_task() => {
                    return Err(Failure {
                        summary: format!("its review is still to come: {}", failure.summary),
                        ..failure
                    }
                    .into());
                }
                (Some(failure), _) => failure.summary,
                (None, Err(why)) => why,
                (None, Ok((passed, findings))) => {
                    let listed = (!passed).then(|| findings.iter().map(|finding| format!("- {finding}\n")).collect());
                    self.record([Event::ReviewEnded {
                        task: task.id.clone(),
                        attempt: number,
                        about_tests,
                        passed,
                        findings,
                    }])?;
                    return Ok(listed);
                }
            });
        }
        let summary = format!("it passed its gates, and the reviewer gave no verdict in {ASKS} sessions");
        Err(Cause::NoVerdict.failure(summary).with_output(about.reminder.unwrap_or_default()).into())
    }
}
