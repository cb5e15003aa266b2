//! Describes actions for a plan and for the action log: what each does, and what it replaces.

use std::path::Path;

use saltmarsh_model::Digest;
use saltmarsh_model::promise::{ALSO_REMOVE, Effect, FILE, OVERWRITE};

use crate::accounts::AccountAction;
use crate::archive::{Extraction, MemberKind};
use crate::files::{FileAction, Kind, LastLink, StagedCommand};
use crate::packages::{Consequence, PackageAction};
use crate::{Action, Assignment, Observer, Result};

impl Observer<'_> {
    pub fn effects(&self, actions: &[Action]) -> Vec<Effect> {
        actions.iter().flat_map(|action| self.effects_of(action)).collect()
    }

    /// The same, with what is replaced also where a plan does not hold the action to that.
    pub(crate) fn effects_to_log(&self, action: &Action) -> Vec<Effect> {
        let mut effects = self.effects_of(action);
        for effect in effects.iter_mut().filter(|effect| effect.before.is_none()) {
            let name = effect.subject.split_once(' ').map_or("", |(_, name)| name);
            effect.before = self.standing(action, name).ok().flatten().map(Digest::of);
        }
        effects
    }

    fn effects_of(&self, action: &Action) -> Vec<Effect> {
        match action {
            Action::File(FileAction::MakeFolder { path, .. }) if self.leads_to_own_folder(path) => {
                Vec::new()
            }
            Action::File(file) => {
                let keeps_contents =
                    matches!(file, FileAction::SetAccess { .. } | FileAction::SetTimes { .. });
                // An undo empties a folder first, file by file, and removes only an empty one.
                let is_emptied = crate::history::is_undoing(self.attempt)
                    && matches!(self.entry(file.path(), LastLink::Keep), Ok(Some(it)) if it.kind == Kind::Folder);
                let before = self.fingerprint(file.path(), !keeps_contents && !is_emptied).ok();
                vec![Effect { before, ..effect(action) }]
            }
            Action::Extract(extraction) => {
                std::iter::once(effect(action)).chain(self.overwritten_by(extraction)).collect()
            }
            Action::Package(transaction) => {
                let asked = one_package_at_a_time(transaction);
                let asked = asked.into_iter().map(|single| effect(&Action::Package(single)));
                asked.chain(self.side_effects(transaction)).collect()
            }
            // Its words were kept from an earlier run, and may hold an old secret.
            Action::Run(_) if crate::history::is_undoing(self.attempt) => {
                vec![Effect { subject: "command that was kept".into(), ..effect(action) }]
            }
            _ => vec![effect(action)],
        }
    }

    /// Taking the host's lock makes saltmarsh's own folder, so a plan cannot count on making it.
    fn leads_to_own_folder(&self, path: &Path) -> bool {
        let own = self.state_folder().and_then(|own| self.resolve(&own, LastLink::Follow));
        own.is_ok_and(|own| own.starts_with(path))
    }

    /// Contents count only where they would be lost, so that a busy log can still get a new owner.
    fn fingerprint(&self, path: &Path, with_contents: bool) -> Result<Digest> {
        Ok(match self.entry(path, LastLink::Keep)?.map(|entry| entry.kind) {
            None => Effect::nothing(),
            Some(Kind::File) if with_contents => self.contents_of(path)?.blob().digest,
            Some(Kind::Folder) if with_contents => {
                let names: Vec<_> =
                    self.walk(path, None)?.into_iter().map(|(path, _)| path).collect();
                Digest::of(format!("{names:?}"))
            }
            kind => Digest::of(format!("{kind:?}")),
        })
    }

    fn overwritten_by(&self, extraction: &Extraction) -> impl Iterator<Item = Effect> {
        let files = extraction.members.iter().filter(|member| member.kind != MemberKind::Folder);
        let overwrite = files.map(|member| {
            let path = extraction.into.join(&member.path);
            let path = self.resolve(&path, LastLink::Keep).unwrap_or(path);
            let before = self.fingerprint(&path, true).ok();
            Effect { before, ..Effect::new(format!("{FILE}{}", path.display()), OVERWRITE, "") }
        });
        overwrite.filter(|effect| !effect.replaces_nothing())
    }

    /// What a transaction does to packages that it does not name.
    fn side_effects(&self, transaction: &PackageAction) -> Vec<Effect> {
        let describe = |Consequence { name, version }: &Consequence| match version {
            Some(version) => Effect::new(format!("package {name}"), "bring along", version),
            None => Effect::new(format!("package {name}"), ALSO_REMOVE, ""),
        };
        match self.package_consequences(transaction) {
            Ok(consequences) => consequences.iter().map(describe).collect(),
            // No plan announces this, so the transaction is not made blindly.
            Err(failure) => vec![Effect::new(format!("packages ({failure})"), "guess at", "")],
        }
    }

    /// How the package, service or account called `name` stands before `action`.
    fn standing(&self, action: &Action, name: &str) -> Result<Option<String>> {
        use AccountAction::{AddGroup, AddUser, RemoveGroup, SetGroupId, SetMembers};
        Ok(Some(match action {
            Action::Package(_) => format!("{:?}", self.packages()?.get(name)),
            Action::Service(_) => format!("{:?}", self.service(name)?),
            Action::Account(AddUser { .. } | AddGroup { .. }) => "None".into(),
            Action::Account(SetGroupId { .. } | SetMembers { .. } | RemoveGroup { .. }) => {
                format!("{:?}", self.group(name)?)
            }
            Action::Account(_) => format!("{:?}", (self.user(name)?, self.shadow(name)?)),
            _ => return Ok(None),
        }))
    }
}

/// Whether the effect is on something that later forecasts build on, unlike a command or a service.
pub fn is_shared(effect: &Effect) -> bool {
    !matches!(effect.subject.split(' ').next(), Some("command" | "function" | "service"))
}

fn effect(action: &Action) -> Effect {
    let (subject, verb) = action.describe();
    Effect { subject, verb: verb.into(), goal: goal(action), before: None }
}

/// An earlier transaction may bring some of the packages along, which leaves less to do.
fn one_package_at_a_time(transaction: &PackageAction) -> Vec<PackageAction> {
    match transaction.clone() {
        completion if completion.is_completion() => vec![completion],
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
    }
}

fn goal(action: &Action) -> Digest {
    let mut action = action.clone();
    if let Action::Run(command)
    | Action::Assign(Assignment { command, .. })
    | Action::Script(StagedCommand { command, .. }) = &mut action
    {
        // A plan can only guess the ids of a user it has yet to create. The name is in `env`.
        command.identity = None;
        command.skip_login();
    }
    // Only a path that is not UTF-8 fails to serialize, and its debug form is exact.
    postcard::to_stdvec(&action).map_or_else(|_| Digest::of(format!("{action:?}")), Digest::of)
}
