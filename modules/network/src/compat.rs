//! Released names, kept so that programs written against them still build.
//!
//! The sessions here can write with no promise and no log, so saltmarsh itself uses none of them.

#![allow(deprecated)]

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;

use crate::etcd::{CALL, ClusterHealth, Connector, Endpoint, EtcdSession};
use crate::etcd::{KeyPut, Member, Survey};
use crate::kubernetes::{ApiSession, Evictee, KubernetesAction, Progress, Removal};
pub use crate::{HostWriter as Hands, RemoteObserver as Vantage, ServerError as Setback};
use crate::{ReadWrite, Reply, Result};

#[deprecated(note = "renamed to `ServerResult`")]
pub type Try<T> = crate::ServerResult<T>;
#[deprecated(note = "renamed to `CALL_TIMEOUT`")]
pub const PATIENCE: Duration = crate::host::CALL_TIMEOUT;
#[deprecated(note = "observe with `EtcdSession`, and write through a `RemoteActor`")]
pub type Session = EtcdSession<ReadWrite>;
#[deprecated(note = "use `Connector::health`")]
pub type Health = ClusterHealth<ReadWrite>;
#[deprecated(note = "observe with `ApiSession`, and write through a `RemoteActor`")]
pub type Cluster = ApiSession<ReadWrite>;

#[deprecated(note = "use `Connector`")]
#[derive(Clone)]
pub struct Access {
    pub host: Arc<dyn Vantage>,
    pub endpoints: Vec<Endpoint>,
    pub tls: Option<Arc<ClientConfig>>,
    pub cluster: Option<u64>,
}

impl Access {
    fn connector(&self) -> Connector {
        let Self { host, endpoints, tls, cluster } = self.clone();
        Connector { host, endpoints, tls, cluster }
    }

    pub async fn open(&self, endpoint: &Endpoint) -> Try<Session> {
        Ok(self.connector().open(endpoint).await?.writable())
    }

    pub async fn any_voter(&self) -> Try<Session> {
        Ok(self.connector().any_voter().await?.writable())
    }

    pub async fn voter(&self, endpoint: &Endpoint) -> Try<(Session, u64)> {
        self.connector().voter(endpoint).await.map(|(session, id)| (session.writable(), id))
    }
}

impl Survey {
    #[deprecated(note = "use `connector`")]
    pub async fn access(&self, host: &Arc<dyn Vantage>) -> Try<Access> {
        let Connector { host, endpoints, tls, cluster } = self.connector(host).await?;
        Ok(Access { host, endpoints, tls, cluster })
    }
}

impl Health {
    pub async fn check(access: &Access) -> Try<Self> {
        access.connector().health().await.map(Self::writable)
    }

    pub async fn of(access: &Access, session: Session, members: Vec<Member>) -> Self {
        Self::writable(access.connector().health_of(session.with_rights(), members).await)
    }

    fn writable(ClusterHealth { session, members, voters }: ClusterHealth) -> Self {
        let voters = voters.into_iter().map(|(voter, it)| (voter, it.map(|it| it.writable())));
        Self { session: session.writable(), members, voters: voters.collect() }
    }
}

impl Session {
    pub async fn put(&self, key: &str, value: &str) -> Try<()> {
        self.timed(CALL, self.client.clone().put(key, value, None)).await.map(drop)
    }

    pub async fn delete(&self, key: &str, is_prefix: bool) -> Try<()> {
        let options = is_prefix.then(|| etcd_client::DeleteOptions::new().with_prefix());
        self.timed(CALL, self.client.clone().delete(key, options)).await.map(drop)
    }

    /// Puts all of the keys in one transaction if none exists, and says whether it did.
    pub async fn create_all(&self, pairs: &[(&str, &str)]) -> Try<bool> {
        let new = |&(key, value): &(&str, &str)| KeyPut {
            key: key.into(),
            value: value.into(),
            old: None,
        };
        let keys: Vec<_> = pairs.iter().map(new).collect();
        self.put_unchanged(&keys).await
    }
}

impl Cluster {
    pub async fn open(
        host: Arc<dyn Vantage>,
        kubeconfig: Option<&Path>,
        context: Option<&str>,
    ) -> Result<Self> {
        Ok(ApiSession::connect(host, kubeconfig, context).await?.writable())
    }

    /// Takes the next step for `evictee`, without waiting.
    pub async fn remove(&self, evictee: &Evictee, removal: &Removal) -> Result<Progress> {
        if let Some(progress) = self.progress(evictee, removal).await? {
            return Ok(progress);
        }
        let (pod, removal) = (Some(Box::new(evictee.clone())), removal.clone());
        let eviction = KubernetesAction::Evict { node: String::new(), pod, removal };
        match eviction.perform(self).await.0.map_err(Setback::into_failure)? {
            Reply::Eviction(progress) => Ok(progress),
            _ => Ok(Progress::Stopping),
        }
    }
}
