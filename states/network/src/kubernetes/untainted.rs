use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Report, arguments};
use saltmarsh_network_modules::kubernetes::{TaintEdit, TaintEffect};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, ServerResult};

use super::taints::{Taints, check_key};
use super::{Access, Name};
use crate::contract::perform;
use crate::{RemoteDiff, RemoteState};

arguments! {
    /// Takes a taint off a node, and leaves its other taints alone.
    ///
    /// ```yaml
    /// worker-1:
    ///   kubernetes.untainted:
    ///     - key: dedicated
    /// ```
    pub struct Untainted {
        /// The node.
        name: Name,
        /// The taint's key.
        key: String,
        /// Removes only the taint with this effect.
        effect: Option<TaintEffect>,
        /// Removes the taint only if it has this value.
        value: Option<String>,
        access: Access,
    }
}

impl RemoteState for Untainted {
    const NAME: &'static str = "kubernetes.untainted";
    type Observed = Taints;

    fn validate(&self) -> Result<(), ArgumentError> {
        check_key(&self.key)
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let (node, key, value) = (self.name.0.clone(), self.key.clone(), self.value.clone());
        let edit = TaintEdit { node, key, effect: self.effect, value, wanted: false };
        Ok(Taints::observe(edit, &self.access, host).await?)
    }

    fn diff(&self, taints: &Self::Observed) -> ServerResult<RemoteDiff> {
        Ok(taints.diff())
    }

    async fn apply(
        &self,
        taints: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        perform(diff, taints.server(), actor).await
    }
}
