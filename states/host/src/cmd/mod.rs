//! `cmd.*`

pub mod run;
pub mod script;
pub mod wait;
pub mod wait_script;

mod stateful;
mod verdict;

use saltmarsh_host_modules::Result;
use saltmarsh_model::Failure;

/// A line from which a POSIX shell reads exactly `words`.
fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    shlex::try_join(words)
        .map_err(|error| Failure::new(format!("cannot pass an argument: {error}")))
}
