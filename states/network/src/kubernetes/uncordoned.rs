use std::sync::Arc;

use saltmarsh_model::{Report, arguments};
use saltmarsh_network_modules::{RemoteActor, RemoteObserver, ServerResult};

use super::{Access, Name, Node, Reason, cordon_change, wish};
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
        /// Uncordons only a node that was cordoned for this reason, and so not one that an admin
        /// has cordoned by hand.
        reason: Option<Reason>,
        access: Access,
    }
}

impl Uncordoned {
    fn unchanged(&self, node: &Node) -> RemoteDiff {
        let cordon = node.planned.as_ref().unwrap_or(&node.cordon);
        match (cordon.is_set, &cordon.reason) {
            (false, _) => node.unchanged("not cordoned"),
            (true, Some(other)) => node.unchanged(&format!("left cordoned, for `{other}`")),
            (true, None) => node.unchanged("left cordoned, as its cordon has no reason"),
        }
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
        match node.may_need(&wish(false, &self.reason)) {
            true => self.react(node),
            false => Ok(self.unchanged(node)),
        }
    }

    fn react(&self, node: &Node) -> ServerResult<RemoteDiff> {
        let wish = wish(false, &self.reason);
        if node.cordon.is_set && !node.may_need(&wish) {
            return Ok(self.unchanged(node));
        }
        let comment = format!("uncordon {}", node.name);
        Ok(RemoteDiff::change(comment, cordon_change(false), vec![node.set(wish)]))
    }

    async fn apply(
        &self,
        node: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let diff = if node.cordon.is_set { diff } else { self.unchanged(&node) };
        perform(diff, node.server(), actor).await
    }
}
