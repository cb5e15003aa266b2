//! Which of a node's pods a drain evicts, by kubectl's rules.

use std::fmt;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use saltmarsh_model::{Failure, arguments};

use super::{ApiSession, cannot};
use crate::Result;

const MIRROR: &str = "kubernetes.io/config.mirror";

arguments! {
    pub struct DrainRules {
        /// Leaves the pods of DaemonSets running. Without it, such a pod is a reason to refuse.
        ignore_daemonsets: bool = false,
        /// Also evicts pods with an emptyDir volume, whose data is lost.
        delete_emptydir_data: bool = false,
        /// Also evicts pods that no controller will replace.
        force: bool = false,
        /// Drains only the pods with these labels, such as `app=web,tier!=cache`.
        pod_selector: Option<String>,
        /// Disregards a pod whose deletion is overdue by more than this.
        skip_wait_for_delete_timeout: Option<Duration>,
    }
}

/// One pod, and never a later one of the same name.
#[derive(Clone, Debug)]
pub struct Evictee {
    pub(super) pod: Pod,
}

enum Verdict {
    Evict,
    Leave,
    Refuse(&'static str),
}

impl Evictee {
    pub(super) fn name(&self) -> &str {
        self.pod.metadata.name.as_deref().unwrap_or_default()
    }

    pub(super) fn namespace(&self) -> &str {
        self.pod.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub(super) fn controller(&self) -> Option<&OwnerReference> {
        self.pod.owner_references().iter().find(|owner| owner.controller == Some(true))
    }

    pub(super) fn has_finished(&self) -> bool {
        let phase = self.pod.status.as_ref().and_then(|status| status.phase.as_deref());
        matches!(phase, Some("Succeeded" | "Failed"))
    }

    /// It is the same for a pod and for its replacements.
    pub fn lineage(&self) -> String {
        self.controller().map_or_else(|| self.to_string(), |owner| owner.uid.clone())
    }

    /// Whether the scheduler may put a pod like it on a cordoned node.
    pub fn tolerates_cordon(&self) -> bool {
        let mut all = self.pod.spec.iter().flat_map(|spec| spec.tolerations.iter().flatten());
        all.any(|toleration| {
            let [key, operator, value, effect] =
                [&toleration.key, &toleration.operator, &toleration.value, &toleration.effect]
                    .map(|field| field.as_deref().unwrap_or_default());
            matches!(effect, "" | "NoSchedule")
                && matches!(key, "" | "node.kubernetes.io/unschedulable")
                && (operator == "Exists" || value.is_empty())
        })
    }

    fn is_overdue_by(&self, limit: Duration) -> bool {
        let due = self.pod.metadata.deletion_timestamp.as_ref();
        due.is_some_and(|due| SystemTime::from(due.0).elapsed().is_ok_and(|late| late > limit))
    }

    fn has_empty_dir(&self) -> bool {
        let mut volumes = self.pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        volumes.any(|volume| volume.empty_dir.is_some())
    }
}

/// An add-on may have a kind of the same name, which is a controller like any other.
fn is_daemon_set(owner: &OwnerReference) -> bool {
    owner.kind == "DaemonSet" && owner.api_version.starts_with("apps/")
}

impl DrainRules {
    fn disregards(&self, pod: &Evictee) -> bool {
        let timeout = self.skip_wait_for_delete_timeout.filter(|limit| !limit.is_zero());
        timeout.is_some_and(|limit| pod.is_overdue_by(limit))
    }
}

impl fmt::Display for Evictee {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace(), self.name())
    }
}

impl<R> ApiSession<R> {
    /// Fails, naming each of them, if there are pods that `rules` neither evict nor leave.
    pub async fn evictees(&self, node: &str, rules: &DrainRules) -> Result<Vec<Evictee>> {
        let mut on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
        on_node.label_selector = rules.pod_selector.clone();
        let pods = Api::<Pod>::all(self.client.clone()).list(&on_node).await;
        let (mut evictees, mut refusals) = (Vec::new(), String::new());
        for pod in pods.map_err(cannot("list the node's pods"))? {
            let pod = Evictee { pod };
            match self.judge(&pod, rules).await? {
                Verdict::Evict => evictees.push(pod),
                Verdict::Leave => {}
                Verdict::Refuse(reason) => refusals += &format!("\npod {pod} {reason}"),
            }
        }
        match refusals.is_empty() {
            true => Ok(evictees),
            false => Err(Failure::new(format!("refusing to drain {node}:{refusals}"))),
        }
    }

    /// Whether a pod that is stopping has by now taken so long that `rules` disregard it.
    pub async fn is_given_up(&self, evictee: &Evictee, rules: &DrainRules) -> bool {
        rules.skip_wait_for_delete_timeout.is_some()
            && (self.pods(evictee.namespace()).get(evictee.name()).await)
                .is_ok_and(|pod| rules.disregards(&Evictee { pod }))
    }

    async fn judge(&self, pod: &Evictee, rules: &DrainRules) -> Result<Verdict> {
        if rules.disregards(pod) {
            return Ok(Verdict::Leave);
        }
        let running = !pod.has_finished();
        if let Some(owner) = pod.controller().filter(|it| running && is_daemon_set(it)) {
            let sets = Api::<DaemonSet>::namespaced(self.client.clone(), pod.namespace());
            match sets.get_opt(&owner.name).await.map_err(cannot("read a DaemonSet"))? {
                Some(_) if rules.ignore_daemonsets => return Ok(Verdict::Leave),
                Some(_) => {
                    let reason = "belongs to a DaemonSet; `ignore_daemonsets: true` leaves it";
                    return Ok(Verdict::Refuse(reason));
                }
                None if rules.force => {}
                None => {
                    return Ok(Verdict::Refuse("has lost its DaemonSet; `force: true` evicts it"));
                }
            }
        }
        Ok(if pod.pod.annotations().contains_key(MIRROR) {
            Verdict::Leave
        } else if running && pod.has_empty_dir() && !rules.delete_emptydir_data {
            Verdict::Refuse(
                "has an emptyDir volume; `delete_emptydir_data: true` gives its data up",
            )
        } else if running && pod.controller().is_none() && !rules.force {
            Verdict::Refuse("has no controller to replace it; `force: true` evicts it")
        } else {
            Verdict::Evict
        })
    }
}
