use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use ipnet::Ipv4Net;
use saltmarsh_model::arguments::{ArgumentError, Arguments, FromArgument, expected};
use saltmarsh_model::{Failure, Map, Report, Value, arguments};
use saltmarsh_network_modules::{
    HostState, RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerError,
    ServerResult, host,
};

use super::absent::Absent;
use super::claims::{Claim, Ledger, PREFIX};
use super::routes::{self, Routes};
use super::{conflist, masquerade};
use crate::contract::unless_preceded;
use crate::etcd::Connection;
use crate::files::{Placement, require_absolute};
use crate::{RemoteDiff, RemoteState, Retry};

/// Room for a gateway and one pod.
const MAX_SUBNET_LENGTH: u8 = 30;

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
        /// Gives the host's address to pod traffic that leaves `network`, and lets pod traffic
        /// through a FORWARD policy of DROP. It needs iptables. `false` removes those rules.
        masquerade: bool = false,
        /// Adds the plugin `portmap`, which a pod's `hostPort` needs.
        host_ports: bool = false,
        /// Where in etcd the claims are.
        prefix: String = PREFIX.to_owned(),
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

pub struct Observed {
    id: String,
    server: Server,
    ledger: Ledger,
    own: Claim,
    new_claims: Vec<(String, Claim)>,
    has_moved: bool,
    /// In a dry run: what another state may do to the claims first.
    awaited: Option<String>,
    /// Paths and contents, by the key of their change.
    files: Vec<(&'static str, PathBuf, String)>,
    route_commands: Vec<String>,
    /// They delete routes of an earlier release.
    old_route_commands: Vec<String>,
    enables_unit: bool,
    masquerading: Vec<RemoteAction>,
    missing_plugins: Option<&'static str>,
}

impl Configured {
    fn subnets(&self) -> Option<ipnet::Ipv4Subnets> {
        let length = u8::try_from(self.subnet_length).ok().filter(|it| *it <= MAX_SUBNET_LENGTH)?;
        self.network.0.subnets(length).ok()
    }

    /// The host's address, and the subnet that its conflist has.
    async fn inspect(&self, host: &dyn RemoteObserver) -> Result<(Ipv4Addr, Option<Ipv4Net>)> {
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

    /// The states of this run that share this one's claims, by host.
    fn counterparts(&self, host: &dyn RemoteObserver) -> Vec<(String, Self)> {
        let parsed = host
            .counterparts()
            .into_iter()
            .filter_map(|(id, it)| Some((id, Self::parse(&it).ok()?)));
        let shares = |(_, theirs): &(String, Self)| {
            (theirs.network, &theirs.prefix) == (self.network, &self.prefix)
                && theirs.connection.is_like(&self.connection)
        };
        parsed.filter(shares).collect()
    }

    /// In a dry run: another host that has a new address. Each host puts its own in its claim,
    /// so the routes here depend on which of the two comes first.
    async fn moving_host(&self, host: &dyn RemoteObserver, ledger: &Ledger) -> Option<String> {
        let overlay = host.overlay()?;
        let others = self.counterparts(host).into_iter().filter(|(id, _)| id != host.id());
        let moving = others.map(|(id, theirs)| async move {
            let claimed = ledger.claims.get(&id)?.address;
            let address: IpAddr = match &theirs.address {
                Some(given) => given.parse().ok()?,
                None => overlay.main_address(host, &id).await?,
            };
            (address != claimed).then_some(id)
        });
        join_all(moving).await.into_iter().flatten().next()
    }

    /// In a dry run: a host whose subnet this run frees, unless that is sure to have happened. A
    /// new claim may or may not get that subnet.
    fn leaver(&self, host: &dyn RemoteObserver, ledger: &Ledger, claims: bool) -> Option<String> {
        host.overlay()?;
        Absent::leavers(host, self).into_iter().find(|id| claims || ledger.claims.contains_key(id))
    }

    async fn missing_plugins(&self, host: &dyn RemoteObserver) -> Result<Option<&'static str>> {
        if !conflist::has_plugin(host, "bridge").await? {
            return Ok(Some("plugins bridge and host-local are"));
        }
        let lacks_portmap = self.host_ports && !conflist::has_plugin(host, "portmap").await?;
        Ok(lacks_portmap.then_some("plugin portmap is"))
    }

