//! `loops`: every loop that has run on this machine.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::status::{LastRun, last_run};
use super::{Target, store_of};
use crate::error::{Code, Error, Result};
use crate::files;
use crate::git::Repo;
use crate::loops::{DriverLock, Loop, Places};
use crate::model::text::suggest;

const ENTRY: &str = "loop.json";

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Known {
    #[serde(rename = "loop")]
    pub name: String,
    pub path: PathBuf,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Loops {
    pub loops: Vec<LoopRow>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct LoopRow {
    #[serde(flatten)]
    pub known: Known,
    pub last_run: Option<LastRun>,
    /// A scheduled run that did not start.
    #[schemars(with = "Option<String>")]
    pub missed: Option<jiff::Timestamp>,
    /// Why the loop cannot be read, as when its repository is gone.
    pub problem: Option<String>,
}

pub(super) fn remember(lp: &Loop) -> Result<()> {
    let entry = serde_json::to_vec(&Known { name: lp.settings.name.clone(), path: lp.repo.checkout.clone() })?;
    let path = lp.places.worktrees.join(ENTRY);
    if std::fs::read(&path).is_ok_and(|old| old == entry) { Ok(()) } else { files::write_durably(&path, entry) }
}

fn known() -> Result<Vec<(PathBuf, Known)>> {
    let mut known = Vec::new();
    for project in files::list(&Places::machine()?)? {
        let entries = files::list(&project)?.into_iter().map(|folder| folder.join(ENTRY));
        known.extend(
            entries.filter_map(|path| Some((path.clone(), serde_json::from_slice(&std::fs::read(path).ok()?).ok()?))),
        );
    }
    Ok(known)
}

pub async fn list() -> Result<Loops> {
    look_at(known()?.into_iter().map(|(_, known)| known)).await
}

/// The loops of one repository, whether or not they have run.
pub async fn of(target: &Target) -> Result<Loops> {
    let path = Repo::discover(&target.dir)?.checkout;
    let names = target.each()?.into_iter().filter_map(|target| target.name);
    look_at(names.map(|name| Known { name, path: path.clone() })).await
}

async fn look_at(known: impl Iterator<Item = Known>) -> Result<Loops> {
    let mut loops = Vec::new();
    for known in known {
        let look = async {
            let lp = Target::new(known.path.clone(), Some(known.name.clone())).open()?;
            let (store, driver) = (store_of(&lp).await?, DriverLock::holder(&lp)?);
            Ok::<_, Error>((last_run(&store, driver)?, super::schedule::missed(&lp, &store, driver)?))
        };
        let (found, problem) =
            look.await.map_or_else(|error| (Default::default(), Some(error.message)), |found| (found, None));
        loops.push(LoopRow { known, last_run: found.0, missed: found.1, problem });
    }
    Ok(Loops { loops })
}

/// Takes a loop off the list, and deletes nothing else. Where several repositories have a loop of
/// that name, `dir` says which.
pub fn forget(name: &str, dir: &Path) -> Result<Known> {
    let all = known()?;
    let hint = suggest(name, all.iter().map(|(_, known)| known.name.as_str()), "`nightloop loops` lists them");
    let mut named: Vec<_> = all.into_iter().filter(|(_, known)| known.name == name).collect();
    if named.len() > 1 {
        let places: Vec<String> = named.iter().map(|(_, known)| known.path.display().to_string()).collect();
        let here = Repo::discover(dir).map_or_else(|_| dir.to_owned(), |repo| repo.checkout);
        named.retain(|(_, known)| known.path == here);
        if named.is_empty() {
            return Err(Error::new(
                Code::Usage,
                format!("there is a loop `{name}` in each of {}", places.join(", ")),
                "say which with -C PATH",
            ));
        }
    }
    let (entry, known) =
        named.pop().ok_or_else(|| Error::refused(format!("no loop `{name}` has run on this machine"), hint))?;
    files::remove(&entry)?;
    Ok(known)
}
