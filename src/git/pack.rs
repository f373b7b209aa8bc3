//! Another repository, cloned for as long as it takes to read a few files from it.

use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use super::command::Git;
use crate::error::{Code, Error, Mistake, Result};
use crate::files;
use crate::model::ids::CommitId;
use crate::process::sandbox::Wrapper;

const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Borrowed(TempDir);

impl Borrowed {
    /// A relative `url` starts at `dir`.
    pub async fn clone(dir: &Path, url: &str) -> Result<Self> {
        let to = files::scratch()?;
        let clone = Git::new(dir, ["clone", "--bare", "--quiet", "--", url]).args([to.path()]);
        clone.watched(&Wrapper::default(), TIMEOUT).run().await?;
        Ok(Self(to))
    }

    fn git<const N: usize>(&self, args: [&str; N]) -> Git<'_> {
        Git::new(self.0.path(), ["--git-dir=."]).args(args)
    }

    pub async fn resolve(&self, rev: &str) -> Result<CommitId> {
        let ask = self.git(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{rev}^{{commit}}")]);
        let answer = ask.answer().await?;
        if !answer.yes_or_no()? {
            return Err(Error::refused(format!("it has no branch, tag or commit `{rev}`"), "name one that it has"));
        }
        Ok(CommitId::new(String::from_utf8_lossy(&answer.stdout).trim()))
    }

    pub async fn text(&self, commit: &CommitId, path: &str, limit: u64) -> Result<Option<String>> {
        let size = self.git(["ls-tree", "--format=%(objectsize)", commit.as_str(), "--", path]).text().await?;
        let text = match size.parse::<u64>() {
            Err(_) => return Ok(None),
            Ok(size) if size > limit => {
                Err(Mistake::new(1, format!("it is larger than {}", bytesize::ByteSize(limit)), "shorten it"))
            }
            Ok(_) => files::decode(&self.git(["cat-file", "blob", &format!("{commit}:{path}")]).bytes().await?),
        };
        text.map(Some).map_err(|mistake| mistake.in_file(Code::Config, &format!("pack {}, {path}", commit.short())))
    }
}
