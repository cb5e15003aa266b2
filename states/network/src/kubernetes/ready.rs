use std::path::PathBuf;
use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, FailureKind, Map, arguments, cut};
use saltmarsh_network_modules::kubernetes::{Obstacle, Subject, Workload};
use saltmarsh_network_modules::{RemoteObserver, Result, ServerError, ServerResult, host};

use super::{Access, Name, POLL};
use crate::files::require_absolute;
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
        /// A program whose `--version` gives that version. It is run at the state's turn, on the
        /// state's own host even with `delegate_to`.
        version_of: Option<PathBuf>,
        /// A Deployment, StatefulSet or DaemonSet whose pods must be up to date and available.
        workload: Option<Workload>,
        /// The workload's namespace, if not the context's.
        namespace: Option<Name>,
        access: Access,
    }
}

impl Ready {
    fn subject<'a>(&'a self, version: Option<&'a str>) -> Subject<'a> {
        let namespace = self.namespace.as_ref().map(|name| name.0.as_str());
        match (&self.node, &self.workload) {
            (Some(node), _) => Subject::Node { name: &node.0, version },
            (None, Some(workload)) => Subject::Workload { workload, namespace },
            (None, None) => Subject::ApiServer,
        }
    }

    async fn version(&self, host: &dyn RemoteObserver) -> Result<Option<String>> {
        let Some(program) = self.version_of.as_deref().map(host::shown) else {
            return Ok(self.version.clone());
        };
        // The node runs its own kubelet, not that of the host to which the state is delegated.
        let owner = host.peer(host.owner()).await?;
        let command = Map::new().with("cmd", vec![program.as_str(), "--version"]);
        let ran = host::run(&*owner, command).await?;
        let is_version = |word: &&str| {
            let numbers = word.trim_start_matches('v');
            numbers.starts_with(|first: char| first.is_ascii_digit())
                && numbers.split('.').count() > 2
        };
        match ran.stdout.split_whitespace().find(is_version).filter(|_| ran.code == 0) {
            Some(version) => Ok(Some(version.to_owned())),
            None => Err(Failure::new(format!(
                "`{program} --version` on {} gives no version: {}",
                owner.id(),
                cut::start(format!("{} {}", ran.stdout, ran.stderr).trim(), 300),
            ))),
        }
    }
}

impl RemoteState for Ready {
    const NAME: &'static str = "kubernetes.ready";
    /// Why the wait is not over.
    type Observed = Option<Obstacle>;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        self.version_of.iter().try_for_each(|path| require_absolute("version_of", path))?;
        let (argument, message) = match (&self.node, &self.workload) {
            (Some(_), Some(_)) => ("workload", "give `node` or `workload`, not both"),
            _ if self.version.is_some() && self.version_of.is_some() => {
                ("version_of", "give `version` or `version_of`, not both")
            }
            (None, _) if self.version.is_some() => ("version", "`version` needs `node`"),
            (None, _) if self.version_of.is_some() => ("version_of", "`version_of` needs `node`"),
            (_, None) if self.namespace.is_some() => ("namespace", "`namespace` needs `workload`"),
            _ => return Ok(()),
        };
        Err(ArgumentError::new(argument, message))
    }

    fn retry(&self) -> Option<Retry> {
        let goal = Some(format!("until {} is ready", self.subject(None)));
        Some(Retry { timeout: None, interval: POLL, goal })
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        // In a dry run nothing is final: an earlier state may bring the program, or mend the workload.
        let is_dry_run = host.overlay().is_some();
        let version = match self.version(&**host).await {
            Err(failure) if is_dry_run => return Ok(Some(failure.message.into())),
            version => version?,
        };
        match self.access.open(Arc::clone(host)).await {
            Ok(session) => {
                let obstacle = session.examine(&self.subject(version.as_deref())).await;
                Ok(obstacle.map(|it| Obstacle { is_final: it.is_final && !is_dry_run, ..it }))
            }
            // A starting server may yet write the kubeconfig.
            Err(failure) if failure.kind == FailureKind::Missing => {
                Ok(Some(failure.message.into()))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn diff(&self, obstacle: &Self::Observed) -> ServerResult<RemoteDiff> {
        let subject = self.subject(None);
        match obstacle {
            Some(Obstacle { reason, is_final: true }) => {
                Err(ServerError::fatal(format!("{subject} is not ready: {reason}")))
            }
            Some(Obstacle { reason, .. }) => Err(ServerError::not_yet(reason)),
            None => Ok(RemoteDiff::unchanged(format!("{subject} is ready"))),
        }
    }
}
