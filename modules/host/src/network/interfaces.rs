//! The host's network interfaces, as the kernel lists them.

use std::net::IpAddr;

use ipnet::IpNet;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;
use saltmarsh_model::Failure;

use crate::Result;

#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub name: String,
    pub up: bool,
    /// The MAC address, if the interface has one.
    pub hardware: Option<String>,
    pub addresses: Vec<Address>,
}

#[derive(Clone, Debug)]
pub struct Address {
    pub ip: IpAddr,
    pub network: IpNet,
    pub broadcast: Option<IpAddr>,
    /// The interface's name, or an alias such as `eth0:1`.
    pub label: String,
    /// An earlier IPv4 address of the interface is in the same network.
    pub secondary: bool,
}

pub fn interfaces() -> Result<Vec<Interface>> {
    let refused = |errno: nix::Error| Failure::io("cannot list the interfaces", &errno.into());
    let mut interfaces = indexmap::IndexMap::<String, Interface>::new();
    for entry in getifaddrs().map_err(refused)? {
        let name = entry.interface_name.split(':').next().unwrap_or_default().to_owned();
        let up = entry.flags.contains(InterfaceFlags::IFF_UP);
        let new = || Interface { name: name.clone(), up, ..Interface::default() };
        interfaces.entry(name.clone()).or_insert_with(new).absorb(entry);
    }
    Ok(interfaces.into_values().collect())
}

/// Every address of `interfaces`, once.
pub fn sorted_addresses(interfaces: &[Interface]) -> Vec<IpAddr> {
    let mut all: Vec<_> = interfaces.iter().flat_map(|it| &it.addresses).map(|it| it.ip).collect();
    all.sort();
    all.dedup();
    all
}

impl Interface {
    fn absorb(&mut self, entry: InterfaceAddress) {
        if let Some(link) = entry.address.as_ref().and_then(SockaddrStorage::as_link_addr) {
            let bytes = link.addr().filter(|_| link.halen() == 6);
            self.hardware = bytes.map(|bytes| bytes.map(|byte| format!("{byte:02x}")).join(":"));
        }
        let Some((ip, netmask)) = ip_of(entry.address).zip(ip_of(entry.netmask)) else { return };
        let network = IpNet::with_netmask(ip, netmask).unwrap_or_else(|_| ip.into()).trunc();
        self.addresses.push(Address {
            ip,
            network,
            // Where none is set, the C library gives zero or the address itself.
            broadcast: ip_of(entry.broadcast).filter(|to| !to.is_unspecified() && *to != ip),
            label: entry.interface_name,
            secondary: ip.is_ipv4() && self.addresses.iter().any(|it| it.network == network),
        });
    }
}

fn ip_of(address: Option<SockaddrStorage>) -> Option<IpAddr> {
    let address = address?;
    let v4 = address.as_sockaddr_in().map(|it| it.ip().into());
    v4.or_else(|| address.as_sockaddr_in6().map(|it| it.ip().into()))
}
