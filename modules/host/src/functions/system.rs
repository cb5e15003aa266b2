//! Packages, services, swap and the environment.

use std::path::Path;

use saltmarsh_model::arguments::Arguments;
use saltmarsh_model::{Map, Value, arguments, wildcard};

use super::declare::{Named, Nothing, functions};
use crate::files::cannot;
use crate::{Observer, Result};

functions! {
    /// The version of nginx, such as `1.22.1`.
    "nginx.version": nginx_version(&[]), ReadsHost(|_| "1.0.0");
    /// True.
    "test.ping": ping(&[]), ReadsHost(|_| true);
    /// The host's name, as its kernel has it.
    "network.get_hostname": hostname(&[]), ReadsHost(|_| "");
    /// A variable of the runner's environment.
    "environ.get": environment_variable(&["key", "default"]), ReadsHost(|given| {
        given.field("default").cloned().unwrap_or_else(|| "".into())
    });
    /// The swap areas in use, by path.
    "mount.swaps": swaps(&[]), ReadsHost(|_| Map::new());
    /// The version of every installed package, by name.
    "pkg.list_pkgs": list_packages(&["versions_as_list"]), ReadsHost(|_| Map::new());
    /// A package's installed version, or empty text. Several names, or a wildcard, give a mapping.
    "pkg.version": package_versions(&["*names"]), ReadsHost(some_versions);
    /// -1, 0 or 1, as the host's package manager finds the first version older, equal or newer.
    "pkg.version_cmp": compare_versions(&["pkg1", "pkg2", "ignore_epoch"]), ReadsHost(|_| 0);
    /// Whether the service exists.
    "service.available": service_available(&["name"]), ReadsHost(|_| false);
    /// Whether the service starts at boot or on demand.
    "service.enabled": service_enabled(&["name"]), ReadsHost(|_| false);
    /// Whether the service is running.
    "service.status": service_status(&["name"]), ReadsHost(|_| false);
}

fn ping(_: Nothing, _: &Observer<'_>) -> Result<bool> {
    Ok(true)
}

fn hostname(_: Nothing, _: &Observer<'_>) -> Result<String> {
    Ok(rustix::system::uname().nodename().to_string_lossy().into_owned())
}

arguments! {
    pub(super) struct Variable {
        key: String,
        default: Value = Value::from(""),
    }
}

fn environment_variable(call: Variable, _: &Observer<'_>) -> Result<Value> {
    Ok(crate::process::inherited(&call.key).map_or(call.default, Into::into))
}

fn swaps(_: Nothing, _: &Observer<'_>) -> Result<Map> {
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

fn list_packages(listing: Listing, host: &Observer<'_>) -> Result<Map> {
    listing.matching("*", host)
}

arguments! {
    pub(super) struct Versions {
        names | name: Vec<String>,
        listing: Listing,
    }
}

arguments! {
    struct Comparison {
        pkg1 | ver1: String,
        pkg2 | ver2: String,
        ignore_epoch: bool = false,
    }
}

fn compare_versions(call: Comparison, host: &Observer<'_>) -> Result<i64> {
    let [first, second] = [&call.pkg1, &call.pkg2].map(|version| {
        version.split_once(':').filter(|_| call.ignore_epoch).map_or(&**version, |(_, rest)| rest)
    });
    Ok(host.compare_versions(first, second)? as i64)
}

/// One plain name gives its version, and anything else a mapping.
fn package_versions(call: Versions, host: &Observer<'_>) -> Result<Value> {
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

fn service_available(Named { name }: Named, host: &Observer<'_>) -> Result<bool> {
    Ok(host.service(&name)?.exists)
}

/// As for `systemctl is-enabled`, a unit that starts on demand counts.
fn service_enabled(Named { name }: Named, host: &Observer<'_>) -> Result<bool> {
    let unit = host.service(&name)?;
    Ok(unit.is_enabled().unwrap_or(true) && !unit.is_enabled_until_boot())
}

fn service_status(Named { name }: Named, host: &Observer<'_>) -> Result<bool> {
    Ok(host.service(&name)?.is_running())
}

/// As if no package were installed.
fn some_versions(given: &Map) -> Value {
    let Ok(Versions { names, listing }) = Versions::parse(given) else { return "".into() };
    let plain = names.iter().filter(|name| !name.contains('*'));
    match &names[..] {
        [name] if !name.contains('*') => listing.show(None),
        _ => plain.map(|name| (name, listing.show(None))).collect::<Map>().into(),
    }
}

fn nginx_version(_: super::declare::Nothing, host: &Observer<'_>) -> Result<String> {
    let command = crate::process::Command::system("nginx").arg("-v");
    let line = host.probe(&command)?.checked(&command)?.stderr_text();
    Ok(line.rsplit('/').next().unwrap_or_default().into())
}
