//! Turns hosts with their variables as written into hosts that can be reached.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use saltmarsh_model::{Diagnostic, Location, Map, Value};
use saltmarsh_sls::{Expansion, NotExpanded, Unexpanded, unusable_variable};

use super::catalogue::ALL;
use super::ranges::{self, RangeBudget};
use super::{Variables, access};
use crate::inventory::keys::Keys;
use crate::inventory::{Host, Listing};

pub(super) struct Declared {
    pub id: String,
    pub location: Location,
    pub groups: Vec<String>,
    pub variables: Variables,
    /// Its variable files that cannot be read.
    pub faults: Vec<Diagnostic>,
    pub is_from_range: bool,
}

/// `members` has the ids of each group's hosts, and `file` is the inventory.
pub(super) fn expand(
    hosts: Vec<Declared>,
    members: Map,
    file: &Path,
    keys: &Arc<Keys>,
    mut budget: RangeBudget,
) -> Result<Listing, Vec<Diagnostic>> {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let unexpanded = hosts.iter().map(|host| (host.id.clone(), unexpanded(host, &file)));
    let expansion = Expansion::new(unexpanded.collect(), members, Arc::clone(keys) as _);
    let mut listing = Listing::default();
    for (index, declared) in hosts.into_iter().enumerate() {
        let Declared { id, location, groups, variables, mut faults, is_from_range } = declared;
        let is_complete = faults.is_empty();
        let mut expanded = Variables::new();
        for (name, (written, at)) in variables {
            let value = expansion.value(index, &name);
            if let (Ok(value), true) = (&value, is_from_range) {
                budget.charge_at(ranges::expanded_bytes(value, &written), &at)?;
            }
            if keys.was_encrypted(&at.file) {
                keys.hide(value.as_ref().unwrap_or(&written));
            }
            match value {
                Ok(value) => drop(expanded.insert(name, (value, at))),
                Err(NotExpanded::Template(cause)) if !access::is_read(&name) => {
                    let stand_in = unusable_variable(&format!("{at}: `{name}`: {cause}"));
                    listing.unexpanded.push((index, name.clone(), written));
                    expanded.insert(name, (stand_in.into(), at));
                }
                Err(NotExpanded::Template(cause) | NotExpanded::Broken(cause)) if is_complete => {
                    faults.push(Diagnostic::error(format!("`{name}`: {cause}")).at(at));
                }
                // The file that cannot be read is the likely cause.
                Err(_) => {}
            }
        }
        let access = access::from_variables(&id, &location, &expanded);
        let access = access.map_err(|found| faults.extend(found)).unwrap_or_default();
        let variables = expanded.into_iter().map(|(name, (value, _))| (name, value)).collect();
        listing.inventory.hosts.push(Host { id, access, groups, variables, ..Host::default() });
        if !faults.is_empty() {
            listing.faults.insert(index, faults);
        }
    }
    Ok(listing)
}

/// For each of `groups`, the ids of its hosts.
pub(super) fn members<'a>(groups: impl Iterator<Item = &'a String>, hosts: &[Declared]) -> Map {
    let mut members: IndexMap<_, _> = groups.map(|name| (name, Vec::new())).collect();
    for host in hosts {
        for group in &host.groups {
            members.get_mut(group).into_iter().for_each(|ids| ids.push(host.id.clone()));
        }
    }
    members.into_iter().collect()
}

fn unexpanded(host: &Declared, file: &Path) -> Unexpanded {
    let mut groups: Vec<_> = host.groups.iter().filter(|group| *group != ALL).collect();
    groups.sort();
    let is_address = host.id.parse::<std::net::IpAddr>().is_ok();
    let short = host.id.split('.').next().filter(|_| !is_address).unwrap_or(&host.id);
    let special = Map::new()
        .with("inventory_hostname", &host.id)
        .with("inventory_hostname_short", short)
        .with("group_names", groups.into_iter().collect::<Value>())
        .with("inventory_file", file.display().to_string())
        .with("inventory_dir", file.parent().map(|folder| folder.display().to_string()));
    let written = host.variables.iter().map(|(name, (value, _))| (name.clone(), value.clone()));
    let unreadable = host.faults.first().map(|fault| fault.message.clone());
    Unexpanded { written: written.collect(), special, unreadable }
}
