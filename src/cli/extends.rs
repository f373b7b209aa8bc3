//! `extends`.

use super::output::Output;
use super::text::Text;
use crate::actions::{self, Target};
use crate::config::LOCK_NAME;
use crate::error::Result;
use crate::loops::pack::Lock;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Fetch the pack, and lock it to wherever its `rev` now points
    #[arg(long)]
    update: bool,
}

pub async fn carry_out(args: Args, target: &Target, output: &Output) -> Result<u8> {
    output.result(&actions::extends::lock(&target.dir, args.update).await?);
    Ok(0)
}

impl Text for Lock {
    fn text(&self) -> String {
        format!("{} at {} is locked to {}. Commit {LOCK_NAME}.", self.git, self.rev, self.commit)
    }
}
