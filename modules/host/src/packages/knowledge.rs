//! What a run knows of the packages: what it has read, and what a dry run has planned.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use saltmarsh_model::Digest;

use super::manager::{MANAGERS, Record, manager};
use super::versions::{Versions, split_version};
use super::{Consequence, Inventory, Offer, Package, PackageAction, Selection, plain_name, rpm};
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
    on_disk: Cache<Record>,
    /// `None` for one that a dry run has planned to purge.
    planned: Mutex<BTreeMap<String, Option<Package>>>,
    pub(super) planned_versions: Mutex<Versions>,
    /// Whether a dry run has planned a transaction, after which none is interrupted.
    pub(super) plans_completion: AtomicBool,
    pub(super) lists: Mutex<Lists>,
    /// The repositories that the last refresh could not reach.
    pub(super) unreachable: Mutex<Vec<String>>,
    /// The sets of packages that states have looked for in the lists.
    pub(super) asked_for: Mutex<BTreeSet<String>>,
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
                lock(&self.unreachable).clear();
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
                // The command may have mended a repository.
                if !std::mem::take(&mut *lock(&self.unreachable)).is_empty() {
                    *lists = Lists::Stale;
                } else if *lists == Lists::Fresh {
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
        Ok(Arc::clone(&self.record(attempt)?.inventory))
    }

    pub(super) fn record(&self, attempt: &Attempt) -> Result<Arc<Record>> {
        self.on_disk.get(|| manager()?.record(attempt))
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
        let attempt = Attempt::unsupervised(Duration::from_secs(60));
        let (inventory, record) = (self.inventory(&attempt)?, self.record(&attempt)?);
        let now = |name: &str| inventory.get(name).cloned().unwrap_or_default();
        let mut planned = lock(&self.planned);
        // Changes the versions of a package that can have several, and gives the newest.
        let newest_after = |name: &str, change: &dyn Fn(&mut Vec<String>)| {
            let (name, on_disk) = record.versions.get_key_value(plain_name(name))?;
            let mut planned = lock(&self.planned_versions);
            let versions = planned.entry(name.clone()).or_insert_with(|| on_disk.clone());
            change(versions);
            versions.sort_by(|a, b| rpm::compare(a, b));
            versions.dedup();
            versions.last().cloned()
        };
        if matches!(action, PackageAction::Install { .. } | PackageAction::Remove { .. }) {
            self.plans_completion.store(true, Ordering::Relaxed);
        }
        match action {
            _ if action.is_completion() => {
                for (name, package) in inventory.0.iter().filter(|(_, it)| it.is_unfinished()) {
                    planned
                        .insert(name.clone(), Some(Package { installed: true, ..package.clone() }));
                }
            }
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
                    let newest = newest_after(name, &|all| all.extend(expected.clone()));
                    let version = newest.or(expected.clone()).unwrap_or_default();
                    let mut package =
                        Package { version, installed: true, removed: false, ..now(name) };
                    if let Some((_, suffix)) =
                        name.rsplit_once('.').filter(|_| plain_name(name) != name)
                    {
                        package.architecture = suffix.into();
                    }
                    planned.insert(plain_name(name).into(), Some(package));
                }
            }
            PackageAction::Remove { names, purge } => {
                for (name, doomed) in names.iter().map(|name| split_version(name)) {
                    let stays = |version: &String| doomed.is_some_and(|doomed| doomed != version);
                    let remains = match newest_after(name, &|all| all.retain(stays)) {
                        Some(version) => Some(Package { version, ..now(name) }),
                        None if *purge => None,
                        None => Some(Package { installed: false, removed: true, ..now(name) }),
                    };
                    planned.insert(plain_name(name).into(), remains);
                }
            }
            PackageAction::Hold { names, held } => {
                let marked = |name| Some(Package { held: *held, ..now(name) });
                planned.extend(names.iter().map(|name| (plain_name(name).into(), marked(name))));
                return Ok(Foresight::Complete);
            }
            PackageAction::Refresh => {}
        }
        Ok(Foresight::Partial)
    }
}
