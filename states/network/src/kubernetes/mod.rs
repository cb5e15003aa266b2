//! `kubernetes.*`: takes nodes out of service and back, and waits for readiness.

pub mod compatible;
pub mod cordoned;
pub mod drained;
pub mod elected;
pub mod keys_shared;
pub mod prepared;
pub mod ready;
pub mod uncordoned;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Map, Value, arguments};
use saltmarsh_network_modules::kubernetes::{ApiSession, KubernetesAction, is_name};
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
        context: Option<String>,
    }
}

impl Access {
    async fn open(&self, host: Arc<dyn RemoteObserver>) -> Result<ApiSession> {
        ApiSession::connect(host, self.kubeconfig.as_deref(), self.context.as_deref()).await
    }

    async fn observe(&self, Name(name): &Name, host: &Arc<dyn RemoteObserver>) -> Result<Node> {
        let session = self.open(Arc::clone(host)).await?;
        let is_cordoned = session.is_cordoned(name).await?;
        let planned = host.overlay().and_then(|it| it.is_cordoned(session.server(), name));
        let is_contested = host
            .overlay()
            .is_some_and(|it| it.is_cordon_contested(session.server(), name, is_cordoned));
        Ok(Node { name: name.clone(), session, is_cordoned, planned, is_contested })
    }
}

pub struct Node {
    name: String,
    session: ApiSession,
    is_cordoned: bool,
    /// Whether an earlier state of a dry run would leave it cordoned.
    planned: Option<bool>,
    /// In a dry run: a state of another host would change it.
    is_contested: bool,
}

impl Node {
    /// Whether it is so now, and no earlier state of a dry run would change that.
    fn is_surely(&self, cordoned: bool) -> bool {
        self.is_cordoned == cordoned && self.planned.is_none_or(|planned| planned == cordoned)
    }

    /// The diff of a state that finds the node as it should be.
    fn unchanged(&self, how: &str) -> RemoteDiff {
        let cause = self.is_contested.then_some("another host's change to it");
        unless_preceded(RemoteDiff::unchanged(format!("{} is {how}", self.name)), cause)
    }

    fn set_cordoned(&self, cordoned: bool) -> RemoteAction {
        let (server, node) = (self.session.server().to_owned(), self.name.clone());
        KubernetesAction::SetCordoned { server, node, cordoned }.into()
    }

    fn server(&self) -> Server {
        Server::Kubernetes(self.session.clone())
    }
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
}

fn cordon_change(cordoned: bool) -> Map {
    Map::new().with("cordoned", Map::new().with("old", !cordoned).with("new", cordoned))
}
