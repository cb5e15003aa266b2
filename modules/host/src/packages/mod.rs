//! Packages. What differs between package managers is behind [`Manager`].

mod apt;
mod constraint;
mod debian_version;
mod dnf;
mod dpkg;
mod observe;
mod rpm;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use saltmarsh_model::Failure;
use serde::Serialize;

pub use constraint::Constraint;

use crate::cache::{Cache, lock};
use crate::files::Contents;
use crate::host::{Foresight, Host};
use crate::{Action, Attempt, Observer, Result};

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
    /// Fetches the package lists.
    Refresh,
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
    fn inventory(&self, attempt: &Attempt) -> Result<Inventory>;
    fn compare(&self, a: &str, b: &str) -> Ordering;
    fn refresh(&self, host: &Observer<'_>) -> Result<()>;

    /// Leaves out the names that the lists do not know.
    fn offers(
        &self,
        names: &[&str],
        release: Option<&str>,
        host: &Observer<'_>,
    ) -> Result<BTreeMap<String, Offer>>;

    /// The same, as it would be after a refresh. The host's own lists are left alone.
    fn preview(
        &self,
        names: &[&str],
        release: Option<&str>,
        host: &Observer<'_>,
    ) -> Result<BTreeMap<String, Offer>>;

    /// Everything that would go if `names` were removed.
    fn removal(&self, names: &[&str], host: &Observer<'_>) -> Result<Vec<String>>;

    fn install(
        &self,
        packages: &[Selection],
        options: &InstallOptions,
        host: &Observer<'_>,
    ) -> Result<()>;
    fn remove(&self, names: &[String], purge: bool, host: &Observer<'_>) -> Result<()>;
    fn hold(&self, names: &[String], held: bool, host: &Observer<'_>) -> Result<()>;
}

static MANAGERS: [&dyn Manager; 2] = [&apt::Apt, &dnf::Dnf];

fn manager() -> Result<&'static dyn Manager> {
    (MANAGERS.into_iter().find(|manager| manager.is_present()))
        .ok_or_else(|| Failure::new("this host has neither apt nor dnf"))
}

type Previews = BTreeMap<(Option<String>, String), Option<Offer>>;

#[derive(Default)]
pub(crate) struct Packages {
    on_disk: Cache<Inventory>,
    /// `None` for one that a dry run has planned to purge.
    planned: Mutex<BTreeMap<String, Option<Package>>>,
    lists: Mutex<Lists>,
    /// Only in a dry run: what a refresh would bring, by release and name. `None` is no offer.
    previews: Option<Mutex<Previews>>,
}

impl Host {
    /// One that keeps even the package manager's caches as they are.
    pub fn for_dry_run() -> Self {
        let mut host = Self::default();
        host.packages.previews = Some(Mutex::default());
        host
    }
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
            Some(
                Action::Account(_) | Action::Assign(_) | Action::Check(_) | Action::Service(_),
            ) => {}
            Some(Action::Package(_)) => self.on_disk.clear(),
            Some(Action::Run(_) | Action::Script(_) | Action::Call(_) | Action::Extract(_))
            | None => {
                self.on_disk.clear();
                let mut lists = lock(&self.lists);
                if *lists == Lists::Fresh {
                    *lists = Lists::FreshBeforeCommand;
                }
            }
        }
    }

    fn on_disk(&self, attempt: &Attempt) -> Result<Arc<Inventory>> {
        self.on_disk.get(|| manager()?.inventory(attempt))
    }

    fn inventory(&self, attempt: &Attempt) -> Result<Arc<Inventory>> {
        let mut inventory = self.on_disk(attempt)?;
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
        let inventory = self.inventory(&Attempt::unsupervised(Duration::from_secs(60)))?;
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
            PackageAction::Refresh => {}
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
            Self::Refresh => (vec!["lists".into()], "refresh"),
        };
        (format!("package {}", names.join(", ")), verb)
    }

    pub(crate) fn perform(&self, host: &Observer<'_>) -> Result<()> {
        let manager = manager()?;
        match self {
            Self::Install { packages, options } => {
                host.refresh_package_lists(options.refresh)?;
                manager.install(packages, options, host)
            }
            Self::Remove { names, purge } => manager.remove(names, *purge, host),
            Self::Hold { names, held } => manager.hold(names, *held, host),
            Self::Refresh => {
                *lock(&host.host.packages.lists) = Lists::Stale;
                host.refresh_package_lists(Refresh::Once)
            }
        }
    }
}
