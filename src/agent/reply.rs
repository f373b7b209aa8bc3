//! The JSON that an agent may leave at `NIGHTLOOP_REPLY`. It can ask for a person, give a verdict on
//! another's work or propose tasks; it cannot make its own work land.

use bytesize::ByteSize;
use serde_json::Value;

use crate::error::Mistake;
use crate::files;
use crate::model::milestone::MAX_FINDINGS;
use crate::model::secrets::Mask;
use crate::model::text::excerpt;

pub const MAX_REPLY_BYTES: u64 = 1 << 20;

/// All of it has secrets masked.
#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    pub summary: Option<String>,
    pub question: Option<String>,
    pub verdict: Option<String>,
    pub findings: Option<Vec<String>>,
    /// A planner's tasks, as a native task file.
    pub tasks: Option<String>,
    /// Why a reply that is there could not be read.
    pub problem: Option<String>,
}

impl Reply {
    pub fn unreadable(why: impl std::fmt::Display) -> Self {
        Self { problem: Some(format!("the agent's reply file could not be read: {why}")), ..Self::default() }
    }

    pub fn parse(bytes: &[u8], mask: &Mask) -> Self {
        if bytes.len() as u64 > MAX_REPLY_BYTES {
            return Self::unreadable(format!("it is larger than the limit of {}", ByteSize(MAX_REPLY_BYTES)));
        }
        let mut reply = match files::decode(bytes) {
            Ok(text) if text.trim().is_empty() => return Self::default(),
            Ok(text) => match serde_json::from_str(&text) {
                Ok(reply @ Value::Object(_)) => reply,
                Ok(_) => return Self::unreadable("it is not a JSON object"),
                Err(error) => return Self::unreadable(error),
            },
            Err(Mistake { line, .. }) => return Self::unreadable(format!("line {line} is not UTF-8")),
        };
        mask_within(&mut reply, mask);
        // Taking out a colour code can join the halves of a secret.
        let words = |text: &str| Some(mask.text(&excerpt(text.trim(), 8 << 10))).filter(|text| !text.is_empty());
        let field = |name: &str| words(reply[name].as_str()?);
        // A finding that came as an object is still a finding.
        let finding = |item: &Value| words(&item.as_str().map_or_else(|| item.to_string(), Into::into));
        let findings = match &reply["findings"] {
            Value::Null => None,
            Value::Array(items) => Some(items.iter().filter_map(finding).collect()),
            one => Some(finding(one).into_iter().collect()),
        };
        let tasks = reply.get("tasks").filter(|tasks| !tasks.is_null());
        let tasks = tasks.and_then(|tasks| serde_saphyr::to_string(&serde_json::json!({ "tasks": tasks })).ok());
        Self {
            summary: field("summary"),
            question: field("question"),
            verdict: field("verdict"),
            findings,
            tasks,
            problem: None,
        }
    }

    /// A reviewer's: whether it passes, and the findings. The error says why it is no verdict.
    pub fn ruling(self) -> Result<(bool, Vec<String>), String> {
        let mut findings = self.findings.unwrap_or_default();
        findings.truncate(MAX_FINDINGS);
        match self.verdict.map(|verdict| verdict.to_lowercase()).as_deref() {
            Some("pass") => Ok((true, findings)),
            Some("fail") if findings.is_empty() => {
                Ok((false, vec![self.summary.unwrap_or_else(|| "it gave no reason".into())]))
            }
            Some("fail") => Ok((false, findings)),
            _ => Err(self.problem.unwrap_or_else(|| "the reply has no `verdict` of \"pass\" or \"fail\"".into())),
        }
    }

    /// An auditor's findings. Saying nothing is not the same as having none.
    pub fn audit(self) -> Result<Vec<String>, String> {
        match (self.findings, self.verdict) {
            (Some(findings), _) if findings.len() > MAX_FINDINGS => {
                Err(format!("the reply has more than {MAX_FINDINGS} findings"))
            }
            (Some(findings), _) => Ok(findings),
            (None, Some(verdict)) if verdict.eq_ignore_ascii_case("pass") => Ok(Vec::new()),
            (None, _) => Err(self.problem.unwrap_or_else(|| "the auditor's reply has no `findings`".into())),
        }
    }
}

fn mask_within(value: &mut Value, mask: &Mask) {
    match value {
        Value::String(text) => *text = mask.text(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_within(item, mask)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_within(field, mask)),
        _ => {}
    }
}
