//! One connection to one member. Nothing is balanced, so an answer always tells of that member.

use std::error::Error;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{AlarmAction, AlarmType, Client, GetOptions, ResponseHeader};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use saltmarsh_model::Failure;
use sha2::{Digest, Sha256};

use super::{CLIENT_PORT, Member};
use crate::{
    ReadOnly, ReadWrite, RemoteObserver, ServerError, ServerResult, Stream, host, http, tls,
};

pub(crate) const CALL: Duration = Duration::from_secs(5);
const SNAPSHOT_PIECE: Duration = Duration::from_secs(30);
/// Refusals that waiting does not cure. Codes differ between versions, so the words decide.
const FINAL_REFUSALS: [&str; 6] = [
    "database space exceeded",
    "permission denied",
    "user name is empty",
    "request is too large",
    "larger than max",
    "key is not provided",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub tls: bool,
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn parse(text: &str) -> Result<Self, String> {
        let url = http::parse_url(text).map_err(|cause| format!("`{text}`: {cause}"))?;
        Ok(Self {
            tls: url.scheme_str() == Some("https"),
            host: http::server_name(&url).to_owned(),
            port: url.port_u16().unwrap_or(CLIENT_PORT),
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        let scheme = if self.tls { "https" } else { "http" };
        match host.contains(':') {
            true => write!(out, "{scheme}://[{host}]:{port}"),
            false => write!(out, "{scheme}://{host}:{port}"),
        }
    }
}

/// What a member says of itself. It says so even with no quorum, so this proves no health.
#[derive(Clone, Debug)]
pub struct Status {
    pub cluster: u64,
    pub member: u64,
    pub leader: u64,
    pub is_learner: bool,
    pub committed: u64,
    pub applied: u64,
    /// It is 1 until the first key is written.
    pub revision: i64,
    pub version: String,
}

#[derive(Clone)]
pub struct EtcdSession<Rights = ReadOnly> {
    pub endpoint: Endpoint,
    pub(crate) client: Box<Client>,
    rights: PhantomData<Rights>,
}

impl EtcdSession {
    pub(super) async fn open(
        host: &dyn RemoteObserver,
        endpoint: &Endpoint,
        config: Option<Arc<ClientConfig>>,
    ) -> ServerResult<Self> {
        let connect = async {
            let mut stream = host.dial(&endpoint.host, endpoint.port).await?;
            if endpoint.tls {
                let config = config.ok_or_else(|| Failure::new(format!("{endpoint} needs TLS")))?;
                stream = Box::new(tls::blocking_handshake(config, &endpoint.host, stream).await?);
            }
            client_over(stream, endpoint).await.map_err(|error| Failure::new(explain(&error)))
        };
        let client = host::within(CALL, &endpoint.to_string(), connect).await;
        let client = Box::new(client.map_err(ServerError::not_yet)?);
        Ok(Self { endpoint: endpoint.clone(), client, rights: PhantomData })
    }
}

impl<Rights> EtcdSession<Rights> {
    pub(crate) fn writable(&self) -> EtcdSession<ReadWrite> {
        self.with_rights()
    }

    pub(crate) fn with_rights<Other>(&self) -> EtcdSession<Other> {
        let (endpoint, client) = (self.endpoint.clone(), self.client.clone());
        EtcdSession { endpoint, client, rights: PhantomData }
    }

    pub async fn status(&self) -> ServerResult<Status> {
        let status = self.timed(CALL, self.client.clone().status()).await?;
        let (cluster, member) = origin(status.header());
        Ok(Status {
            cluster,
            member,
            leader: status.leader(),
            is_learner: status.is_learner(),
            committed: status.raft_index(),
            applied: status.raft_applied_index(),
            revision: status.header().map_or(0, ResponseHeader::revision),
            version: status.version().to_owned(),
        })
    }

    /// A linearizable read, which only a voter with a quorum serves. Gives its cluster and itself.
    pub async fn prove_quorum(&self) -> ServerResult<(u64, u64)> {
        match self.timed(CALL, self.client.clone().get("health", None)).await {
            // Roles are checked only once the quorum has confirmed the read.
            Err(ServerError::Fatal(refusal)) if refusal.message.contains("permission denied") => {
                Ok(origin(self.timed(CALL, self.client.clone().member_list()).await?.header()))
            }
            read => Ok(origin(read?.header())),
        }
    }

    /// In bytes, as the quota counts it: with the room that deleted keys have left.
    pub async fn database_size(&self) -> ServerResult<u64> {
        let status = self.timed(CALL, self.client.clone().status()).await?;
        Ok(status.db_size().try_into().unwrap_or(0))
    }

    /// A follower's list may be stale until it has served a linearizable read.
    pub async fn members(&self) -> ServerResult<Vec<Member>> {
        self.prove_quorum().await?;
        let list = self.timed(CALL, self.client.clone().member_list()).await?;
        Ok(list.members().iter().map(Member::from).collect())
    }

    pub async fn alarms(&self) -> ServerResult<Vec<(u64, &'static str)>> {
        let mut client = self.client.clone();
        let raised =
            self.timed(CALL, client.alarm(AlarmAction::Get, AlarmType::None, None)).await?;
        Ok(raised.alarms().iter().map(|it| (it.member_id(), it.alarm().as_str_name())).collect())
    }

    /// Keys and their values: of `key` alone, or of all that start with it.
    pub async fn get(&self, key: &str, is_prefix: bool) -> ServerResult<Vec<(String, Vec<u8>)>> {
        let options = is_prefix.then(|| GetOptions::new().with_prefix());
        let found = self.timed(CALL, self.client.clone().get(key, options)).await?;
        let pairs = found.kvs().iter();
        Ok(pairs
            .map(|it| (String::from_utf8_lossy(it.key()).into(), it.value().to_vec()))
            .collect())
    }

    pub async fn count(&self, key: &str, is_prefix: bool) -> ServerResult<i64> {
        let options = GetOptions::new().with_count_only();
        let options = if is_prefix { options.with_prefix() } else { options };
        Ok(self.timed(CALL, self.client.clone().get(key, Some(options))).await?.count())
    }

    /// The whole database, checked against the digest with which it ends.
    pub async fn snapshot(&self) -> ServerResult<Vec<u8>> {
        let mut pieces = self.timed(CALL, self.client.clone().snapshot()).await?;
        let mut snapshot = Vec::new();
        while let Some(piece) = self.timed(SNAPSHOT_PIECE, pieces.message()).await? {
            snapshot.extend_from_slice(piece.blob());
        }
        match snapshot.split_last_chunk::<32>() {
            Some((database, digest)) if Sha256::digest(database)[..] == digest[..] => Ok(snapshot),
            _ => {
                Err(ServerError::not_yet(format!("the snapshot from {} is damaged", self.endpoint)))
            }
        }
    }

    pub(crate) async fn timed<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = Result<T, etcd_client::Error>>,
    ) -> ServerResult<T> {
        let who = self.endpoint.to_string();
        let explained = |error| Failure::new(format!("{who}: {}", explain(&error)));
        host::within(limit, &who, async { call.await.map_err(explained) }).await.map_err(
            |failure| match FINAL_REFUSALS.iter().any(|words| failure.message.contains(words)) {
                true => ServerError::Fatal(failure),
                false => ServerError::NotYet(failure.message),
            },
        )
    }
}

async fn client_over(stream: Box<dyn Stream>, to: &Endpoint) -> Result<Client, etcd_client::Error> {
    let mut stream = Some(TokioIo::new(stream));
    let connector = tower::service_fn(move |_| {
        std::future::ready(
            stream.take().ok_or_else(|| std::io::Error::other("the connection was lost")),
        )
    });
    // Any TLS is in the stream already.
    let plain = Endpoint { tls: false, ..to.clone() }.to_string();
    let channel =
        tonic::transport::Endpoint::from_shared(plain)?.connect_with_connector(connector).await?;
    Client::from_channel(etcd_client::Channel::Tonic(channel), None).await
}

pub(super) fn origin(header: Option<&ResponseHeader>) -> (u64, u64) {
    header.map_or((0, 0), |header| (header.cluster_id(), header.member_id()))
}

/// tonic says only "transport error". The cause, such as a refused certificate, lies below that.
fn explain(error: &etcd_client::Error) -> String {
    let top: &dyn Error = match error {
        etcd_client::Error::GRpcStatus(status) if status.source().is_none() => {
            return status.message().to_owned();
        }
        etcd_client::Error::GRpcStatus(status) => status,
        etcd_client::Error::TransportError(error) => error,
        other => other,
    };
    std::iter::successors(Some(top), |&error| error.source()).last().unwrap_or(top).to_string()
}
