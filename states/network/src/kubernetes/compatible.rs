use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, arguments};
use saltmarsh_network_modules::kubernetes::{ApiSession, Version};
use saltmarsh_network_modules::{RemoteObserver, Result, ServerError, ServerResult, host};

use super::{Access, POLL, prepared};
use crate::{RemoteDiff, RemoteState, Retry};

/// By how many minor versions a kubelet may lag behind an API server.
const MAX_KUBELET_LAG: u32 = 3;

arguments! {
    /// Fails unless this host's API server or kubelet may run in the cluster, by the rules of
    /// version skew.
    ///
    /// API servers go up one minor version at a time, and never down. A kubelet is no newer than
    /// any API server, and at most three minor versions older. No version changes while an API
    /// server is down, other than the one that is to change.
    ///
    /// ```yaml
    /// /opt/k8s/kubelet:
    ///   kubernetes.compatible:
    ///     - control_plane: [cp1, cp2, cp3]
    ///     - installed: /etc/kubernetes/node.version
    /// ```
    pub struct Compatible {
        /// The path of the `kube-apiserver` or `kubelet` that is to run.
        name: PathBuf,
        /// Inventory ids. Each is asked for its API server's version, with its own kubeconfig.
        control_plane: Vec<String>,
        /// A file with what `--version` printed for the program that is installed. A host that
        /// lacks it is new. If it has the same version, nothing is checked.
        installed: PathBuf,
        /// The version that the program must still have, if other states were rendered for that.
        version: Option<String>,
        /// For how long to wait for API servers that are down or not yet upgraded.
        wait: Duration = Duration::from_secs(30),
        access: Access,
    }
}

#[cfg_attr(test, derive(serde::Deserialize), serde(deny_unknown_fields))]
pub struct Observed {
    wanted: Version,
    installed: Option<Version>,
    /// The API servers that answer, by host.
    servers: Vec<(String, Version)>,
    /// What is wrong with those that should answer and do not.
    #[cfg_attr(test, serde(default))]
    silent: Vec<String>,
    #[cfg_attr(test, serde(default))]
    kubelets: Vec<(String, Version)>,
}

impl Compatible {
    fn is_server(&self) -> bool {
        self.name.ends_with("kube-apiserver")
    }

    async fn installed_on(&self, host: &dyn RemoteObserver) -> Result<Option<Version>> {
        let text = host::read(host, &self.installed).await?;
        Ok(text.and_then(|it| String::from_utf8(it).ok()?.try_into().ok()))
    }

    async fn ask(&self, host: &dyn RemoteObserver, id: &str) -> Result<(ApiSession, Version)> {
        let session = self.access.open(host.peer(id).await?).await?;
        let version = host::within(host::CALL_TIMEOUT, "it", session.server_version()).await?;
        Ok((session, version))
    }

    /// A host that is yet to join has no server, and this host's own may be down for repair.
    async fn should_answer(&self, host: &dyn RemoteObserver, id: &str) -> bool {
        let installed = async { self.installed_on(&*host.peer(id).await?).await };
        let is_own = self.is_server() && id == host.id();
        !(is_own || matches!(installed.await, Ok(None)))
    }
}

