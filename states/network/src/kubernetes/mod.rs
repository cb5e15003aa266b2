//! `kubernetes.*`: takes nodes out of service and back, and waits for readiness.

pub mod cordoned;
pub mod drained;
pub mod ready;
pub mod uncordoned;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Map, Value, arguments};
use saltmarsh_network_modules::kubernetes::{Cluster, is_name};
use saltmarsh_network_modules::{Result, Vantage};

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
    async fn open(&self, host: Arc<dyn Vantage>) -> Result<Cluster> {
        Cluster::open(host, self.kubeconfig.as_deref(), self.context.as_deref()).await
    }

    /// With whether `node` is cordoned.
    async fn open_at(&self, node: &Name, host: Arc<dyn Vantage>) -> Result<(Cluster, bool)> {
        let cluster = self.open(host).await?;
        let cordoned = cluster.is_cordoned(&node.0).await?;
        Ok((cluster, cordoned))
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
