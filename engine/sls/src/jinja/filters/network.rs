//! Arithmetic on IP addresses. Nothing here touches a network.

use std::net::IpAddr;

use ipnet::IpNet;
use minijinja::Error;
use saltmarsh_model::address::{is_link_local, is_private};

use crate::jinja::call::{Argument, Call, Function, Outcome, fail};
use crate::jinja::value::{self, List, Value};

pub const FILTERS: &[(&str, Function)] = &[
    ("is_ip", |call| is_address(call, None)),
    ("is_ipv4", |call| is_address(call, Some(32))),
    ("is_ipv6", |call| is_address(call, Some(128))),
    ("ipaddr", |call| addresses(call, None, written)),
    ("ipv4", |call| addresses(call, Some(32), written)),
    ("ipv6", |call| addresses(call, Some(128), written)),
    ("ip_host", |call| addresses(call, None, |_, network| Ok(network.to_string().into()))),
    ("network_size", network_size),
    ("network_hosts", network_hosts),
    ("filter_by_networks", filter_by_networks),
    ("ipwrap", |call| wrap(&call.subject()?.value())),
];

/// An address alone, or with a prefix length or a netmask.
pub fn parse(text: &str) -> Option<IpNet> {
    let Some((address, mask)) = text.split_once('/') else {
        return text.parse::<IpAddr>().ok().map(IpNet::from);
    };
    text.parse()
        .ok()
        .or_else(|| IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok())
}

pub fn required(text: &str) -> Result<IpNet, Error> {
    parse(text).ok_or_else(|| fail(format!("`{text}` is neither an IP address nor a subnet")))
}

pub fn has_property(address: IpAddr, property: &str) -> Result<bool, Error> {
    match property.trim() {
        "private" => Ok(is_private(address)),
        "public" | "global" => Ok(!is_private(address)),
        "link_local" | "ll" => Ok(is_link_local(address)),
        "loopback" | "lo" => Ok(address.is_loopback()),
        "multicast" => Ok(address.is_multicast()),
        "unspecified" => Ok(address.is_unspecified()),
        other => Err(fail(format!("the address option `{other}` is not supported"))),
    }
}

/// The network that `item` spells, if it has that many `bits` and all the `options`.
fn select(item: &Value, bits: Option<u8>, options: Argument<'_>) -> Result<Option<IpNet>, Error> {
    let network = item.as_str().and_then(parse);
    let Some(network) = network.filter(|it| bits.is_none_or(|bits| it.max_prefix_len() == bits))
    else {
        return Ok(None);
    };
    let options = match options.some() {
        Some(options) if options.text().is_ok() => {
            options.text()?.split(',').map(Value::from).collect()
        }
        Some(options) => options.items()?,
        None => Vec::new(),
    };
    let has =
        |all: bool, option: &Value| Ok(all & has_property(network.addr(), &option.to_string())?);
    options.iter().try_fold(true, has).map(|all| all.then_some(network))
}

fn is_address(call: &Call<'_>, bits: Option<u8>) -> Outcome {
    let [subject, options] = call.bind(["ip", "options?"])?;
    Ok(select(&subject.value(), bits, options)?.is_some().into())
}

fn written(item: &Value, network: IpNet) -> Outcome {
    let has_prefix = item.as_str().is_some_and(|text| text.contains('/'));
    Ok(if has_prefix { network.to_string() } else { network.addr().to_string() }.into())
}

/// Maps the valid addresses of a list, or a single one.
fn addresses(call: &Call<'_>, bits: Option<u8>, show: fn(&Value, IpNet) -> Outcome) -> Outcome {
    let [subject, options] = call.bind(["value", "options?"])?;
    let one = |item: &Value| select(item, bits, options)?.map(|it| show(item, it)).transpose();
    if !value::is_sequence(&subject.value()) {
        return Ok(one(&subject.value())?.into());
    }
    List::build(
        subject
            .items()?
            .iter()
            .filter_map(|it| one(it).transpose())
            .collect::<Result<Vec<_>, _>>()?,
    )
}

fn size(network: IpNet) -> u128 {
    2_u128.saturating_pow((network.max_prefix_len() - network.prefix_len()).into())
}

fn network_size(call: &Call<'_>) -> Outcome {
    addresses(call, None, |_, network| Ok(size(network).into()))
}

fn network_hosts(call: &Call<'_>) -> Outcome {
    addresses(call, None, |_, network| {
        value::check_count(usize::try_from(size(network)).unwrap_or(usize::MAX))?;
        // The first address of an IPv6 subnet is its routers', except on a link between two.
        let reserved = usize::from(network.addr().is_ipv6() && size(network) > 2);
        List::build(network.hosts().skip(reserved).map(|host| host.to_string()))
    })
}

fn filter_by_networks(call: &Call<'_>) -> Outcome {
    let [subject, networks] = call.bind(["values", "networks"])?;
    let Some(networks) = networks.some() else { return Ok(subject.value()) };
    let networks = networks.items()?.into_iter().map(|it| required(&it.to_string()));
    let networks = networks.collect::<Result<Vec<_>, _>>()?;
    let inside = |item: &Value| {
        item.as_str().and_then(parse).is_some_and(|it| networks.iter().any(|net| net.contains(&it)))
    };
    let filter = |items: &Value| List::build(value::items(items)?.into_iter().filter(inside));
    let Ok(dict) = subject.dict() else { return filter(&subject.value()) };
    let filtered = dict.pairs().into_iter().map(|(key, items)| Ok((key, filter(&items)?)));
    value::Dict::build(filtered.collect::<Result<Vec<_>, Error>>()?, false)
}

/// Puts IPv6 addresses in square brackets.
fn wrap(item: &Value) -> Outcome {
    if value::is_sequence(item) {
        return List::build(value::items(item)?.iter().map(wrap).collect::<Result<Vec<_>, _>>()?);
    }
    Ok(match item.as_str().and_then(|text| Some((text, parse(text)?))) {
        Some((text, IpNet::V6(it))) if text.contains('/') => {
            format!("[{}]/{}", it.addr(), it.prefix_len()).into()
        }
        Some((text, IpNet::V6(_))) => format!("[{text}]").into(),
        _ => item.clone(),
    })
}
