//! What `pkg.removed` and `pkg.purged` have in common.

use saltmarsh_host_modules::packages::PackageAction;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, arguments};

use super::request::{Request, Version};
use super::standing;
use crate::Diff;
use crate::changes::old_and_new;

arguments! {
    pub struct Removal {
        /// The package, unless `pkgs` is given.
        name: String,
        /// Removes it only if it has this version.
        version: Option<Version>,
        /// Several packages, removed in one transaction.
        pkgs: Option<Vec<Request>>,
    }
}

/// Each package that goes, with what the host has of it.
pub type Doomed = Vec<(String, String)>;

impl Removal {
    pub fn requests(&self) -> std::result::Result<Vec<Request>, ArgumentError> {
        Request::all(&self.name, self.version.as_ref(), self.pkgs.as_ref())
    }

    pub fn observe(&self, purge: bool, host: &Observer<'_>) -> Result<Doomed> {
        // An earlier installation may bring any of them along.
        host.attempt.note_absence();
        let inventory = host.packages()?;
        let mut names = Vec::new();
        for Request { name, version } in self.requests()? {
            let Some(package) = inventory.get(&name).filter(|it| purge || !it.removed) else {
                continue;
            };
            if let Version::Meeting(wanted) = &version
                && !host.version_meets(&package.version, wanted)?
            {
                continue;
            }
            if package.held && package.installed {
                return Err(Failure::new(format!("{name} is held, so it is not removed")));
            }
            names.push(name);
        }
        for dependent in host.package_removal(&Vec::from_iter(names.iter().map(String::as_str)))? {
            // A dry run may have removed it already.
            if !names.contains(&dependent)
                && inventory.get(&dependent).is_some_and(|it| !it.removed)
            {
                names.push(dependent);
            }
        }
        let describe = |name: String| match standing(inventory.get(&name)) {
            remains if remains.is_empty() => (name, "configuration files".into()),
            version => (name, version),
        };
        Ok(names.into_iter().map(describe).collect())
    }

    pub fn diff(doomed: Doomed, purge: bool) -> Diff {
        let verb = if purge { "purge" } else { "remove" };
        if doomed.is_empty() {
            return Diff::unchanged(format!("there is nothing to {verb}"));
        }
        let changes = doomed.iter().map(|(name, old)| (name, old_and_new(old, ""))).collect();
        let names: Vec<String> = doomed.into_iter().map(|(name, _)| name).collect();
        let comment = format!("{verb} {}", names.join(", "));
        Diff::change(
            comment,
            changes,
            vec![Action::Package(PackageAction::Remove { names, purge })],
        )
        .destructive()
    }
}
