//! Packages. What differs between package managers is behind [`Manager`].

mod apt;
mod constraint;
mod debian_version;
mod dpkg;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use saltmarsh_model::Failure;
use serde::Serialize;

pub use constraint::Constraint;

use crate::cache::{Cache, lock};
use crate::files::Contents;
use crate::host::Foresight;
use crate::{Action, Observer, Result};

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

/// By name; one of a foreign architecture is `name:architecture`.
#[derive(Clone, Debug, Default)]
pub struct Inventory(pub BTreeMap<String, Package>);

impl Inventory {
    pub fn get(&self, name: &str) -> Option<&Package> {
        self.0.get(name).or_else(|| {
            let (name, architecture) = name.split_once(':')?;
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

/// What the repositories have of a package. A virtual one has no versions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offer {
    /// The version that would be installed if none were asked for.
    pub candidate: Option<String>,
    /// Newest first.
    pub versions: Vec<String>,
}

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

#[derive(Clone, Debug, Serialize)]
pub enum PackageAction {
    /// One transaction.
    Install {
        packages: Vec<Selection>,
        options: InstallOptions,
    },
    Remove {
        names: Vec<String>,
        purge: bool,
    },
    Hold {
        names: Vec<String>,
        held: bool,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Selection {
    pub name: String,
    pub version: Constraint,
    /// A package file to install, instead of one from a repository.
    pub file: Option<Contents>,
    /// The version that the lists promised before any refresh. Only a forecast uses it.
    #[serde(skip)]
    pub expected: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct InstallOptions {
    pub refresh: Refresh,
    /// The release to prefer.
    pub release: Option<String>,
    pub skip_recommended: bool,
    pub allow_unsigned: bool,
    pub change_held: bool,
    pub reinstall: bool,
}

/// When the package lists are fetched again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Refresh {
    Never,
    /// Once in a run, and again if a state has changed the manager's configuration.
    #[default]
    Once,
    /// Also if a command has run since, as that may have added a repository.
    AfterCommands,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Lists {
    #[default]
    Stale,
    FreshBeforeCommand,
    Fresh,
}

trait Manager: Sync {
    fn is_present(&self) -> bool;
    fn is_configured_by(&self, path: &Path) -> bool;
    fn inventory(&self) -> Result<Inventory>;
    fn compare(&self, a: &str, b: &str) -> Ordering;
    fn refresh(&self, host: &Observer<'_>) -> Result<()>;

    /// Leaves out the names that the lists do not know.
    fn offers(
        &self,
        names: &[&str],
        release: Option<&str>,
        host: &Observer<'_>,
    ) -> Result<BTreeMap<String, Offer>>;

    /// Everything that would go if `names` were removed.
    fn removal(&self, names: &[&str], host: &Observer<'_>) -> Result<Vec<String>>;

    fn perform(&self, action: &PackageAction, host: &Observer<'_>) -> Result<()>;
}

static MANAGERS: [&dyn Manager; 1] = [&apt::Apt];

fn manager() -> Result<&'static dyn Manager> {
    (MANAGERS.into_iter().find(|manager| manager.is_present()))
        .ok_or_else(|| Failure::new("this host has no supported package manager; only apt is"))
}

#[derive(Default)]
pub(crate) struct Packages {
    on_disk: Cache<Inventory>,
    /// `None` for one that a dry run has planned to purge.
    planned: Mutex<BTreeMap<String, Option<Package>>>,
    lists: Mutex<Lists>,
}

impl Packages {
    /// Drops what `action` may have changed. Without one, a command has run.
    pub fn forget(&self, action: Option<&Action>) {
        match action {
            Some(Action::File(action)) => {
                if MANAGERS.iter().any(|manager| manager.is_configured_by(action.path())) {
                    *lock(&self.lists) = Lists::Stale;
                }
            }
            Some(Action::Account(_) | Action::Check(_) | Action::Service(_)) => {}
            Some(Action::Package(_)) => self.on_disk.clear(),
            Some(Action::Run(_) | Action::Script(_) | Action::Extract(_)) | None => {
                self.on_disk.clear();
                let mut lists = lock(&self.lists);
                if *lists == Lists::Fresh {
                    *lists = Lists::FreshBeforeCommand;
                }
            }
        }
    }

    fn inventory(&self) -> Result<Arc<Inventory>> {
        let mut inventory = self.on_disk.get(|| manager()?.inventory())?;
        for (name, planned) in lock(&self.planned).iter() {
            let packages = &mut Arc::make_mut(&mut inventory).0;
            match planned {
                Some(package) => packages.insert(name.clone(), package.clone()),
                None => packages.remove(name),
            };
        }
        Ok(inventory)
    }

    pub fn forecast(&self, action: &PackageAction) -> Result<Foresight> {
        let inventory = self.inventory()?;
        let now = |name: &str| inventory.get(name).cloned().unwrap_or_default();
        let mut planned = lock(&self.planned);
        match action {
            PackageAction::Install { packages, .. } => {
                for Selection { name, expected, .. } in packages {
                    let version = expected.clone().unwrap_or_default();
                    let package = Package { version, installed: true, removed: false, ..now(name) };
                    planned.insert(name.clone(), Some(package));
                }
            }
            PackageAction::Remove { names, purge } => {
                let remains = |name| Package { installed: false, removed: true, ..now(name) };
                planned.extend(names.iter().map(|it| (it.clone(), (!purge).then(|| remains(it)))));
            }
            PackageAction::Hold { names, held } => {
                let marked = |name| Some(Package { held: *held, ..now(name) });
                planned.extend(names.iter().map(|name| (name.clone(), marked(name))));
                return Ok(Foresight::Complete);
            }
        }
        Ok(Foresight::Partial)
    }
}

impl PackageAction {
    pub(crate) fn describe(&self) -> (String, &'static str) {
        let (names, verb) = match self {
            Self::Install { packages, .. } => {
                (packages.iter().map(|package| package.name.clone()).collect(), "install")
            }
            Self::Remove { names, purge } => {
                (names.clone(), if *purge { "purge" } else { "remove" })
            }
            Self::Hold { names, held } => (names.clone(), if *held { "hold" } else { "release" }),
        };
        (format!("package {}", names.join(", ")), verb)
    }

    pub(crate) fn perform(&self, host: &Observer<'_>) -> Result<()> {
        if let Self::Install { options, .. } = self {
            host.refresh_package_lists(options.refresh)?;
        }
        manager()?.perform(self, host)
    }
}

impl Observer<'_> {
    pub fn packages(&self) -> Result<Arc<Inventory>> {
        self.host.packages.inventory()
    }

    /// The version that is installed, if any is.
    pub fn package_version(&self, name: &str) -> Result<Option<String>> {
        Ok(self.packages()?.installed(name).map(|package| package.version.clone()))
    }

    pub fn compare_versions(&self, a: &str, b: &str) -> Result<Ordering> {
        Ok(manager()?.compare(a, b))
    }

    pub fn version_meets(&self, version: &str, constraint: &Constraint) -> Result<bool> {
        Ok(constraint.admits(version, manager()?))
    }

    /// The version on offer that best meets `constraint`.
    pub fn best_version(&self, offer: &Offer, constraint: &Constraint) -> Result<Option<String>> {
        let manager = manager()?;
        let others = offer.versions.iter().filter(|_| !constraint.is_any());
        Ok(offer.candidate.iter().chain(others).find(|it| constraint.admits(it, manager)).cloned())
    }

    /// What the package lists have now. Names that they do not know are left out.
    pub fn package_offers(
        &self,
        names: &[&str],
        release: Option<&str>,
    ) -> Result<BTreeMap<String, Offer>> {
        if names.is_empty() { Ok(BTreeMap::new()) } else { manager()?.offers(names, release, self) }
    }

    /// `names`, and what would go with them because it depends on them.
    pub fn package_removal(&self, names: &[&str]) -> Result<Vec<String>> {
        // The manager knows nothing of a package that a dry run has only planned.
        let on_disk = self.host.packages.on_disk.get(|| manager()?.inventory())?;
        let names: Vec<&str> =
            names.iter().copied().filter(|it| on_disk.get(it).is_some()).collect();
        if names.is_empty() { Ok(Vec::new()) } else { manager()?.removal(&names, self) }
    }

    pub fn would_refresh_package_lists(&self, refresh: Refresh) -> bool {
        match (refresh, *lock(&self.host.packages.lists)) {
            (Refresh::Never, _) | (_, Lists::Fresh) => false,
            (Refresh::Once, lists) => lists == Lists::Stale,
            (Refresh::AfterCommands, _) => true,
        }
    }

    /// Asks the repositories what they have. That changes only the manager's cache of their
    /// answers, and is the one way to learn which version is the latest.
    pub fn refresh_package_lists(&self, refresh: Refresh) -> Result<()> {
        if self.would_refresh_package_lists(refresh) {
            manager()?.refresh(self)?;
            *lock(&self.host.packages.lists) = Lists::Fresh;
        }
        Ok(())
    }
}
