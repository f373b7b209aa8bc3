//! `report` and `review`.

use std::io::IsTerminal;

use console::Term;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::output::Output;
use super::text::Text;
use crate::actions::Target;
use crate::actions::person::Person;
use crate::actions::report::Period;
use crate::actions::request::Answer;
use crate::actions::review::{self, Pending, Unreviewed};
use crate::clock;
use crate::error::{Doing, Result};
use crate::model::calendar;
use crate::report::{Format, Report, render};

/// A length of time ago, a local date or time, or an exact moment.
pub fn since(text: &str) -> Result<Timestamp, String> {
    let ago = || clock::now().checked_sub(calendar::duration(text)?).ok();
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse()
        .ok()
        .or_else(local)
        .or_else(ago)
        .ok_or_else(|| "give a length of time such as 7d, or a date such as 2027-01-31".into())
}

#[derive(Serialize)]
struct Formatted {
    #[serde(flatten)]
    report: Report,
    #[serde(skip)]
    format: Format,
}

impl Text for Formatted {
    fn text(&self) -> String {
        render(&self.report, self.format)
    }
}

pub async fn report(target: &Target, since: Option<Timestamp>, format: Format, output: &Output) -> Result<()> {
    let report = crate::actions::report::report(target, since.map_or(Period::LastRun, Period::Since)).await?;
    output.result(&Formatted { report, format });
    Ok(())
}

impl Text for Unreviewed {
    fn text(&self) -> String {
        format!("=== {} ({})\n{}\n{}\n", self.task, self.commit.short(), self.message, self.diff)
    }
}

impl Text for Pending {
    fn text(&self) -> String {
        if self.commits.is_empty() {
            return "Every landed commit has a verdict.".into();
        }
        let shown: Vec<String> = self.commits.iter().map(Text::text).collect();
        format!(
            "{}\nGive each a verdict: nightloop review accept ID, or nightloop review reject ID -m WHY",
            shown.join("\n")
        )
    }
}

/// On a terminal, asks for a verdict on each commit in turn; elsewhere, prints them all.
pub async fn walk(target: &Target, person: Person<'_>, output: &Output) -> Result<()> {
    let (pending, term) = (review::pending(target).await?, Term::stderr());
    if output.json
        || pending.commits.is_empty()
        || !std::io::stdin().is_terminal()
        || !std::io::stdout().is_terminal()
        || !term.is_term()
    {
        output.result(&pending);
        return Ok(());
    }
    for commit in &pending.commits {
        output.result(commit);
        let id = commit.task.as_str();
        let verdict = loop {
            term.write_line(&format!("{id}: [a]ccept, [r]eject, [s]kip or [q]uit?"))
                .doing("write to", "the terminal")?;
            match term.read_char().unwrap_or('q') {
                'a' => break review::accept(target, id, None, person).await,
                'r' => {
                    let why = term
                        .write_str("Why? (leave it empty to go back) ")
                        .and_then(|()| term.read_line())
                        .doing("read from", "the terminal")?;
                    if !why.trim().is_empty() {
                        break review::reject(target, id, &why, person).await;
                    }
                }
                's' => break crate::actions::show::show(target, id).await.map(|shown| Answer::New(shown.row)),
                'q' => return Ok(()),
                _ => {}
            }
        };
        match verdict {
            Ok(row) => output.result(&row),
            Err(error) => _ = output.error(&error),
        }
    }
    Ok(())
}
