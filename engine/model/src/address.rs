//! Kinds of IP address, as Python tells them apart.

use std::net::IpAddr;

pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

/// To Python, the ranges that are set aside for tests or for later use are private too.
pub fn is_private(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let reserved = match address {
        IpAddr::V4(address) => {
            address.is_private()
                || address.is_documentation()
                || matches!(address.octets(), [0 | 240..=255, ..] | [198, 18 | 19, ..])
        }
        IpAddr::V6(address) => {
            address.is_unique_local() || address.segments().starts_with(&[0x2001, 0xdb8])
        }
    };
    reserved || is_link_local(address) || address.is_loopback() || address.is_unspecified()
}
