//! What touches the user's own branches and remotes. Only `promote` comes here.

use std::path::Path;

use super::command::Git;
use super::{Refs, Repo, Transaction};
use crate::error::{Error, Result};
use crate::model::ids::CommitId;

impl Repo {
    /// Where `branch` is checked out, its files follow, and uncommitted edits stay as they are.
    /// Git refuses if any is in the way.
    pub async fn fast_forward(&self, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        let name = Refs::branch_ref(branch);
        let Some(checkout) = self.checked_out_at(&name)? else {
            return self.update(Transaction::default().swap(&name, Some(from.as_str()), to.as_str())).await;
        };
        let merge = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-squash",
            "--no-verify-signatures",
            to.as_str(),
        ];
        Git::new(Path::new(&checkout), merge).run().await.map_err(|error| {
            Error::refused(
                format!("{branch} was not moved: {error}"),
                "commit or move away the edits that git names, then promote again",
            )
        })
    }

    /// The remote that `branch` is pushed to.
    pub async fn remote_of(&self, branch: &str) -> Result<String> {
        let remote =
            self.git(["for-each-ref", "--format=%(push:remotename)", &Refs::branch_ref(branch)]).text().await?;
        Ok(if remote.is_empty() { "origin".into() } else { remote })
    }

    /// Never forced. The user's pre-push hook runs, which is also how Git LFS sends its files.
    pub async fn push(&self, remote: &str, commit: &CommitId, branch: &str) -> Result<()> {
        let hooks = format!("core.hooksPath={}", self.hooks_folder().await?.display());
        self.git(["-c", &hooks, "push", "--quiet", "--", remote, &format!("{commit}:{}", Refs::branch_ref(branch))])
            .run()
            .await
    }

    /// The change that a commit made, as a person would read it.
    pub async fn patch(&self, commit: &CommitId) -> Result<String> {
        Ok(self.patches(&[commit]).await?.concat())
    }

    /// The same for each of `commits`, from one git.
    pub async fn patches(&self, commits: &[&CommitId]) -> Result<Vec<String>> {
        let options = ["--stdin", "--always", "--patch-with-stat", "--find-renames", "--diff-merges=first-parent"];
        let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        let output = self.git(["diff-tree"]).args(options).input(input).text().await?;
        // Each patch follows a line with its commit's id. No line of a patch is a bare word.
        let mut patches: Vec<String> = Vec::new();
        for line in output.split_inclusive('\n') {
            if commits.get(patches.len()).is_some_and(|next| next.as_str() == line.trim_end()) {
                patches.push(String::new());
            } else if let Some(patch) = patches.last_mut() {
                patch.push_str(line);
            }
        }
        Ok(patches.iter().map(|patch| patch.trim_end_matches('\n').to_owned()).collect())
    }
}
