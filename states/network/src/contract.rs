//! What a state function in the controller is: observe, diff, apply, as on a host.

use std::sync::Arc;

use saltmarsh_model::Map;
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_network_modules::{Hands, Result, Vantage};

/// Implemented by a function's struct of arguments.
pub trait State: Arguments + Send + Sync + 'static {
    /// Such as `etcd.running`.
    const NAME: &'static str;
    /// Whether it reacts to `watch` and `listen`. For other functions `watch` is `require`.
    const REACTS: bool = false;

    type Observed: Send + Sync;

    /// Checks what the argument types cannot, such as two arguments that exclude each other.
    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        Ok(())
    }

    /// Must not change anything, on the host or on a server.
    fn observe(
        &self,
        host: Arc<dyn Vantage>,
    ) -> impl Future<Output = Result<Self::Observed>> + Send;

    /// Pure. `watched_change` says that a watched state has changed.
    fn diff(&self, observed: &Self::Observed, watched_change: bool) -> Result<Diff>;

    /// Called in every real run, even if the diff is empty. It makes no change that the diff
    /// does not list.
    fn apply(
        &self,
        observed: Self::Observed,
        diff: Diff,
        host: Arc<dyn Hands>,
    ) -> impl Future<Output = Result<Report>> + Send;
}

#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// Worded to be true before and after: "add h4 as a learner".
    pub comment: String,
    /// Each key names one change, as a saved plan announces it.
    pub changes: Map,
    /// Something is removed or stopped, so the plan makes it stand out.
    pub destructive: bool,
    /// The outcome cannot be known yet, as with a wait that is not over.
    pub undecided: bool,
}

impl Diff {
    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self { comment: comment.into(), ..Self::default() }
    }

    pub fn change(comment: impl Into<String>, changes: Map) -> Self {
        Self { changes, ..Self::unchanged(comment) }
    }

    pub fn undecided(comment: impl Into<String>) -> Self {
        Self { undecided: true, ..Self::unchanged(comment) }
    }
}

/// What a successful apply did. It counts as a change if `changes` is not empty.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub comment: String,
    pub changes: Map,
}

impl From<Diff> for Report {
    fn from(diff: Diff) -> Self {
        Self { comment: diff.comment, changes: diff.changes }
    }
}
