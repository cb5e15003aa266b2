//! Whether the API server, a node or a workload is ready.

use std::fmt;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, ResourceExt};
use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

use super::causes::Owner;
use super::{ApiSession, explain, is_name};

pub enum Subject<'a> {
    ApiServer,
    Node { name: &'a str, version: Option<&'a str> },
    Workload { workload: &'a Workload, namespace: Option<&'a str> },
}

#[derive(Clone, Debug)]
pub struct Workload {
    kind: Kind,
    name: String,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl FromArgument for Workload {
    fn kind() -> String {
        "KIND/NAME".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let wrong = || expected("deployment/NAME, statefulset/NAME or daemonset/NAME", value);
        let parts = value.as_str().and_then(|text| text.split_once('/'));
        let (kind, name) = parts.filter(|(_, name)| is_name(name)).ok_or_else(wrong)?;
        let kind = match kind.to_lowercase().as_str() {
            "deployment" | "deployments" | "deploy" => Kind::Deployment,
            "statefulset" | "statefulsets" | "sts" => Kind::StatefulSet,
            "daemonset" | "daemonsets" | "ds" => Kind::DaemonSet,
            _ => return Err(wrong()),
        };
        Ok(Self { kind, name: name.to_owned() })
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ApiServer => out.write_str("the API server"),
            Self::Node { name, .. } => write!(out, "node {name}"),
            Self::Workload { workload, .. } => write!(out, "{:?} {}", workload.kind, workload.name),
        }
    }
}

/// Why something is not ready.
pub struct Obstacle {
    pub reason: String,
    /// Kubernetes itself has given up waiting.
    pub is_final: bool,
}

impl From<String> for Obstacle {
    fn from(reason: String) -> Self {
        Self { reason, is_final: false }
    }
}

impl<R> ApiSession<R> {
    /// Why `subject` is not ready, or `None` if it is.
    pub async fn obstacle(&self, subject: &Subject<'_>) -> Option<String> {
        self.examine(subject).await.map(|obstacle| obstacle.reason)
    }

    pub async fn examine(&self, subject: &Subject<'_>) -> Option<Obstacle> {
        let found = match *subject {
            Subject::ApiServer => self.failing_checks().await.map(|it| it.map(Into::into)),
            Subject::Node { name, version } => self
                .nodes()
                .get(name)
                .await
                .map(|node| node_obstacle(node, version).map(Into::into)),
            Subject::Workload { workload, namespace } => {
                self.workload_obstacle(workload, namespace).await
            }
        };
        found.unwrap_or_else(|error| Some(explain(&error).into()))
    }

    async fn workload_obstacle(
        &self,
        workload: &Workload,
        namespace: Option<&str>,
    ) -> kube::Result<Option<Obstacle>> {
        let namespace = namespace.unwrap_or(self.client.default_namespace());
        let rollout = self.rollout(workload, namespace).await?;
        let Some(count) = rollout.obstacle() else { return Ok(None) };
        let causes = self.causes(namespace, &rollout.owner, rollout.wanted).await;
        let is_final = rollout.current && rollout.is_overdue;
        let verdict = is_final.then(|| "it has exceeded its progress deadline".to_owned());
        let reason = Vec::from_iter(verdict.into_iter().chain([count]).chain(causes)).join("; ");
        Ok(Some(Obstacle { reason, is_final }))
    }

    async fn failing_checks(&self) -> kube::Result<Option<String>> {
        let request = hyper::Request::get("/readyz").body(Vec::new());
        let answer = self.client.request_text(request.map_err(kube::Error::HttpError)?).await;
        Ok(answer.err().map(|error| {
            let report = explain(&error);
            let failing: Vec<_> = report.lines().filter_map(|it| it.strip_prefix("[-]")).collect();
            if failing.is_empty() { report.clone() } else { failing.join(", ") }
        }))
    }

    async fn rollout(&self, workload: &Workload, namespace: &str) -> kube::Result<Rollout> {
        let (client, name) = (self.client.clone(), &workload.name);
        Ok(match workload.kind {
            Kind::Deployment => {
                Api::<Deployment>::namespaced(client, namespace).get(name).await?.into()
            }
            Kind::StatefulSet => {
                Api::<StatefulSet>::namespaced(client, namespace).get(name).await?.into()
            }
            Kind::DaemonSet => {
                Api::<DaemonSet>::namespaced(client, namespace).get(name).await?.into()
            }
        })
    }
}

