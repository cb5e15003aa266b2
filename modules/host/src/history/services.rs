//! Whether a service runs, and whether it starts at boot.

use serde_json::Value;

use super::kinds::{Impact, Kind, Way};
use super::log::Reaction;
use crate::services::{Operation, ServiceAction};
use crate::{Action, Observer, Result};

pub struct Activity;
pub struct Enablement;

pub fn impact(
    ServiceAction { name, operation, .. }: &ServiceAction,
    host: &Observer<'_>,
) -> Result<Impact> {
    let of = |kind: &dyn Kind| Impact {
        subjects: vec![(kind.subject(name), None)],
        ..Impact::default()
    };
    let again = |reaction| Impact { reaction: Some(reaction), ..Impact::default() };
    Ok(match operation {
        Operation::Enable
        | Operation::Disable
        | Operation::Mask { .. }
        | Operation::Unmask { .. } => of(&Enablement),
        Operation::Start | Operation::Stop => of(&Activity),
        _ if !is_running(name, host)? => of(&Activity),
        // If it dies of this, it must not be started before its old configuration is back.
        Operation::Restart => again(Reaction::Restart(name.clone())),
        Operation::Reload | Operation::ReloadOrRestart => again(Reaction::Reload(name.clone())),
    })
}

pub fn action(name: &str, operation: Operation) -> Action {
    Action::Service(ServiceAction { name: name.into(), operation, no_block: false })
}

fn is_running(name: &str, host: &Observer<'_>) -> Result<bool> {
    Ok(host.service(name)?.is_running())
}

fn add(way: &mut Way, name: &str, operation: Operation) {
    way.actions.push(action(name, operation));
    way.changes.push((format!("service {name}"), operation.verb().into()));
}

impl Kind for Activity {
    fn name(&self) -> &'static str {
        "activity of"
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        is_running(name, host).map(Value::Bool)
    }

    fn restore(
        &self,
        name: &str,
        was: &Value,
        _: &Value,
        way: &mut Way,
        _: &Observer<'_>,
    ) -> Result<()> {
        add(way, name, if was == true { Operation::Start } else { Operation::Stop });
        Ok(())
    }
}

impl Kind for Enablement {
    fn name(&self) -> &'static str {
        "enablement of"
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

    fn restore(
        &self,
        name: &str,
        was: &Value,
        now: &Value,
        way: &mut Way,
        _: &Observer<'_>,
    ) -> Result<()> {
        let mask =
            |word: &Value| word.as_str()?.strip_prefix("masked").map(|rest| !rest.is_empty());
        mask(now).into_iter().for_each(|runtime| add(way, name, Operation::Unmask { runtime }));
        match mask(was) {
            Some(runtime) => add(way, name, Operation::Mask { runtime }),
            None if was == "enabled" => add(way, name, Operation::Enable),
            None if now == "enabled" => add(way, name, Operation::Disable),
            None => {}
        }
        Ok(())
    }
}
