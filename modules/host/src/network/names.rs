//! Names are resolved without the C library's name service, which a static program cannot use.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::process::Command;
use crate::{Attempt, Result};

/// The addresses of a host that need no name server: it is one itself, or is in /etc/hosts.
pub fn resolve_locally(host: &str) -> Vec<IpAddr> {
    if let Ok(address) = host.trim_matches(['[', ']']).parse() {
        return vec![address];
    }
    let table = std::fs::read("/etc/hosts").unwrap_or_default();
    match addresses_in(&String::from_utf8_lossy(&table), host) {
        none if none.is_empty() && host == "localhost" => {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        }
        listed => listed,
    }
}

pub(super) fn resolve(host: &str, attempt: &Attempt) -> Result<Vec<IpAddr>> {
    let addresses = resolve_locally(host);
    if addresses.is_empty() { look_up("ahosts", host, attempt) } else { Ok(addresses) }
}

/// What one of `getent`'s databases has for `host`, each address once.
pub(crate) fn look_up(database: &str, host: &str, attempt: &Attempt) -> Result<Vec<IpAddr>> {
    if let Ok(address) = host.parse() {
        return Ok(vec![address]);
    }
    let listing = Command::new("getent").args(["--", database, host]).run(attempt)?.stdout_text();
    let mut addresses = Vec::new();
    for line in listing.lines() {
        let address = line.split_whitespace().next().and_then(|word| word.parse().ok());
        addresses.extend(address.filter(|address| !addresses.contains(address)));
    }
    Ok(addresses)
}

/// The lines of a hosts file that list `host`: the address of each, and its first name.
pub(crate) fn hosts_entries<'a>(table: &'a str, host: &str) -> Vec<(IpAddr, &'a str)> {
    let entry = |line: &'a str| {
        let mut words = line.split('#').next()?.split_whitespace();
        let (address, canonical) = (words.next()?, words.clone().next()?);
        words.find(|name| name.eq_ignore_ascii_case(host))?;
        Some((address.parse().ok()?, canonical))
    };
    table.lines().filter_map(entry).collect()
}

pub(crate) fn addresses_in(table: &str, host: &str) -> Vec<IpAddr> {
    hosts_entries(table, host).into_iter().map(|(address, _)| address).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_aliases_and_ignores_comments() {
        let table = "127.0.0.2 web DB\n#127.0.0.3 db\n127.0.0.4 other # db\n::1\tdb\n";
        let found: Vec<_> = addresses_in(table, "db").iter().map(IpAddr::to_string).collect();
        assert_eq!(found, ["127.0.0.2", "::1"]);
    }
}
