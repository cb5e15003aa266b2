//! What a state function is: observe, diff, apply.
//!
//! A dry run is the first two, so no function knows whether it is in one. Timeouts, retries,
//! guards and requisites belong to the engine.

use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Map, Report};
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
    /// The service that it will ask about, so that one query can serve a whole run.
    const SERVICE: fn(&Map) -> Option<String> = |_| None;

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

    /// Runs on the controller: the paths besides `name` that a state with `clean` must leave if it
    /// requires this one.
    fn manages(&self, _controller: &dyn Controller) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn observe(&self, supplied: &Self::Supplied, host: &Observer<'_>) -> Result<Self::Observed>;

    /// The contents that it is to write, for a plan in which `observe` or `diff` cannot succeed
    /// yet, as when a package is still to bring the file's folder.
    fn intent(&self, _supplied: &Self::Supplied, _host: &Observer<'_>) -> Result<Map> {
        Ok(Map::new())
    }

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
pub type Diff = saltmarsh_model::Diff<Action>;
