//! `pkg.*`

pub mod aggregate;
pub mod held;
pub mod installation;
pub mod installed;
pub mod latest;
pub mod purged;
pub mod removed;
pub mod uptodate;

mod completion;
pub mod removal;
mod request;

pub use request::only_entry;

use saltmarsh_host_modules::packages::{
    Constraint, Inventory, Package, PackageAction, Refresh, Selection, split_version,
};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Failure, Map, Value};

use crate::changes::old_and_new;
use crate::{Diff, Report};

/// Performs the diff, and reports what really changed, dependencies included.
fn transact(diff: Diff, host: &Actor<'_>) -> Result<Report> {
    if diff.actions.is_empty() {
        return diff.perform(host);
    }
    let before = host.observer.package_listing()?;
    let result = diff.actions.iter().try_for_each(|action| host.perform(action));
    let mut changes = differences(&before, &host.observer.package_listing()?);
    let result = result.and_then(|()| verify(&diff.actions, &host.observer));
    let unreachable = unreachable_during(&diff.actions, &host.observer);
    if let Err(mut failure) = result {
        failure.message = mention(failure.message, &unreachable);
        return Err(failure.with_changes(changes));
    }
    // A reinstallation leaves no trace in the inventory.
    if changes.is_empty() {
        changes = diff.changes;
    }
    Ok(Report { comment: mention(diff.comment, &unreachable), changes })
}

/// The repositories that `actions` had to do without.
pub fn unreachable_during(actions: &[Action], host: &Observer<'_>) -> Vec<String> {
    let uses_lists = |action: &Action| match action {
        Action::Package(PackageAction::Install { options, .. }) => {
            options.refresh != Refresh::Never
        }
        other => matches!(other, Action::Package(PackageAction::Refresh)),
    };
    if actions.iter().any(uses_lists) { host.unreachable_repositories() } else { Vec::new() }
}

/// Adds the repositories that were `unreachable` to `text`, unless it names them already.
pub fn mention(text: String, unreachable: &[String]) -> String {
    let note = format!("; the package lists of {} could not be fetched", unreachable.join(", "));
    if unreachable.is_empty() || text.contains(&note) { text } else { text + &note }
}

/// A manager may exit with 0 and yet leave a package as it was.
fn verify(actions: &[Action], host: &Observer<'_>) -> Result<()> {
    let inventory = host.packages()?;
    let failure = |what: String| Err(Failure::new(format!("the transaction did not {what}")));
    for action in actions {
        match action {
            Action::Package(PackageAction::Install { packages, .. }) => {
                for Selection { name, version, .. } in packages {
                    if inventory.installed(name).is_none() && !inventory.provides(name) {
                        return failure(format!("install a package named {name}"));
                    }
                    if !version.is_any() && versions_meeting(name, version, host)?.is_empty() {
                        return failure(format!("install {name} {version}"));
                    }
                }
            }
            Action::Package(PackageAction::Remove { names, .. }) => {
                for (name, doomed) in names.iter().map(|name| split_version(name)) {
                    let left = host.installed_versions(name)?;
                    if left.iter().any(|version| doomed.is_none_or(|it| it == version)) {
                        return failure(format!("remove {name}"));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// The installed versions of `name` that meet `wanted`.
fn versions_meeting(name: &str, wanted: &Constraint, host: &Observer<'_>) -> Result<Vec<String>> {
    let mut versions = Vec::new();
    for version in host.installed_versions(name)? {
        versions.extend(host.version_meets(&version, wanted)?.then_some(version));
    }
    Ok(versions)
}

fn differences(before: &Inventory, after: &Inventory) -> Map {
    let names = before.0.keys().chain(after.0.keys().filter(|name| !before.0.contains_key(*name)));
    let change = |name: &String| {
        let (old, new) = (before.get(name), after.get(name));
        let (was_held, held) = (old.is_some_and(|it| it.held), new.is_some_and(|it| it.held));
        let (old, new) = (standing(old), standing(new));
        let mut change = if old == new { Map::new() } else { old_and_new(old, new) };
        if was_held != held {
            change.set("hold", held);
        }
        (!change.is_empty()).then(|| (Value::from(name), change))
    };
    names.filter_map(change).collect()
}

/// A package's side of a change.
fn standing(package: Option<&Package>) -> String {
    package
        .filter(|it| !it.removed)
        .map(|it| match it.installed {
            true => it.version.clone(),
            false => format!("{} (unfinished)", it.version),
        })
        .unwrap_or_default()
}
