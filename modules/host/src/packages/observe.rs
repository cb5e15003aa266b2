//! Questions about packages.

use std::cmp::Ordering;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use saltmarsh_model::Failure;

use super::apt::Apt;
use super::knowledge::Lists;
use super::manager::manager;
use super::zypper::Zypper;
use super::{Constraint, Inventory, Manager, Offer, Offers, Refresh, split_version};
use crate::cache::lock;
use crate::files::Contents;
use crate::{Observer, Result};

impl Observer<'_> {
    /// If not, it uses dnf or zypper.
    pub fn uses_apt(&self) -> Result<bool> {
        manager().map(|_| Apt.is_present())
    }

    pub fn uses_zypper(&self) -> bool {
        !Apt.is_present() && Zypper.is_present()
    }

    pub fn packages(&self) -> Result<Arc<Inventory>> {
        self.host.packages.inventory(self.attempt)
    }

    /// The version that is installed, if any is.
    pub fn package_version(&self, name: &str) -> Result<Option<String>> {
        Ok(self.packages()?.installed(name).map(|package| package.version.clone()))
    }

    /// The name and the version of the package in `file`.
    pub fn package_in_file(&self, file: &Contents) -> Result<(String, String)> {
        let text = manager()?.identify(file, self)?;
        let found = text.split_once(' ').map(|(name, version)| (name.into(), version.into()));
        found.ok_or_else(|| Failure::new("the source is not a package"))
    }

    /// Whether a transaction broke off, so that [`super::PackageAction::completion`] is due.
    pub fn packages_are_interrupted(&self) -> Result<bool> {
        Ok(!self.host.packages.plans_completion.load(Relaxed) && manager()?.is_interrupted())
    }

    /// The repositories whose lists this run has tried to fetch, and could not.
    pub fn unreachable_repositories(&self) -> Vec<String> {
        lock(&self.host.packages.unreachable).clone()
    }

    /// Has the lists fetched anew if a repository was unreachable when `names` were last asked
    /// for, so that a retry can succeed. Other states do not wait for that repository again.
    pub fn retry_repositories(&self, names: &[&str]) {
        if self.shared_offers().is_some() {
            return;
        }
        let known = &self.host.packages;
        let is_retry = !lock(&known.asked_for).insert(names.join(" "));
        if is_retry && !self.previews_packages() && !lock(&known.unreachable).is_empty() {
            *lock(&known.lists) = Lists::Stale;
        }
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
    pub fn package_offers(&self, names: &[&str], release: Option<&str>) -> Result<Offers> {
        match self.shared_offers() {
            _ if names.is_empty() => Ok(Offers::new()),
            Some(shared) if shared.covers(names) => shared.get(release, self),
            _ => manager()?.offers(names, release, self),
        }
    }

    /// `names`, and what would go with them because it depends on them.
    pub fn package_removal(&self, names: &[&str]) -> Result<Vec<String>> {
        // The manager knows nothing of a package that a dry run has only planned.
        let on_disk = self.host.packages.on_disk(self.attempt)?;
        let names: Vec<&str> =
            names.iter().copied().filter(|it| on_disk.get(split_version(it).0).is_some()).collect();
        if names.is_empty() { Ok(Vec::new()) } else { manager()?.removal(&names, self) }
    }

    pub fn would_refresh_package_lists(&self, refresh: Refresh) -> bool {
        match (refresh, *lock(&self.host.packages.lists)) {
            (Refresh::Never, _) | (_, Lists::Fresh) => false,
            (Refresh::Once, lists) => lists == Lists::Stale,
            (Refresh::AfterCommands, _) => true,
        }
    }

    /// What the repositories have now, which is the one way to learn the latest version. A dry
    /// run asks them without keeping their answer on the host.
    pub fn fresh_package_offers(
        &self,
        names: &[&str],
        release: Option<&str>,
        refresh: Refresh,
    ) -> Result<Offers> {
        let previews = self.host.packages.previews.as_ref();
        let Some(previews) = previews.filter(|_| self.would_refresh_package_lists(refresh)) else {
            self.refresh_package_lists(refresh)?;
            return self.package_offers(names, release);
        };
        // With settings of its own, a state may be offered what others are not.
        if !self.attempt.option::<super::Tuning>().settings.is_empty() {
            return manager()?.preview(names, release, self);
        }
        let key = |name: &str| (release.map(String::from), name.to_owned());
        if names.iter().any(|name| !lock(previews).contains_key(&key(name))) {
            // Later states are likely to ask about what is installed.
            let installed = self.packages()?;
            let all =
                Vec::from_iter(installed.0.keys().map(String::as_str).chain(names.iter().copied()));
            let offers = manager()?.preview(&all, release, self)?;
            lock(previews).extend(all.iter().map(|name| (key(name), offers.get(*name).cloned())));
        }
        let offer =
            |name: &&str| Some(((*name).to_owned(), lock(previews).get(&key(name)).cloned()??));
        Ok(names.iter().filter_map(offer).collect())
    }

    pub(super) fn refresh_package_lists(&self, refresh: Refresh) -> Result<()> {
        if self.would_refresh_package_lists(refresh) {
            self.fetch_package_lists()?;
        }
        Ok(())
    }

    /// Gives the manager's failure, if that was only about some of the repositories.
    pub(super) fn fetch_package_lists(&self) -> Result<Option<Failure>> {
        self.shared_offers().inspect(|shared| shared.forget());
        let refreshed = manager()?.refresh(self)?;
        *lock(&self.host.packages.unreachable) = refreshed.unreachable;
        *lock(&self.host.packages.lists) = Lists::Fresh;
        Ok(refreshed.failure)
    }
}
