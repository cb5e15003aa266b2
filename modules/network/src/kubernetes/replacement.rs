//! Whether the pods that a drain evicts can come back. Eviction itself works even when they cannot.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::api::{ObjectMeta, PostParams};
use kube::core::Status;
use saltmarsh_model::Failure;

use super::{ApiSession, Evictee, explain};
use crate::Result;

impl<R> ApiSession<R> {
    /// Has the API server admit, without storing it, one pod for each controller.
    pub async fn check_replacements(&self, evictees: &[Evictee]) -> Result<()> {
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        let mut controllers = HashSet::new();
        for evictee in evictees.iter().filter(|evictee| !evictee.has_finished()) {
            if !evictee.controller().is_some_and(|owner| controllers.insert(&owner.uid)) {
                continue;
            }
            match self.pods(evictee.namespace()).create(&dry_run, &successor(&evictee.pod)).await {
                Ok(_) => {}
                Err(kube::Error::Api(status)) if is_harmless(&status) => {}
                Err(error) => return Err(refusal(evictee, &explain(&error))),
            }
        }
        Ok(())
    }
}

/// The pod without what the scheduler and the API server have added to it.
fn successor(pod: &Pod) -> Pod {
    let old = pod.metadata.clone();
    let metadata = ObjectMeta {
        generate_name: old.generate_name.or(old.name),
        namespace: old.namespace,
        labels: old.labels,
        annotations: old.annotations,
        owner_references: old.owner_references,
        ..ObjectMeta::default()
    };
    let spec = pod.spec.clone().map(|spec| PodSpec {
        node_name: None,
        ephemeral_containers: None,
        priority: None,
        preemption_policy: None,
        overhead: None,
        ..spec
    });
    Pod { metadata, spec, status: None }
}

/// Refusals that the real replacement will not meet, or that mean none is wanted.
fn is_harmless(status: &Status) -> bool {
    let denied_by_policy = status.message.contains(" denied ");
    // The evicted pod gives its share of the quota back.
    let over_quota = status.message.contains("exceeded quota");
    // A webhook can spoil a copy by adding its sidecar a second time.
    let spoilt = status.is_invalid();
    !denied_by_policy && (over_quota || spoilt || super::eviction::namespace_is_ending(status))
}

fn refusal(evictee: &Evictee, cause: &str) -> Failure {
    let advice = match cause.contains("legacy Common Name") {
        true => {
            "the webhook's certificate has no subject alternative name (SAN); issue one that has"
        }
        false => "`check_replacements: false` drains without this check",
    };
    Failure::new(format!(
        "refusing to evict: a replacement for pod {evictee} cannot be created: {cause}\n{advice}"
    ))
}
