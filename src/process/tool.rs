//! Runs one of the user's own tools, such as `gh` or `crontab`, as they would.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use super::job::{Exit, Job, Output};
use super::sandbox::Wrapper;
use crate::error::{Error, Result};
use crate::model::text::excerpt;

const TIMEOUT: Duration = Duration::from_secs(120);

static UNCONFINED: LazyLock<Wrapper> = LazyLock::new(Wrapper::default);

/// With the user's whole environment, and no sandbox.
pub(super) fn job<'a>(program: &str, arguments: &[&str], dir: &'a Path, input: &'a str) -> Job<'a> {
    let command = [program].iter().chain(arguments).map(Into::into).collect();
    Job {
        command,
        dir,
        env: std::env::vars_os().collect(),
        input: input.as_bytes(),
        sandbox: &UNCONFINED,
        timeout: TIMEOUT,
        idle_timeout: None,
        cancel: None,
    }
}

pub fn require_gh() -> Result<()> {
    let missing = |_| Error::refused("gh is not on PATH", "install GitHub's CLI, and run `gh auth login`");
    which::which("gh").map(drop).map_err(missing)
}

pub async fn output(program: &str, arguments: &[&str], dir: &Path, input: &str) -> Result<Output> {
    job(program, arguments, dir, input).output().await
}

pub fn failure(program: &str, arguments: &[&str], output: &Output) -> Error {
    let words = arguments.iter().take(2).fold(program.to_owned(), |words, word| format!("{words} {word}"));
    Error::refused(
        format!("`{words}` failed: {}", excerpt(&String::from_utf8_lossy(&output.stderr), 2000)),
        format!("mend what {program} reports, then try again"),
    )
}

/// Its standard output, if it succeeds.
pub async fn run(program: &str, arguments: &[&str], dir: &Path, input: &str) -> Result<String> {
    let output = output(program, arguments, dir, input).await?;
    if output.exit == Exit::Code(0) {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(failure(program, arguments, &output))
    }
}
