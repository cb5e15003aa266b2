//! `network.*` and `dig.*`

use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use ipnet::IpNet;
use saltmarsh_model::address::is_private;
use saltmarsh_model::{Failure, Map, Value, arguments, wildcard};

use super::declare::{Nothing, functions};
use crate::network::{self, Address, Interface};
use crate::{Observer, Result};

const ADDRESSES: &[&str] = &["interface", "include_loopback", "cidr", "type"];
// Templates take the first address without looking, so a stand-in has one, from RFC 5737 or 3849.
const SOME_IPV4: &str = "192.0.2.1";
const SOME_IPV6: &str = "2001:db8::1";

functions! {
    /// The host's IPv4 addresses. `type` is `public` or `private`.
    "network.ip_addrs": ip_addrs(ADDRESSES), ReadsHost(|_| vec![SOME_IPV4]);
    /// Another name for `network.ip_addrs`.
    "network.ipaddrs": ip_addrs(ADDRESSES), ReadsHost(|_| vec![SOME_IPV4]);
    /// The host's IPv6 addresses. `type` is `public` or `private`.
    "network.ip_addrs6": ip_addrs6(ADDRESSES), ReadsHost(|_| vec![SOME_IPV6]);
    /// Another name for `network.ip_addrs6`.
    "network.ipaddrs6": ip_addrs6(ADDRESSES), ReadsHost(|_| vec![SOME_IPV6]);
    /// By interface: whether it is up, and its addresses.
    "network.interfaces": interfaces(&[]), ReadsHost(|_| Map::new());
    /// The first IPv4 address of an interface.
    "network.interface_ip": interface_ip(&["iface"]), ReadsHost(|_| SOME_IPV4);
    /// The IPv4 address on the default route's interface, or else the first. Not in Salt.
    "network.main_address": main_address(&[]), ReadsHost(|_| SOME_IPV4);
    /// Tries a TCP connection from the host, and gives its `result` and a `comment`.
    "network.connect": connect(&["host", "port"]), ReadsHost(|_| {
        Map::new().with("result", false).with("comment", "")
    });
    /// The IPv4 addresses of a name. It asks `getent`, so `/etc/hosts` counts.
    "dig.A": a_records(&["host", "nameserver"]), ReadsHost(|_| vec![SOME_IPV4]);
    /// Another name of `dig.A`.
    "dnsutil.A": a_records(&["host", "nameserver"]), ReadsHost(|_| vec![SOME_IPV4]);
    /// The IPv6 addresses of a name. It asks `getent`, so `/etc/hosts` counts.
    "dig.AAAA": aaaa_records(&["host", "nameserver"]), ReadsHost(|_| vec![SOME_IPV6]);
}

arguments! {
    pub(super) struct Addresses {
        /// Names or wildcards.
        interface: Vec<String>,
        include_loopback: bool = false,
        cidr: Option<String>,
        /// `public` or `private`.
        r#type: Option<String>,
    }
}

fn ip_addrs(call: Addresses, _: &Observer<'_>) -> Result<Vec<String>> {
    call.list(IpAddr::is_ipv4)
}

fn ip_addrs6(call: Addresses, _: &Observer<'_>) -> Result<Vec<String>> {
    call.list(IpAddr::is_ipv6)
}

impl Addresses {
    fn list(&self, family: fn(&IpAddr) -> bool) -> Result<Vec<String>> {
        let subnet = self.cidr.as_deref().map(parse_subnet).transpose()?;
        let private = match self.r#type.as_deref() {
            None => None,
            Some(kind @ ("private" | "public")) => Some(kind == "private"),
            Some(_) => return Err(Failure::new("argument `type`: expected public or private")),
        };
        let patterns: Vec<_> = self.interface.iter().flat_map(|it| it.split(',')).collect();
        let mut interfaces = network::interfaces()?;
        interfaces.retain(|interface| {
            patterns.is_empty()
                || patterns.iter().any(|it| wildcard::matches(it.trim(), &interface.name))
        });
        let addresses = network::sorted_addresses(&interfaces).into_iter().filter(family);
        Ok(addresses
            .filter(|ip| self.include_loopback || !ip.is_loopback())
            .filter(|ip| subnet.is_none_or(|subnet| subnet.contains(ip)))
            .filter(|ip| private.is_none_or(|private| private == is_private(*ip)))
            .map(|ip| ip.to_string())
            .collect())
    }
}

fn parse_subnet(text: &str) -> Result<IpNet> {
    let subnet = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    subnet.map_err(|_| Failure::new(format!("argument `cidr`: `{text}` is not a network")))
}

fn interfaces(_: Nothing, _: &Observer<'_>) -> Result<Map> {
    Ok(network::interfaces()?.iter().map(|it| (&it.name, describe_interface(it))).collect())
}

