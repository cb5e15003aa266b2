//! The file that lets a host's etcd start, and tells it which cluster it belongs to.

use std::path::Path;

use super::Member;
use crate::{RemoteObserver, Result, host};

#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
pub struct Record {
    /// `None` while the host is about to found a cluster.
    pub cluster: Option<u64>,
    pub peer_url: String,
    /// For `--initial-cluster`, which etcd reads only when it has no data.
    pub initial_cluster: String,
}

impl Record {
    /// The formula's unit reads this, and does not start without it.
    pub const PATH: &str = "/etc/etcd/membership.env";

    /// `members` may be empty for a host that has its data, or founds the cluster.
    pub fn new(cluster: Option<u64>, name: &str, peer_url: &str, members: &[Member]) -> Self {
        // Only the URLs of the others are compared, so their IDs do for names.
        let others = members.iter().filter(|member| !member.is_at(peer_url));
        let others =
            others.flat_map(|it| it.peer_urls.iter().map(|url| format!(",{:x}={url}", it.id)));
        let initial_cluster = format!("{name}={peer_url}{}", others.collect::<String>());
        Self { cluster, peer_url: peer_url.to_owned(), initial_cluster }
    }

    pub async fn read(host: &dyn RemoteObserver) -> Result<Option<Self>> {
        let Some(bytes) = host::read(host, Path::new(Self::PATH)).await? else { return Ok(None) };
        let damaged = || format!("{} on {} is damaged; remove it", Self::PATH, host.id());
        let record = Self::parse(&String::from_utf8_lossy(&bytes));
        record.map(Some).ok_or_else(|| saltmarsh_model::Failure::new(damaged()))
    }

    fn parse(text: &str) -> Option<Self> {
        let value =
            |name: &str| text.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        let cluster = match value("ETCD_INITIAL_CLUSTER_STATE")? {
            "new" => None,
            _ => Some(u64::from_str_radix(value("MEMBER_CLUSTER")?, 16).ok()?),
        };
        let (peer_url, initial_cluster) =
            (value("MEMBER_PEER_URL")?, value("ETCD_INITIAL_CLUSTER")?);
        Some(Self { cluster, peer_url: peer_url.into(), initial_cluster: initial_cluster.into() })
    }

    pub fn to_text(&self) -> String {
        let Self { peer_url, initial_cluster, .. } = self;
        let standing = match self.cluster {
            Some(cluster) => format!("existing\nMEMBER_CLUSTER={cluster:x}"),
            // IDs follow from the token, so no later cluster at this address can pass for this one.
            None => {
                let now = time::OffsetDateTime::now_utc().unix_timestamp_nanos();
                format!("new\nETCD_INITIAL_CLUSTER_TOKEN={now:x}")
            }
        };
        format!(
            "# Written by saltmarsh.\nETCD_INITIAL_CLUSTER={initial_cluster}\n\
             ETCD_INITIAL_CLUSTER_STATE={standing}\nMEMBER_PEER_URL={peer_url}\n"
        )
    }
}
