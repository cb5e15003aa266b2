//! Notes what a state makes, by looking at the things that its actions touch, before and after.

use std::path::Path;

use saltmarsh_host_modules::accounts::AccountAction;
use saltmarsh_host_modules::files::{FileAction, LastLink};
use saltmarsh_host_modules::services::Operation;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::program::Task;
use saltmarsh_model::{Value, lossless};

use super::claims::job_identifier;
use super::ledger::Ledger;
use super::store::Entry;
use super::thing::{self, Thing};
use crate::cron;

/// What these leave is theirs, even if it had been edited.
const OVERWRITE: [&str; 6] = [
    "file.managed",
    "file.recurse",
    "file.symlink",
    "ssh_auth.present",
    "ssh_auth.manage",
    "cron.present",
];

/// A thing that a state is about to make or change.
pub struct Touched {
    thing: Thing,
    before: Option<String>,
    /// The state is about it. A backup, or a file that is only a means, is not noted.
    is_declared: bool,
    is_started: bool,
}

impl Ledger {
    pub fn before(
        &self,
        task: &Task,
        actions: &[Action],
        host: &Observer<'_>,
    ) -> Result<Vec<Touched>> {
        let mut touched = Vec::new();
        for (thing, is_declared) in self.things(task, actions, host)? {
            let is_declared = is_declared && self.highstate.is_some();
            let before = match &thing {
                _ if self.entry(&thing)?.is_some() => thing.look(host)?,
                _ if !is_declared => continue,
                // There is no need to read a file that is not ours.
                Thing::Path(path) if thing::kind(path, host)?.is_some() => continue,
                _ => thing.look(host)?,
            };
            let starts =
                |it: &Action| matches!(it, Action::Service(it) if it.operation == Operation::Start);
            touched.push(Touched {
                thing,
                before,
                is_declared,
                is_started: actions.iter().any(starts),
            });
        }
        Ok(touched)
    }

    /// Call it also if the state has failed, which it may have done half-way.
    pub fn after(
        &self,
        touched: Vec<Touched>,
        id: &str,
        task: &Task,
        host: &Observer<'_>,
    ) -> Result<()> {
        let mut changed = Vec::new();
        for Touched { thing, before, is_declared, is_started } in touched {
            let (Some(now), known) = (thing.look(host)?, self.entry(&thing)?) else { continue };
            match (before, known, &self.highstate) {
                (None, known, Some(highstate)) if is_declared => {
                    let known = known.filter(|it| it.pruned.is_none());
                    let mut projects = known.map(|it| it.projects).unwrap_or_default();
                    projects.insert(highstate.project.clone());
                    let (state, started) = (id.into(), is_started);
                    changed.push(Entry {
                        thing,
                        fingerprint: now,
                        state,
                        projects,
                        started,
                        earlier: None,
                        pruned: None,
                    });
                }
                (Some(before), Some(entry), _) if before != now => {
                    let is_ours =
                        entry.is_unedited(&before) || OVERWRITE.contains(&task.function.as_str());
                    let earlier = Some(entry.fingerprint.clone());
                    changed.extend(is_ours.then_some(Entry { fingerprint: now, earlier, ..entry }));
                }
                _ => {}
            }
        }
        self.update(changed, &[])
    }

    /// Each with whether the state is about it.
    fn things(
        &self,
        task: &Task,
        actions: &[Action],
        host: &Observer<'_>,
    ) -> Result<Vec<(Thing, bool)>> {
        let function = task.function.as_str();
        let text = |name| task.arguments.field(name).map(Value::to_string);
        let (name, user) =
            (text("name").unwrap_or_default(), text("user").unwrap_or_else(|| "root".into()));
        let makes_paths = function.starts_with("file.") && function != "file.rename"
            || function.starts_with("x509.");
        let ends = [LastLink::Keep, LastLink::Follow].into_iter().filter(|_| makes_paths);
        let ends = Vec::from_iter(ends.filter_map(|it| {
            host.locate(&lossless::text_to_path(&name), it).map(|it| it.path).ok()
        }));
        let is_named = |path: &Path| {
            ends.iter().any(|end| {
                end.starts_with(path) || function == "file.recurse" && path.starts_with(end)
            })
        };

        let mut things = Vec::new();
        for action in actions {
            match action {
                Action::File(FileAction::Write { path, contents, .. }) => {
                    things.push((Thing::Path(path.clone()), is_named(path)));
                    if ["ssh_auth.present", "ssh_auth.manage"].contains(&function) {
                        let key = |key| Thing::Key { user: user.clone(), file: path.clone(), key };
                        things.extend(
                            thing::keys_in(&host.read(contents)?)
                                .into_iter()
                                .map(|it| (key(it.key), true)),
                        );
                    }
                }
                Action::File(
                    FileAction::MakeFolder { path, .. } | FileAction::Link { path, .. },
                ) => {
                    things.push((Thing::Path(path.clone()), is_named(path)));
                }
                Action::Account(action) => {
                    things.extend(self.groups()?.into_iter().map(|group| (group, false)));
                    match action {
                        AccountAction::AddUser { name, .. }
                        | AccountAction::ChangeUser { name, .. } => {
                            things.push((Thing::User(name.clone()), function == "user.present"));
                        }
                        AccountAction::AddGroup { name, .. } => {
                            things.push((Thing::Group(name.clone()), function == "group.present"));
                        }
                        _ => {}
                    }
                }
                Action::Service(action) if action.operation == Operation::Enable => {
                    things.push((Thing::service(&action.name), function.starts_with("service.")));
                }
                Action::Assign(_) if function == "cron.present" => {
                    // A job with this command may be someone's own, which the state takes over.
                    let is_foreign = cron::jobs(&user, host)?.iter().any(|it| it.0 == name.trim())
                        && self.entry(&Thing::job(&user, name.trim()))?.is_none();
                    things.push((
                        Thing::job(&user, &job_identifier(&task.arguments, &name)),
                        !is_foreign,
                    ));
                }
                _ => {}
            }
        }
        things.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)));
        things.dedup_by(|a, b| a.0 == b.0);
        Ok(things)
    }
}
