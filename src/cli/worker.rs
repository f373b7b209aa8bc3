//! `worker`: what a runner's prefix starts. Its standard input and output belong to the driver.

use std::process::ExitCode;

use super::block_on;
use super::output::Output;

pub fn serve() -> ExitCode {
    block_on(crate::runner::worker::serve())
        .map_or_else(|error| Output::new(false).error(&error), |is_sound| u8::from(!is_sound).into())
}
