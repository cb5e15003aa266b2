//! `docker_network.*`

use std::collections::BTreeSet;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Failure, Map, Value, arguments};
use serde_json::Value as Json;

use super::endpoint::Endpoint;
use super::options::assignments;
use super::{container, docker, inspect, is_set, list, subject, text, values};
use crate::arguments::{Validation, Word};
use crate::changes::old_and_new;
use crate::{Diff, State};

const KIND: &str = "network";
/// docker sets these itself, on a network that was made without them.
const DAEMON_OPTIONS: [&str; 2] =
    ["com.docker.network.enable_ipv", "com.docker.network.driver.overlay.vxlanid_list"];

arguments! {
    pub struct Pool {
        /// Such as `172.20.0.0/24`. By default docker chooses.
        subnet: Option<Word>,
        /// The gateway's address.
        gateway: Option<Word>,
        /// The part of the subnet that containers get their addresses from.
        iprange: Option<Word>,
        /// Addresses that are not given out, by name.
        aux_addresses | aux_address: Option<Value>,
    }
}

arguments! {
    /// Makes a network. One with other settings is made anew, and its containers are put back.
    ///
    /// ```yaml
    /// backend:
    ///   docker_network.present:
    ///     - subnet: 172.20.0.0/24
    /// ```
    pub struct Present {
        /// The network's name.
        name: Word,
        /// The driver.
        driver: Word = "bridge".into(),
        /// The driver's options.
        driver_opts | driver_opt | options: Option<Value>,
        /// Its labels.
        labels: Option<Value>,
        /// Gives it no way out.
        internal: bool = false,
        /// Lets containers join an overlay network.
        attachable: bool = false,
        /// Turns IPv6 on.
        enable_ipv6 | ipv6: bool = false,
        pool: Pool,
        /// Several subnets, each a mapping of those four arguments.
        ipam_pools: Vec<Map>,
        /// Containers that must be in it.
        containers: Option<Value>,
        /// If false, other containers than those leave it when it is made anew.
        reconnect: bool = true,
    }
}

pub struct Observed {
    network: Option<Json>,
    /// The containers that are in it, running or not.
    members: Vec<(String, Endpoint)>,
}

fn observe(name: &str, host: &Observer<'_>) -> Result<Observed> {
    let (network, mut members) = (inspect(KIND, name, host)?, Vec::new());
    if network.as_ref().is_some_and(|it| !it.is_null()) {
        let filter = format!("--filter=network={name}");
        for member in host.ask(&docker(&["ps", "--all", "--format={{.Names}}", &filter]))?.lines() {
            // A container that is linked to has further names, with a slash in them.
            let member = member.split(',').find(|it| !it.contains('/')).unwrap_or(member);
            let Some(container) = inspect(container::KIND, member, host)? else { continue };
            let own = Endpoint::all_of(&container).into_iter().find(|it| it.network == name);
            members.push((member.into(), own.unwrap_or_else(|| Endpoint::plain(name))));
        }
    }
    Ok(Observed { network, members })
}

fn changing(name: &str, command: Command) -> Action {
    Action::assign(subject(KIND, name), Some(Json::Null), command)
}

fn removal(name: &str, members: &[(String, Endpoint)]) -> Vec<Action> {
    let commands = members
        .iter()
        .map(|(member, it)| it.disconnect(member))
        .chain([docker(&["network", "rm", "--", name])]);
    commands.map(|it| Action::assign(subject(KIND, name), None::<Json>, it).removing()).collect()
}

/// The flags of `docker network create` that would make `network`.
fn flags_of(network: &Json) -> BTreeSet<String> {
    let pairs = |json: &Json, key: &str, flag: &str| {
        Vec::from_iter(
            json.get(key)
                .map(assignments)
                .unwrap_or_default()
                .iter()
                .map(|it| format!("--{flag}={it}")),
        )
    };
    let mut flags = BTreeSet::from([format!("--driver={}", text(network, "/Driver"))]);
    flags.extend([pairs(network, "Options", "opt"), pairs(network, "Labels", "label")].concat());
    let switches =
        [("/Internal", "--internal"), ("/Attachable", "--attachable"), ("/EnableIPv6", "--ipv6")];
    flags.extend(
        switches.iter().filter(|(pointer, _)| is_set(network, pointer)).map(|it| it.1.into()),
    );
    for pool in list(network, "/IPAM/Config") {
        let parts = [("/Subnet", "subnet"), ("/Gateway", "gateway"), ("/IPRange", "ip-range")];
        let parts = parts.iter().filter(|(pointer, _)| !text(pool, pointer).is_empty());
        flags.extend(parts.map(|(pointer, flag)| format!("--{flag}={}", text(pool, pointer))));
        flags.extend(pairs(pool, "AuxiliaryAddresses", "aux-address"));
    }
    flags
}

