//! Each event as one line for a person.

use std::fmt;

use super::calendar::spoken;
use super::event::{Event, Subject};
use super::text::one_line;

impl Event {
    fn wording(&self) -> String {
        match self {
            Self::RunStarted { source, sandbox, workers, .. } => {
                format!("run started: source {source}, sandbox {sandbox}, workers {workers}")
            }
            Self::RunStopped { stop } => format!("run stopped, {}: {}", stop.reason, first_line(&stop.detail)),
            Self::RunFailed { error } => format!("run failed: {}", first_line(error)),
            Self::Notice { text } => text.clone(),
            Self::JobQueued { runner, job } => format!("runner `{runner}`: job {job} queued"),
            Self::JobStarted { runner, job, node, queued_seconds } => {
                format!("runner `{runner}`: job {job} started on {node} after {queued_seconds:.1}s")
            }
            Self::JobEnded { runner, job, failure: None, .. } => format!("runner `{runner}`: job {job} ended"),
            Self::JobEnded { runner, job, failure: Some(why), .. } => {
                format!("runner `{runner}`: job {job} failed: {why}")
            }
            Self::RunnerSetAside { runner, why } => format!("runner `{runner}` is set aside: {why}"),
            Self::StopRequested { drain: false } => "asked to stop".into(),
            Self::StopRequested { drain: true } => "asked to stop once the attempts under way are over".into(),
            Self::Waited { seconds, why } => format!("waited {}: {why}", spoken(*seconds)),
            Self::Promoted { commit, to } => format!("promoted {} to {to}", commit.short()),
            Self::AttemptsRefunded { attempts, .. } => {
                format!("attempts given back: {attempts}; the agent fails at once on other tasks too")
            }
            Self::HoldRequested { why, .. } => format!("held by a person: {why}"),
            Self::Told { note, .. } => format!("told: {note}"),
            Self::Reviewed { commit, accepted, why, .. } => {
                let why = why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
                format!("{} {}{why}", commit.short(), if *accepted { "accepted" } else { "rejected" })
            }
            Self::Reverted { commit, .. } => format!("reverted by {}, and open again", commit.short()),
            Self::Synced { source, base, promoted } => match promoted.len() {
                0 => format!("base is at {}, with the source's {}", base.short(), source.short()),
                count => format!(
                    "base is at {}, with the source's {}, which has {count} of its commits",
                    base.short(),
                    source.short()
                ),
            },
            Self::BaseRestarted { archive, base } => {
                format!("base started again at {}; the old one is kept as {archive}", base.short())
            }
            Self::TaskFiled { spec, .. } => format!("filed: {}", spec.title),
            Self::TaskWithdrawn { .. } => "withdrawn: no longer needed".into(),
            Self::AttemptStarted { attempt, agent, .. } => format!("attempt {attempt} started with {agent}"),
            Self::SessionEnded { seconds, usage, .. } => {
                let tokens = usage.tokens.map(|tokens| format!(", {} tokens", tokens.total()));
                let cost = usage.cost_in_words().map(|cost| format!(", {cost}"));
                format!("session ended after {seconds:.1}s{}{}", tokens.unwrap_or_default(), cost.unwrap_or_default())
            }
            Self::CostAssumed { usd, .. } => {
                format!("the session gave no cost, so ${usd:.4} is counted against the task's budget")
            }
            Self::ReviewStarted { agent, about_tests: false, .. } => format!("review started with {agent}"),
            Self::ReviewStarted { agent, .. } => format!("{agent} is asked about the changes to tests"),
            Self::ReviewEnded { passed: true, .. } => "the reviewer passed it".into(),
            Self::ReviewEnded { findings, .. } => format!("the reviewer failed it: {}", findings.join("; ")),
            Self::ContractChecked { met, .. } => {
                format!("it {} the required fields", if *met { "has" } else { "lacks some of" })
            }
            Self::PlanChecked { valid, .. } => format!("the plan is {}valid", if *valid { "" } else { "not " }),
            Self::Planned { parts, .. } => format!("planned; tasks: {}", parts.len()),
            Self::Audited { findings, new, .. } => format!("audited; findings: {}, new: {new}", findings.len()),
            Self::MilestoneGated { milestone, passed, .. } => {
                let name =
                    milestone.as_ref().map_or_else(|| "the finished list".into(), |name| format!("milestone {name}"));
                format!("{name} is {}", if *passed { "green" } else { "red" })
            }
            Self::Concluded { why, .. } => format!("done: {why}"),
            Self::AttemptResumed { attempt, .. } => format!("attempt {attempt} goes back to the gates"),
            Self::Flake { gate, failures, .. } => format!("gate `{gate}` is flaky: it passed on try {}", failures + 1),
            Self::GateRan(run) if run.reused => {
                format!("{} has passed on this tree already", run.step.label(&run.name))
            }
            Self::GateRan(run) => {
                let place = match run.subject {
                    Subject::Base => " on the base",
                    Subject::BaseTests => " with the base's tests",
                    Subject::Worktree | Subject::Candidate => "",
                };
                let verdict = if run.passed { "passed" } else { "failed" };
                format!("{} {verdict}{place} in {:.1}s", run.step.label(&run.name), run.seconds)
            }
            Self::LandingStarted { commit, .. } => format!("landing {}", commit.short()),
            Self::Landed { commit, .. } => format!("landed as {}", commit.short()),
            Self::AttemptFailed { attempt, failure, kept, .. } => {
                let kept = kept.as_ref().map(|kept| format!(" (kept as {})", kept.branch));
                format!("attempt {attempt} did not land: {}{}", first_line(&failure.summary), kept.unwrap_or_default())
            }
            Self::Held { hold, .. } => format!("held, {}: {}", hold.reason, first_line(&hold.detail)),
            Self::Unblocked { note: Some(note), .. } => format!("unblocked: {note}"),
            Self::Unblocked { .. } => "unblocked".into(),
            Self::DoneByHand { why, .. } => format!("done by hand: {why}"),
            Self::DoneFound { commit, .. } => format!("found done on the base, as {}", commit.short()),
            Self::AttemptFound { kept, .. } => format!("found attempt {} on {}", kept.attempt, kept.branch),
            Self::Reopened { .. } => "reopened: its work is no longer on the base".into(),
            Self::Claimed { claim, .. } => format!("claimed by {}, as attempt {}", claim.holder, claim.attempt),
            Self::NotesRead { .. } => "the claim's holder has been shown the notes".into(),
            Self::Checkpointed { checkpoint, .. } => {
                format!("checkpoint by {}: {}", checkpoint.author, checkpoint.note)
            }
            Self::Submitted { allow_test_changes: false, .. } => "submitted".into(),
            Self::Submitted { .. } => "submitted, with its changes to tests allowed".into(),
            Self::SubmitFailed { failure, .. } => format!("the submit did not land: {}", first_line(&failure.summary)),
            Self::ClaimEnded { why, kept: None, .. } => format!("the claim {why}"),
            Self::ClaimEnded { why, kept: Some(kept), .. } => format!("the claim {why} (kept as {})", kept.branch),
        }
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// Always one line, whatever a task or an agent put into the event.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(task) = self.task() {
            write!(f, "{task}: ")?;
        }
        f.write_str(&one_line(&self.wording(), 400))
    }
}
