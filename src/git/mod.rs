//! The user's repository and the loop's worktrees. The git CLI does every write, merge and
//! checkout; libgit2 only reads, in `read`.

mod checkout;
mod command;
mod fittings;
mod installed;
mod left_out;
mod merge;
pub mod merge_lock;
pub mod pack;
mod pool;
mod publish;
mod read;
mod refs;
mod repo;
mod snapshot;
mod standby;
mod template;
mod tenant;
mod tidy;
mod transfer;
mod work;
mod worktree;

pub use self::fittings::Fittings;
pub use self::merge::Merge;
pub use self::pool::Pool;
pub use self::read::{Commit, MAX_TEXT_BYTES};
pub use self::refs::{Refs, Transaction};
pub use self::repo::{Repo, Signing};
pub use self::snapshot::Snapshot;
pub use self::transfer::Packing;
pub use self::worktree::Worktree;
