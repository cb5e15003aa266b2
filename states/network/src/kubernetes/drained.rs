use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use saltmarsh_model::{Report, arguments};
use saltmarsh_network_modules::kubernetes::{
    ApiSession, DrainRules, Evictee, KubernetesAction, Progress, Removal, no_node,
};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Reply, Result, ServerResult,
};
use tokio::time::{Instant, sleep};

use super::{Access, Name, Node, POLL, Reason, cordon_change, wish};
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
        /// Why it is cordoned, for `kubernetes.uncordoned`. A node that is cordoned already keeps
        /// the reason that it has.
        reason: Option<Reason>,
        /// Lets a node that does not exist count as drained.
        missing_ok: bool = false,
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

/// What a drain has done so far.
#[derive(Default)]
struct Tally {
    evicted: Vec<String>,
    /// For each round, the lineages of its pods.
    rounds: Vec<HashSet<String>>,
    /// About pods that are, or may be, on the node in the end.
    remarks: BTreeSet<String>,
}

impl Tally {
    fn begin_round(&mut self, pods: &[Evictee]) {
        self.rounds.push(pods.iter().map(Evictee::lineage).collect());
        self.remarks.extend(pods.iter().filter_map(may_return));
    }

    /// Whether `pod` stays, since to evict it would only bring another like it.
    fn spares(&mut self, pod: &Evictee) -> bool {
        let lineage = pod.lineage();
        // One return may be a pod that was scheduled just before the cordon.
        let cause = match self.rounds.iter().filter(|round| round.contains(&lineage)).count() {
            0 => return false,
            _ if pod.tolerates_cordon() => "it tolerates the cordon",
            1 => return false,
            _ => "its controller puts it there despite the cordon",
        };
        self.remarks.insert(format!("pod {pod} has come back and stays, as {cause}"));
        true
    }
}

fn may_return(pod: &Evictee) -> Option<String> {
    (pod.tolerates_cordon())
        .then(|| format!("pod {pod} tolerates the cordon, so its replacement may run on this node"))
}

impl Drained {
    async fn evictees(&self, cluster: &ApiSession, tally: &mut Tally) -> Result<Vec<Evictee>> {
        let mut evictees = cluster.evictees(&self.name.0, &self.rules).await?;
        evictees.retain(|pod| !tally.spares(pod));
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
        Tally { evicted, remarks, .. }: &mut Tally,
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
                        Progress::Stopping
                            if node.session.is_given_up(&one.pod, &self.rules).await =>
                        {
                            remarks.insert(format!(
                                "pod {} has not stopped, and is disregarded",
                                one.pod
                            ));
                            continue;
                        }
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
    /// `None` if there is no such node.
    type Observed = Option<Observed>;

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        host.report_waiting(format!("checking whether {} can be drained", self.name.0));
        let Some(node) = self.access.find(&self.name, host).await? else {
            return if self.missing_ok { Ok(None) } else { Err(no_node(&self.name.0).into()) };
        };
        let evictees = self.evictees(&node.session, &mut Tally::default()).await?;
        Ok(Some(Observed { evictees, node }))
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let Some(Observed { node, evictees }) = observed else {
            return Ok(RemoteDiff::unchanged(format!("there is no node {} to drain", self.name.0)));
        };
        let mut diff = RemoteDiff::unchanged(format!("drain {}", node.name));
        let wish = wish(true, &self.reason);
        if node.may_need(&wish) {
            diff.comment += ", of any pod that has reached it by then";
            diff.changes = cordon_change(true);
            diff.actions = vec![node.set(wish), self.eviction(None).if_needed()];
        } else if evictees.is_empty() {
            return Ok(node.unchanged("drained"));
        }
        if !evictees.is_empty() {
            diff.changes
                .set("evicted", evictees.iter().map(Evictee::to_string).collect::<Vec<_>>());
            diff.actions.extend(evictees.iter().map(|pod| self.eviction(Some(pod))));
            diff.destructive = true;
        }
        diff.comment.extend(evictees.iter().filter_map(may_return).map(|it| format!("\n{it}")));
        Ok(diff)
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let Some(Observed { node, mut evictees }) = observed.filter(|_| !diff.is_empty()) else {
            return Ok(diff.into());
        };
        let mut tally = Tally::default();
        actor.observer().report_waiting(format!("draining {}", node.name));
        if !node.cordon.is_set {
            actor.perform(&node.set(wish(true, &self.reason)), &node.server()).await?;
            for (key, change) in cordon_change(true) {
                actor.note_change(&key.to_string(), change);
            }
            // The scheduler was free to add a pod until just now.
            if evictees.is_empty() {
                evictees = self.evictees(&node.session, &mut tally).await?;
            }
        }
        // It lists again each time, since a pod may have been on its way to the node.
        while !evictees.is_empty() {
            tally.begin_round(&evictees);
            self.evict(&node, evictees, &mut tally, actor).await?;
            evictees = self.evictees(&node.session, &mut tally).await?;
        }
        let lines = [format!("drain {}", node.name)].into_iter().chain(tally.remarks);
        Ok(Report { comment: Vec::from_iter(lines).join("\n"), changes: actor.noted_changes() })
    }
}
