//! Packages, services, swap and the environment.

use std::path::Path;

use saltmarsh_model::{Map, Value, arguments, wildcard};

use super::{Named, Nothing};
use crate::files::cannot;
use crate::{Observer, Result};

pub(super) fn ping(_: Nothing, _: &Observer<'_>) -> Result<bool> {
    Ok(true)
}

pub(super) fn hostname(_: Nothing, _: &Observer<'_>) -> Result<String> {
    Ok(rustix::system::uname().nodename().to_string_lossy().into_owned())
}

arguments! {
    pub(super) struct Variable {
        key: String,
        default: Value = Value::from(""),
    }
}

pub(super) fn environment_variable(call: Variable, _: &Observer<'_>) -> Result<Value> {
    Ok(std::env::var_os(&call.key).map_or(call.default, |value| value.display().to_string().into()))
}

pub(super) fn swaps(_: Nothing, _: &Observer<'_>) -> Result<Map> {
    let path = Path::new("/proc/swaps");
    let table = std::fs::read_to_string(path).map_err(cannot("read", path))?;
    let swap = |line: &str| {
        let mut cells = line.split_whitespace();
        let name = cells.next()?.to_owned();
        Some((name, Map::from_iter(["type", "size", "used", "priority"].into_iter().zip(cells))))
    };
    Ok(table.lines().skip(1).filter_map(swap).collect())
}

arguments! {
    pub(super) struct Listing {
        versions_as_list: bool = false,
    }
}

impl Listing {
    fn show(&self, version: Option<&String>) -> Value {
        if self.versions_as_list {
            return version.into_iter().collect();
        }
        version.map_or("", String::as_str).into()
    }

    fn matching(&self, pattern: &str, host: &Observer<'_>) -> Result<Map> {
        let packages = host.packages()?;
        let found =
            packages.0.iter().filter(|(name, it)| it.installed && wildcard::matches(pattern, name));
        Ok(found.map(|(name, package)| (name, self.show(Some(&package.version)))).collect())
    }
}

pub(super) fn list_packages(listing: Listing, host: &Observer<'_>) -> Result<Map> {
    listing.matching("*", host)
}

arguments! {
    pub(super) struct Versions {
        names | name: Vec<String>,
        listing: Listing,
    }
}

/// One plain name gives its version, and anything else a mapping.
pub(super) fn package_versions(call: Versions, host: &Observer<'_>) -> Result<Value> {
    let mut versions = Map::new();
    for name in &call.names {
        if name.contains('*') {
            versions.extend(call.listing.matching(name, host)?);
            continue;
        }
        let version = call.listing.show(host.package_version(name)?.as_ref());
        if call.names.len() == 1 {
            return Ok(version);
        }
        versions.set(name, version);
    }
    Ok(versions.into())
}

pub(super) fn service_available(Named { name }: Named, host: &Observer<'_>) -> Result<bool> {
    Ok(host.service(&name)?.exists)
}

/// As for `systemctl is-enabled`, a unit that starts on demand counts.
pub(super) fn service_enabled(Named { name }: Named, host: &Observer<'_>) -> Result<bool> {
    Ok(host.service(&name)?.is_enabled().unwrap_or(true))
}

pub(super) fn service_status(Named { name }: Named, host: &Observer<'_>) -> Result<bool> {
    Ok(host.service(&name)?.is_running())
}
