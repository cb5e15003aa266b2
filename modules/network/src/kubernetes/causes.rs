//! Why a workload lacks pods, or has some that are not ready.

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::{ContainerStatus, Event, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ListParams;
use kube::core::Selector;
use kube::{Api, ResourceExt};

use super::ApiSession;

/// What a container waits for in the ordinary course of things.
const ORDINARY: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// What tells a workload's pods from the others in its namespace.
pub(super) struct Owner {
    pub uid: Option<String>,
    pub selector: LabelSelector,
    /// Whether it makes its pods through ReplicaSets.
    pub is_deployment: bool,
}

impl<R> ApiSession<R> {
    /// At most one for the missing pods and one for the unready. This only adds to a message, so
    /// what cannot be read, perhaps for lack of rights, is left out.
    pub(super) async fn causes(&self, namespace: &str, owner: &Owner, wanted: i32) -> Vec<String> {
        let Ok(selector) = Selector::try_from(owner.selector.clone()) else { return Vec::new() };
        let selected = ListParams::default().labels_from(&selector);
        let pods =
            self.pods(namespace).list(&selected).await.map(|it| it.items).unwrap_or_default();

        let mut makers = Vec::new();
        if owner.is_deployment {
            let sets = Api::<ReplicaSet>::namespaced(self.client.clone(), namespace);
            for set in sets.list(&selected).await.into_iter().flatten() {
                let is_own =
                    set.owner_references().iter().any(|it| Some(&it.uid) == owner.uid.as_ref());
                let made = set.status.as_ref().map_or(0, |status| status.replicas);
                if is_own && set.spec.as_ref().and_then(|spec| spec.replicas) > Some(made) {
                    makers.extend(set.uid());
                }
            }
        } else if usize::try_from(wanted).is_ok_and(|wanted| pods.len() < wanted) {
            makers.extend(owner.uid.clone());
        }

        let mut causes = Vec::new();
        for maker in makers {
            if causes.is_empty() {
                causes.extend(self.last_warning(namespace, &maker).await);
            }
        }
        let unready = Vec::from_iter(pods.iter().filter(|pod| is_unready(pod)));
        let stated = unready.iter().find_map(|pod| Some((*pod, stated_cause(pod)?)));
        let found = match (stated, unready.first()) {
            (None, Some(pod)) => {
                let warning = self.last_warning(namespace, &pod.uid().unwrap_or_default()).await;
                warning.map(|warning| (*pod, warning))
            }
            (stated, _) => stated,
        };
        causes.extend(found.map(|(pod, cause)| format!("pod {}: {cause}", pod.name_any())));
        causes
    }

    async fn last_warning(&self, namespace: &str, uid: &str) -> Option<String> {
        let about = ListParams::default().fields(&format!("type=Warning,involvedObject.uid={uid}"));
        let events = Api::<Event>::namespaced(self.client.clone(), namespace).list(&about).await;
        let time = |event: &Event| {
            let in_series = event.series.as_ref().and_then(|it| it.last_observed_time.as_ref());
            let fine = in_series.or(event.event_time.as_ref()).map(|time| time.0);
            fine.max(event.last_timestamp.as_ref().map(|time| time.0))
        };
        let last = events.ok()?.into_iter().max_by_key(time)?;
        Some(with_reason(last.reason.as_deref(), last.message.as_deref()))
    }
}

fn is_unready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none()
        && !conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

/// What the pod's own status says. Unlike an event, that is never out of date.
fn stated_cause(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let mut conditions = status.conditions.iter().flatten();
    if let Some(it) = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False") {
        return Some(with_reason(
            Some("FailedScheduling"),
            it.message.as_deref().or(it.reason.as_deref()),
        ));
    }
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses);
    containers.flatten().find_map(container_cause)
}

fn container_cause(container: &ContainerStatus) -> Option<String> {
    let (name, state) = (&container.name, container.state.as_ref()?);
    let waiting = state.waiting.as_ref();
    let waiting =
        waiting.filter(|it| it.reason.as_deref().is_some_and(|it| !ORDINARY.contains(&it)));
    let last = container.last_state.as_ref().and_then(|it| it.terminated.as_ref());
    let exit = state.terminated.as_ref().filter(|it| it.exit_code != 0).or(waiting.and(last));
    let exit = exit.map(|exit| {
        let how = with_reason(exit.reason.as_deref(), exit.message.as_deref());
        format!("container {name} exited with {} ({how})", exit.exit_code)
    });
    match (waiting, exit) {
        // Its message tells only the length of the pause, which keeps changing.
        (Some(it), Some(exit)) if it.reason.as_deref() == Some("CrashLoopBackOff") => {
            Some(format!("CrashLoopBackOff: {exit}"))
        }
        (Some(it), _) => Some(with_reason(it.reason.as_deref(), it.message.as_deref())),
        (None, exit) => exit,
    }
}

fn with_reason(reason: Option<&str>, message: Option<&str>) -> String {
    Vec::from_iter(reason.into_iter().chain(message).map(str::trim)).join(": ")
}