impl Present {
    fn flags(&self) -> std::result::Result<Vec<String>, ArgumentError> {
        let pairs = |name: &str, given: &Option<Value>, flag: &str| {
            let all = given.as_ref().map_or(Ok(Vec::new()), values::assignments);
            let all = all
                .map_err(|cause| ArgumentError::new(name, format!("argument `{name}`: {cause}")))?;
            Ok::<_, ArgumentError>(Vec::from_iter(all.iter().map(|it| format!("--{flag}={it}"))))
        };
        let mut flags = vec![format!("--driver={}", self.driver)];
        flags.extend(
            [
                pairs("driver_opts", &self.driver_opts, "opt")?,
                pairs("labels", &self.labels, "label")?,
            ]
            .concat(),
        );
        let switches = [
            (self.internal, "--internal"),
            (self.attachable, "--attachable"),
            (self.enable_ipv6, "--ipv6"),
        ];
        flags.extend(switches.iter().filter(|(is_on, _)| *is_on).map(|it| it.1.into()));
        let pools = self.ipam_pools.iter().map(Pool::parse).chain([Ok(self.pool.clone())]);
        for pool in pools {
            let pool = pool
                .map_err(|errors| ArgumentError::new("ipam_pools", ArgumentError::join(&errors)))?;
            let parts =
                [(&pool.subnet, "subnet"), (&pool.gateway, "gateway"), (&pool.iprange, "ip-range")];
            flags.extend(
                parts
                    .iter()
                    .filter_map(|(given, flag)| Some(format!("--{flag}={}", given.as_ref()?))),
            );
            flags.extend(pairs("aux_addresses", &pool.aux_addresses, "aux-address")?);
        }
        Ok(flags)
    }

    fn containers(&self) -> std::result::Result<Vec<String>, ArgumentError> {
        let names = self.containers.as_ref().map_or(Ok(Vec::new()), values::several);
        names.map_err(|cause| {
            ArgumentError::new("containers", format!("argument `containers`: {cause}"))
        })
    }
}

impl State for Present {
    const NAME: &'static str = "docker_network.present";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        self.flags().and(self.containers()).map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        for name in self.containers()? {
            inspect(container::KIND, &name, host)?
                .ok_or_else(|| Failure::missing(format!("there is no container {name}")))?;
        }
        observe(&self.name, host)
    }

    fn diff(&self, Observed { network, mut members }: Observed) -> Result<Diff> {
        let (name, flags, containers) = (&*self.name, self.flags()?, self.containers()?);
        let create = changing(name, docker(&["network", "create"]).args(&flags).args(["--", name]));
        let mut diff = Diff::unchanged(format!("{name} is as it should be"));
        match network {
            None => {
                diff = Diff::change(
                    format!("create {name}"),
                    Map::new().with("created", flags),
                    vec![create],
                )
            }
            Some(Json::Null) => {}
            Some(network) => {
                let (mut found, wanted) = (flags_of(&network), BTreeSet::from_iter(flags));
                // docker chooses the addresses that are not given.
                let is_chosen = |it: &str| {
                    it.starts_with("--subnet=")
                        || it.starts_with("--gateway=")
                        || DAEMON_OPTIONS.iter().any(|own| it.contains(own))
                };
                found.retain(|it| wanted.contains(it) || !is_chosen(it));
                if found != wanted {
                    let [old, new] = [(&found, &wanted), (&wanted, &found)]
                        .map(|(a, b)| Vec::from_iter(a.difference(b).cloned()));
                    let mut actions = removal(name, &members);
                    members.retain(|(member, _)| self.reconnect || containers.contains(member));
                    actions.push(create);
                    actions.extend(
                        members.iter().map(|(member, it)| changing(name, it.connect(member))),
                    );
                    diff = Diff::change(
                        format!("replace {name}"),
                        Map::new().with("settings", old_and_new(old, new)),
                        actions,
                    )
                    .destructive();
                }
            }
        }
        for container in
            containers.iter().filter(|it| members.iter().all(|(member, _)| member != *it))
        {
            let connect = changing(name, Endpoint::plain(name).connect(container));
            diff = diff.and(Diff::change(
                format!("connect {container}"),
                Map::new().with(container, "connected"),
                vec![connect],
            ));
        }
        Ok(diff)
    }
}

arguments! {
    /// Takes the containers out of a network, and removes it.
    ///
    /// ```yaml
    /// old-backend:
    ///   docker_network.absent
    /// ```
    pub struct Absent {
        /// The network's name.
        name: Word,
    }
}

impl State for Absent {
    const NAME: &'static str = "docker_network.absent";
    type Supplied = ();
    type Observed = Observed;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        observe(&self.name, host)
    }

    fn diff(&self, Observed { network, members }: Observed) -> Result<Diff> {
        let name = &*self.name;
        if network.is_none() {
            return Ok(Diff::unchanged(format!("there is no network {name}")));
        }
        let mut changes = Map::new().with("removed", name);
        members.iter().for_each(|(member, _)| changes.set(member, "disconnected"));
        Ok(Diff::change(format!("remove {name}"), changes, removal(name, &members)).destructive())
    }
}
