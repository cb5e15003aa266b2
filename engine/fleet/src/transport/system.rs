//! The settings of the transport that the command line uses.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// A static runner for one kind of machine.
pub struct RunnerImage {
    /// As `uname -m` prints it.
    pub machine: &'static str,
    pub gzip: &'static [u8],
}

/// The system's `ssh`, or a plain child process for this machine.
pub struct System {
    pub ssh_config: Option<PathBuf>,
    pub sudo: bool,
    /// For hosts that have none of their own. It may be a secret.
    pub sudo_password: Option<String>,
    pub vault: Arc<saltmarsh_secrets::Vault>,
    pub connect_timeout: Duration,
    /// Where this machine's lock and journal go.
    pub state_folder: PathBuf,
    pub runners: &'static [RunnerImage],
    /// Tells this build's runners from all others.
    pub runner_hash: &'static str,
}
