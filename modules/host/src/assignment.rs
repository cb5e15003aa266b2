//! Settings that only a command can change, such as a crontab or a kernel parameter.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::Serialize;

use crate::cache::lock;
use crate::host::Foresight;
use crate::process::Command;
use crate::{Action, Observer, Result};

type Setting = Arc<dyn Any + Send + Sync>;

/// A command that leaves `subject` with a known value, so that a dry run can carry it forward.
#[derive(Clone, Debug, Serialize)]
pub struct Assignment {
    /// Such as "crontab root". [`Observer::setting`] asks by the same words.
    pub subject: String,
    pub command: Command,
    #[serde(skip)]
    value: Setting,
    #[serde(skip)]
    foresight: Foresight,
}

impl Action {
    /// For a command that changes nothing but the setting.
    pub fn assign(subject: String, value: impl Any + Send + Sync, command: Command) -> Self {
        let (value, foresight) = (Arc::new(value), Foresight::Complete);
        Self::Assign(Assignment { subject, command, value, foresight })
    }

    /// For a command that also makes files appear or go.
    pub fn assign_with_effects(
        subject: String,
        value: impl Any + Send + Sync,
        command: Command,
    ) -> Self {
        let (value, foresight) = (Arc::new(value), Foresight::Partial);
        Self::Assign(Assignment { subject, command, value, foresight })
    }
}

/// The values that a dry run has planned.
#[derive(Default)]
pub(crate) struct Settings(Mutex<HashMap<String, Setting>>);

impl Settings {
    pub fn forecast(&self, assignment: &Assignment) -> Foresight {
        lock(&self.0).insert(assignment.subject.clone(), Arc::clone(&assignment.value));
        assignment.foresight
    }
}

impl Observer<'_> {
    /// The value that is planned for `subject`, or else what `read` finds on the host.
    pub fn setting<T: Any + Clone>(
        &self,
        subject: &str,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let planned = lock(&self.host.settings.0).get(subject).cloned();
        planned.and_then(|value| value.downcast_ref().cloned()).map_or_else(read, Ok)
    }
}
