//! Upgrading every package, and the other things that a state may tell the manager.

use super::manager::manager;
use super::{Consequence, InstallOptions};
use crate::cache::lock;
use crate::{Observer, Result};

/// An option of an [`Attempt`](crate::Attempt).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tuning {
    /// dnf's settings, as `name=value`.
    pub settings: Vec<String>,
    /// An installation is then the manager's own upgrade, and its packages are what that brings.
    pub upgrade: Option<Upgrade>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Upgrade {
    Plain,
    /// It may also remove packages.
    Distribution,
}

impl Tuning {
    pub fn new(settings: Vec<String>, upgrade: Option<Upgrade>) -> Self {
        Self { settings, upgrade }
    }
}

impl Observer<'_> {
    /// What the attempt's upgrade would install or remove, and whether what a dry run has planned
    /// may alter that.
    pub fn package_upgrades(&self, options: &InstallOptions) -> Result<(Vec<Consequence>, bool)> {
        if !self.previews_packages() {
            self.refresh_package_lists(options.refresh)?;
        }
        let mut changes = manager()?.rehearse(&[], options, &[], self)?;
        let (inventory, on_disk) = (self.packages()?, self.host.packages.on_disk(self.attempt)?);
        changes.retain(|Consequence { name, version }| {
            let planned = inventory.installed(name);
            let is_gone = planned.is_none() && on_disk.installed(name).is_some();
            !is_gone && !planned.is_some_and(|it| it.held || Some(&it.version) == version.as_ref())
        });
        let has_planned = !lock(&self.host.packages.planned_transactions).is_empty();
        Ok((changes, has_planned || self.package_sources_will_change()))
    }
}
