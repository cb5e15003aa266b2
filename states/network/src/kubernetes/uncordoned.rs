use std::sync::Arc;

use saltmarsh_model::{Report, arguments};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, ServerResult};

use super::{Access, Name, Node, cordon_change};
use crate::contract::perform;
use crate::{RemoteDiff, RemoteState};

arguments! {
    /// Lets new pods onto a node.
    ///
    /// If a state of another host cordons or drains the node in the same run, `watch` that state.
    /// A plan then shows the uncordon too, although the node is not cordoned yet.
    ///
    /// ```yaml
    /// worker-1:
    ///   kubernetes.uncordoned: []
    /// ```
    pub struct Uncordoned {
        /// The node.
        name: Name,
        access: Access,
    }
}

impl RemoteState for Uncordoned {
    const NAME: &'static str = "kubernetes.uncordoned";
    const REACTS: bool = true;
    type Observed = Node;

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        Ok(self.access.observe(&self.name, host).await?)
    }

    fn diff(&self, node: &Self::Observed) -> ServerResult<RemoteDiff> {
        if node.is_surely(false) { Ok(node.unchanged("not cordoned")) } else { self.react(node) }
    }

    fn react(&self, node: &Node) -> ServerResult<RemoteDiff> {
        let comment = format!("uncordon {}", node.name);
        Ok(RemoteDiff::change(comment, cordon_change(false), vec![node.set_cordoned(false)]))
    }

    async fn apply(
        &self,
        node: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        perform(
            if node.is_cordoned { diff } else { node.unchanged("not cordoned") },
            node.server(),
            actor,
        )
        .await
    }
}
