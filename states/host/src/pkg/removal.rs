//! What `pkg.removed` and `pkg.purged` have in common.

use std::collections::BTreeSet;

use saltmarsh_host_modules::packages::{Inventory, PackageAction, Tuning};
use saltmarsh_host_modules::packages::{one_version, plain_name, split_version};
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, Map, arguments, wildcard};

use super::completion::Completion;
use super::request::{Pattern, Request, Version, package_pattern};
use super::standing;
use crate::Diff;
use crate::changes::old_and_new;

arguments! {
    pub struct Removal {
        /// The package, unless `pkgs` is given. Wildcards match the names of installed packages.
        name: String,
        /// Removes it only if it has this version. Other versions of it stay, as with kernels.
        version: Option<Version>,
        /// Several packages, removed in one transaction.
        pkgs: Option<Vec<Pattern>>,
        /// Settings for dnf, each as `name=value`. Other managers ignore them, as in Salt.
        setopt: Vec<String>,
    }
}

#[derive(Default)]
pub struct Doomed {
    pub packages: Vec<Departure>,
    pub completion: Completion,
}

/// A package that goes.
#[derive(Default)]
pub struct Departure {
    pub name: String,
    /// What the host has of it.
    pub old: String,
    /// The versions that go, and those that stay. Most packages have only one.
    pub going: BTreeSet<String>,
    pub staying: Vec<String>,
}

impl Departure {
    /// As a removal names it.
    fn targets(&self) -> Vec<String> {
        if self.staying.is_empty() {
            return vec![self.name.clone()];
        }
        self.going.iter().map(|version| one_version(&self.name, version)).collect()
    }
}

impl Doomed {
    /// Adds one version of a package, or without one all.
    fn add(&mut self, name: &str, version: Option<&str>, host: &Observer<'_>) -> Result<()> {
        if !self.packages.iter().any(|it| plain_name(&it.name) == plain_name(name)) {
            let staying = host.installed_versions(name)?;
            let old = match standing(host.packages()?.get(name)) {
                remains if remains.is_empty() => "configuration files".into(),
                _ if staying.len() > 1 => staying.join(","),
                version => version,
            };
            self.packages.push(Departure { name: name.into(), old, staying, going: [].into() });
        }
        for package in
            self.packages.iter_mut().filter(|it| plain_name(&it.name) == plain_name(name))
        {
            let going = package.staying.extract_if(.., |own| version.is_none_or(|it| it == own));
            package.going.extend(going);
        }
        Ok(())
    }

    fn targets(&self) -> Vec<String> {
        self.packages.iter().flat_map(Departure::targets).collect()
    }
}

/// The names that `pattern` stands for. One of a foreign architecture also counts without that.
fn matching(pattern: &str, inventory: &Inventory) -> Vec<String> {
    if !wildcard::is_pattern(pattern) {
        return vec![pattern.to_owned()];
    }
    let matches = |name: &&String| {
        let bare = name.split(':').next().unwrap_or_default().trim_end_matches(".i686");
        wildcard::matches(pattern, name) || wildcard::matches(pattern, bare)
    };
    inventory.0.keys().filter(matches).cloned().collect()
}

impl Removal {
    pub fn requests(&self) -> std::result::Result<Vec<Request>, ArgumentError> {
        if let Some(pkgs) = &self.pkgs {
            return Ok(pkgs.iter().map(|pattern| pattern.0.clone()).collect());
        }
        let name = package_pattern(&(&self.name).into());
        let name = name.map_err(|cause| ArgumentError::new("name", cause))?;
        Ok(vec![Request { name, version: self.version.clone().unwrap_or_default() }])
    }

    pub fn observe(&self, purge: bool, host: &Observer<'_>) -> Result<Doomed> {
        // An earlier installation may bring any of them along.
        host.attempt.note_absence();
        host.attempt.set_option(Tuning::new(self.setopt.clone(), None));
        let (inventory, mut doomed) = (host.packages()?, Doomed::default());
        for Request { name: pattern, version } in self.requests()? {
            for name in matching(&pattern, &inventory) {
                let Some(package) = inventory.get(&name).filter(|it| purge || !it.removed) else {
                    continue;
                };
                let own = match package.installed {
                    true => host.installed_versions(&name)?,
                    false => vec![package.version.clone()],
                };
                for own in own {
                    if let Version::Meeting(wanted) = &version
                        && !host.version_meets(&own, wanted)?
                    {
                        continue;
                    }
                    if package.held && package.installed {
                        return Err(Failure::new(format!("{name} is held, so it is not removed")));
                    }
                    doomed.add(&name, Some(&own), host)?;
                }
            }
        }
        let targets = doomed.targets();
        for dependent in
            host.package_removal(&Vec::from_iter(targets.iter().map(String::as_str)))?
        {
            let (name, version) = split_version(&dependent);
            // A dry run may have removed it already.
            let own = host.installed_versions(name)?;
            if inventory.get(name).is_some_and(|it| !it.removed)
                && version.is_none_or(|version| own.iter().any(|it| it == version))
            {
                doomed.add(name, version, host)?;
            }
        }
        let goes = |name: &str, _: &str| doomed.packages.iter().any(|it| it.name == name);
        Ok(Doomed { completion: Completion::observe(goes, host)?, ..doomed })
    }

    pub fn diff(doomed: Doomed, purge: bool) -> Diff {
        let (verb, names) = (if purge { "purge" } else { "remove" }, doomed.targets());
        if names.is_empty() {
            return doomed
                .completion
                .before(Diff::unchanged(format!("there is nothing to {verb}")));
        }
        let change = |it: Departure| (it.name, old_and_new(it.old, it.staying.join(",")));
        let changes: Map = doomed.packages.into_iter().map(change).collect();
        let comment = format!("{verb} {}", names.join(", "));
        let remove = Action::Package(PackageAction::Remove { names, purge });
        doomed.completion.before(Diff::change(comment, changes, vec![remove]).destructive())
    }
}
