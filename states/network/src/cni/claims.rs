//! Which host has which subnet. Claims have no lease, as nothing is there to renew one.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use saltmarsh_network_modules::etcd::{EtcdAction, EtcdSession, KeyPut, KeyVersion};
use saltmarsh_network_modules::{RemoteObserver, ServerError, ServerResult};
use serde_json::json;

pub const PREFIX: &str = "/saltmarsh/cni";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub subnet: Ipv4Net,
    /// Where other hosts send the subnet's traffic.
    pub address: Ipv4Addr,
}

impl Claim {
    fn parse(value: &[u8]) -> Option<Self> {
        let value: serde_json::Value = serde_json::from_slice(value).ok()?;
        let text = |name: &str| value.get(name)?.as_str();
        Some(Self {
            subnet: text("subnet")?.parse().ok()?,
            address: text("address")?.parse().ok()?,
        })
    }

    fn to_json(self) -> String {
        json!({"subnet": self.subnet.to_string(), "address": self.address.to_string()}).to_string()
    }
}

/// `PREFIX/hosts/ID` holds a claim. `PREFIX/subnets/SUBNET` keeps others from making it too.
pub struct Ledger {
    cluster: u64,
    prefix: String,
    pub claims: BTreeMap<String, Claim>,
    /// The keys that hold those claims.
    versions: BTreeMap<String, KeyVersion>,
    /// The key of each subnet, and the host that it names.
    reserved: BTreeMap<Ipv4Net, (String, KeyVersion)>,
}

impl Ledger {
    pub async fn read(
        session: &EtcdSession,
        prefix: &str,
        host: &dyn RemoteObserver,
    ) -> ServerResult<Self> {
        let prefix = format!("{}/", prefix.trim_end_matches('/'));
        let (mut claims, mut reserved) = (BTreeMap::new(), BTreeMap::new());
        let mut versions = BTreeMap::new();
        let (cluster, keys) = session.scan(&prefix, true, host.overlay(), |key| key).await?;
        for stored in keys {
            let key = String::from_utf8_lossy(&stored.key);
            match key.strip_prefix(&prefix).and_then(|rest| rest.split_once('/')) {
                Some(("hosts", id)) => {
                    let damaged = || ServerError::fatal(format!("the key {key} holds no claim"));
                    claims.insert(id.to_owned(), Claim::parse(&stored.value).ok_or_else(damaged)?);
                    versions.insert(id.to_owned(), stored.version());
                }
                Some(("subnets", subnet)) => {
                    let holder = String::from_utf8_lossy(&stored.value).into_owned();
                    let subnet = subnet.replace('-', "/").parse::<Ipv4Net>();
                    reserved.extend(subnet.map(|subnet| (subnet, (holder, stored.version()))));
                }
                _ => {}
            }
        }
        Ok(Self { cluster, prefix, claims, versions, reserved })
    }

    pub fn is_free(&self, subnet: Ipv4Net) -> bool {
        let mut taken = self.reserved.keys().chain(self.claims.values().map(|claim| &claim.subnet));
        !taken.any(|taken| taken.contains(&subnet) || subnet.contains(taken))
    }

    /// It does nothing if another host has been first to take the subnet.
    pub fn commit(&self, id: &str, claim: Claim) -> EtcdAction {
        let key = format!("{}subnets/{}", self.prefix, claim.subnet.to_string().replace('/', "-"));
        let keys = vec![self.put_claim(id, claim), KeyPut { key, value: id.to_owned(), old: None }];
        EtcdAction::PutKeys { cluster: self.cluster, keys }
    }

    /// Deletes all keys of this host together, or none if one of them has changed.
    pub fn release(&self, id: &str) -> Vec<EtcdAction> {
        let reserved = self.reserved.values().filter(|(holder, _)| holder == id).map(|it| &it.1);
        let keys: Vec<_> = self.versions.get(id).into_iter().chain(reserved).cloned().collect();
        EtcdAction::delete_keys(self.cluster, &keys)
    }

    pub fn readdress(&self, id: &str, claim: Claim) -> EtcdAction {
        EtcdAction::PutKeys { cluster: self.cluster, keys: vec![self.put_claim(id, claim)] }
    }

    fn put_claim(&self, id: &str, claim: Claim) -> KeyPut {
        let key = format!("{}hosts/{id}", self.prefix);
        KeyPut { key, value: claim.to_json(), old: self.versions.get(id).cloned() }
    }
}
