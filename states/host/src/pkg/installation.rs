//! What `pkg.installed` and `pkg.latest` have in common.

use std::cmp::Ordering;

use saltmarsh_host_modules::files::Contents;
use saltmarsh_host_modules::packages::{
    Consequence, Constraint, InstallOptions, Inventory, Offer, Package, Tuning, Upgrade,
};
use saltmarsh_host_modules::packages::{Offers, PackageAction, Refresh, Selection, plain_name};
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, FailureKind, Map, Value, arguments, wildcard};

use super::completion::Completion;
use super::request::{Request, Version};
use super::{mention, standing, versions_meeting};
use crate::Diff;
use crate::changes::old_and_new;

arguments! {
    pub struct Installation {
        /// Whether the package lists are fetched first. By default they are, once in a run, when
        /// there is something to install. With true, also again after a command has run.
        refresh: Option<bool>,
        /// For apt the release to prefer, such as `bookworm-backports`. For dnf and zypper the
        /// only repositories to use, with commas between them.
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
        /// Has no effect: the lists are fetched only when they are needed, and once in a run.
        cache_valid_time: Option<u64>,
        /// Has no effect: no other names are ever suggested.
        skip_suggestions: bool = false,
        /// Has no effect: a name may always be one that a package provides.
        resolve_capabilities: bool = false,
        /// Settings for dnf, each as `name=value`. Other managers ignore them, as in Salt.
        setopt: Vec<String>,
    }
}

#[derive(Default)]
pub struct Observed {
    /// What has to be installed, each with the version that the host has.
    pub wanted: Vec<(Selection, String)>,
    /// Those whose hold has to be set, and whether that is a change.
    pub holds: Vec<(String, bool)>,
    /// What else the transaction changes, each with the version that the host has.
    pub consequences: Vec<(Consequence, String)>,
    /// What the transaction does depends on states that a dry run has only planned.
    pub undecided: bool,
    pub names: Vec<String>,
    pub completion: Completion,
    /// The repositories that could not be asked.
    pub unreachable: Vec<String>,
}

impl Installation {
    fn refresh(&self) -> Refresh {
        match self.refresh {
            None => Refresh::Once,
            Some(true) => Refresh::AfterCommands,
            Some(false) => Refresh::Never,
        }
    }

    pub fn tune(&self, upgrade: Option<Upgrade>, host: &Observer<'_>) {
        host.attempt.set_option(Tuning::new(self.setopt.clone(), upgrade));
    }

    pub fn observe(&self, requests: &[Request], host: &Observer<'_>) -> Result<Observed> {
        self.tune(None, host);
        let inventory = host.packages()?;
        let wants_latest = requests.iter().any(|request| request.version == Version::Latest);
        let is_fresh = wants_latest || host.previews_packages();
        let refresh = if is_fresh { self.refresh() } else { Refresh::Never };
        let mut open = Vec::new();
        for request in requests {
            match &request.version {
                Version::Meeting(wanted)
                    if !self.reinstall
                        && !versions_meeting(&request.name, wanted, host)?.is_empty() => {}
                _ => open.push(request),
            }
        }
        let names: Vec<&str> = open.iter().map(|request| request.name.as_str()).collect();
        host.retry_repositories(&names);
        let offers = match names.is_empty() {
            true => Offers::new(),
            false => host.fresh_package_offers(&names, self.fromrepo.as_deref(), refresh)?,
        };
        let mut observed = Observed::default();
        if !names.is_empty() && self.refresh() != Refresh::Never {
            observed.unreachable = self.unreachable(host);
        }
        for request in open {
            let selection = self.select(request, offers.get(&request.name), &inventory, host);
            if let Some(selection) = selection.map_err(|failure| Failure {
                message: mention(failure.message, &observed.unreachable),
                ..failure
            })? {
                observed.undecided |= host.package_sources_will_change();
                observed.wanted.push((selection, standing(inventory.get(&request.name))));
            }
        }
        let observed = self.finish(observed, requests.iter().map(|request| &request.name), host)?;
        if !wants_latest || observed.unreachable.is_empty() || !observed.wanted.is_empty() {
            return Ok(observed);
        }
        // An earlier state may yet mend or remove the repository.
        if host.package_sources_may_change() {
            return Ok(Observed { undecided: true, ..observed });
        }
        let doubt = format!("cannot tell the latest version of {}", names.join(", "));
        Err(Failure::new(mention(doubt, &observed.unreachable)))
    }

    /// With dnf, `fromrepo` names all the repositories that count.
    fn unreachable(&self, host: &Observer<'_>) -> Vec<String> {
        let mut unreachable = host.unreachable_repositories();
        if let Some(chosen) = self.options().release.filter(|_| host.uses_apt() == Ok(false)) {
            unreachable.retain(|id| chosen.split(',').any(|it| wildcard::matches(it.trim(), id)));
        }
        unreachable
    }

