use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{FailureKind, arguments};
use saltmarsh_network_modules::kubernetes::{Subject, Workload};
use saltmarsh_network_modules::{RemoteObserver, ServerError, ServerResult};

use super::{Access, Name, POLL};
use crate::{RemoteDiff, RemoteState, Retry};

arguments! {
    /// Waits until the API server, a node or a workload is ready.
    ///
    /// With neither `node` nor `workload`, it waits for the API server.
    ///
    /// ```yaml
    /// dns-is-back:
    ///   kubernetes.ready:
    ///     - workload: deployment/coredns
    ///     - namespace: kube-system
    ///     - timeout: 5m
    /// ```
    pub struct Ready {
        /// Only a label.
        name: String,
        /// A node whose condition must be Ready.
        node: Option<Name>,
        /// The version that this node's kubelet must report.
        version: Option<String>,
        /// A Deployment, StatefulSet or DaemonSet whose pods must be up to date and available.
        workload: Option<Workload>,
        /// The workload's namespace, if not the context's.
        namespace: Option<Name>,
        access: Access,
    }
}

impl Ready {
    fn subject(&self) -> Subject<'_> {
        let namespace = self.namespace.as_ref().map(|name| name.0.as_str());
        match (&self.node, &self.workload) {
            (Some(node), _) => Subject::Node { name: &node.0, version: self.version.as_deref() },
            (None, Some(workload)) => Subject::Workload { workload, namespace },
            (None, None) => Subject::ApiServer,
        }
    }
}

impl RemoteState for Ready {
    const NAME: &'static str = "kubernetes.ready";
    /// Why the wait is not over.
    type Observed = Option<String>;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        let (argument, message) = match (&self.node, &self.workload) {
            (Some(_), Some(_)) => ("workload", "give `node` or `workload`, not both"),
            (None, _) if self.version.is_some() => ("version", "`version` needs `node`"),
            (_, None) if self.namespace.is_some() => ("namespace", "`namespace` needs `workload`"),
            _ => return Ok(()),
        };
        Err(ArgumentError::new(argument, message))
    }

    fn retry(&self) -> Option<Retry> {
        let goal = Some(format!("until {} is ready", self.subject()));
        Some(Retry { timeout: None, interval: POLL, goal })
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        match self.access.open(Arc::clone(host)).await {
            Ok(session) => Ok(session.obstacle(&self.subject()).await),
            // A starting server may yet write the kubeconfig.
            Err(failure) if failure.kind == FailureKind::Missing => Ok(Some(failure.message)),
            Err(failure) => Err(failure.into()),
        }
    }

    fn diff(&self, obstacle: &Self::Observed) -> ServerResult<RemoteDiff> {
        match obstacle {
            Some(reason) => Err(ServerError::not_yet(reason)),
            None => Ok(RemoteDiff::unchanged(format!("{} is ready", self.subject()))),
        }
    }
}
