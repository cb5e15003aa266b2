//! Packages. What differs between apt, dnf and zypper is behind the trait in `manager`.

mod action;
mod apt;
mod apt_commands;
mod apt_output;
mod apt_relations;
mod constraint;
mod debian_version;
mod dnf;
mod dnf_lists;
mod dnf_repositories;
mod dnf_table;
mod dpkg;
mod joint;
mod knowledge;
mod manager;
mod observe;
mod rehearsal;
mod reversal;
mod rpm;
mod upgrade;
mod versions;
mod zypper;
mod zypper_output;

use std::collections::BTreeMap;

use saltmarsh_model::Failure;

pub use action::{InstallOptions, PackageAction, Refresh, Selection};
pub use constraint::Constraint;
pub(crate) use joint::Role;
#[doc(hidden)]
pub use joint::{Joint, Share, Wish};
pub(crate) use knowledge::Packages;
use manager::Manager;
pub(crate) use reversal::Standing;
pub use rpm::plain_name;
pub use upgrade::{Tuning, Upgrade};
pub use versions::{one_version, split_version};

/// A package that the host has, or has the remains of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Package {
    pub version: String,
    pub architecture: String,
    /// False if it was removed but not purged, or its installation broke off.
    pub installed: bool,
    /// Only its configuration files are left.
    pub removed: bool,
    pub held: bool,
    /// The virtual packages that it stands for.
    pub provides: Vec<String>,
}

impl Package {
    /// Its installation or its removal broke off.
    pub fn is_unfinished(&self) -> bool {
        !self.installed && !self.removed
    }
}

/// By name; one of a foreign architecture is `name:architecture`.
#[derive(Clone, Debug, Default)]
pub struct Inventory(pub BTreeMap<String, Package>);

impl Inventory {
    pub fn get(&self, name: &str) -> Option<&Package> {
        self.0.get(name).or_else(|| {
            let plain = plain_name(name);
            let suffix = || Some((plain, name.strip_prefix(plain)?.strip_prefix('.')?));
            let (name, architecture) = name.split_once(':').or_else(suffix)?;
            self.0.get(name).filter(|it| [architecture, "all"].contains(&it.architecture.as_str()))
        })
    }

    pub fn installed(&self, name: &str) -> Option<&Package> {
        self.get(name).filter(|package| package.installed)
    }

    pub fn provides(&self, name: &str) -> bool {
        self.0.values().any(|it| it.installed && it.provides.iter().any(|other| other == name))
    }
}

/// What a transaction does to a package that it does not name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Consequence {
    pub name: String,
    /// The version that it gets, or `None` if it is removed.
    pub version: Option<String>,
}

impl Consequence {
    pub fn new(name: String, version: Option<String>) -> Self {
        Self { name, version }
    }
}

/// What the repositories have of a package. A virtual one has no versions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offer {
    /// The version that would be installed if none were asked for.
    pub candidate: Option<String>,
    /// Newest first.
    pub versions: Vec<String>,
}

/// By name.
pub type Offers = BTreeMap<String, Offer>;

impl Offer {
    /// Says that `offer` has no such version, or without one that there is no such package.
    pub fn lacking(name: &str, version: &Constraint, offer: Option<&Self>) -> Failure {
        Failure::missing(match offer.filter(|offer| !offer.versions.is_empty()) {
            Some(offer) => format!(
                "no repository has {name} {version}; there is {}",
                offer.versions.join(", ")
            ),
            None => format!("no repository has the package {name}"),
        })
    }
}
