//! Claude Code's record of the folders that the user trusts. In any other, it ignores what the
//! project's settings allow.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::files;
use crate::process::environment::folder;

const ACCEPTED: &str = "hasTrustDialogAccepted";

/// What the project's own `.claude/settings.json` holds.
pub struct Project {
    pub has_permissions: bool,
    pub has_hooks: bool,
}

impl Project {
    pub fn read(checkout: &Path) -> Self {
        let settings: Value = std::fs::read(checkout.join(".claude/settings.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        Self {
            has_permissions: settings["permissions"]["allow"].as_array().is_some_and(|rules| !rules.is_empty()),
            has_hooks: settings["hooks"].as_object().is_some_and(|hooks| !hooks.is_empty()),
        }
    }
}

pub struct Record {
    path: PathBuf,
    content: Value,
}

impl Record {
    pub fn read(home: &Path) -> Result<Self> {
        let path = folder("CLAUDE_CONFIG_DIR", home, "").join(".claude.json");
        let bytes = files::read(&path)?;
        let content = bytes.map_or(Ok(json!({})), |bytes| serde_json::from_slice::<Value>(&bytes)).ok();
        let is_sound = |content: &Value| {
            content.is_object()
                && content
                    .get("projects")
                    .is_none_or(|projects| projects.as_object().is_some_and(|all| all.values().all(Value::is_object)))
        };
        let content = content.filter(is_sound).ok_or_else(|| {
            Error::refused(
                format!("{} is not what Claude Code writes, and is left as it is", path.display()),
                "start `claude`, which offers to mend it",
            )
        })?;
        // A link to it, as into a dotfiles repository, stays a link.
        Ok(Self { path: path.canonicalize().unwrap_or(path), content })
    }

    /// `None` if the user has never been asked.
    pub fn trusts(&self, folder: &Path) -> Option<bool> {
        self.content["projects"][&*folder.to_string_lossy()][ACCEPTED].as_bool()
    }

    pub fn grant(mut self, folders: &[PathBuf]) -> Result<()> {
        for folder in folders {
            self.content["projects"][&*folder.to_string_lossy()][ACCEPTED] = true.into();
        }
        files::write_durably(&self.path, format!("{:#}\n", self.content))
    }
}
