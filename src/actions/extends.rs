//! `extends`.

use std::path::Path;

use crate::error::Result;
use crate::git::Repo;
use crate::loops::pack::{self, Lock};

/// Writes the lock file of the checkout's config.
pub async fn lock(dir: &Path, update: bool) -> Result<Lock> {
    pack::lock(&Repo::discover(dir)?, update).await
}
