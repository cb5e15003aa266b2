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
    /// Gives a node a taint, and leaves its other taints alone.
    ///
    /// One with the same key and effect gets the new value.
    ///
    /// ```yaml
    /// worker-1:
    ///   kubernetes.tainted:
    ///     - key: dedicated
    ///     - value: database
    ///     - effect: NoSchedule
    /// ```
    pub struct Tainted {
        /// The node.
        name: Name,
        /// The taint's key.
        key: String,
        /// What it does to pods that do not tolerate it.
        effect: TaintEffect,
        /// Its value, if it has one.
        value: Option<String>,
        access: Access,
    }
}

impl RemoteState for Tainted {
    const NAME: &'static str = "kubernetes.tainted";
    type Observed = Taints;

    fn validate(&self) -> Result<(), ArgumentError> {
        check_key(&self.key)
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let (node, key, value) = (self.name.0.clone(), self.key.clone(), self.value.clone());
        let edit = TaintEdit { node, key, effect: Some(self.effect), value, wanted: true };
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
