//! The hosts of a fleet, and how to reach them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use saltmarsh_model::{Diagnostic, Map};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// In the order of the file, which rollouts follow.
    pub hosts: Vec<Host>,
}

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub id: String,
    pub access: Access,
    pub groups: Vec<String>,
    /// They override the grains that the host reports.
    pub grains: Map,
    /// Inventory variables. They lie under the pillar.
    pub variables: Map,
    /// The host's own entries for `mine.get`.
    pub mine_functions: Map,
}

/// What is not set here is left to the user's ssh_config.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// This machine, without SSH.
    pub local: bool,
    /// What `ssh` is given; the id, unless the inventory has another.
    pub destination: String,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub identity_file: Option<PathBuf>,
    /// Each as for `ssh -o`.
    pub ssh_options: Vec<String>,
    pub connect_timeout: Option<Duration>,
    pub sudo: bool,
    /// Whom to become; root by default.
    pub sudo_user: Option<String>,
    /// Where the runner may be kept, before the usual places are tried.
    pub runner_folder: Option<String>,
}

impl Inventory {
    pub fn load(path: &Path) -> Result<Self, Vec<Diagnostic>> {
        Err(vec![Diagnostic::error(format!("{} is in no known format", path.display()))])
    }

    /// This machine, as the host `local`.
    pub fn local() -> Self {
        let access = Access { local: true, destination: "local".into(), ..Access::default() };
        Self { hosts: vec![Host { id: "local".into(), access, ..Host::default() }] }
    }
}
