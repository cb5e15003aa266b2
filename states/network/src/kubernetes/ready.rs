use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{FailureKind, arguments, duration};
use saltmarsh_network_modules::kubernetes::{Subject, Workload};
use saltmarsh_network_modules::{Hands, Result, Vantage};

use super::{Access, Name, POLL};
use crate::{Diff, Report, State};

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

    /// Why the wait is not over, or `None` if it is. A starting server may yet write the kubeconfig.
    async fn look(&self, host: Arc<dyn Vantage>) -> Result<Option<String>> {
        let (limit, subject) = (duration::describe(host.limit()), self.subject());
        let obstacle = match self.access.open(host).await {
            Ok(cluster) => cluster.obstacle(&subject).await,
            Err(failure) if failure.kind == FailureKind::Missing => Some(failure.message),
            Err(failure) => return Err(failure),
        };
        Ok(obstacle
            .map(|reason| format!("waiting up to {limit} until {subject} is ready: {reason}")))
    }
}

impl State for Ready {
    const NAME: &'static str = "kubernetes.ready";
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

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<Option<String>> {
        self.look(host).await
    }

    fn diff(&self, waiting: &Option<String>, _: bool) -> Result<Diff> {
        let ready = || Diff::unchanged(format!("{} is ready", self.subject()));
        Ok(waiting.as_ref().map_or_else(ready, Diff::undecided))
    }

    async fn apply(
        &self,
        mut waiting: Option<String>,
        _: Diff,
        host: Arc<dyn Hands>,
    ) -> Result<Report> {
        while let Some(text) = waiting {
            host.report_waiting(text);
            tokio::time::sleep(POLL).await;
            waiting = self.look(Arc::clone(&host) as Arc<dyn Vantage>).await?;
        }
        self.diff(&None, false).map(Report::from)
    }
}
