//! A loop's prompts. Each is the repository's own, or else its pack's, or else the built-in one.

use serde::Serialize;
use strum::VariantArray;

use super::pack::Fetched;
use super::shelf::Shelf;
use crate::agent::{prompt, stages};
use crate::error::{Code, Error, Mistake, Result};
use crate::files;
use crate::model::text::{nearest, one_line};

#[derive(Clone, Copy, Debug, PartialEq, strum::VariantArray, strum::IntoStaticStr)]
pub enum Prompt {
    #[strum(serialize = "implement.md")]
    Implement,
    #[strum(serialize = "review.md")]
    Review,
    #[strum(serialize = "review-tests.md")]
    ReviewTests,
    #[strum(serialize = "plan.md")]
    Plan,
    #[strum(serialize = "security.md")]
    Security,
}

impl Prompt {
    pub fn under(self, folder: &str) -> String {
        format!("{folder}/{}", <&str>::from(self))
    }

    fn built_in(self) -> &'static str {
        match self {
            Self::Implement => prompt::BUILT_IN,
            Self::Review => include_str!("../../prompts/review.md"),
            Self::ReviewTests => include_str!("../../prompts/review-tests.md"),
            Self::Plan => include_str!("../../prompts/plan.md"),
            Self::Security => include_str!("../../prompts/security.md"),
        }
    }

    fn check(self, template: &str) -> Result<(), Mistake> {
        match self {
            _ if template.trim().is_empty() => {
                Err(Mistake::new(1, "this prompt is empty", "write it, or delete the file to use the built-in one"))
            }
            Self::Implement => prompt::check(template),
            Self::Review | Self::ReviewTests => stages::check_review(template),
            Self::Plan => stages::check_plan(template),
            Self::Security => stages::check_security(template),
        }
    }
}

/// A pack may be laid out as a repository that uses nightloop is, or have a plain `prompts`.
const PACK_FOLDERS: [&str; 2] = [".nightloop/prompts", "prompts"];

pub fn paths_in_a_pack() -> impl Iterator<Item = String> {
    PACK_FOLDERS.into_iter().flat_map(|folder| Prompt::VARIANTS.iter().map(|which| which.under(folder)))
}

/// The overrides, in the order of [`Prompt`]: where each is, and its text.
#[derive(PartialEq)]
pub struct Prompts(Vec<Option<(String, String)>>);

impl Prompts {
    pub(super) fn read(shelf: &Shelf, folder: &str, pack: Option<&Fetched>) -> Result<Self> {
        let may_have_own = shelf.is_away()? || shelf.repo.checkout.join(folder).exists();
        let one = |which: &Prompt| {
            let path = which.under(folder);
            let own = if may_have_own { shelf.prompt(&path)? } else { None };
            let shared = || {
                let in_pack = |path: String| Some((pack?.place(&path), pack?.files.get(&path)?.clone()));
                PACK_FOLDERS.into_iter().find_map(|folder| in_pack(which.under(folder)))
            };
            Ok(own.map(|text| (path, text)).or_else(shared))
        };
        Prompt::VARIANTS.iter().map(one).collect::<Result<_>>().map(Self)
    }

    /// Finds mistakes before any spend. A file that is nearly a prompt's name would be passed over in silence.
    pub(super) fn check(&self, shelf: &Shelf, folder: &str) -> Result<()> {
        for (which, own) in Prompt::VARIANTS.iter().zip(&self.0) {
            let Some((path, text)) = own else { continue };
            which.check(text).map_err(|mistake| shelf.placed(path, mistake.in_file(Code::Config, path)))?;
        }
        let unused =
            || Prompt::VARIANTS.iter().zip(&self.0).filter(|(_, own)| own.is_none()).map(|(which, _)| which.into());
        for path in files::list(&shelf.repo.checkout.join(folder))? {
            let name = one_line(&path.file_name().unwrap_or_default().to_string_lossy(), 80);
            let is_known = Prompt::VARIANTS.iter().any(|which| name == <&str>::from(which));
            if let Some(meant) = nearest(&name, unused()).filter(|_| !is_known) {
                let fix = format!("rename it to {meant}, or move it out of that folder");
                return Err(Error::new(Code::Config, format!("{folder}/{name} is not the name of a prompt"), fix));
            }
        }
        Ok(())
    }

    fn text(&self, which: Prompt) -> &str {
        self.0[which as usize].as_ref().map_or(which.built_in(), |(_, text)| text)
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        Prompt::VARIANTS.iter().map(|which| self.text(*which))
    }

    pub fn render(&self, which: Prompt, context: &impl Serialize) -> Result<String> {
        let place = self.0[which as usize].as_ref().map_or(which.into(), |(place, _)| place.as_str());
        prompt::render(self.text(which), context).map_err(|mistake| mistake.in_file(Code::Config, place))
    }
}