fn node_obstacle(node: Node, version: Option<&str>) -> Option<String> {
    let status = node.status.unwrap_or_default();
    let running = status.node_info.unwrap_or_default().kubelet_version;
    let other_version = version.filter(|wanted| !is_version(&running, wanted));
    let other_version = other_version
        .map(|wanted| format!("its kubelet reports the version `{running}`, not `{wanted}`"));
    let unready = match status
        .conditions
        .into_iter()
        .flatten()
        .find(|condition| condition.type_ == "Ready")
    {
        Some(ready) if ready.status == "True" => None,
        Some(ready) => Some(ready.message.unwrap_or_else(|| format!("Ready is {}", ready.status))),
        None => Some("its kubelet has not reported".into()),
    };
    other_version.into_iter().chain(unready).reduce(|first, second| format!("{first}; {second}"))
}

/// A distribution adds its own suffix, as in `v1.34.3+k3s1`. A pre-release is another version.
fn is_version(running: &str, wanted: &str) -> bool {
    let suffix = running.trim_start_matches('v').strip_prefix(wanted.trim_start_matches('v'));
    suffix.is_some_and(|suffix| {
        let is_early = ["-alpha", "-beta", "-rc"].iter().any(|it| suffix.starts_with(it));
        suffix.is_empty() || suffix.starts_with(['+', '-']) && !is_early
    })
}

/// A workload's pods, counted.
struct Rollout {
    /// The counts are about the latest spec.
    current: bool,
    wanted: i32,
    available: i32,
    /// Those that the controller has yet to replace or remove.
    outdated: i32,
    /// It has made no progress for as long as it allows.
    is_overdue: bool,
    owner: Owner,
}

impl Rollout {
    fn obstacle(&self) -> Option<String> {
        let Self { current, wanted, available, outdated, .. } = *self;
        if !current {
            Some("its controller has not seen the latest change".into())
        } else if available < wanted {
            Some(format!("{available} of {wanted} pods are available"))
        } else {
            (outdated > 0).then(|| format!("{outdated} of its pods are out of date"))
        }
    }
}

impl From<Deployment> for Rollout {
    fn from(deployment: Deployment) -> Self {
        let selector = deployment.spec.as_ref().map(|it| it.selector.clone()).unwrap_or_default();
        let owner = Owner { uid: deployment.uid(), selector, is_deployment: true };
        let status = deployment.status.unwrap_or_default();
        let mut reasons = status.conditions.iter().flatten().filter_map(|it| it.reason.as_ref());
        Self {
            owner,
            is_overdue: reasons.any(|reason| reason == "ProgressDeadlineExceeded"),
            current: status.observed_generation >= deployment.metadata.generation,
            wanted: deployment.spec.and_then(|spec| spec.replicas).unwrap_or(1),
            available: status.available_replicas.unwrap_or(0),
            outdated: status
                .replicas
                .unwrap_or(0)
                .saturating_sub(status.updated_replicas.unwrap_or(0)),
        }
    }
}

impl From<StatefulSet> for Rollout {
    fn from(set: StatefulSet) -> Self {
        let uid = set.uid();
        let (spec, status) = (set.spec.unwrap_or_default(), set.status.unwrap_or_default());
        let (wanted, strategy) =
            (spec.replicas.unwrap_or(1), spec.update_strategy.unwrap_or_default());
        let held_back = match strategy.type_.as_deref() {
            Some("OnDelete") => wanted,
            _ => strategy.rolling_update.and_then(|update| update.partition).unwrap_or(0),
        };
        Self {
            owner: Owner { uid, selector: spec.selector, is_deployment: false },
            is_overdue: false,
            current: status.observed_generation >= set.metadata.generation,
            wanted,
            available: status.available_replicas.unwrap_or(0),
            outdated: wanted
                .saturating_sub(held_back)
                .saturating_sub(status.updated_replicas.unwrap_or(0)),
        }
    }
}

impl From<DaemonSet> for Rollout {
    fn from(set: DaemonSet) -> Self {
        let selector = set.spec.as_ref().map(|it| it.selector.clone()).unwrap_or_default();
        let owner = Owner { uid: set.uid(), selector, is_deployment: false };
        let status = set.status.unwrap_or_default();
        let strategy = set.spec.and_then(|spec| spec.update_strategy?.type_);
        let wanted = status.desired_number_scheduled;
        Self {
            owner,
            is_overdue: false,
            current: status.observed_generation >= set.metadata.generation,
            wanted,
            available: status.number_available.unwrap_or(0),
            outdated: match strategy.as_deref() {
                Some("OnDelete") => 0,
                _ => wanted.saturating_sub(status.updated_number_scheduled.unwrap_or(0)),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_version_may_have_a_distributions_suffix() {
        let fits = |running| super::is_version(running, "1.34.3");
        assert!(["v1.34.3", "v1.34.3+k3s1", "v1.34.3-eks-113cf36"].into_iter().all(fits));
        assert!(!["v1.34.30", "v1.34.3-rc.1", "v1.34", ""].into_iter().any(fits));
        assert!(!super::is_version("v1.34.3+k3s1", "v1.34.3+k3s2"));
    }
}
