//! What a state function in the controller is: observe, diff, apply, as on a host.
//!
//! A dry run is the first two, once. A real run goes through all three, and again for as long as
//! the function's [`Retry`] allows if a server is not ready.

use std::sync::Arc;

use saltmarsh_model::Report;
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_network_modules::{RemoteAction, RemoteActor, RemoteObserver, Server, ServerResult};

use crate::Retry;

pub type RemoteDiff = saltmarsh_model::Diff<RemoteAction>;

/// Implemented by a function's struct of arguments.
pub trait RemoteState: Arguments + Send + Sync + 'static {
    /// Such as `etcd.running`.
    const NAME: &'static str;
    /// Whether it reacts to `watch` and `listen`. For other functions `watch` is `require`.
    const REACTS: bool = false;

    type Observed: Send + Sync;

    /// Checks what the argument types cannot, such as two arguments that exclude each other.
    fn validate(&self) -> Result<(), ArgumentError> {
        Ok(())
    }

    /// How to go on after `ServerError::NotYet`. Without one, that is a failure.
    fn retry(&self) -> Option<Retry> {
        None
    }

    fn observe(
        &self,
        host: &Arc<dyn RemoteObserver>,
    ) -> impl Future<Output = ServerResult<Self::Observed>> + Send;

    /// Pure: it neither looks nor acts.
    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff>;

    /// It stands in for `diff` when a watched state has changed.
    fn react(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        self.diff(observed)
    }

    /// Called in every real run, even with no actions. Override it to name the server that the
    /// actions are for, to generate contents or to wait. Under a plan, the actor refuses an
    /// action that the diff does not list.
    fn apply(
        &self,
        _observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> impl Future<Output = ServerResult<Report>> + Send {
        perform(diff, Server::None, actor)
    }
}

/// Marks `diff` as undecided if `cause` may yet change what it rests on.
pub fn unless_preceded(mut diff: RemoteDiff, cause: Option<&str>) -> RemoteDiff {
    if let Some(cause) = cause {
        diff.comment += &format!("; known after {cause}");
        diff.undecided = true;
    }
    diff
}

pub async fn perform(
    diff: RemoteDiff,
    server: Server,
    actor: &RemoteActor,
) -> ServerResult<Report> {
    actor.perform_all(&diff.actions, &server).await?;
    Ok(diff.into())
}
