//! Imports point one way, as docs/architecture.md says.

use std::path::Path;

/// Each may use only those after it.
const LAYERS: &str = "cli mcp web actions driver loops report schedule runner tasks store git agent process config \
                      yaml file_lock files clock runtime random error model";

#[test]
fn no_module_uses_one_above_it() {
    let (source, layers) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::from_iter(LAYERS.split(' ')));
    let depth =
        |name: &str| layers.iter().position(|layer| *layer == name).unwrap_or_else(|| panic!("`{name}` has no layer"));
    let mention = regex::Regex::new(r"\bcrate::(\w+|\{[\w, ]+\})").unwrap();
    let files = walkdir::WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path());
    let mut upward = Vec::new();
    for path in files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")) {
        let module = path.strip_prefix(&source).unwrap().with_extension("");
        let own = module.iter().next().unwrap().to_str().unwrap();
        for found in mention.captures_iter(&std::fs::read_to_string(&path).unwrap()) {
            let used = found[1].trim_matches(['{', '}']).split(", ");
            upward.extend(
                used.filter(|used| depth(used) < depth(own)).map(|used| format!("{} uses {used}", module.display())),
            );
        }
    }
    assert_eq!(upward, Vec::<String>::new());
}
