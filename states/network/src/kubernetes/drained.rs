use std::sync::Arc;

use saltmarsh_model::{Map, arguments};
use saltmarsh_network_modules::kubernetes::{Cluster, DrainRules, Evictee, Progress, Removal};
use saltmarsh_network_modules::{Hands, Result, Vantage};
use tokio::time::{Instant, sleep};

use super::{Access, Name, POLL, cordon_change};
use crate::{Diff, Report, State};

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
    cluster: Cluster,
    cordoned: bool,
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
    async fn evictees(&self, cluster: &Cluster) -> Result<Vec<Evictee>> {
        let evictees = cluster.evictees(&self.name.0, &self.rules).await?;
        if self.check_replacements {
            cluster.check_replacements(&evictees).await?;
        }
        Ok(evictees)
    }

    /// Lists again after each round, since a pod that names the node gets onto it despite the cordon.
    async fn empty(
        &self,
        observed: Observed,
        evicted: &mut Vec<String>,
        host: &dyn Hands,
    ) -> Result<()> {
        let Observed { cluster, mut evictees, .. } = observed;
        while !evictees.is_empty() {
            self.evict(&cluster, evictees, evicted, host).await?;
            evictees = self.evictees(&cluster).await?;
        }
        Ok(())
    }

    async fn evict(
        &self,
        cluster: &Cluster,
        pods: Vec<Evictee>,
        evicted: &mut Vec<String>,
        host: &dyn Hands,
    ) -> Result<()> {
        let start = |pod| Lingering { pod, next_try: Instant::now(), objection: None };
        let mut lingering: Vec<Lingering> = pods.into_iter().map(start).collect();
        loop {
            let mut left = Vec::new();
            for mut one in lingering {
                if one.next_try <= Instant::now() {
                    let progress = cluster.remove(&one.pod, &self.removal).await?;
                    let name = one.pod.to_string();
                    if !matches!(progress, Progress::Held(..)) && !evicted.contains(&name) {
                        evicted.push(name);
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
            host.report_waiting(self.waiting(&lingering));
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

/// The pods share one key, as those of a plan may have been replaced by the time it is applied.
fn changes(was_cordoned: bool, evicted: Vec<String>) -> Map {
    let cordon = if was_cordoned { Map::new() } else { cordon_change(true) };
    if evicted.is_empty() { cordon } else { cordon.with("evicted", evicted) }
}

impl State for Drained {
    const NAME: &'static str = "kubernetes.drained";
    type Observed = Observed;

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<Observed> {
        host.report_waiting(format!("checking whether {} can be drained", self.name.0));
        let (cluster, cordoned) = self.access.open_at(&self.name, host).await?;
        Ok(Observed { evictees: self.evictees(&cluster).await?, cluster, cordoned })
    }

    fn diff(&self, observed: &Observed, _: bool) -> Result<Diff> {
        let Observed { cordoned, evictees, .. } = observed;
        if *cordoned && evictees.is_empty() {
            return Ok(Diff::unchanged(format!("{} is drained", self.name.0)));
        }
        let changes = changes(*cordoned, evictees.iter().map(Evictee::to_string).collect());
        let diff = Diff::change(format!("drain {}", self.name.0), changes);
        Ok(Diff { destructive: !evictees.is_empty(), ..diff })
    }

    async fn apply(
        &self,
        mut observed: Observed,
        diff: Diff,
        host: Arc<dyn Hands>,
    ) -> Result<Report> {
        let was_cordoned = observed.cordoned;
        host.report_waiting(format!("draining {}", self.name.0));
        if !was_cordoned {
            observed.cluster.set_cordoned(&self.name.0, true).await?;
        }
        let mut evicted = Vec::new();
        let emptied = async {
            // The scheduler was free to add a pod until just now.
            if !was_cordoned && observed.evictees.is_empty() {
                observed.evictees = self.evictees(&observed.cluster).await?;
            }
            self.empty(observed, &mut evicted, &*host).await
        };
        let (result, changes) = (emptied.await, changes(was_cordoned, evicted));
        match result {
            Ok(()) => Ok(Report { comment: diff.comment, changes }),
            Err(failure) => Err(failure.with_changes(changes)),
        }
    }
}
