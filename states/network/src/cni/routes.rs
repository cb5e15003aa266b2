//! The routes to other hosts' subnets: in the kernel now, and in a unit for the next boot.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use ipnet::Ipv4Net;
use saltmarsh_model::{Failure, FailureKind, Map};
use saltmarsh_network_modules::{HostState, RemoteAction, RemoteObserver, Result, host};

/// Marks the routes that are ours. Neither the kernel nor iproute2 gives this number to anyone.
const PROTOCOL: &str = "153";
/// Earlier releases used this number, which is Open/R's.
const OLD_PROTOCOL: &str = "99";
const RUN: &str = "cmd.run";
const BATCH: &str = "ip -force -batch -";
pub const FILE: &str = "/etc/cni/routes";
pub const UNIT: &str = "cni-routes.service";
pub const UNIT_FILE: &str = "/etc/systemd/system/cni-routes.service";
pub const UNIT_TEXT: &str = "\
# Written by saltmarsh.
[Unit]
Description=Routes to the pods on other hosts
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
ExecStart=ip -force -batch /etc/cni/routes

[Install]
WantedBy=multi-user.target
";

pub type Routes = BTreeMap<Ipv4Net, Ipv4Addr>;

/// Our routes into `network`.
pub async fn in_kernel(host: &dyn RemoteObserver, network: Ipv4Net) -> Result<Routes> {
    marked(host, PROTOCOL, network).await
}

/// The commands that delete an earlier release's routes that are no longer wanted. Only [`FILE`]
/// tells them from Open/R's. Those that are wanted get the new number when they are replaced.
pub async fn old_and_stale(
    host: &dyn RemoteObserver,
    network: Ipv4Net,
    wanted: &Routes,
) -> Result<Vec<String>> {
    let file = host::read(host, Path::new(FILE)).await?.unwrap_or_default();
    let (file, mark) = (String::from_utf8_lossy(&file), format!(" proto {OLD_PROTOCOL}"));
    if !file.contains(&mark) {
        return Ok(Vec::new());
    }
    let found = marked(host, OLD_PROTOCOL, network).await?.into_iter();
    Ok(found
        .filter(|(subnet, _)| !wanted.contains_key(subnet))
        .map(|(subnet, address)| format!("{subnet} via {address}{mark}"))
        .filter(|route| file.lines().any(|line| line.strip_prefix("route replace ") == Some(route)))
        .map(|route| format!("route del {route}"))
        .collect())
}

async fn marked(host: &dyn RemoteObserver, protocol: &str, network: Ipv4Net) -> Result<Routes> {
    let listed = host::output(host, &["ip", "-4", "route", "show", "proto", protocol]).await?;
    let routes =
        listed.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [subnet, "via", address, ..] => Some((subnet.parse().ok()?, address.parse().ok()?)),
            _ => None,
        });
    Ok(routes.filter(|(subnet, _)| network.contains(subnet)).collect())
}

/// The commands of `ip -batch` that turn `found` into `wanted`.
pub fn commands(found: &Routes, wanted: &Routes) -> Vec<String> {
    let stale = found.keys().filter(|subnet| !wanted.contains_key(subnet));
    let lacking = wanted.iter().filter(|(subnet, address)| found.get(subnet) != Some(address));
    (stale.map(|subnet| format!("route del {subnet} proto {PROTOCOL}")))
        .chain(lacking.map(|(subnet, address)| {
            format!("route replace {subnet} via {address} proto {PROTOCOL}")
        }))
        .collect()
}

pub fn batch(commands: &[String]) -> String {
    commands.iter().flat_map(|command| [command, "\n"]).collect()
}

pub fn run(commands: &[String]) -> RemoteAction {
    let arguments = Map::new().with("name", BATCH).with("stdin", batch(commands));
    // It makes no file, so it gives later states no reason to doubt what they see.
    HostState { carry: false, ..HostState::new(RUN, arguments) }.into()
}

/// Says what a failure of [`run`] is likely to mean. That of any other action stays as it is.
pub fn explain(action: &RemoteAction, failure: Failure) -> Failure {
    let is_run = matches!(action, RemoteAction::Host(state) if state.arguments.field("name") == Some(&BATCH.into()));
    if !is_run || matches!(failure.kind, FailureKind::Drifted | FailureKind::Stopped) {
        return failure;
    }
    let cause =
        failure.changes.field("stderr").map_or(failure.message.clone(), ToString::to_string);
    Failure::new(format!("cannot set the routes, for which hosts must share a link: {cause}"))
}
