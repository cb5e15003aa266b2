//! `pkg.*`

pub mod installation;
pub mod installed;
pub mod latest;
pub mod purged;
pub mod removed;

mod removal;
mod request;

use saltmarsh_host_modules::packages::{Inventory, Package, PackageAction};
use saltmarsh_host_modules::{Action, Actor, Result};
use saltmarsh_model::{Failure, Map, Value};

use crate::changes::old_and_new;
use crate::{Diff, Report};

/// Performs the diff, and reports what really changed, dependencies included.
fn transact(diff: Diff, host: &Actor<'_>) -> Result<Report> {
    if diff.actions.is_empty() {
        return diff.perform(host);
    }
    let before = host.observer.packages()?;
    let result = diff.actions.iter().try_for_each(|action| host.perform(action));
    let after = host.observer.packages()?;
    let mut changes = differences(&before, &after);
    if let Err(failure) = result.and_then(|()| verify(&diff.actions, &after)) {
        return Err(failure.with_changes(changes));
    }
    // A reinstallation leaves no trace in the inventory.
    if changes.is_empty() {
        changes = diff.changes;
    }
    Ok(Report { comment: diff.comment, changes })
}

fn verify(actions: &[Action], inventory: &Inventory) -> Result<()> {
    for action in actions {
        let Action::Package(PackageAction::Install { packages, .. }) = action else { continue };
        let mut names = packages.iter().map(|package| &package.name);
        if let Some(name) =
            names.find(|it| inventory.installed(it).is_none() && !inventory.provides(it))
        {
            return Err(Failure::new(format!(
                "the transaction did not install a package named {name}"
            )));
        }
    }
    Ok(())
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
