//! `service.*`

pub mod dead;
pub mod disabled;
pub mod enabled;
pub mod masked;
pub mod running;
pub mod unmasked;

use std::time::{Duration, SystemTime};

use saltmarsh_host_modules::services::{Operation, ServiceAction, Unit, is_unit_name};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Failure, FailureKind, Map, Value};

use crate::changes::old_and_new;
use crate::{Diff, Report};

#[derive(Clone, Debug)]
pub struct UnitName(pub String);

impl FromArgument for UnitName {
    fn kind() -> String {
        "unit name".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let name = Some(String::from_argument(value)?).filter(|name| is_unit_name(name));
        name.map(Self).ok_or_else(|| expected("the name of a systemd unit", value))
    }
}

impl UnitName {
    fn among(arguments: &Map) -> Option<String> {
        arguments.field("name").map(ToString::to_string)
    }

    fn observe(&self, host: &Observer<'_>) -> Result<Operations> {
        Ok(Operations::new(&self.0, host.service(&self.0)?))
    }

    /// Performs the diff, waits for `delay`, and fails unless the unit is then `as_wanted`.
    fn settle(
        &self,
        diff: Diff,
        delay: Option<Duration>,
        as_wanted: impl Fn(&Unit) -> bool,
        host: &Actor<'_>,
    ) -> Result<Report> {
        if diff.actions.is_empty() {
            return diff.perform(host);
        }
        // Older lines of its log could blame a mistake that has since been mended.
        let start = SystemTime::now();
        let settled = diff.perform(host).and_then(|report| {
            delay.map_or(Ok(()), |delay| host.observer.attempt.sleep(delay))?;
            let unit = host.observer.service(&self.0)?;
            if as_wanted(&unit) {
                return Ok(report);
            }
            let Unit { activity, result, .. } = unit;
            Err(Failure::new(format!("{} is {activity} afterwards (result: {result})", self.0)))
        });
        settled.map_err(|mut failure| {
            let log = (failure.kind != FailureKind::Stopped)
                .then(|| host.observer.service_log_since(&self.0, start));
            failure.message.extend(log.flatten().map(|log| format!("\n{log}")));
            failure
        })
    }
}

/// A unit, and what is to be done to it.
pub struct Operations {
    name: String,
    /// As the steps so far would leave it.
    unit: Unit,
    /// The active units that can start it. Only `service.dead` looks for them.
    pub triggers: Vec<String>,
    steps: Vec<Operation>,
    changes: Map,
}

impl Operations {
    pub fn new(name: &str, unit: Unit) -> Self {
        Self {
            name: name.to_owned(),
            unit,
            triggers: Vec::new(),
            steps: Vec::new(),
            changes: Map::new(),
        }
    }

    fn must_exist(&self) -> Result<()> {
        let missing = || Failure::missing(format!("there is no service `{}`", self.name));
        self.unit.exists.then_some(()).ok_or_else(missing)
    }

    fn must_be_unmasked(&self) -> Result<()> {
        for (runtime, argument) in [(false, "unmask"), (true, "unmask_runtime")] {
            if self.unit.is_masked(runtime) {
                let name = &self.name;
                return Err(Failure::new(format!(
                    "{name} is masked; `{argument}: true` lifts that"
                )));
            }
        }
        Ok(())
    }

    fn push(&mut self, operation: Operation) {
        let new = operation.applied_to(self.unit.clone());
        let old = std::mem::replace(&mut self.unit, new.clone());
        match operation {
            Operation::Start | Operation::Stop => {
                self.changes.set(&self.name, old_and_new(old.activity, new.activity));
            }
            Operation::Restart => self.changes.set(&self.name, "restarted"),
            Operation::Reload | Operation::ReloadOrRestart => {
                self.changes.set(&self.name, "reloaded")
            }
            _ => self.changes.set("boot", old_and_new(old.enablement, new.enablement)),
        }
        self.steps.push(operation);
    }

    fn unmask(&mut self, runtime: bool) {
        if self.unit.is_masked(runtime) {
            self.push(Operation::Unmask { runtime });
        }
    }

    fn enable(&mut self, wanted: Option<bool>) -> Result<()> {
        match (wanted, self.unit.is_enabled()) {
            (Some(true), Some(false)) => {
                self.must_be_unmasked()?;
                self.push(Operation::Enable);
            }
            (Some(true), _) if self.unit.is_enabled_until_boot() => self.push(Operation::Enable),
            (Some(false), Some(true)) => self.push(Operation::Disable),
            _ => {}
        }
        Ok(())
    }

    /// `met` says what the unit is if there is nothing to do.
    fn finish(self, met: &str, no_block: bool) -> Diff {
        let Self { name, steps, changes, .. } = self;
        if steps.is_empty() {
            return Diff::unchanged(format!("{name} is {met}"));
        }
        let verbs: Vec<&str> = steps.iter().map(|operation| operation.verb()).collect();
        let destructive =
            steps.iter().any(|it| matches!(it, Operation::Stop | Operation::Mask { .. }));
        let action =
            |operation| Action::Service(ServiceAction { name: name.clone(), operation, no_block });
        let comment = format!("{} {name}", verbs.join(" and "));
        Diff {
            destructive,
            ..Diff::change(comment, changes, steps.into_iter().map(action).collect())
        }
    }
}
