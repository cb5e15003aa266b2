//! The room that a member's database takes, and the steps that win some back.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{AlarmAction, AlarmOptions, AlarmType, CompactionOptions};
use saltmarsh_model::Failure;
use saltmarsh_model::promise::Effect;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{CALL, Connector, Endpoint, EtcdSession};
use crate::{ReadWrite, ServerError, ServerResult, host, tls};

/// These steps take as long as the database is large, so the state's own deadline limits them.
const LONG_CALL: Duration = Duration::from_secs(24 * 3600);

const QUOTA: &str = "etcd_server_quota_backend_bytes ";
const MAX_METRICS: u64 = 16 << 20;

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub size: u64,
    pub in_use: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maintenance {
    /// Discards the keys' history before this revision, and waits for the member that is asked.
    Compact {
        cluster: u64,
        revision: i64,
    },
    /// Only that member takes this.
    Defragment {
        member: u64,
    },
    ClearNoSpace {
        member: u64,
    },
}

impl Maintenance {
    pub(super) fn effect(self) -> Effect {
        let (subject, verb) = match self {
            Self::Compact { cluster, .. } => (format!("etcd cluster {cluster:x}"), "compact"),
            Self::Defragment { member } => (format!("etcd member {member:x}"), "defragment"),
            // Each member raises it by itself, so more may have by the time that it is cleared.
            Self::ClearNoSpace { .. } => ("etcd alarm NOSPACE".to_owned(), "clear"),
        };
        Effect::new(subject, verb, "")
    }

    pub(super) async fn perform(self, session: &EtcdSession<ReadWrite>) -> ServerResult<()> {
        let mut client = session.client.clone();
        match self {
            Self::Compact { revision, .. } => {
                let options = Some(CompactionOptions::new().with_physical());
                match session.timed(LONG_CALL, client.compact(revision, options)).await {
                    // It has waited for the earlier compaction all the same.
                    Err(error) if error.to_string().contains("has been compacted") => Ok(()),
                    result => result.map(drop),
                }
            }
            Self::Defragment { .. } => {
                session.timed(LONG_CALL, client.defragment()).await.map(drop)
            }
            Self::ClearNoSpace { member } => {
                let mut options = AlarmOptions::new();
                options.with_member(member);
                let clear =
                    client.alarm(AlarmAction::Deactivate, AlarmType::Nospace, Some(options));
                session.timed(CALL, clear).await.map(drop)
            }
        }
    }
}

impl EtcdSession {
    pub async fn space(&self) -> ServerResult<Space> {
        let status = self.timed(CALL, self.client.clone().status()).await?;
        let bytes = |count: i64| u64::try_from(count).unwrap_or_default();
        Ok(Space { size: bytes(status.db_size()), in_use: bytes(status.raft_used_db_size()) })
    }
}

impl Connector {
    /// In bytes. Before 3.6, a member tells it only among its metrics.
    pub async fn quota(&self, endpoint: &Endpoint) -> ServerResult<u64> {
        let fetch = async {
            let mut stream = self.host.dial(&endpoint.host, endpoint.port).await?;
            if let Some(config) = self.tls.clone().filter(|_| endpoint.tls) {
                let mut config = Arc::unwrap_or_clone(config);
                config.alpn_protocols.clear();
                let shaken = tls::blocking_handshake(config.into(), &endpoint.host, stream);
                stream = Box::new(shaken.await?);
            }
            let failed = |error| Failure::io(format!("cannot ask {endpoint}"), &error);
            // In this version of HTTP the answer comes in one piece, and ends with the connection.
            stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.map_err(failed)?;
            stream.flush().await.map_err(failed)?;
            let mut answer = Vec::new();
            stream.take(MAX_METRICS).read_to_end(&mut answer).await.map_err(failed)?;
            Ok(String::from_utf8_lossy(&answer).into_owned())
        };
        let answer = host::within(CALL, &endpoint.to_string(), fetch).await;
        let answer = answer.map_err(ServerError::not_yet)?;
        let quota = answer.lines().find_map(|it| it.strip_prefix(QUOTA)?.parse::<f64>().ok());
        // A negative one is no limit.
        let quota = quota.map(|bytes| if bytes < 0.0 { u64::MAX } else { bytes as u64 });
        quota.ok_or_else(|| {
            ServerError::fatal(format!("{endpoint}/metrics does not give the quota"))
        })
    }
}