    /// For packages from files. With `allow_updates`, a newer version than the file's will do.
    pub fn observe_files(
        &self,
        names: &[&String],
        file: impl Fn(usize) -> Result<Contents>,
        allow_updates: bool,
        host: &Observer<'_>,
    ) -> Result<Observed> {
        self.tune(None, host);
        let inventory = host.packages()?;
        let mut observed = Observed::default();
        for (index, name) in names.iter().enumerate() {
            let (file, mut version, mut expected) = (file(index)?, Constraint::default(), None);
            if inventory.installed(name).is_some() {
                let offered = version_in_file(name, &file, host)?;
                let mut is_met = false;
                for own in host.installed_versions(name)? {
                    let order = host.compare_versions(&own, &offered)?;
                    is_met |= order.is_eq() || allow_updates && order.is_gt();
                }
                if is_met && !self.reinstall {
                    continue;
                }
                version = Constraint::parse(&offered).map_err(Failure::new)?;
                expected = Some(offered);
            }
            let selection =
                Selection { name: (*name).clone(), version, file: Some(file), expected };
            observed.wanted.push((selection, standing(inventory.get(name))));
        }
        self.finish(observed, names.iter().copied(), host)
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
            (None, _) if !is_virtual && !self.may_yet_be_offered(host) => {
                return Err(Offer::lacking(name, &wanted, offer));
            }
            _ => {}
        }
        Ok(Some(Selection { name: name.clone(), version: wanted, file: None, expected }))
    }

    /// Whether the lists that the transaction will use may differ from those that were asked.
    fn may_yet_be_offered(&self, host: &Observer<'_>) -> bool {
        host.would_refresh_package_lists(self.refresh())
            && (!host.previews_packages() || host.package_sources_may_change())
    }

    fn transaction(&self, wanted: &[(Selection, String)]) -> PackageAction {
        let packages = wanted.iter().map(|(selection, _)| selection.clone()).collect();
        PackageAction::Install { packages, options: self.options() }
    }

    fn finish<'a>(
        &self,
        mut observed: Observed,
        names: impl Iterator<Item = &'a String>,
        host: &Observer<'_>,
    ) -> Result<Observed> {
        let inventory = host.packages()?;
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
        let replaces = |name: &str, version: &str| {
            let mut wanted = observed.wanted.iter().map(|(selection, _)| selection);
            wanted.any(|it| {
                it.name == name
                    && (it.file.is_some() || it.expected.as_ref().is_some_and(|it| it != version))
            })
        };
        observed.completion = Completion::observe(replaces, host)?;
        if !observed.wanted.is_empty() {
            let consequences = match host.package_consequences(&self.transaction(&observed.wanted))
            {
                Err(failure)
                    if failure.kind == FailureKind::Missing
                        && (host.package_sources_may_change() || observed.completion.is_due()) =>
                {
                    observed.undecided = true;
                    Default::default()
                }
                consequences => consequences?,
            };
            let with_old = |it: &Consequence| (it.clone(), standing(inventory.get(&it.name)));
            observed.consequences = consequences.iter().map(with_old).collect();
        }
        Ok(observed)
    }

    /// `met` says what is true of the packages if there is nothing to do.
    pub fn diff(&self, observed: Observed, met: &str) -> Diff {
        let Observed { wanted, holds, consequences, undecided, names, completion, unreachable } =
            observed;
        let is_in_doubt = wanted.is_empty() && undecided;
        let met = if is_in_doubt { "the latest version is not known" } else { met };
        let mut diff = Diff::unchanged(format!("{met}: {}", names.join(", ")));
        let held = self.hold.unwrap_or(true);
        let mut steps = Vec::new();
        for (Selection { name, version, expected, .. }, old) in &wanted {
            let asked = if version.is_any() { "installed".into() } else { version.to_string() };
            diff.changes.set(name, old_and_new(old, expected.clone().unwrap_or(asked)));
        }
        if !wanted.is_empty() {
            let names: Vec<&str> = wanted.iter().map(|(it, _)| it.name.as_str()).collect();
            steps.push(format!("install {}", names.join(", ")));
            diff.actions.push(Action::Package(self.transaction(&wanted)));
        }
        let mut removed = Vec::new();
        for (Consequence { name, version, .. }, old) in consequences {
            diff.changes.set(&name, old_and_new(old, version.as_deref().unwrap_or_default()));
            removed.extend(version.is_none().then_some(name));
        }
        if !removed.is_empty() {
            steps.push(format!("that removes {}", removed.join(", ")));
            diff.destructive = true;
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
        if undecided && !is_in_doubt {
            steps.push(
                "the versions, and what else is installed or removed, depend on earlier states"
                    .into(),
            );
        }
        if !steps.is_empty() {
            diff.comment = steps.join("; ");
        }
        completion.before(Diff { undecided, comment: mention(diff.comment, &unreachable), ..diff })
    }

    pub fn options(&self) -> InstallOptions {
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

fn version_in_file(name: &str, file: &Contents, host: &Observer<'_>) -> Result<String> {
    let (found, version) = host.package_in_file(file)?;
    let bare = plain_name(name).split(':').next().unwrap_or_default().trim_end_matches(".i686");
    if found != bare {
        return Err(Failure::new(format!("the source of {name} holds the package {found}")));
    }
    Ok(version)
}
