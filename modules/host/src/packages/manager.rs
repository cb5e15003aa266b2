//! What a package manager must be able to do, and which one the host has.

use std::cmp::Ordering;
use std::path::Path;
use std::sync::Arc;

use saltmarsh_model::Failure;

use super::versions::Versions;
use super::{
    Consequence, InstallOptions, Inventory, Offers, PackageAction, Selection, apt, dnf, zypper,
};
use crate::files::Contents;
use crate::{Attempt, Observer, Result};

/// What the manager has recorded of the host.
#[derive(Default)]
pub(super) struct Record {
    pub inventory: Arc<Inventory>,
    pub versions: Versions,
}

/// What came of fetching the package lists.
#[derive(Default)]
pub(super) struct Refreshed {
    /// The repositories whose lists could not be fetched.
    pub unreachable: Vec<String>,
    /// The manager's own complaint, if it failed because of them.
    pub failure: Option<Failure>,
}

pub(super) trait Manager: Sync {
    fn is_present(&self) -> bool;
    fn is_configured_by(&self, path: &Path) -> bool;
    fn record(&self, attempt: &Attempt) -> Result<Record>;
    fn compare(&self, a: &str, b: &str) -> Ordering;
    fn refresh(&self, host: &Observer<'_>) -> Result<Refreshed>;

    /// Whether its configuration allows it to do without the repositories that have just failed.
    fn may_skip_unreachable(&self, _: &Observer<'_>) -> bool {
        false
    }

    /// The name and the version of the package in a file, with a space between them.
    fn identify(&self, file: &Contents, host: &Observer<'_>) -> Result<String>;

    /// Whether a transaction broke off, and stands in the way of the next.
    fn is_interrupted(&self) -> bool {
        false
    }

    fn complete(&self, _: &Observer<'_>) -> Result<()> {
        Ok(())
    }

    /// Leaves out the names that the lists do not know.
    fn offers(&self, names: &[&str], release: Option<&str>, host: &Observer<'_>) -> Result<Offers>;

    /// The same, as it would be after a refresh. The host's own lists are left alone.
    fn preview(&self, names: &[&str], release: Option<&str>, host: &Observer<'_>)
    -> Result<Offers>;

    /// Everything that would go if `names` were removed.
    fn removal(&self, names: &[&str], host: &Observer<'_>) -> Result<Vec<String>>;

    /// Everything that installing `packages` would install or remove, after the `earlier`
    /// transactions that a dry run has planned.
    fn rehearse(
        &self,
        packages: &[Selection],
        options: &InstallOptions,
        earlier: &[PackageAction],
        host: &Observer<'_>,
    ) -> Result<Vec<Consequence>>;

    fn install(
        &self,
        packages: &[Selection],
        options: &InstallOptions,
        host: &Observer<'_>,
    ) -> Result<()>;
    fn remove(&self, names: &[String], purge: bool, host: &Observer<'_>) -> Result<()>;
    fn hold(&self, names: &[String], held: bool, host: &Observer<'_>) -> Result<()>;
}

pub(super) static MANAGERS: [&dyn Manager; 3] = [&apt::Apt, &zypper::Zypper, &dnf::Dnf];

pub(super) fn manager() -> Result<&'static dyn Manager> {
    (MANAGERS.into_iter().find(|manager| manager.is_present()))
        .ok_or_else(|| Failure::new("this host has neither apt nor dnf, nor zypper"))
}
