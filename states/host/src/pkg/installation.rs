//! What `pkg.installed` and `pkg.latest` have in common.

use std::cmp::Ordering;

use saltmarsh_host_modules::files::Contents;
use saltmarsh_host_modules::packages::{Constraint, InstallOptions, Inventory, Offer, Package};
use saltmarsh_host_modules::packages::{PackageAction, Refresh, Selection};
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::request::{Request, Version};
use super::standing;
use crate::Diff;
use crate::changes::old_and_new;

arguments! {
    pub struct Installation {
        /// Whether the package lists are fetched first. By default they are, once in a run, when
        /// there is something to install. With true, also again after a command has run.
        refresh: Option<bool>,
        /// For apt the release to prefer, such as `bookworm-backports`. For dnf the only
        /// repositories to use, with commas between them.
        fromrepo: Option<String>,
        /// If false, recommended packages are left out.
        install_recommends: bool = true,
        /// Accepts packages that are not signed.
        skip_verify: bool = false,
        /// Holds the packages at their versions, or with false releases them. dnf needs its
        /// versionlock plugin for that.
        hold: Option<bool>,
        /// Changes the version of a held package too. `hold` implies it.
        update_holds: bool = false,
        /// Installs the packages again, on every run.
        reinstall: bool = false,
    }
}

#[derive(Default)]
pub struct Observed {
    /// What has to be installed, each with the version that the host has.
    wanted: Vec<(Selection, String)>,
    /// Those whose hold has to be set, and whether that is a change.
    holds: Vec<(String, bool)>,
    /// One is not in the lists, and may be once they are refreshed.
    unlisted: bool,
    names: Vec<String>,
}

impl Installation {
    fn refresh(&self) -> Refresh {
        match self.refresh {
            None => Refresh::Once,
            Some(true) => Refresh::AfterCommands,
            Some(false) => Refresh::Never,
        }
    }

    pub fn observe(&self, requests: &[Request], host: &Observer<'_>) -> Result<Observed> {
        let inventory = host.packages()?;
        let wants_latest = requests.iter().any(|request| request.version == Version::Latest);
        let refresh = if wants_latest { self.refresh() } else { Refresh::Never };
        let mut open = Vec::new();
        for request in requests {
            match (&request.version, inventory.installed(&request.name)) {
                (Version::Meeting(wanted), Some(package))
                    if !self.reinstall && host.version_meets(&package.version, wanted)? => {}
                _ => open.push(request),
            }
        }
        let names: Vec<&str> = open.iter().map(|request| request.name.as_str()).collect();
        let offers = host.fresh_package_offers(&names, self.fromrepo.as_deref(), refresh)?;
        let mut observed = Observed::default();
        for request in open {
            if let Some(selection) =
                self.select(request, offers.get(&request.name), &inventory, host)?
            {
                observed.unlisted |= !offers.contains_key(&request.name);
                observed.wanted.push((selection, standing(inventory.get(&request.name))));
            }
        }
        self.finish(observed, requests.iter().map(|request| &request.name), &inventory)
    }

    /// For packages from files, which are installed only if no version of them is.
    pub fn observe_files(
        &self,
        names: &[&String],
        file: impl Fn(usize) -> Result<Contents>,
        host: &Observer<'_>,
    ) -> Result<Observed> {
        let inventory = host.packages()?;
        let mut observed = Observed::default();
        for (index, name) in names.iter().enumerate() {
            if self.reinstall || inventory.installed(name).is_none() {
                let (version, file) = (Constraint::default(), Some(file(index)?));
                let selection = Selection { name: (*name).clone(), version, file, expected: None };
                observed.wanted.push((selection, standing(inventory.get(name))));
            }
        }
        self.finish(observed, names.iter().copied(), &inventory)
    }

