//! What a run knows of the packages: what it has read, and what a dry run has planned.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::manager::{MANAGERS, manager};
use super::{Inventory, Offer, Package, PackageAction, Selection};
use crate::cache::{Cache, lock};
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
