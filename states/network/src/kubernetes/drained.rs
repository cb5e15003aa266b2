use std::sync::Arc;

use saltmarsh_model::{Report, arguments};
use saltmarsh_network_modules::kubernetes::{
    ApiSession, DrainRules, Evictee, KubernetesAction, Progress, Removal,
};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Reply, Result, ServerResult,
};
use tokio::time::{Instant, sleep};

use super::{Access, Name, Node, POLL, cordon_change};
use crate::{RemoteDiff, RemoteState};

arguments! {
    /// Cordons a node, evicts its pods and waits until they are gone.
    ///
    /// It follows the rules of `kubectl drain` and respects disruption budgets. It refuses before
    /// it changes anything, also if the evicted pods could not be replaced.
    ///
    /// ```yaml
    /// worker-1:
    ///   kubernetes.drained:
    ///     - ignore_daemonsets: true
    ///     - timeout: 15m
    /// ```
    pub struct Drained {
        /// The node.
        name: Name,
        rules: DrainRules,
        removal: Removal,
        /// First checks that the API server would admit a replacement for each pod.
        check_replacements: bool = true,
        access: Access,
    }
}

pub struct Observed {
    node: Node,
    evictees: Vec<Evictee>,
}

/// A pod that is still on the node.
struct Lingering {
    pod: Evictee,
    next_try: Instant,
    /// Why it cannot be evicted, until it has been.
    objection: Option<String>,
}

impl Drained {
    async fn evictees(&self, cluster: &ApiSession) -> Result<Vec<Evictee>> {
        let evictees = cluster.evictees(&self.name.0, &self.rules).await?;
        if self.check_replacements {
            cluster.check_replacements(&evictees).await?;
        }
        Ok(evictees)
    }

    fn eviction(&self, pod: Option<&Evictee>) -> RemoteAction {
        let (node, removal) = (self.name.0.clone(), self.removal.clone());
        KubernetesAction::Evict { node, pod: pod.cloned().map(Box::new), removal }.into()
    }

    /// Takes the next step for `pod`, without waiting.
    async fn advance(
        &self,
        node: &Node,
        pod: &Evictee,
        actor: &RemoteActor,
    ) -> ServerResult<Progress> {
        if let Some(progress) = node.session.progress(pod, &self.removal).await? {
            return Ok(progress);
        }
        Ok(match actor.perform(&self.eviction(Some(pod)), &node.server()).await? {
            Reply::Eviction(progress) => progress,
            _ => Progress::Stopping,
        })
    }

    async fn evict(
        &self,
        node: &Node,
        pods: Vec<Evictee>,
        evicted: &mut Vec<String>,
        actor: &RemoteActor,
    ) -> ServerResult<()> {
        let start = |pod| Lingering { pod, next_try: Instant::now(), objection: None };
        let mut lingering: Vec<Lingering> = pods.into_iter().map(start).collect();
        loop {
            let mut left = Vec::new();
            for mut one in lingering {
                if one.next_try <= Instant::now() {
                    let progress = self.advance(node, &one.pod, actor).await?;
                    let name = one.pod.to_string();
                    if !matches!(progress, Progress::Held(..)) && !evicted.contains(&name) {
                        evicted.push(name);
                        actor.note_change("evicted", evicted.clone());
                    }
                    match progress {
                        Progress::Gone => continue,
                        Progress::Stopping => one.objection = None,
                        Progress::Held(pause, objection) => {
                            (one.next_try, one.objection) =
                                (Instant::now() + pause, Some(objection));
                        }
                    }
                }
                left.push(one);
            }
            lingering = left;
            if lingering.is_empty() {
                return Ok(());
            }
            actor.observer().report_waiting(self.waiting(&lingering));
            sleep(POLL).await;
        }
    }

    fn waiting(&self, lingering: &[Lingering]) -> String {
        let reason = |Lingering { pod, objection, .. }: &Lingering| match objection {
            Some(objection) => format!("pod {pod} cannot be evicted: {objection}"),
            None => format!("pod {pod} is still stopping"),
        };
        let reasons: Vec<String> = lingering.iter().map(reason).collect();
        format!("draining {}, which is cordoned: {}", self.name.0, reasons.join("; "))
    }
}

impl RemoteState for Drained {
    const NAME: &'static str = "kubernetes.drained";
    type Observed = Observed;

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        host.report_waiting(format!("checking whether {} can be drained", self.name.0));
        let node = self.access.observe(&self.name, host).await?;
        Ok(Observed { evictees: self.evictees(&node.session).await?, node })
    }

    fn diff(&self, Observed { node, evictees }: &Self::Observed) -> ServerResult<RemoteDiff> {
        let mut diff = RemoteDiff::unchanged(format!("drain {}", node.name));
        if !node.is_surely(true) {
            diff.comment += ", of any pod that has reached it by then";
            diff.changes = cordon_change(true);
            diff.actions = vec![node.set_cordoned(true), self.eviction(None).if_needed()];
        } else if evictees.is_empty() {
            return Ok(node.unchanged("drained"));
        }
        if !evictees.is_empty() {
            diff.changes
                .set("evicted", evictees.iter().map(Evictee::to_string).collect::<Vec<_>>());
            diff.actions.extend(evictees.iter().map(|pod| self.eviction(Some(pod))));
            diff.destructive = true;
        }
        Ok(diff)
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let Observed { node, mut evictees } = observed;
        if diff.is_empty() {
            return Ok(diff.into());
        }
        actor.observer().report_waiting(format!("draining {}", node.name));
        if !node.is_cordoned {
            actor.perform(&node.set_cordoned(true), &node.server()).await?;
            for (key, change) in cordon_change(true) {
                actor.note_change(&key.to_string(), change);
            }
            // The scheduler was free to add a pod until just now.
            if evictees.is_empty() {
                evictees = self.evictees(&node.session).await?;
            }
        }
        let mut evicted = Vec::new();
        // It lists again each time, since a pod that names the node gets onto it despite the cordon.
        while !evictees.is_empty() {
            self.evict(&node, evictees, &mut evicted, actor).await?;
            evictees = self.evictees(&node.session).await?;
        }
        Ok(Report { comment: format!("drain {}", node.name), changes: actor.noted_changes() })
    }
}