    /// What to install for a request, unless it turns out to be met.
    fn select(
        &self,
        Request { name, version }: &Request,
        offer: Option<&Offer>,
        inventory: &Inventory,
        host: &Observer<'_>,
    ) -> Result<Option<Selection>> {
        let mut wanted = match version {
            Version::Meeting(constraint) => constraint.clone(),
            Version::Latest => Constraint::default(),
        };
        let is_virtual = wanted.is_any() && offer.is_some_and(|offer| offer.versions.is_empty());
        if is_virtual && inventory.provides(name) {
            return Ok(None);
        }
        let expected = offer.map(|offer| host.best_version(offer, &wanted)).transpose()?.flatten();
        match (&expected, inventory.installed(name)) {
            (Some(newest), Some(Package { version: own, .. })) if *version == Version::Latest => {
                if host.compare_versions(newest, own)? != Ordering::Greater && !self.reinstall {
                    return Ok(None);
                }
                wanted = Constraint::parse(newest).map_err(Failure::new)?;
            }
            (None, _) if !is_virtual && !host.would_refresh_package_lists(self.refresh()) => {
                return Err(Offer::lacking(name, &wanted, offer));
            }
            _ => {}
        }
        Ok(Some(Selection { name: name.clone(), version: wanted, file: None, expected }))
    }

    fn finish<'a>(
        &self,
        mut observed: Observed,
        names: impl Iterator<Item = &'a String>,
        inventory: &Inventory,
    ) -> Result<Observed> {
        for name in names {
            let held = inventory.get(name).is_some_and(|package| package.held);
            let changes = observed.wanted.iter().any(|(selection, _)| selection.name == *name);
            if held && changes && self.hold.is_none() && !self.update_holds {
                return Err(Failure::new(format!(
                    "{name} is held; `update_holds: true` changes it anyway"
                )));
            }
            // Installing a package releases its hold.
            if self.hold.is_some_and(|hold| hold != held) || (held && changes) {
                observed.holds.push((name.clone(), self.hold.is_some_and(|hold| hold != held)));
            }
            observed.names.push(name.clone());
        }
        Ok(observed)
    }

    /// `met` says what is true of the packages if there is nothing to do.
    pub fn diff(&self, Observed { wanted, holds, unlisted, names }: Observed, met: &str) -> Diff {
        let mut diff = Diff::unchanged(format!("{met}: {}", names.join(", ")));
        let held = self.hold.unwrap_or(true);
        let mut steps = Vec::new();
        for (Selection { name, version, expected, .. }, old) in &wanted {
            let asked = if version.is_any() { "installed".into() } else { version.to_string() };
            diff.changes.set(name, old_and_new(old, expected.clone().unwrap_or(asked)));
        }
        if !wanted.is_empty() {
            let packages: Vec<Selection> = wanted.into_iter().map(|(it, _)| it).collect();
            let names: Vec<&str> = packages.iter().map(|it| it.name.as_str()).collect();
            steps.push(format!("install {}", names.join(", ")));
            diff.actions.push(Action::Package(PackageAction::Install {
                packages,
                options: self.options(),
            }));
        }
        for (name, _) in holds.iter().filter(|(_, is_change)| *is_change) {
            let change = diff.changes.field(name).and_then(Value::as_map).cloned();
            diff.changes.set(name, change.unwrap_or_else(Map::new).with("hold", held));
            steps.push(format!("{} {name}", if held { "hold" } else { "release" }));
        }
        if !holds.is_empty() {
            let names = holds.into_iter().map(|(name, _)| name).collect();
            diff.actions.push(Action::Package(PackageAction::Hold { names, held }));
        }
        if unlisted {
            steps.push("the package lists lacked some of these before their refresh".into());
        }
        if !steps.is_empty() {
            diff.comment = steps.join("; ");
        }
        Diff { undecided: unlisted, ..diff }
    }

    fn options(&self) -> InstallOptions {
        InstallOptions {
            refresh: self.refresh(),
            release: self.fromrepo.clone().filter(|release| !release.is_empty()),
            skip_recommended: !self.install_recommends,
            allow_unsigned: self.skip_verify,
            change_held: self.update_holds || self.hold.is_some(),
            reinstall: self.reinstall,
        }
    }
}
