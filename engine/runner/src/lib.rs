//! The small static program that saltmarsh runs on a host.
//!
//! It talks to the controller over its standard input and output, decides the host's own
//! requisites, and holds every deadline itself.

mod applied;
mod bounded;
mod export;
mod input;
mod journal;
mod link;
mod lock;
mod lockout;
mod questions;
mod run;
mod session;
mod startup;
mod store;
mod sync;
mod threads;
mod visits;
pub mod walk;

use std::path::Path;
use std::process::ExitCode;

/// Followed by the folder for the lock and the journal.
pub const RUNNER_ARGUMENT: &str = "--saltmarsh-runner";

/// Serves as runner or keeper if the command line says so. Call it first in `main`.
pub fn serve_if_asked() -> Option<ExitCode> {
    saltmarsh_host_modules::process::become_keeper_if_asked();
    let mut arguments = std::env::args_os().skip(1);
    let folder = arguments.next().filter(|first| first == RUNNER_ARGUMENT).and(arguments.next())?;
    startup::prepare_process();
    let served = session::serve(Path::new(&folder));
    saltmarsh_host_modules::process::dismiss_idle_keeper();
    Some(match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("saltmarsh runner: {error}");
            ExitCode::FAILURE
        }
    })
}