impl RemoteState for Compatible {
    const NAME: &'static str = "kubernetes.compatible";
    type Observed = Observed;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        if !self.is_server() && !self.name.ends_with("kubelet") {
            let rule = "`name` must be the path of kube-apiserver or of kubelet";
            return Err(ArgumentError::new("name", rule));
        }
        if let Some(Err(cause)) = self.version.clone().map(Version::try_from) {
            return Err(ArgumentError::new("version", cause));
        }
        if self.control_plane.is_empty() {
            return Err(ArgumentError::new(
                "control_plane",
                "argument `control_plane` is required",
            ));
        }
        Ok(())
    }

    fn retry(&self) -> Option<Retry> {
        let goal = Some("until this version may run".into());
        Some(Retry { timeout: Some(self.wait), interval: POLL, goal })
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Observed> {
        let mut observed = Observed {
            wanted: prepared::version(&**host, &host::shown(&self.name), &[]).await?,
            installed: self.installed_on(&**host).await?,
            servers: Vec::new(),
            silent: Vec::new(),
            kubelets: Vec::new(),
        };
        if observed.installed.as_ref() == Some(&observed.wanted) {
            return Ok(observed);
        }
        let answers = join_all(self.control_plane.iter().map(|id| self.ask(&**host, id))).await;
        for (id, answer) in self.control_plane.iter().zip(answers) {
            match answer {
                Ok((session, version)) => {
                    if self.is_server() && observed.servers.is_empty() {
                        observed.kubelets =
                            session.kubelet_versions().await.map_err(ServerError::not_yet)?;
                    }
                    observed.servers.push((id.clone(), version));
                }
                Err(failure) if self.should_answer(&**host, id).await => {
                    observed.silent.push(format!("the API server on {id} is down: {failure}"));
                }
                Err(_) => {}
            }
        }
        Ok(observed)
    }

    fn diff(&self, observed: &Observed) -> ServerResult<RemoteDiff> {
        let Observed { wanted, installed, silent, .. } = observed;
        let expected = self.version.clone().and_then(|it| Version::try_from(it).ok());
        if let Some(expected) = expected.filter(|it| it != wanted) {
            return Err(ServerError::fatal(format!(
                "{} was {expected} when this run began, and is now {wanted}; plan and apply again",
                self.name.display()
            )));
        }
        if installed.as_ref() != Some(wanted) {
            if self.is_server() {
                check_server(observed)?
            } else {
                check_kubelet(observed)?
            }
            if installed.is_some() && !silent.is_empty() {
                return Err(ServerError::not_yet(silent.join("; ")));
            }
        }
        Ok(RemoteDiff::unchanged(format!("{wanted} may run in this cluster")))
    }
}

fn check_server(
    Observed { wanted, installed, servers, kubelets, .. }: &Observed,
) -> ServerResult<()> {
    let refuse = |cause: String| Err(Failure::new(format!("{wanted} cannot run: {cause}")).into());
    let one_step = "upgrade one minor version at a time";
    for (id, running) in servers {
        if running.minor > wanted.minor {
            return refuse(format!(
                "the API server on {id} is {running}, and Kubernetes has no downgrade"
            ));
        }
        if running.minor + 1 < wanted.minor {
            return refuse(format!("the API server on {id} is {running}; {one_step}"));
        }
    }
    // One step back is the way out of an upgrade whose first server never came up.
    if let Some(old) = installed.as_ref().filter(|old| old.minor.abs_diff(wanted.minor) > 1) {
        return refuse(format!("this host has {old}; {one_step}"));
    }
    for (node, kubelet) in kubelets {
        if kubelet.minor > wanted.minor {
            return refuse(format!("the kubelet on {node} is newer, {kubelet}"));
        }
        if kubelet.minor + MAX_KUBELET_LAG < wanted.minor {
            return refuse(format!(
                "the kubelet on {node} is {kubelet}, which would be too old; upgrade it first"
            ));
        }
    }
    // A new host takes no snapshot, so it must not be the one that begins an upgrade.
    match servers.iter().find(|(_, running)| installed.is_none() && running.minor != wanted.minor) {
        Some((id, running)) => Err(ServerError::not_yet(format!(
            "a new host joins with the cluster's version, and the API server on {id} is {running}, not {wanted}"
        ))),
        None => Ok(()),
    }
}

fn check_kubelet(Observed { wanted, servers, .. }: &Observed) -> ServerResult<()> {
    if let Some((id, running)) =
        servers.iter().find(|(_, it)| wanted.minor + MAX_KUBELET_LAG < it.minor)
    {
        return Err(ServerError::fatal(format!(
            "{wanted} cannot run: it is too old for the API server on {id}, which is {running}"
        )));
    }
    // The run may yet upgrade that server.
    match servers.iter().find(|(_, running)| running.minor < wanted.minor) {
        Some((id, running)) => Err(ServerError::not_yet(format!(
            "the kubelet, {wanted}, would be newer than the API server on {id}, which is {running}"
        ))),
        None if servers.is_empty() => Err(ServerError::not_yet("no API server answers")),
        None => Ok(()),
    }
}
