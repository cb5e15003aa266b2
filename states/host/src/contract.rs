//! What a state function is: observe, diff, apply.
//!
//! A dry run is the first two, so no function knows whether it is in one. Timeouts, retries,
//! guards and requisites belong to the engine.

use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Map, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Controller;

/// Implemented by a function's struct of arguments.
pub trait State: Arguments + Send + Sync + 'static {
    /// Such as `file.managed`.
    const NAME: &'static str;
    /// Whether it reacts to `watch` and `listen`. For other functions `watch` is `require`.
    const REACTS: bool = false;
    /// Whether applying it takes the host down, so that the controller must reconnect.
    const REBOOTS: bool = false;

    /// What only the controller has: sources, rendered templates, pillar values. Often `()`.
    type Supplied: Serialize + DeserializeOwned + Default + Send + Sync;
    type Observed;

    /// Checks what the argument types cannot, such as two arguments that exclude each other.
    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        Ok(())
    }

    /// Runs on the controller.
    fn supply(&self, _controller: &dyn Controller) -> Result<Self::Supplied> {
        Ok(Self::Supplied::default())
    }

    fn observe(&self, supplied: &Self::Supplied, host: &Observer<'_>) -> Result<Self::Observed>;

    /// Pure: it neither looks nor acts.
    fn diff(&self, observed: Self::Observed) -> Result<Diff>;

    /// Salt's `mod_watch`. It stands in for `diff` when a watched state has changed, so it
    /// includes whatever `diff` would do.
    fn react(&self, observed: Self::Observed) -> Result<Diff> {
        self.diff(observed)
    }

    /// Called in every real run, even with no actions. Override it to read a command's result or
    /// to wait; never to make a change that the diff does not list.
    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        diff.perform(host)
    }
}

/// The difference between a host and a state, and the actions that remove it.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// Worded to be true before and after: "update /etc/motd", "nginx is running".
    pub comment: String,
    /// For people, and Salt's `changes`. A unified diff goes under `diff`, and a before and
    /// after as `{old, new}`.
    pub changes: Map,
    pub actions: Vec<Action>,
    /// Something is removed or stopped, so the plan makes it stand out.
    pub destructive: bool,
    /// The outcome cannot be known yet, as with a wait that is not over.
    pub undecided: bool,
}

impl Diff {
    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self { comment: comment.into(), ..Self::default() }
    }

    pub fn change(comment: impl Into<String>, changes: Map, actions: Vec<Action>) -> Self {
        Self { changes, actions, ..Self::unchanged(comment) }
    }

    #[must_use]
    pub fn destructive(self) -> Self {
        Self { destructive: true, ..self }
    }

    /// This and then `other`. The comment is of whichever has something to do.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (_, true) => {}
            (true, false) => self.comment = other.comment,
            (false, false) => self.comment = format!("{}; {}", self.comment, other.comment),
        }
        for (key, change) in other.changes {
            let both = match (self.changes.get(&key), &change) {
                (Some(Value::String(first)), Value::String(second)) => {
                    format!("{first}{second}").into()
                }
                _ => change,
            };
            self.changes.set(key, both);
        }
        self.actions.extend(other.actions);
        self.destructive |= other.destructive;
        self.undecided |= other.undecided;
        self
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.actions.is_empty()
    }

    pub fn perform(self, host: &Actor<'_>) -> Result<Report> {
        self.actions.iter().try_for_each(|action| host.perform(action))?;
        Ok(Report { comment: self.comment, changes: self.changes })
    }
}

/// What a successful apply did. It counts as a change if `changes` is not empty.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub comment: String,
    pub changes: Map,
}
