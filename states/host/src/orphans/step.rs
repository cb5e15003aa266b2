//! The step that stands for one orphan: it lists, removes or forgets it.

use std::path::Path;

use saltmarsh_host_modules::accounts::User;
use saltmarsh_host_modules::files::{FileAction, LastLink};
use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::program::Task;
use saltmarsh_model::wire::orphans::{FORGOTTEN, PRUNED};
use saltmarsh_model::{Failure, Map, Value, lossless};

use super::ledger::Ledger;
use super::store::Entry;
use super::thing::{self, FOLDER, Thing};
use crate::function::garbled;
use crate::sources::Sources;
use crate::{Diff, Loaded, Report, cron, loader};

const NOT_ANY_MORE: &str = "it is gone, or declared after all";

pub struct Step<'a> {
    ledger: &'a Ledger,
    thing: Thing,
    forgets: bool,
}

impl Ledger {
    /// `None` for any task but one that removes or forgets an orphan.
    pub fn step(&self, task: &Task) -> Option<Step<'_>> {
        let forgets = task.function == FORGOTTEN;
        (forgets || task.function == PRUNED).then_some(())?;
        Some(Step { ledger: self, thing: thing_of(task)?, forgets })
    }

    /// The comment of a step that only lists its orphan. It cannot fail, so that it changes no
    /// exit code.
    pub fn describe(&self, task: &Task, host: &Observer<'_>) -> String {
        let Some(entry) = thing_of(task).and_then(|it| self.entry(&it).ok()?) else {
            return NOT_ANY_MORE.into();
        };
        let now = entry.thing.look(host).ok().flatten();
        let is_edited = now.is_some_and(|now| !entry.is_unedited(&now));
        format!("made by {}{}", entry.state, if is_edited { ", and edited since" } else { "" })
    }
}

fn thing_of(task: &Task) -> Option<Thing> {
    serde_json::from_str(task.arguments.field("name")?.as_str()?).ok()
}

impl Loaded for Step<'_> {
    /// The states before it may have changed what a claim leads to, so it asks again.
    fn plan(&self, host: &Observer<'_>) -> Result<Diff> {
        let thing = &self.thing;
        let Some(entry) = self.ledger.entry(thing)?.filter(|it| self.ledger.is_orphan(it, host))
        else {
            return Ok(Diff::unchanged(NOT_ANY_MORE));
        };
        if self.forgets {
            let changes = Map::new().with("forgotten", thing.to_string());
            return Ok(Diff::change(format!("stop listing {thing}"), changes, Vec::new()));
        }
        let Some(now) = thing.look(host)? else { return Ok(Diff::unchanged(NOT_ANY_MORE)) };
        if let Some(reason) = self.reason_to_keep(&entry, &now, host)? {
            return Ok(Diff::unchanged(format!("kept, as {reason}")));
        }
        let verb = match thing {
            Thing::Service(_) if entry.started => "stop and disable",
            Thing::Service(_) => "disable",
            _ => "remove",
        };
        // A crontab's diff would show a command whose secrets no state names any more.
        let changes = Map::new().with("removed", thing.to_string());
        let comment = format!("{verb} {thing}, made by {}", entry.state);
        Ok(Diff::change(comment, changes, removal(&entry, host)?.actions).destructive())
    }

    fn plan_reaction(&self, host: &Observer<'_>) -> Result<Diff> {
        self.plan(host)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        let Some(entry) = self.ledger.entry(&self.thing)?.filter(|_| !diff.is_empty()) else {
            return Ok(diff.into());
        };
        let report = diff.perform(host)?;
        if self.forgets {
            return self.ledger.update(Vec::new(), &[entry.thing]).map(|()| report);
        } else if self.thing.look(&host.observer)?.is_some() {
            return Err(Failure::new(format!("{} is still there", self.thing)));
        }
        // If the disk refuses, a later highstate drops the entry of what is gone.
        let _ = self.ledger.update(vec![Entry { pruned: self.ledger.run.clone(), ..entry }], &[]);
        Ok(report)
    }
}

impl Step<'_> {
    fn reason_to_keep(
        &self,
        entry: &Entry,
        now: &str,
        host: &Observer<'_>,
    ) -> Result<Option<String>> {
        Ok(match &self.thing {
            _ if !entry.is_unedited(now) => Some("it has been edited since".into()),
            thing if self.ledger.is_needed(thing) => Some("a state still names it".into()),
            Thing::Path(path) if now == FOLDER => {
                let is_home = |it: &User| {
                    host.locate(&it.home, LastLink::Follow)
                        .map(|it| it.path)
                        .is_ok_and(|it| it == *path)
                };
                match users(host)?.into_iter().find(is_home) {
                    Some(user) => Some(format!("it is the home of {}", user.name)),
                    None => {
                        (!host.walk(path, Some(1))?.is_empty()).then(|| "it is not empty".into())
                    }
                }
            }
            Thing::Group(name) => {
                let gid = host.known_group(name)?.gid;
                let user = users(host)?.into_iter().find(|user| user.gid == gid);
                user.map(|user| format!("it is the main group of {}", user.name))
            }
            _ => None,
        })
    }
}

/// The local ones, without those that a dry run has removed.
fn users(host: &Observer<'_>) -> Result<Vec<User>> {
    let passwd = lossless::decode(&host.read_file(Path::new("/etc/passwd"))?.unwrap_or_default());
    let names = passwd.lines().filter_map(|line| Some(line.split_once(':')?.0));
    names
        .filter(|it| !it.starts_with(['+', '-', '#']))
        .filter_map(|name| host.user(name).transpose())
        .collect()
}

/// As the state that an admin would write for it.
fn removal(entry: &Entry, host: &Observer<'_>) -> Result<Diff> {
    let named = |name: &str| Map::new().with("name", name);
    let mut supplied = Vec::new();
    let (function, arguments) = match &entry.thing {
        Thing::Path(path) => {
            let remove = FileAction::Remove { path: path.clone() };
            return Ok(Diff::change("", Map::new(), vec![remove.into()]));
        }
        Thing::Service(name) if entry.started => {
            ("service.dead", named(name).with("enable", false))
        }
        Thing::Service(name) => ("service.disabled", named(name)),
        Thing::Job { user, digest } => {
            let job =
                cron::jobs(user, host)?.into_iter().find(|it| thing::digest(&it.0) == *digest);
            let identifier = job.ok_or_else(|| Failure::new(NOT_ANY_MORE))?.0;
            ("cron.absent", named(&identifier).with("user", user))
        }
        Thing::Key { user, file, key } => {
            supplied = postcard::to_stdvec(&Sources::default()).map_err(garbled)?;
            // Its user may be gone, and have left the file behind.
            let user = Value::from(if host.user(user)?.is_some() { user } else { "root" });
            let config = lossless::path_to_text(file).replace('%', "%%");
            ("ssh_auth.absent", named(key).with("user", user).with("config", config))
        }
        Thing::User(name) => ("user.absent", named(name)),
        Thing::Group(name) => ("group.absent", named(name)),
    };
    (loader(function).load)(&arguments, &supplied)?.plan(host)
}
