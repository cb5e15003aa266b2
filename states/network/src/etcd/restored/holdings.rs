//! What the hosts have left of a cluster. Unlike a survey, this bears with damaged data.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use saltmarsh_model::Failure;
use saltmarsh_network_modules::etcd::{
    CLIENT_PORT, Connector, Endpoint, Layout, PEER_PORT, Record, Restore, Restores,
};
use saltmarsh_network_modules::{RemoteObserver, Result, ServerResult, host};

#[derive(Clone)]
pub struct Holdings {
    pub host: Arc<dyn RemoteObserver>,
    address: IpAddr,
    /// Whether the data folder has a `member`, sound or not.
    pub has_data: bool,
    /// The cluster that the data is of.
    pub cluster: Option<u64>,
    pub record: Option<Record>,
    pub restores: Restores,
}

pub enum Standing {
    /// It serves a linearizable read, for this cluster.
    Serving(u64),
    /// It listens but will not talk to us, as with an expired certificate.
    Unknown(String),
    Down,
}

/// The cluster whose data a folder holds.
pub async fn cluster_in(host: &dyn RemoteObserver, folder: &Path) -> Result<Option<u64>> {
    let owner = host::ask_about(host, "etcd.data_owner", folder).await?;
    Ok(owner.as_map().and_then(|it| u64::try_from(it.field("cluster")?.as_int()?).ok()))
}

pub async fn is_folder(host: &dyn RemoteObserver, path: &Path) -> Result<bool> {
    Ok(host::ask_about(host, "file.directory_exists", path).await?.is_truthy())
}

impl Holdings {
    pub async fn of(host: Arc<dyn RemoteObserver>, layout: &Layout) -> Result<Self> {
        Ok(Self {
            address: host::address(&*host, &layout.addresses).await?,
            has_data: is_folder(&*host, &layout.data_dir.join("member")).await?,
            cluster: cluster_in(&*host, &layout.data_dir).await.unwrap_or(None),
            record: Record::read(&*host).await.unwrap_or(None),
            restores: Restores::read(&*host).await?,
            host,
        })
    }

    /// Those of `ids` that can be inspected, and the ids of the rest.
    pub async fn of_all(
        host: &dyn RemoteObserver,
        ids: Vec<String>,
        layout: &Layout,
    ) -> (Vec<Self>, Vec<(String, Failure)>) {
        let inspect = ids.iter().map(|id| async { Self::of(host.peer(id).await?, layout).await });
        let (found, mut seen, mut unseen) = (join_all(inspect).await, Vec::new(), Vec::new());
        for (id, holdings) in ids.into_iter().zip(found) {
            match holdings {
                Ok(holdings) => seen.push(holdings),
                Err(failure) => unseen.push((id, failure)),
            }
        }
        (seen, unseen)
    }

    pub fn id(&self) -> &str {
        self.host.id()
    }

    /// The restore that made this host's data.
    pub fn restore(&self) -> Option<&Restore> {
        self.restores.of(self.cluster?)
    }

    pub fn holds_any_of(&self, clusters: &[u64]) -> bool {
        self.cluster.is_some_and(|it| clusters.contains(&it))
    }

    fn endpoint(&self, layout: &Layout, port: u16) -> Endpoint {
        Endpoint { tls: layout.credentials.is_some(), host: self.address.to_string(), port }
    }

    pub fn peer_url(&self, layout: &Layout) -> String {
        self.endpoint(layout, PEER_PORT).to_string()
    }

    fn connector(&self, endpoint: &Endpoint) -> Connector {
        let (host, endpoints) = (Arc::clone(&self.host), vec![endpoint.clone()]);
        Connector { host, endpoints, tls: None, cluster: None }
    }

    /// Asked from the host itself, so that no cut between hosts can hide a quorum.
    pub async fn standing(&self, layout: &Layout) -> Standing {
        if !host::accepts_connections(&*self.host, self.address, CLIENT_PORT).await {
            return Standing::Down;
        }
        let endpoint = self.endpoint(layout, CLIENT_PORT);
        let read = async {
            let mut connector = self.connector(&endpoint);
            if let Some(credentials) = &layout.credentials {
                connector.tls = Some(credentials.load(&self.host).await?);
            }
            connector.open(&endpoint).await?.prove_quorum().await
        };
        // Without a quorum, a member is silent or says one of these.
        let signs = ["did not answer within", "etcdserver: request timed out", "leader", "learner"];
        match read.await.map_err(|error| error.to_string()) {
            Ok((cluster, _)) => Standing::Serving(cluster),
            Err(cause) if signs.iter().any(|sign| cause.contains(sign)) => Standing::Down,
            Err(cause) => Standing::Unknown(cause),
        }
    }

    /// Whether an etcd that is not the formula's, such as that of Debian's package, is in use.
    pub async fn runs_foreign_etcd(&self) -> bool {
        let endpoint = Endpoint { tls: false, host: "127.0.0.1".into(), port: CLIENT_PORT };
        let revision = async {
            ServerResult::Ok(
                self.connector(&endpoint).open(&endpoint).await?.status().await?.revision,
            )
        };
        !self.has_data && self.record.is_none() && revision.await.is_ok_and(|it| it > 1)
    }
}
