//! Packages.

mod dpkg;

use std::collections::BTreeMap;

use crate::cache::Cache;
use crate::{Observer, Result};

/// A package that the host has, or has the configuration files of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Package {
    pub version: String,
    /// False if it was removed but not purged, or its installation broke off.
    pub installed: bool,
    /// Only its configuration files are left.
    pub removed: bool,
    pub held: bool,
    /// The virtual packages that it stands for.
    pub provides: Vec<String>,
}

/// By name; one of a foreign architecture is `name:architecture`.
pub type Inventory = BTreeMap<String, Package>;

#[derive(Default)]
pub(crate) struct Packages {
    on_disk: Cache<Inventory>,
}

impl Packages {
    pub fn forget(&self) {
        self.on_disk.clear();
    }
}

impl Observer<'_> {
    /// The version that is installed, if any is.
    pub fn package_version(&self, name: &str) -> Result<Option<String>> {
        let inventory = self.host.packages.on_disk.get(dpkg::read_status)?;
        Ok(inventory.get(name).filter(|it| it.installed).map(|it| it.version.clone()))
    }
}
