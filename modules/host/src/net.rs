//! TCP connections from the host. Names are resolved without the C library's name service,
//! which a static program cannot use.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use saltmarsh_model::Failure;

use crate::process::Command;
use crate::{Attempt, Result};

/// For one address, so that a silent one does not use up the others' time.
const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// Tries each of the host's addresses in turn.
pub fn connect(host: &str, port: u16, attempt: &Attempt) -> Result<TcpStream> {
    let mut failure = Failure::new(format!("the name `{host}` does not resolve"));
    for address in resolve(host, attempt)? {
        attempt.check()?;
        let address = SocketAddr::new(address, port);
        let limit = attempt.remaining().clamp(Duration::from_millis(1), CONNECT_LIMIT);
        match TcpStream::connect_timeout(&address, limit) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = Failure::new(format!("cannot connect to {address}: {error}")),
        }
    }
    Err(failure)
}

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

fn resolve(host: &str, attempt: &Attempt) -> Result<Vec<IpAddr>> {
    let mut addresses = resolve_locally(host);
    if addresses.is_empty() {
        let answer = Command::new("getent").args(["--", "ahosts", host]).run(attempt)?;
        addresses.extend(answer.stdout_text().split_whitespace().flat_map(str::parse::<IpAddr>));
        addresses.dedup();
    }
    Ok(addresses)
}

fn addresses_in(table: &str, host: &str) -> Vec<IpAddr> {
    let address = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok()?;
        words.any(|name| name.eq_ignore_ascii_case(host)).then_some(address)
    };
    table.lines().filter_map(address).collect()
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