fn describe_interface(interface: &Interface) -> Map {
    let mut described = Map::new().with("up", interface.up);
    if let Some(hardware) = &interface.hardware {
        described.set("hwaddr", hardware);
    }
    for address in &interface.addresses {
        let (list, entry) = describe_address(address);
        let list = described.entry(list.into()).or_insert(Value::List(Vec::new()));
        if let Value::List(entries) = list {
            entries.push(entry.into());
        }
    }
    described
}

/// The list that an address goes in, and its entry there.
fn describe_address(address: &Address) -> (&'static str, Map) {
    let entry = Map::new().with("address", address.ip.to_string());
    if let IpAddr::V6(ip) = address.ip {
        let wider = if ip.is_unicast_link_local() { "link" } else { "global" };
        let entry = entry.with("prefixlen", address.network.prefix_len().to_string());
        return ("inet6", entry.with("scope", if ip.is_loopback() { "host" } else { wider }));
    }
    let entry = entry
        .with("netmask", address.network.netmask().to_string())
        .with("broadcast", address.broadcast.map(|ip| ip.to_string()))
        .with("label", &address.label);
    if address.secondary { ("secondary", entry.with("type", "inet")) } else { ("inet", entry) }
}

arguments! {
    pub(super) struct OneInterface {
        iface: String,
    }
}

fn interface_ip(OneInterface { iface }: OneInterface, _: &Observer<'_>) -> Result<String> {
    let interface = (network::interfaces()?.into_iter().find(|it| it.name == iface))
        .ok_or_else(|| Failure::missing(format!("there is no interface `{iface}`")))?;
    let first = interface.addresses.iter().find(|address| address.ip.is_ipv4());
    Ok(first.map(|address| address.ip.to_string()).unwrap_or_default())
}

arguments! {
    pub(super) struct Connect {
        host: String,
        port: u16,
        timeout: Duration = Duration::from_secs(5),
    }
}

fn connect(call: Connect, observer: &Observer<'_>) -> Result<Map> {
    let Connect { host, port, timeout } = call;
    let answer = |result, comment| Ok(Map::new().with("result", result).with("comment", comment));
    let Some(ip) = network::look_up("ahosts", &host, observer.attempt)?.first().copied() else {
        return answer(false, format!("Unable to resolve host {host} on tcp port {port}"));
    };
    let timeout = timeout.min(observer.attempt.remaining());
    let connected = TcpStream::connect_timeout(&SocketAddr::new(ip, port), timeout).is_ok();
    let verdict = if connected { "Successfully connected" } else { "Unable to connect" };
    answer(connected, format!("{verdict} to {host} ({ip}) on tcp port {port}"))
}

arguments! {
    pub(super) struct Lookup {
        host: String,
    }
}

fn a_records(Lookup { host }: Lookup, observer: &Observer<'_>) -> Result<Value> {
    let found = network::look_up("ahostsv4", &host, observer.attempt)?;
    Ok(found.iter().filter(|ip| ip.is_ipv4()).map(IpAddr::to_string).collect())
}

fn aaaa_records(Lookup { host }: Lookup, observer: &Observer<'_>) -> Result<Value> {
    // getent makes up IPv6 forms of IPv4 addresses for a name that has no others.
    let found = network::look_up("ahostsv6", &host, observer.attempt)?;
    Ok(found.iter().filter(|ip| ip.to_canonical().is_ipv6()).map(IpAddr::to_string).collect())
}

/// The IPv4 address by which other hosts most likely know this one. It does not change when a
/// container bridge appears.
fn main_address(_: Nothing, _: &Observer<'_>) -> Result<String> {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap_or_default();
    let outward =
        routes.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "00000000", _, _, _, _, metric, "00000000", ..] => {
                Some((metric.parse::<u32>().ok()?, name))
            }
            _ => None,
        });
    let outward = outward.min().map(|(_, name)| name);
    let is_bridge =
        |name: &str| std::path::Path::new("/sys/class/net").join(name).join("bridge").exists();
    let mut interfaces = network::interfaces()?;
    interfaces.sort_by_cached_key(|it| (Some(it.name.as_str()) != outward, is_bridge(&it.name)));
    let usable =
        |ip: &IpAddr| matches!(ip, IpAddr::V4(ip) if !ip.is_loopback() && !ip.is_link_local());
    let addresses = interfaces.iter().filter(|it| it.up).flat_map(|it| &it.addresses);
    let found = addresses.map(|it| it.ip).find(usable);
    found.map(|ip| ip.to_string()).ok_or_else(|| Failure::new("the host has no IPv4 address"))
}
