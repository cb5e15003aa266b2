use std::sync::Arc;

use saltmarsh_model::{Report, arguments};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, ServerResult};

use super::{Access, Name, Node, Reason, cordon_change, wish};
use crate::contract::perform;
use crate::{RemoteDiff, RemoteState};

arguments! {
    /// Keeps new pods off a node. Those that run there stay.
    ///
    /// ```yaml
    /// worker-1:
    ///   kubernetes.cordoned: []
    /// ```
    pub struct Cordoned {
        /// The node.
        name: Name,
        /// Why it is cordoned, for `kubernetes.uncordoned`. A node that is cordoned already keeps
        /// the reason that it has.
        reason: Option<Reason>,
        access: Access,
    }
}

impl RemoteState for Cordoned {
    const NAME: &'static str = "kubernetes.cordoned";
    type Observed = Node;

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        Ok(self.access.observe(&self.name, host).await?)
    }

    fn diff(&self, node: &Self::Observed) -> ServerResult<RemoteDiff> {
        let wish = wish(true, &self.reason);
        if !node.may_need(&wish) {
            return Ok(node.unchanged("cordoned"));
        }
        let comment = format!("cordon {}", node.name);
        Ok(RemoteDiff::change(comment, cordon_change(true), vec![node.set(wish)]))
    }

    async fn apply(
        &self,
        node: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        perform(diff, node.server(), actor).await
    }
}
