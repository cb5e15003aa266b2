//! `kubernetes.*`: applies manifests, takes nodes out of service and back, and waits for readiness.

pub mod absent;
pub mod applied;
pub mod compatible;
pub mod cordoned;
pub mod drained;
pub mod elected;
pub mod inline;
pub mod keys_shared;
mod manifests;
pub mod prepared;
pub mod ready;
pub mod tainted;
mod taints;
pub mod uncordoned;
pub mod untainted;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Map, Value, arguments};
use saltmarsh_network_modules::kubernetes::{
    ApiSession, Cordon, Intent, KubernetesAction, is_name, no_node,
};
use saltmarsh_network_modules::{RemoteAction, RemoteObserver, Result, Server};

use crate::RemoteDiff;
use crate::contract::unless_preceded;

const POLL: Duration = Duration::from_secs(1);

arguments! {
    pub struct Access {
        /// A file on the host. By default `$KUBECONFIG`, or else the first that exists of
        /// ~/.kube/config, /etc/kubernetes/admin.conf, and those of k3s and RKE2.
        kubeconfig: Option<PathBuf>,
        /// The context to use, if not the kubeconfig's current one.
        context | kube_context: Option<String>,
    }
}

impl Access {
    async fn open(&self, host: Arc<dyn RemoteObserver>) -> Result<ApiSession> {
        ApiSession::connect(host, self.kubeconfig.as_deref(), self.context.as_deref()).await
    }

    async fn observe(&self, name: &Name, host: &Arc<dyn RemoteObserver>) -> Result<Node> {
        self.find(name, host).await?.ok_or_else(|| no_node(&name.0))
    }

    async fn find(
        &self,
        Name(name): &Name,
        host: &Arc<dyn RemoteObserver>,
    ) -> Result<Option<Node>> {
        let session = self.open(Arc::clone(host)).await?;
        let Some(cordon) = session.node(name).await?.map(|it| it.cordon()) else { return Ok(None) };
        let planned = host.overlay().and_then(|it| it.cordon(session.server(), name));
        let is_contested = host
            .overlay()
            .is_some_and(|it| it.is_cordon_contested(session.server(), name, cordon.is_set));
        Ok(Some(Node { name: name.clone(), session, cordon, planned, is_contested }))
    }
}

/// In a dry run: what the states so far would do to the cluster's objects.
fn planned_intents(host: &dyn RemoteObserver, session: &ApiSession) -> Vec<Intent> {
    host.overlay().map(|it| it.intents(session.server())).unwrap_or_default()
}

pub struct Node {
    name: String,
    session: ApiSession,
    cordon: Cordon,
    /// As an earlier state of a dry run would leave it.
    planned: Option<Cordon>,
    /// In a dry run: a state of another host would change it.
    is_contested: bool,
}

impl Node {
    /// Whether it calls for that change now, or would after an earlier state of a dry run.
    fn may_need(&self, wish: &Cordon) -> bool {
        self.planned.iter().chain([&self.cordon]).any(|cordon| wish.would_change(cordon))
    }

    /// The diff of a state that finds the node as it should be.
    fn unchanged(&self, how: &str) -> RemoteDiff {
        let cause = self.is_contested.then_some("another host's change to it");
        unless_preceded(RemoteDiff::unchanged(format!("{} is {how}", self.name)), cause)
    }

    fn set(&self, cordon: Cordon) -> RemoteAction {
        let (server, node) = (self.session.server().to_owned(), self.name.clone());
        KubernetesAction::SetCordoned { server, node, cordon }.into()
    }

    fn server(&self) -> Server {
        Server::Kubernetes(self.session.clone())
    }
}

/// Why a node is cordoned.
#[derive(Clone, Debug)]
pub struct Reason(String);

impl FromArgument for Reason {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let text = Some(String::from_argument(value)?).filter(|text| !text.trim().is_empty());
        text.map(Self).ok_or_else(|| expected("some text", value))
    }
}

fn wish(is_set: bool, reason: &Option<Reason>) -> Cordon {
    Cordon { is_set, reason: reason.clone().map(|it| it.0) }
}

/// The name of a node or a namespace.
#[derive(Clone, Debug)]
pub struct Name(String);

impl FromArgument for Name {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let name = Some(String::from_argument(value)?).filter(|name| is_name(name));
        let wanted = "a Kubernetes name, of lower-case letters, digits, `-` and `.`";
        name.map(Self).ok_or_else(|| expected(wanted, value))
    }

    fn show(&self) -> Option<String> {
        Some(self.0.clone())
    }
}

fn cordon_change(cordoned: bool) -> Map {
    Map::new().with("cordoned", Map::new().with("old", !cordoned).with("new", cordoned))
}
