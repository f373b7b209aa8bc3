//! What tools leave in a worktree that is nobody's work.

use std::collections::HashSet;

/// The folders that `files` show to be a virtualenv or Cargo's output, whatever their names. It takes two signs, as a
/// test's fixture may well have one.
pub fn built_folders(files: &HashSet<&str>) -> Vec<String> {
    let marked = |file: &&str| {
        let (folder, name) = file.rsplit_once('/')?;
        let second = match name {
            "pyvenv.cfg" => "bin/activate",
            "CACHEDIR.TAG" => ".rustc_info.json",
            _ => return None,
        };
        files.contains(format!("{folder}/{second}").as_str()).then(|| folder.to_owned())
    };
    files.iter().filter_map(marked).collect()
}

pub fn is_opencode_config(path: &str) -> bool {
    matches!(path.rsplit('/').next(), Some("opencode.json" | "opencode.jsonc"))
}

/// Whether all that changed is the line that OpenCode adds, as it starts, to a config that lacks it.
pub fn is_only_stamped(before: &str, after: &str) -> bool {
    let Some(rest) = before.trim_start_matches('\u{feff}').trim_start().strip_prefix('{') else { return false };
    format!("{{\n  \"$schema\": \"https://opencode.ai/config.json\",{rest}").lines().eq(after.lines())
}
