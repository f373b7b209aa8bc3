//! What tests need that git does not hold. It is passed on only if it opens nothing beyond this machine.

use crate::error::Result;
use crate::git::Repo;
use crate::model::secrets::{dotenv_variables, is_withheld};
use crate::process::environment;

const DOTENV_FILES: &[&str] = &[".env", ".env.local", ".env.test", ".env.test.local", ".env.testing"];
/// What an application signs its own cookies with.
const OWN_KEYS: &[&str] =
    &["APP_KEY", "AUTH_SECRET", "DJANGO_SECRET_KEY", "JWT_SECRET", "NEXTAUTH_SECRET", "SECRET_KEY", "SESSION_SECRET"];
const THIS_MACHINE: &[&str] = &["", "localhost", "127.0.0.1", "[::1]"];

#[derive(Default)]
pub struct Local {
    pub copy: Vec<&'static str>,
    /// Files that are not copied, each with the reason.
    pub left_out: Vec<(&'static str, String)>,
    /// Exported addresses of servers on this machine, which would be withheld for their passwords.
    pub env: Vec<String>,
}

pub fn find(repo: &Repo, read: &dyn Fn(&str) -> Option<String>) -> Result<Local> {
    let mut local = Local::default();
    let tree = repo.tip("HEAD")?.map(|head| repo.tree_of(&head)).transpose()?;
    for &file in DOTENV_FILES {
        let is_tracked = tree.as_ref().map(|tree| repo.entry(tree, file)).transpose()?.flatten().is_some();
        let Some(text) = read(file).filter(|_| !is_tracked) else { continue };
        match objection(&text) {
            Some(reason) => local.left_out.push((file, reason)),
            None => local.copy.push(file),
        }
    }
    let is_needed = |(name, value): &(String, String)| is_withheld(name, value) && is_local_address(value);
    local.env = environment::all().filter(is_needed).map(|(name, _)| name).collect();
    local.env.sort();
    Ok(local)
}

/// Why a person has to decide. Some CLIs load `.env` themselves, and would bill a key that is in it.
fn objection(text: &str) -> Option<String> {
    if dotenvy::from_read_iter(text.as_bytes()).any(|line| line.is_err()) {
        return Some("a line of it is not NAME=value".into());
    }
    dotenv_variables(text).find_map(|(name, value)| {
        let is_harmless = value.is_empty() || OWN_KEYS.contains(&name.as_str()) || is_local_address(&value);
        (is_withheld(&name, &value) && !is_harmless).then(|| format!("{name} in it may be a real secret"))
    })
}

/// Whether `value` is a URL with a login, for a server on this machine.
fn is_local_address(value: &str) -> bool {
    let server = || Some(value.split_once("://")?.1.split(['/', '?']).next()?.rsplit_once('@')?.1);
    let host = server().map(|server| match server.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => server,
    });
    // PostgreSQL lets a parameter name the host. A path there is a socket.
    let is_redirected = value.replace("host=/", "").contains("host=");
    host.is_some_and(|host| THIS_MACHINE.contains(&host)) && !is_redirected
}
