//! Which `pkg` states may share a transaction, and what each of them reports of it.

use saltmarsh_host_modules::packages::{Inventory, Joint, PackageAction, Share};
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::program::Task;
use saltmarsh_model::{Map, Value};

use super::request::Pattern;
use super::{differences, mention, unreachable_during, verify};
use crate::changes::old_and_new;

const FUNCTIONS: [&str; 4] = ["pkg.installed", "pkg.latest", "pkg.removed", "pkg.purged"];
/// They say which packages a state wants. All others say how the manager is to work.
const SELECTING: [&str; 4] = ["name", "pkgs", "version", "allow_updates"];

pub fn go_together(first: &Task, other: &Task) -> bool {
    let is_within = |task: &Task, other: &Task| {
        let is_selecting = |name: &Value| name.as_str().is_some_and(|it| SELECTING.contains(&it));
        let mut arguments = task.arguments.iter();
        arguments
            .all(|(name, value)| is_selecting(name) || other.arguments.get(name) == Some(value))
    };
    FUNCTIONS.contains(&first.function.as_str())
        && first.function == other.function
        && first.arguments.field("sources").is_none()
        && is_within(first, other)
        && is_within(other, first)
}

/// The packages that a state names.
pub fn names(task: &Task) -> Vec<String> {
    let pkgs = task.arguments.field("pkgs").filter(|it| !it.is_null());
    let given = pkgs.or(task.arguments.field("name")).map(Vec::<Pattern>::from_argument);
    given.into_iter().flatten().flatten().map(|it| it.0.name).collect()
}

/// What came of one share.
pub struct Account {
    pub comment: String,
    pub changes: Map,
    pub is_complete: bool,
}

/// One for each share. `before` is the listing from before the transaction.
pub fn accounts(joint: &Joint, before: &Inventory, host: &Observer<'_>) -> Result<Vec<Account>> {
    let after = host.package_listing()?;
    let mut unclaimed = differences(before, &after);
    let account = |share: &Share| {
        let (names, actions) = (share.names(), [Action::Package(share.action.clone())]);
        let is_unfinished = |name: &String| after.get(name).is_some_and(|it| it.is_unfinished());
        let comment =
            format!("{}, in one transaction for {} states", share.words(), joint.shares.len());
        let mut changes: Map =
            names.iter().filter_map(|it| Some((it, unclaimed.take(it)?))).collect();
        let mut is_complete = verify(&actions, host).is_ok() && !names.iter().any(is_unfinished);
        if let PackageAction::Remove { purge: true, .. } = share.action {
            is_complete &= names.iter().all(|name| after.get(name).is_none());
            let was_remnant = |name: &&String| before.get(name).is_some_and(|it| it.removed);
            for name in names.iter().filter(was_remnant).filter(|it| after.get(it).is_none()) {
                changes.set(name, old_and_new("configuration files", ""));
            }
        }
        Account {
            comment: mention(comment, &unreachable_during(&actions, host)),
            changes,
            is_complete,
        }
    };
    let mut accounts = Vec::from_iter(joint.shares.iter().map(account));
    if let Some(first) = accounts.first_mut() {
        first.changes.extend(unclaimed);
    }
    Ok(accounts)
}
