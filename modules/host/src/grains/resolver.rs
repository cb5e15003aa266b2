//! What /etc/hosts and resolv.conf say.

use std::net::IpAddr;

use saltmarsh_model::{Map, Value};

use crate::network::{addresses_in, hosts_entries};

/// The canonical name of `hostname` in a hosts file, and the addresses that name has there.
pub(super) fn look_up<'a>(hosts: &'a str, hostname: &'a str) -> (&'a str, Vec<IpAddr>) {
    let fqdn = hosts_entries(hosts, hostname).first().map_or(hostname, |(_, canonical)| canonical);
    let mut addresses = addresses_in(hosts, fqdn);
    addresses.sort();
    addresses.dedup();
    (fqdn, addresses)
}

/// The grain `dns`.
pub(super) fn describe(resolv_conf: &str) -> Map {
    let mut servers: Vec<IpAddr> = Vec::new();
    let (mut domain, mut search, mut sortlist, mut options) = ("", vec![], vec![], vec![]);
    for line in resolv_conf.lines() {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';']));
        match words.next() {
            Some("nameserver") => {
                let server = words.next().and_then(|word| word.split('%').next()?.parse().ok());
                servers.extend(server.filter(|server| !servers.contains(server)));
            }
            Some("domain") => domain = words.next().unwrap_or_default(),
            Some("search") => search = words.collect(),
            Some("sortlist") => sortlist.extend(words),
            Some("options") => options.extend(words),
            _ => {}
        }
    }
    let listed = |keep: fn(&&IpAddr) -> bool| -> Value {
        servers.iter().filter(keep).map(IpAddr::to_string).collect()
    };
    Map::new()
        .with("nameservers", listed(|_| true))
        .with("ip4_nameservers", listed(|server| server.is_ipv4()))
        .with("ip6_nameservers", listed(|server| server.is_ipv6()))
        .with("sortlist", sortlist)
        .with("domain", domain)
        .with("search", search)
        .with("options", options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_name_on_the_hosts_line_is_the_fqdn() {
        let hosts = "# 192.0.2.9 old web\n192.0.2.1\tweb.example.org WEB\nfd00::1 web.example.org";
        let (fqdn, addresses) = look_up(hosts, "web");
        assert_eq!(format!("{fqdn} {addresses:?}"), "web.example.org [192.0.2.1, fd00::1]");
        assert_eq!(look_up(hosts, "db"), ("db", vec![]));
    }

    #[test]
    fn reads_resolv_conf() {
        let dns = describe("nameserver 192.0.2.1 # a\nnameserver fd00::53\nsearch a b\nsearch c d");
        assert_eq!(dns.field("nameservers"), Some(&vec!["192.0.2.1", "fd00::53"].into()));
        assert_eq!(dns.field("ip6_nameservers"), Some(&vec!["fd00::53"].into()));
        assert_eq!(dns.field("search"), Some(&vec!["c", "d"].into()));
    }
}
