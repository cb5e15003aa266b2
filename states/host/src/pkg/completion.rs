//! Completes a transaction that a timeout, a kill or a power cut has interrupted.

use saltmarsh_host_modules::packages::PackageAction;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::Map;

use super::standing;
use crate::Diff;
use crate::changes::old_and_new;

/// What completing it changes, if there is such a transaction.
#[derive(Default)]
pub struct Completion(Option<Map>);

impl Completion {
    /// `replaces` says whether the state removes or replaces that version of an unfinished
    /// package. Its script may be what hangs, so it is then not run again.
    pub fn observe(replaces: impl Fn(&str, &str) -> bool, host: &Observer<'_>) -> Result<Self> {
        if !host.packages_are_interrupted()? {
            return Ok(Self(None));
        }
        let mut changes = Map::new();
        for (name, package) in host.packages()?.0.iter().filter(|(_, it)| it.is_unfinished()) {
            if replaces(name, &package.version) {
                return Ok(Self(None));
            }
            changes.set(name, old_and_new(standing(Some(package)), &package.version));
        }
        if changes.is_empty() {
            changes.set("dpkg", old_and_new("interrupted", "completed"));
        }
        Ok(Self(Some(changes)))
    }

    pub fn is_due(&self) -> bool {
        self.0.is_some()
    }

    pub fn before(self, mut diff: Diff) -> Diff {
        let Some(mut changes) = self.0 else { return diff };
        diff.actions.insert(0, Action::Package(PackageAction::completion()));
        changes.extend(diff.changes);
        let comment = format!("complete the interrupted run of dpkg; {}", diff.comment);
        Diff { comment, changes, ..diff }
    }
}
