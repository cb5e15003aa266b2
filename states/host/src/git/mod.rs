//! `git.*`

pub mod cloned;
pub mod config_set;
pub mod config_unset;
pub mod latest;

mod checkout;
mod config;
mod remote;

use std::path::Path;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Observer, Result};

/// git as `user`. It never asks a question, and writes nothing merely by looking.
fn git(user: Option<&str>, host: &Observer<'_>) -> Result<Command> {
    let git = Command::new("git").env("GIT_TERMINAL_PROMPT", "0").env("GIT_OPTIONAL_LOCKS", "0");
    let git = Command { cwd: Some("/".into()), ..git };
    match user {
        Some(user) => host.as_user(git, user),
        None => Ok(git),
    }
}

fn within(folder: &Path, git: &Command) -> Command {
    git.clone().arg("-C").arg(folder)
}
