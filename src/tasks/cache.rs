//! Keeps a long list's parsed form, which is many times quicker to read than YAML, or than all that has landed.

use std::cell::RefCell;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Fault, Past, Source};
use crate::files;
use crate::model::ids::digest;
use crate::model::task::Task;

/// Less is parsed about as fast as its cache is read.
const WORTH_CACHING_BYTES: usize = 16 << 10;
const WORTH_CACHING_LANDINGS: usize = 200;

#[derive(Serialize, Deserialize)]
struct Kept {
    /// For a list that depends on what has landed.
    era: Option<String>,
    tasks: Vec<Task>,
}

/// As [`super::read_after`]. `era` must give something else whenever `past` may.
///
/// The cache is used only for the same texts and the same build of nightloop, and is written only if its folder
/// exists, so that looking at a loop that has never run leaves nothing behind.
pub fn read_cached(sources: &[Source], past: Past, era: &dyn Fn() -> String, cache: &Path) -> Result<Vec<Task>, Fault> {
    let build = format!(
        "{:?}",
        std::env::current_exe().and_then(std::fs::metadata).and_then(|program| program.modified()).ok()
    );
    let parts = sources.iter().flat_map(|it| [&*it.name, &it.text, if it.intents { "intents" } else { "tasks" }]);
    let key = digest(parts.chain([&*build]));
    let kept: Option<Kept> =
        std::fs::read(cache).ok().and_then(|bytes| postcard::from_bytes(bytes.strip_prefix(key.as_bytes())?).ok());
    if let Some(kept) = kept.filter(|kept| kept.era.as_ref().is_none_or(|then| *then == era())) {
        return Ok(kept.tasks);
    }
    let asked = RefCell::new((None, 0));
    let tasks = super::read_after(sources, &|| {
        let (then, landings) = &mut *asked.borrow_mut();
        // Taken first, so that a landing meanwhile shows next time.
        then.get_or_insert_with(era);
        past().inspect(|landed| *landings = landed.len())
    })?;
    let (era, landings) = asked.into_inner();
    let (kept, bytes) = (Kept { era, tasks }, sources.iter().map(|source| source.text.len()).sum::<usize>());
    if (bytes >= WORTH_CACHING_BYTES || landings >= WORTH_CACHING_LANDINGS)
        && cache.parent().is_some_and(Path::exists)
        && let Ok(bytes) = postcard::to_extend(&kept, key.into_bytes())
    {
        // Without it the next look is only slower.
        let _ = files::write_durably(cache, bytes);
    }
    Ok(kept.tasks)
}
