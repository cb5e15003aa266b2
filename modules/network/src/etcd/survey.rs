//! Which cluster a list of hosts holds. Their disks decide that, never who happens to answer.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::{join_all, try_join3};
use saltmarsh_model::{Failure, FailureKind, Map};

use super::{CLIENT_PORT, Connector, Credentials, Endpoint, PEER_PORT, Record};
use crate::{RemoteObserver, Result, ServerError, ServerResult, host};

/// How the hosts of one cluster are set up.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Inventory ids.
    pub members: Vec<String>,
    pub addresses: Map,
    pub data_dir: PathBuf,
    /// `None` without TLS.
    pub credentials: Option<Credentials>,
}

/// Whose data a folder holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
pub struct Owner {
    pub cluster: u64,
    pub member: u64,
}

/// A host that is to be a member.
#[derive(Clone)]
pub struct Site {
    pub host: Arc<dyn RemoteObserver>,
    pub address: IpAddr,
    pub data: Option<Owner>,
    pub record: Option<Record>,
    tls: bool,
    /// When a restore made the cluster whose data it has.
    restored: Option<u64>,
}

impl Site {
    pub async fn inspect(host: Arc<dyn RemoteObserver>, layout: &Layout) -> Result<Self> {
        let address = host::address(&*host, &layout.addresses);
        let data = host::ask_about(&*host, "etcd.data_owner", &layout.data_dir);
        let (address, data, record) = try_join3(address, data, Record::read(&*host)).await?;
        let id = |name| u64::try_from(data.as_map()?.field(name)?.as_int()?).ok();
        let data =
            id("cluster").zip(id("member")).map(|(cluster, member)| Owner { cluster, member });
        let restores = super::Restores::read(&*host).await?;
        let restored = data.and_then(|data| Some(restores.of(data.cluster)?.time));
        Ok(Self { host, address, data, record, restored, tls: layout.credentials.is_some() })
    }

    pub fn id(&self) -> &str {
        self.host.id()
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint { tls: self.tls, host: self.address.to_string(), port: CLIENT_PORT }
    }

    pub fn peer_url(&self) -> String {
        Endpoint { port: PEER_PORT, ..self.endpoint() }.to_string()
    }

    pub fn holds(&self, cluster: u64) -> bool {
        self.data.is_some_and(|data| data.cluster == cluster)
    }

    /// Its data is of the cluster that it was registered in, or that it founded.
    fn vouches_for(&self, cluster: u64) -> bool {
        let agrees = |record: &Record| record.cluster.is_none_or(|noted| noted == cluster);
        self.holds(cluster) && self.record.as_ref().is_some_and(agrees)
    }
}

pub struct Survey {
    pub layout: Layout,
    /// In inventory order.
    pub sites: Vec<Site>,
    /// The members that could not be inspected, and why.
    pub unseen: Vec<(String, Failure)>,
}

impl Survey {
    pub async fn take(host: &Arc<dyn RemoteObserver>, layout: Layout) -> Result<Self> {
        let ids = host::in_inventory_order(&**host, "member", &layout.members)?;
        let inspect =
            ids.iter().map(|id| async { Site::inspect(host.peer(id).await?, &layout).await });
        let found = join_all(inspect).await;
        let mut survey = Self { layout, sites: Vec::new(), unseen: Vec::new() };
        for (id, site) in ids.into_iter().zip(found) {
            match site {
                Ok(site) => survey.sites.push(site),
                Err(failure) => survey.unseen.push((id, failure)),
            }
        }
        Ok(survey)
    }

    pub fn site(&self, id: &str) -> Result<&Site> {
        self.sites.iter().find(|site| site.id() == id).ok_or_else(|| {
            let failure = self.unseen.iter().find(|(unseen, _)| unseen == id);
            let stranger = || Failure::new(format!("{id} is not among the members"));
            failure.map_or_else(stranger, |(_, failure)| failure.clone())
        })
    }

    /// The cluster that most hosts vouch for. `None` if no host that was seen has any data.
    pub fn cluster(&self) -> Result<Option<u64>> {
        // However many members come back with data from before a restore, they do not outvote it.
        let restored = self.sites.iter().filter_map(|it| Some((it.restored?, it.data?.cluster)));
        if let Some((_, cluster)) = restored.max() {
            return Ok(Some(cluster));
        }
        let mut support = BTreeMap::<u64, (usize, usize)>::new();
        for (site, data) in self.sites.iter().filter_map(|site| Some((site, site.data?))) {
            let (vouchers, holders) = support.entry(data.cluster).or_default();
            *vouchers += usize::from(site.vouches_for(data.cluster));
            *holders += 1;
        }
        let Some((&cluster, &best)) = support.iter().max_by_key(|(_, support)| **support) else {
            return Ok(None);
        };
        let holders = || {
            let held = self.sites.iter().filter_map(|it| Some((it.id(), it.data?.cluster)));
            held.map(|(id, cluster)| format!("{id} of cluster {cluster:x}"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        if support.values().filter(|support| **support == best).count() > 1 {
            return Err(Failure::new(format!(
                "the members' data folders are foreign to each other ({}); move the wrong one away",
                holders()
            )));
        }
        if let (0, Some(unseen)) = (best.0, self.why_incomplete()) {
            return Err(Failure::new(format!(
                "the only data folders may be foreign ({}), which cannot be told while {unseen}",
                holders()
            )));
        }
        Ok(Some(cluster))
    }

    pub fn why_incomplete(&self) -> Option<String> {
        let (id, failure) = self.unseen.first()?;
        Some(format!("{id} cannot be inspected: {failure}"))
    }

    /// Dials from `host`, and only hosts that hold the cluster's data. A host that is no member
    /// has a member sign its handshakes.
    pub async fn connector(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Connector> {
        let Some(cluster) = self.cluster()? else {
            let unformed = || "the etcd cluster has not been formed".to_owned();
            return Err(ServerError::NotYet(self.why_incomplete().unwrap_or_else(unformed)));
        };
        let holders: Vec<_> = self.sites.iter().filter(|site| site.holds(cluster)).collect();
        let own = self.site(host.id()).ok();
        let mut tls = self.tls(own.or(holders.first().copied()).map_or(host, |it| &it.host)).await;
        // In a dry run, a new member has no certificate yet.
        if let (Err(failure), Some(holder)) = (&tls, holders.iter().find(|it| it.id() != host.id()))
            && failure.kind == FailureKind::Missing
        {
            tls = self.tls(&holder.host).await;
        }
        Ok(Connector {
            host: Arc::clone(host),
            endpoints: holders.iter().map(|site| site.endpoint()).collect(),
            tls: tls.map_err(ServerError::not_yet)?,
            cluster: Some(cluster),
        })
    }

    pub async fn tls(
        &self,
        signer: &Arc<dyn RemoteObserver>,
    ) -> Result<Option<Arc<rustls::ClientConfig>>> {
        let Some(credentials) = &self.layout.credentials else { return Ok(None) };
        credentials.load(signer).await.map(Some)
    }
}
