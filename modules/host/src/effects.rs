//! Describes actions for a plan: what each would do, and to what.

use saltmarsh_model::Digest;
use saltmarsh_model::promise::Effect;

use crate::Assignment;
use crate::files::{FileAction, Kind, LastLink, StagedCommand};
use crate::packages::PackageAction;
use crate::process::Command;
use crate::{Action, Observer, Result};

impl Observer<'_> {
    pub fn effects(&self, actions: &[Action]) -> Vec<Effect> {
        let effect = |action: Action| {
            let (subject, verb) = action.describe();
            let before = if let Action::File(action) = &action {
                self.replaced_by(action).ok()
            } else {
                None
            };
            Effect { subject, verb: verb.into(), goal: goal(action), before }
        };
        actions.iter().flat_map(one_package_at_a_time).map(effect).collect()
    }

    /// Contents count only where they would be lost, so that a busy log can still get a new owner.
    fn replaced_by(&self, action: &FileAction) -> Result<Digest> {
        let path = action.path();
        let keeps_contents =
            matches!(action, FileAction::SetAccess { .. } | FileAction::SetTimes { .. });
        Ok(match self.entry(path, LastLink::Keep)?.map(|entry| entry.kind) {
            Some(Kind::File) if !keeps_contents => self.contents_of(path)?.blob().digest,
            Some(Kind::Folder) if !keeps_contents => {
                let names: Vec<_> =
                    self.walk(path, None)?.into_iter().map(|(path, _)| path).collect();
                Digest::of(format!("{names:?}"))
            }
            kind => Digest::of(format!("{kind:?}")),
        })
    }
}

/// An earlier transaction may bring some of the packages along, which leaves less to do.
fn one_package_at_a_time(action: &Action) -> Vec<Action> {
    let Action::Package(transaction) = action else { return vec![action.clone()] };
    let singles: Vec<PackageAction> = match transaction.clone() {
        PackageAction::Install { packages, options } => packages
            .into_iter()
            .map(|package| PackageAction::Install {
                packages: vec![package],
                options: options.clone(),
            })
            .collect(),
        PackageAction::Remove { names, purge } => names
            .into_iter()
            .map(|name| PackageAction::Remove { names: vec![name], purge })
            .collect(),
        PackageAction::Refresh => vec![PackageAction::Refresh],
        PackageAction::Hold { names, held } => {
            names.into_iter().map(|name| PackageAction::Hold { names: vec![name], held }).collect()
        }
    };
    singles.into_iter().map(Action::Package).collect()
}

fn goal(mut action: Action) -> Digest {
    // A plan can only guess the ids of a user it has yet to create. The name is in `env`.
    if let Action::Run(Command { identity, .. })
    | Action::Assign(Assignment { command: Command { identity, .. }, .. })
    | Action::Script(StagedCommand { command: Command { identity, .. }, .. }) = &mut action
    {
        *identity = None;
    }
    // Only a path that is not UTF-8 fails to serialize, and its debug form is exact.
    postcard::to_stdvec(&action).map_or_else(|_| Digest::of(format!("{action:?}")), Digest::of)
}
