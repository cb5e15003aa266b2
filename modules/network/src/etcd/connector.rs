//! How a host reaches a cluster: where its members listen, and with which certificate.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use rustls::ClientConfig;

use super::{Endpoint, EtcdSession};
use crate::{RemoteObserver, Result, ServerError, ServerResult, host, tls};

/// Files of a host.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// Without one, the host's system bundle is trusted.
    pub authority: Option<PathBuf>,
    /// A certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Credentials {
    /// The key stays on `holder`, which signs each handshake.
    pub async fn load(&self, holder: &Arc<dyn RemoteObserver>) -> Result<Arc<ClientConfig>> {
        let roots = tls::trusted_by(&**holder, self.authority.as_deref());
        let roots = host::within(host::CALL_TIMEOUT, holder.id(), roots).await?;
        let mut config = Arc::unwrap_or_clone(tls::config(Some(roots))?);
        config.alpn_protocols = vec![b"h2".to_vec()];
        if let Some((certificate, key)) = &self.identity {
            tls::identify(&mut config, holder, certificate, key).await?;
        }
        Ok(Arc::new(config))
    }
}

#[derive(Clone)]
pub struct Connector {
    pub host: Arc<dyn RemoteObserver>,
    pub endpoints: Vec<Endpoint>,
    pub tls: Option<Arc<ClientConfig>>,
    /// If this is known, a server of any other cluster counts as not answering.
    pub cluster: Option<u64>,
}

impl Connector {
    pub async fn open(&self, endpoint: &Endpoint) -> ServerResult<EtcdSession> {
        EtcdSession::open(&*self.host, endpoint, self.tls.clone()).await
    }

    /// The first endpoint to serve a linearizable read.
    pub async fn any_voter(&self) -> ServerResult<EtcdSession> {
        let mut tries: FuturesUnordered<_> =
            self.endpoints.iter().map(|it| self.voter(it)).collect();
        let mut reasons = Vec::new();
        while let Some(tried) = tries.next().await {
            match tried {
                Ok((session, _)) => return Ok(session),
                Err(ServerError::NotYet(reason)) => reasons.push(reason),
                Err(fatal) => return Err(fatal),
            }
        }
        reasons.sort();
        Err(ServerError::NotYet(format!("no etcd member serves a read ({})", reasons.join("; "))))
    }

    /// Of the members that answer at all, the one that has applied the most. Without a quorum,
    /// it may lack the last writes.
    pub async fn best_survivor(&self) -> ServerResult<EtcdSession> {
        let asked = self.endpoints.iter().map(|endpoint| async {
            let session = self.open(endpoint).await.ok()?;
            let status = session.status().await.ok()?;
            self.cluster.is_none_or(|it| it == status.cluster).then_some((status.applied, session))
        });
        let best = join_all(asked).await.into_iter().flatten().max_by_key(|(applied, _)| *applied);
        let silence =
            "no etcd member answers; one that has started without a quorum serves nothing";
        best.map(|(_, session)| session).ok_or_else(|| ServerError::not_yet(silence))
    }

    /// A session that has served a linearizable read, and its member's ID.
    pub async fn voter(&self, endpoint: &Endpoint) -> ServerResult<(EtcdSession, u64)> {
        let session = self.open(endpoint).await?;
        match session.prove_quorum().await? {
            (found, _) if self.cluster.is_some_and(|wanted| wanted != found) => Err(
                ServerError::NotYet(format!("{endpoint} belongs to another cluster, {found:x}")),
            ),
            (_, member) => Ok((session, member)),
        }
    }
}
