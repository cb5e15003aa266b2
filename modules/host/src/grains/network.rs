//! Names, addresses and gateways.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use saltmarsh_model::{Map, Value};

use super::{read, resolver};
use crate::name_service;
use crate::network::{self, Interface};

type Family = fn(&IpAddr) -> bool;

const ROUTE_IS_UP: u32 = 0x1;
const ROUTE_REJECTS: u32 = 0x200;

pub(super) fn add(grains: &mut Map, hostname: &str) {
    let interfaces = network::interfaces().unwrap_or_default();
    let addresses = network::sorted_addresses(&interfaces);
    add_names(grains, hostname, &addresses);
    grains.set("ipv4", listed(&addresses, IpAddr::is_ipv4));
    grains.set("ipv6", listed(&addresses, IpAddr::is_ipv6));
    grains.set("ip_interfaces", by_interface(&interfaces, |_| true));
    grains.set("ip4_interfaces", by_interface(&interfaces, IpAddr::is_ipv4));
    grains.set("ip6_interfaces", by_interface(&interfaces, IpAddr::is_ipv6));
    let hardware = interfaces.iter().filter_map(|it| Some((&it.name, it.hardware.as_ref()?)));
    grains.set("hwaddr_interfaces", hardware.collect::<Map>());

    let ip4 = read("/proc/net/route").and_then(|table| ip4_gateway(&table));
    let ip6 = read("/proc/net/ipv6_route").and_then(|table| ip6_gateway(&table));
    grains.set("ip_gw", ip4.or(ip6).is_some());
    grains.set("ip4_gw", describe_gateway(ip4));
    grains.set("ip6_gw", describe_gateway(ip6));

    // Behind systemd's stub resolver, this file has the real servers.
    let resolv_conf = read("/run/systemd/resolve/resolv.conf").or_else(|| read("/etc/resolv.conf"));
    if let Some(text) = resolv_conf {
        grains.set("dns", resolver::describe(&text));
    }
}

fn add_names(grains: &mut Map, hostname: &str, own_addresses: &[IpAddr]) {
    let hosts = read("/etc/hosts").unwrap_or_default();
    let (fqdn, mut addresses) = resolver::look_up(&hosts, hostname);
    if addresses.is_empty() && resolves_own_name() {
        addresses.extend(own_addresses.iter().filter(|address| !address.is_loopback()));
    }
    let (host, domain) = fqdn.split_once('.').unwrap_or((fqdn, ""));
    grains.set("localhost", hostname);
    grains.set("fqdn", fqdn);
    grains.set("host", host);
    grains.set("domain", domain);
    grains.set("fqdn_ip4", listed(&addresses, IpAddr::is_ipv4));
    grains.set("fqdn_ip6", listed(&addresses, IpAddr::is_ipv6));
}

/// systemd's name services answer the host's own name with the addresses of its interfaces.
fn resolves_own_name() -> bool {
    let sources = name_service::sources("hosts");
    sources.iter().any(|source| matches!(source.as_str(), "myhostname" | "resolve"))
}

fn listed(addresses: &[IpAddr], family: Family) -> Value {
    addresses.iter().copied().filter(family).map(|address| address.to_string()).collect()
}

fn by_interface(interfaces: &[Interface], family: Family) -> Map {
    let addresses_of = |interface: &Interface| {
        let mut addresses: Vec<_> = interface.addresses.iter().collect();
        addresses.sort_by_key(|address| (address.secondary, address.ip.is_ipv6()));
        listed(&addresses.iter().map(|address| address.ip).collect::<Vec<_>>(), family)
    };
    interfaces.iter().map(|interface| (&interface.name, addresses_of(interface))).collect()
}

/// False without a default route, and true for one that names no gateway.
fn describe_gateway(gateway: Option<IpAddr>) -> Value {
    match gateway {
        Some(address) if !address.is_unspecified() => address.to_string().into(),
        other => other.is_some().into(),
    }
}

fn is_usable(flags: &str) -> bool {
    u32::from_str_radix(flags, 16).is_ok_and(|it| it & (ROUTE_IS_UP | ROUTE_REJECTS) == ROUTE_IS_UP)
}

fn ip4_gateway(table: &str) -> Option<IpAddr> {
    table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, gateway, flags, _, _, _, "00000000", ..] if is_usable(flags) => {
            Some(Ipv4Addr::from(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes()).into())
        }
        _ => None,
    })
}

fn ip6_gateway(table: &str) -> Option<IpAddr> {
    table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00", _, _, gateway, _, _, _, flags, ..] if is_usable(flags) => {
            Some(Ipv6Addr::from(u128::from_str_radix(gateway, 16).ok()?).into())
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_default_route() {
        let ip4 = "Iface Destination Gateway Flags RefCnt Use Metric Mask\n\
                   tun0 00000000 0100080A 0003 0 0 0 00000080\n\
                   eth0 00000000 010200C0 0003 0 0 0 00000000";
        assert_eq!(describe_gateway(ip4_gateway(ip4)), "192.0.2.1".into());
        let direct = "wg0 00000000 00000000 0001 0 0 0 00000000";
        assert_eq!(describe_gateway(ip4_gateway(direct)), true.into());

        let any = "0".repeat(32);
        let unreachable = format!("{any} 00 {any} 00 {any} ffffffff 1 0 00200200 lo");
        assert_eq!(describe_gateway(ip6_gateway(&unreachable)), false.into());
        let routed = format!("{any} 00 {any} 00 fe80{:028} 400 1 0 00000003 eth0", 1);
        assert_eq!(describe_gateway(ip6_gateway(&routed)), "fe80::1".into());
    }
}