    /// Adds to the ledger the claims that the hosts of this run lack, and gives them.
    async fn allocate(
        &self,
        host: &Arc<dyn RemoteObserver>,
        ledger: &mut Ledger,
    ) -> Vec<(String, Claim)> {
        let mut lacking = self.counterparts(&**host);
        lacking.retain(|(id, _)| !ledger.claims.contains_key(id));
        let inspected = lacking.iter().map(|(id, theirs)| async move {
            // A host that cannot be inspected reports that itself.
            let (address, old) = theirs.inspect(&*host.peer(id).await.ok()?).await.ok()?;
            Some((id, theirs, address, old.filter(|old| self.network.0.contains(old))))
        });
        let mut inspected: Vec<_> =
            join_all(inspected).await.into_iter().flatten().enumerate().collect();
        // If the claims were lost, hosts first get back the subnets that their pods are in.
        inspected.sort_by_key(|(_, (.., old))| old.is_none());
        let mut new_claims = BTreeMap::new();
        for (place, (id, theirs, address, old)) in inspected {
            let mut candidates = old.into_iter().chain(theirs.subnets().into_iter().flatten());
            if let Some(subnet) = candidates.find(|subnet| ledger.is_free(*subnet)) {
                ledger.claims.insert(id.clone(), Claim { subnet, address });
                new_claims.insert(place, (id.clone(), Claim { subnet, address }));
            }
        }
        // In the order of the hosts, as a dry run may or may not see their planned conflists.
        new_claims.into_values().collect()
    }
}

impl RemoteState for Configured {
    const NAME: &'static str = "cni.configured";
    type Observed = Observed;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        if self.subnets().is_none() {
            let rule =
                format!("`subnet_length` must be from the network's own to {MAX_SUBNET_LENGTH}");
            return Err(ArgumentError::new("subnet_length", rule));
        }
        require_absolute("conflist", &self.conflist).and(self.connection.validate())
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.connection.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let (network, (address, _)) = (self.network.0, self.inspect(&**host).await?);
        let session = self.connection.session(host).await?;
        let mut ledger = Ledger::read(&session, &self.prefix, &**host).await?;
        if let Some((id, claim)) =
            ledger.claims.iter().find(|(_, it)| !network.contains(&it.subnet))
        {
            return Err(ServerError::fatal(format!(
                "{id} has claimed {}, which is outside {network}; a subnet cannot change under its pods",
                claim.subnet
            )));
        }
        let new_claims = self.allocate(host, &mut ledger).await;
        let claimed = ledger.claims.get(host.id()).copied();
        let claimed = claimed
            .ok_or_else(|| ServerError::fatal(format!("{network} has no free subnet left")))?;
        let own = Claim { address, ..claimed };

        // A claim at our own address is that of this host under an earlier name.
        let others =
            ledger.claims.values().filter(|it| it.subnet != own.subnet && it.address != address);
        let wanted: Routes = others.map(|claim| (claim.subnet, claim.address)).collect();
        let mut files = Vec::new();
        for file in [
            (
                "conflist",
                self.conflist.clone(),
                conflist::text(&self.bridge, own.subnet, self.host_ports),
            ),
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
        let moving = self.moving_host(&**host, &ledger).await;
        let leaver = self.leaver(&**host, &ledger, !new_claims.is_empty());
        Ok(Observed {
            id: host.id().to_owned(),
            server: Server::Etcd(session),
            route_commands: routes::commands(&routes::in_kernel(&**host, network).await?, &wanted),
            has_moved: own != claimed,
            old_route_commands: routes::old_and_stale(&**host, network, &wanted).await?,
            awaited: (moving.map(|id| format!("the new address of {id}")))
                .or(leaver.map(|id| format!("the removal of {id}"))),
            masquerading: match self.masquerade {
                true => masquerade::steps_to_set(&**host, network, own.subnet).await?,
                false => masquerade::steps_to_remove(&**host).await?,
            },
            enables_unit: !is_enabled.is_truthy(),
            missing_plugins: self.missing_plugins(&**host).await?,
            ledger,
            own,
            new_claims,
            files,
        })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let Observed { ledger, own, new_claims, route_commands, .. } = observed;
        let (mut changes, mut actions) = (Map::new(), Vec::<RemoteAction>::new());
        if !new_claims.is_empty() {
            let claims = new_claims.iter().map(|(id, claim)| (id, claim.subnet.to_string()));
            changes.set("claims", claims.collect::<Map>());
            actions.extend(new_claims.iter().map(|(id, claim)| ledger.commit(id, *claim).into()));
        }
        if observed.has_moved {
            changes.set("address", own.address.to_string());
            actions.push(ledger.readdress(&observed.id, *own).into());
        }
        // These go before the file that shows them to be ours.
        if !observed.old_route_commands.is_empty() {
            changes.set("old routes", observed.old_route_commands.clone());
            actions.push(routes::run(&observed.old_route_commands));
        }
        for (key, path, text) in &observed.files {
            changes.set(*key, host::shown(path));
            actions.push(placement().write(path, text.clone().into_bytes()));
        }
        if !route_commands.is_empty() {
            changes.set("routes", route_commands.clone());
            actions.push(routes::run(route_commands));
        }
        if observed.enables_unit {
            changes.set("enabled", routes::UNIT);
            actions.push(
                HostState::new("service.enabled", Map::new().with("name", routes::UNIT)).into(),
            );
        }
        if !observed.masquerading.is_empty() {
            changes.set("masquerade", self.masquerade);
            actions.extend(observed.masquerading.iter().cloned());
        }
        let mut comment = format!("pods on this host are in {}", own.subnet);
        if let Some(plugins) = observed.missing_plugins {
            comment += &format!("; the CNI {plugins} not installed, so no pod can be attached");
        }
        Ok(unless_preceded(
            RemoteDiff::change(comment, changes, actions),
            observed.awaited.as_deref(),
        ))
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        for action in &diff.actions {
            match actor.perform(action, &observed.server).await {
                Err(ServerError::Fatal(failure)) => {
                    return Err(routes::explain(action, failure).into());
                }
                result => result?,
            };
            let RemoteAction::Write(write) = action else { continue };
            let file = observed.files.iter().find(|it| it.1 == write.path).map(|it| it.0);
            // The keys in etcd come first, so they are all put by now.
            let done = ["claims", "address"].into_iter().chain(file);
            for (key, change) in done.filter_map(|key| Some((key, diff.changes.field(key)?))) {
                actor.note_change(key, change.clone());
            }
        }
        Ok(diff.into())
    }
}

fn placement() -> Placement {
    Placement::with_mode("0644")
}
