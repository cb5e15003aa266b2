//! Whether a service runs, and whether it starts at boot.

use serde_json::Value;

use super::kinds::{Back, Impact, Kind, Way};
use super::log::{Reaction, Snapshot};
use super::run::Run;
use crate::services::{Operation, ServiceAction, Unit};
use crate::{Action, Actor, Observer, Result};

pub struct Activity;
pub struct Enablement;

pub fn impact(
    ServiceAction { name, operation, .. }: &ServiceAction,
    host: &Observer<'_>,
) -> Result<Impact> {
    let again = |reaction| Impact { reaction: Some(reaction), ..Impact::default() };
    let name = short(name);
    Ok(match operation {
        Operation::Enable
        | Operation::Disable
        | Operation::Mask { .. }
        | Operation::Unmask { .. } => Impact::on(&Enablement, [name]),
        Operation::Start | Operation::Stop => Impact::on(&Activity, [name]),
        _ if !is_up(&host.service(name)?) => Impact::on(&Activity, [name]),
        // If it dies of this, it must not be started before its old configuration is back.
        Operation::Restart => again(Reaction::Restart(name.into())),
        Operation::Reload | Operation::ReloadOrRestart => again(Reaction::Reload(name.into())),
    })
}

/// One name for a unit, however its states spell it.
fn short(name: &str) -> &str {
    name.strip_suffix(".service").filter(|it| !it.contains('.')).unwrap_or(name)
}

pub fn action(name: &str, operation: Operation) -> Action {
    Action::Service(ServiceAction { name: name.into(), operation, no_block: false })
}

/// One that keeps crashing and starting again must be stopped too.
fn is_up(unit: &Unit) -> bool {
    unit.is_running() || unit.activity == "activating"
}

/// Whether to repeat a restart or a reload, in an undo of `run` back to the step `first`. It
/// would start a service that the undo has stopped, and fail for one that it has removed.
pub fn is_wanted(name: &str, run: &Run, first: usize, host: &Observer<'_>) -> Result<bool> {
    let unit = host.service(name)?;
    let mut changes = run.changes.get(&Activity.subject(name)).into_iter().flatten();
    let was_down = changes
        .find(|it| it.step >= first)
        .is_some_and(|it| it.was == Snapshot::Value(false.into()));
    let is_gone = !unit.exists || unit.is_masked(false) || unit.is_masked(true);
    Ok(!is_gone && (is_up(&unit) || !was_down))
}

/// systemd would go on using a unit's file that an undo has removed or replaced.
pub fn load_restored_units(actions: &[Action], actor: &Actor<'_>) -> Result<()> {
    let changes_unit = |action: &Action| matches!(action, Action::File(it) if crate::services::is_among_units(it.path()));
    if actions.iter().any(changes_unit) { actor.load_units() } else { Ok(()) }
}

/// What needs the unit's file waits for the step's files.
fn add(way: &mut Way, name: &str, operation: Operation) {
    let waits = matches!(operation, Operation::Start | Operation::Enable | Operation::Mask { .. });
    if waits { &mut way.later } else { &mut way.actions }.push(action(name, operation));
    way.changes.push((format!("service {name}"), operation.verb().into()));
}

/// The step's files, or a package that a dry run has planned, may yet bring it.
fn is_lost(name: &str, way: &mut Way, host: &Observer<'_>) -> Result<bool> {
    let is_lost = !host.service(name)?.exists
        && way.files.is_empty()
        && host.host.packages.last_installer().is_none();
    way.left
        .extend(is_lost.then(|| format!("service {name} cannot be restored, as its unit is gone")));
    Ok(is_lost)
}

impl Kind for Activity {
    fn name(&self) -> &'static str {
        "service activity"
    }

    fn describe(&self, name: &str) -> String {
        format!("service {name}")
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        Ok(is_up(&host.service(name)?).into())
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        for Back { name, was, .. } in all {
            if was != true {
                add(way, name, Operation::Stop);
            } else if !is_lost(name, way, host)? {
                add(way, name, Operation::Start);
            }
        }
        Ok(())
    }

    fn drifts(&self) -> bool {
        false
    }
}

impl Kind for Enablement {
    fn name(&self) -> &'static str {
        "service enablement"
    }

    fn describe(&self, name: &str) -> String {
        format!("whether service {name} starts at boot")
    }

    /// A unit that is gone counts as disabled, as an undo may have removed its file.
    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        let unit = host.service(name)?;
        let word = match () {
            () if unit.is_masked(false) => "masked",
            () if unit.is_masked(true) => "masked-runtime",
            () if unit.is_enabled() == Some(true) && !unit.is_enabled_until_boot() => "enabled",
            () => "disabled",
        };
        Ok(word.into())
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        let mask =
            |word: &Value| word.as_str()?.strip_prefix("masked").map(|rest| !rest.is_empty());
        for Back { name, was, now } in all {
            match mask(now) {
                Some(runtime) => add(way, name, Operation::Unmask { runtime }),
                None if now == "enabled" && mask(was).is_none() => {
                    add(way, name, Operation::Disable)
                }
                None => {}
            }
            match mask(was) {
                Some(runtime) => add(way, name, Operation::Mask { runtime }),
                None if was == "enabled" && !is_lost(name, way, host)? => {
                    add(way, name, Operation::Enable)
                }
                None => {}
            }
        }
        Ok(())
    }

    fn drifts(&self) -> bool {
        false
    }
}
