//! What a run knows of the packages: what it has read, and what a dry run has planned.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use saltmarsh_model::Digest;

use super::manager::{MANAGERS, manager};
use super::{Consequence, Inventory, Offer, Package, PackageAction, Selection};
use crate::cache::{Cache, lock};
use crate::files::TemporaryFolder;
use crate::host::{Foresight, Host};
use crate::{Action, Attempt, Result};

/// How up to date the package lists are.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Lists {
    #[default]
    Stale,
    FreshBeforeCommand,
    Fresh,
}

type Previews = BTreeMap<(Option<String>, String), Option<Offer>>;

#[derive(Default)]
pub(crate) struct Packages {
    on_disk: Cache<Inventory>,
    /// `None` for one that a dry run has planned to purge.
    planned: Mutex<BTreeMap<String, Option<Package>>>,
    pub(super) lists: Mutex<Lists>,
    /// Only in a dry run: what a refresh would bring, by release and name. `None` is no offer.
    pub(super) previews: Option<Mutex<Previews>>,
    /// Only in a dry run: a refreshed copy of the package lists.
    pub(super) private_lists: Mutex<Option<TemporaryFolder>>,
    /// Whether a dry run has planned to change the manager's configuration.
    pub(super) plans_sources: AtomicBool,
    pub(super) planned_transactions: Mutex<Vec<PackageAction>>,
    last_installer: Mutex<Option<String>>,
    /// The key of the action that was rehearsed last, and what came of that.
    pub(super) last_rehearsal: Mutex<Option<(Digest, Arc<Vec<Consequence>>)>>,
}

impl Host {
    /// One that keeps even the package manager's caches as they are.
    pub fn for_dry_run() -> Self {
        let mut host = Self::default();
        host.packages.previews = Some(Mutex::default());
        host
    }
}

fn configures_packages(path: &Path) -> bool {
    MANAGERS.iter().any(|manager| manager.is_configured_by(path))
}

impl Packages {
    /// Drops what `action` may have changed.
    pub fn forget(&self, action: &Action) {
        lock(&self.last_rehearsal).take();
        match action {
            Action::File(action) if configures_packages(action.path()) => {
                *lock(&self.lists) = Lists::Stale;
            }
            Action::File(_)
            | Action::Account(_)
            | Action::Assign(_)
            | Action::Check(_)
            | Action::Service(_) => {}
            Action::Package(_) => self.on_disk.clear(),
            Action::Run(_) | Action::Script(_) | Action::Call(_) | Action::Extract(_) => {
                self.on_disk.clear();
                let mut lists = lock(&self.lists);
                if *lists == Lists::Fresh {
                    *lists = Lists::FreshBeforeCommand;
                }
            }
        }
    }

    pub fn release(&self) {
        lock(&self.private_lists).take();
    }

    /// The latest state of a dry run that installs a package.
    pub fn last_installer(&self) -> Option<String> {
        lock(&self.last_installer).clone()
    }

    pub fn forecast_file(&self, path: &Path) {
        self.plans_sources.fetch_or(configures_packages(path), Ordering::Relaxed);
    }

    pub(super) fn on_disk(&self, attempt: &Attempt) -> Result<Arc<Inventory>> {
        self.on_disk.get(|| manager()?.inventory(attempt))
    }

    pub(super) fn inventory(&self, attempt: &Attempt) -> Result<Arc<Inventory>> {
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

    pub fn forecast(&self, action: &PackageAction, by: &str) -> Result<Foresight> {
        let consequences =
            lock(&self.last_rehearsal).take().filter(|(key, _)| *key == action.key());
        let consequences = consequences.map(|(_, consequences)| consequences).unwrap_or_default();
        lock(&self.planned_transactions).push(action.clone());
        let inventory = self.inventory(&Attempt::unsupervised(Duration::from_secs(60)))?;
        let now = |name: &str| inventory.get(name).cloned().unwrap_or_default();
        let mut planned = lock(&self.planned);
        match action {
            PackageAction::Install { packages, .. } => {
                *lock(&self.last_installer) = Some(by.to_owned());
                for Consequence { name, version } in consequences.iter() {
                    let (installed, removed) = (version.is_some(), version.is_none());
                    let version = version.clone().unwrap_or_else(|| now(name).version);
                    planned.insert(
                        name.clone(),
                        Some(Package { version, installed, removed, ..now(name) }),
                    );
                }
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
