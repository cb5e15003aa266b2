//! Packages of which a host can have several versions at once, such as rpm's kernels.

use std::collections::BTreeMap;

use super::{Inventory, plain_name};
use crate::cache::lock;
use crate::{Observer, Result};

/// The versions of each such package, oldest first. An [`Inventory`] has only the newest.
pub(super) type Versions = BTreeMap<String, Vec<String>>;

/// How a removal names one version of a package.
pub fn one_version(name: &str, version: &str) -> String {
    format!("{name}={version}")
}

/// The package that a removal names, and its version unless all are meant.
pub fn split_version(name: &str) -> (&str, Option<&str>) {
    name.split_once('=').map_or((name, None), |(name, version)| (name, Some(version)))
}

impl Observer<'_> {
    /// All versions of `name` that are installed, oldest first.
    pub fn installed_versions(&self, name: &str) -> Result<Vec<String>> {
        let Some(newest) = self.package_version(name)? else { return Ok(Vec::new()) };
        Ok(self.host.packages.versions(name, self)?.unwrap_or_else(|| vec![newest]))
    }

    /// For people: [`Self::packages`], where a `version` lists all that are installed.
    pub fn package_listing(&self) -> Result<Inventory> {
        let mut listing = Inventory::clone(&*self.packages()?);
        for name in self.host.packages.record(self.attempt)?.versions.keys() {
            if let Some(package) = listing.0.get_mut(name).filter(|it| it.installed) {
                package.version = self.installed_versions(name)?.join(",");
            }
        }
        Ok(listing)
    }
}

impl super::Packages {
    /// `None` for a package that has one version at a time.
    pub(super) fn versions(&self, name: &str, host: &Observer<'_>) -> Result<Option<Vec<String>>> {
        let planned = lock(&self.planned_versions).get(plain_name(name)).cloned();
        Ok(planned.or(self.record(host.attempt)?.versions.get(plain_name(name)).cloned()))
    }
}
