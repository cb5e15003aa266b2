//! Which host has which subnet. Claims have no lease, as nothing is there to renew one.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use saltmarsh_network_modules::etcd::Session;
use saltmarsh_network_modules::{Setback, Try};
use serde_json::json;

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
    session: Session,
    prefix: String,
    pub claims: BTreeMap<String, Claim>,
    reserved: BTreeSet<Ipv4Net>,
}

impl Ledger {
    pub async fn read(session: Session, prefix: &str) -> Try<Self> {
        let prefix = format!("{}/", prefix.trim_end_matches('/'));
        let (mut claims, mut reserved) = (BTreeMap::new(), BTreeSet::new());
        for (key, value) in session.get(&prefix, true).await? {
            match key.strip_prefix(&prefix).and_then(|rest| rest.split_once('/')) {
                Some(("hosts", id)) => {
                    let damaged = || Setback::fatal(format!("the key {key} holds no claim"));
                    claims.insert(id.to_owned(), Claim::parse(&value).ok_or_else(damaged)?);
                }
                Some(("subnets", subnet)) => {
                    reserved.extend(subnet.replace('-', "/").parse::<Ipv4Net>())
                }
                _ => {}
            }
        }
        Ok(Self { session, prefix, claims, reserved })
    }

    pub fn is_free(&self, subnet: Ipv4Net) -> bool {
        let mut taken = self.reserved.iter().chain(self.claims.values().map(|claim| &claim.subnet));
        !taken.any(|taken| taken.contains(&subnet) || subnet.contains(taken))
    }

    /// Every host of a run makes the same claims in the same order, so losing a race is usual.
    pub async fn commit(&self, id: &str, claim: Claim) -> Try<()> {
        let host_key = self.host_key(id);
        let subnet_key =
            format!("{}subnets/{}", self.prefix, claim.subnet.to_string().replace('/', "-"));
        if self.session.create_all(&[(&host_key, &claim.to_json()), (&subnet_key, id)]).await? {
            return Ok(());
        }
        match self.session.get(&host_key, false).await?.pop() {
            Some((_, value)) if Claim::parse(&value) == Some(claim) => Ok(()),
            _ => Err(Setback::NotYet(format!("another host was first to claim {}", claim.subnet))),
        }
    }

    pub async fn readdress(&self, id: &str, claim: Claim) -> Try<()> {
        self.session.put(&self.host_key(id), &claim.to_json()).await
    }

    fn host_key(&self, id: &str) -> String {
        format!("{}hosts/{id}", self.prefix)
    }
}
