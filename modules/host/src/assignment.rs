//! Settings that only a command can change, such as a crontab or a kernel parameter.

use std::any::Any;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use serde::Serialize;

use crate::cache::lock;
use crate::history::Changed;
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
    #[serde(skip)]
    pub(crate) verb: &'static str,
    /// Without it, the assignment cannot be undone.
    #[serde(skip)]
    pub(crate) changed: Option<Changed>,
}

impl Action {
    /// For a command that changes nothing but the setting.
    pub fn assign(subject: String, value: impl Any + Send + Sync, command: Command) -> Self {
        let (value, foresight) = (Arc::new(value), Foresight::Complete);
        Self::Assign(Assignment { subject, command, value, foresight, verb: "set", changed: None })
    }

    /// For a command that also makes files appear or go.
    pub fn assign_with_effects(
        subject: String,
        value: impl Any + Send + Sync,
        command: Command,
    ) -> Self {
        let (value, foresight) = (Arc::new(value), Foresight::Partial);
        Self::Assign(Assignment { subject, command, value, foresight, verb: "set", changed: None })
    }

    /// Tells the history what an assignment changes, so that it can be undone.
    #[doc(hidden)]
    #[must_use]
    pub fn changing(self, changed: Changed) -> Self {
        match self {
            Self::Assign(it) => Self::Assign(Assignment { changed: Some(changed), ..it }),
            other => other,
        }
    }

    /// Marks an assignment that takes its subject away, so that no latitude of a plan allows it.
    #[must_use]
    pub fn removing(self) -> Self {
        match self {
            Self::Assign(assignment) => Self::Assign(Assignment { verb: "remove", ..assignment }),
            other => other,
        }
    }
}

/// The values that a dry run has planned, each with the ID of the state that sets it.
#[derive(Default)]
pub(crate) struct Settings(Mutex<IndexMap<String, (Setting, String)>>);

impl Settings {
    pub fn forecast(&self, assignment: &Assignment, by: &str) -> Foresight {
        let planned = (Arc::clone(&assignment.value), by.to_owned());
        lock(&self.0).insert(assignment.subject.clone(), planned);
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
        planned.and_then(|(value, _)| value.downcast_ref().cloned()).map_or_else(read, Ok)
    }

    /// Gives this state a caveat if a dry run has planned a setting whose subject `counts`, and
    /// says whether it has.
    pub fn depends_on_planned(&self, counts: impl Fn(&str) -> bool) -> bool {
        let planned = lock(&self.host.settings.0);
        let earlier = planned.iter().rfind(|(subject, _)| counts(subject));
        self.attempt.note_doubt(earlier.map(|(_, (_, by))| by.clone()));
        earlier.is_some()
    }
}
