use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use ipnet::Ipv4Net;
use saltmarsh_model::arguments::{ArgumentError, Arguments, FromArgument, expected};
use saltmarsh_model::{Failure, Map, Value, arguments};
use saltmarsh_network_modules::{Hands, Result, Setback, Try, Vantage, host};

use super::claims::{Claim, Ledger};
use super::conflist;
use super::routes::{self, Routes};
use crate::Diff;
use crate::etcd::Connection;
use crate::files::{Placement, require_absolute};
use crate::patient::Patient;

/// Room for a gateway and one pod.
const LONGEST_SUBNET: u8 = 30;

arguments! {
    /// Gives the host's pods a subnet of their own, and routes to those of the other hosts.
    ///
    /// The subnet is claimed in etcd by a transaction, and never changes. Claims are made for all
    /// hosts of the run that have this state, so one run routes them all. The hosts must share a
    /// link. A systemd unit sets the routes again at boot.
    ///
    /// ```yaml
    /// pod-network:
    ///   cni.configured:
    ///     - network: 10.244.0.0/16
    ///     - endpoints: [http://10.0.0.1:2379]
    /// ```
    pub struct Configured {
        /// Only a label.
        name: String,
        /// The IPv4 network of all pods.
        network: Network,
        /// The prefix length of a host's subnet.
        subnet_length: u16 = 24,
        /// Where other hosts send this one's pod traffic. By default its main address.
        address: Option<String>,
        /// The file to write.
        conflist: PathBuf = PathBuf::from("/etc/cni/net.d/10-pods.conflist"),
        /// The bridge that pods are attached to.
        bridge: String = "cni0".to_owned(),
        /// Where in etcd the claims are.
        prefix: String = "/saltmarsh/cni".to_owned(),
        connection: Connection,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Network(Ipv4Net);

impl FromArgument for Network {
    fn kind() -> String {
        "IPv4 network".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let network = value.to_string().parse::<Ipv4Net>().ok().filter(|it| it.trunc() == *it);
        network.map(Self).ok_or_else(|| expected("a network such as 10.244.0.0/16", value))
    }
}

pub struct Plan {
    ledger: Ledger,
    own: Claim,
    new_claims: Vec<(String, Claim)>,
    has_moved: bool,
    /// Paths and contents, by the key of their change.
    files: Vec<(&'static str, PathBuf, String)>,
    route_commands: Vec<String>,
    enables_unit: bool,
    has_plugins: bool,
}

impl Configured {
    fn subnets(&self) -> Option<ipnet::Ipv4Subnets> {
        let length = u8::try_from(self.subnet_length).ok().filter(|it| *it <= LONGEST_SUBNET)?;
        self.network.0.subnets(length).ok()
    }

    /// The host's address, and the subnet that its conflist has.
    async fn inspect(&self, host: &dyn Vantage) -> Result<(Ipv4Addr, Option<Ipv4Net>)> {
        let given = self.address.iter().map(|address| (host.id(), address)).collect();
        let address = match host::address(host, &given).await? {
            IpAddr::V4(address) if !self.network.0.contains(&address) => address,
            other => {
                let network = self.network.0;
                return Err(Failure::new(format!(
                    "the host's address, {other}, must be IPv4 and outside {network}"
                )));
            }
        };
        Ok((address, conflist::subnet_in(host, &self.conflist).await?))
    }

    /// Adds to the ledger the claims that the hosts of this run lack, and gives them.
    async fn allocate(&self, host: &Arc<dyn Vantage>, ledger: &mut Ledger) -> Vec<(String, Claim)> {
        let mut lacking = Vec::new();
        for (id, arguments) in host.counterparts() {
            let theirs = Self::parse(&arguments).ok().filter(|theirs| {
                (theirs.network, &theirs.prefix) == (self.network, &self.prefix)
                    && theirs.connection.is_like(&self.connection)
            });
            lacking.extend(
                theirs.filter(|_| !ledger.claims.contains_key(&id)).map(|theirs| (id, theirs)),
            );
        }
        let inspected = lacking.iter().map(|(id, theirs)| async move {
            // A host that cannot be inspected reports that itself.
            let (address, old) = theirs.inspect(&*host.peer(id).await.ok()?).await.ok()?;
            Some((id, theirs, address, old.filter(|old| self.network.0.contains(old))))
        });
        let mut inspected: Vec<_> = join_all(inspected).await.into_iter().flatten().collect();
        // If the claims were lost, hosts first get back the subnets that their pods are in.
        inspected.sort_by_key(|(.., old)| old.is_none());
        let mut new_claims = Vec::new();
        for (id, theirs, address, old) in inspected {
            let mut candidates = old.into_iter().chain(theirs.subnets().into_iter().flatten());
            if let Some(subnet) = candidates.find(|subnet| ledger.is_free(*subnet)) {
                ledger.claims.insert(id.clone(), Claim { subnet, address });
                new_claims.push((id.clone(), Claim { subnet, address }));
            }
        }
        new_claims
    }
}

impl Patient for Configured {
    const NAME: &'static str = "cni.configured";
    type Plan = Plan;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        if self.subnets().is_none() {
            let rule =
                format!("`subnet_length` must be from the network's own to {LONGEST_SUBNET}");
            return Err(ArgumentError::new("subnet_length", rule));
        }
        require_absolute("conflist", &self.conflist).and(self.connection.validate())
    }

    fn patience(&self) -> Duration {
        self.connection.wait
    }

    async fn look(&self, host: &Arc<dyn Vantage>) -> Try<Plan> {
        let (network, (address, _)) = (self.network.0, self.inspect(&**host).await?);
        let mut ledger = Ledger::read(self.connection.session(host).await?, &self.prefix).await?;
        if let Some((id, claim)) =
            ledger.claims.iter().find(|(_, it)| !network.contains(&it.subnet))
        {
            return Err(Setback::fatal(format!(
                "{id} has claimed {}, which is outside {network}; a subnet cannot change under its pods",
                claim.subnet
            )));
        }
        let new_claims = self.allocate(host, &mut ledger).await;
        let claimed = ledger.claims.get(host.id()).copied();
        let claimed =
            claimed.ok_or_else(|| Setback::fatal(format!("{network} has no free subnet left")))?;
        let own = Claim { address, ..claimed };

        // A claim at our own address is that of this host under an earlier name.
        let others =
            ledger.claims.values().filter(|it| it.subnet != own.subnet && it.address != address);
        let wanted: Routes = others.map(|claim| (claim.subnet, claim.address)).collect();
        let mut files = Vec::new();
        for file in [
            ("conflist", self.conflist.clone(), conflist::text(&self.bridge, own.subnet)),
            (
                "routes at boot",
                routes::FILE.into(),
                routes::batch(&routes::commands(&Routes::new(), &wanted)),
            ),
            ("unit", routes::UNIT_FILE.into(), routes::UNIT_TEXT.to_owned()),
        ] {
            if !placement().drift(&**host, &file.1, Some(&file.2)).await?.is_empty() {
                files.push(file);
            }
        }
        let is_enabled =
            host::ask(&**host, "service.enabled", Map::new().with("name", routes::UNIT)).await?;
        Ok(Plan {
            route_commands: routes::commands(&routes::in_kernel(&**host, network).await?, &wanted),
            has_moved: own != claimed,
            enables_unit: !is_enabled.is_truthy(),
            has_plugins: conflist::has_plugins(&**host).await?,
            ledger,
            own,
            new_claims,
            files,
        })
    }

    fn describe(&self, plan: &Plan) -> Diff {
        let mut changes = Map::new();
        if !plan.new_claims.is_empty() {
            let claims = plan.new_claims.iter().map(|(id, claim)| (id, claim.subnet.to_string()));
            changes.set("claims", claims.collect::<Map>());
        }
        if plan.has_moved {
            changes.set("address", plan.own.address.to_string());
        }
        changes.extend(
            plan.files.iter().map(|(key, path, _)| ((*key).into(), host::shown(path).into())),
        );
        if !plan.route_commands.is_empty() {
            changes.set("routes", plan.route_commands.clone());
        }
        if plan.enables_unit {
            changes.set("enabled", routes::UNIT);
        }
        let mut comment = format!("pods on this host are in {}", plan.own.subnet);
        if !plan.has_plugins {
            comment += "; the CNI plugins bridge and host-local are not installed, and no pod can be attached until they are";
        }
        Diff::change(comment, changes)
    }

    async fn act(&self, plan: Plan, host: &dyn Hands, done: &mut Map) -> Try<()> {
        for (id, claim) in &plan.new_claims {
            plan.ledger.commit(id, *claim).await?;
        }
        if plan.has_moved {
            plan.ledger.readdress(host.id(), plan.own).await?;
        }
        for (key, path, text) in plan.files {
            placement().write(host, &path, Some(text.into_bytes())).await?;
            done.set(key, host::shown(&path));
        }
        if !plan.route_commands.is_empty() {
            routes::run(host, &plan.route_commands).await?;
        }
        if plan.enables_unit {
            host.perform("service.enabled", Map::new().with("name", routes::UNIT)).await?;
        }
        Ok(())
    }
}

fn placement() -> Placement {
    Placement::with_mode("0644")
}
