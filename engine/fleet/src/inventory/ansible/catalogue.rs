//! Groups and hosts as an inventory declares them, and Ansible's rules for combining them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::{Diagnostic, Location, Value};

use super::expansion::{self, Declared};
use super::ranges::{self, RangeBudget};
use super::variable_files::VariableFiles;
use super::{GROUP_VARS, HOST_VARS, Variables, pattern};
use crate::inventory::keys::Keys;
use crate::inventory::{Listing, folder_of};

pub(super) const ALL: &str = "all";
pub(super) const UNGROUPED: &str = "ungrouped";

const MAX_HOSTS: usize = 100_000;

#[derive(Default)]
pub(super) struct Catalogue {
    pub groups: IndexMap<String, Group>,
    pub hosts: IndexMap<String, Member>,
    budget: RangeBudget,
}

#[derive(Default)]
pub(super) struct Group {
    pub variables: Variables,
    /// Each with the place that made this group its child.
    pub parents: IndexMap<String, Location>,
}

#[derive(Default)]
pub(super) struct Member {
    pub variables: Variables,
    groups: IndexSet<String>,
    location: Location,
    is_from_range: bool,
}

/// A group with all that it adds to its hosts.
struct Layer {
    parents: Vec<usize>,
    inline: Variables,
    from_files: Result<Variables, Diagnostic>,
    /// What it takes in each of its hosts.
    bytes: usize,
}

impl Catalogue {
    pub fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    pub fn add_host(&mut self, group: &str, name: &str, at: &Location) -> &mut Member {
        let new = || Member { location: at.clone(), ..Member::default() };
        let host = self.hosts.entry(name.to_owned()).or_insert_with(new);
        if group != ALL && group != UNGROUPED {
            host.groups.insert(group.to_owned());
        }
        host
    }

    /// Adds the hosts that a pattern such as `web[01:20]:2222` stands for.
    pub fn add_pattern(
        &mut self,
        group: &str,
        pattern: &str,
        variables: &Variables,
        at: &Location,
    ) -> Result<(), String> {
        let (names, port) = pattern::expand(pattern, MAX_HOSTS)?;
        let is_range = names.len() > 1;
        if is_range {
            let words = ranges::name_bytes(pattern) + ranges::name_bytes(group);
            self.budget
                .charge(names.len().saturating_mul(words + ranges::variable_bytes(variables)))?;
        }
        for name in names {
            let host = self.add_host(group, &name, at);
            host.is_from_range |= is_range;
            if let Some(port) = port {
                host.variables.entry("ansible_port".into()).or_insert((port.into(), at.clone()));
            }
            host.variables.extend(variables.clone());
        }
        if self.hosts.len() > MAX_HOSTS {
            return Err(format!("the inventory has more than the limit of {MAX_HOSTS} hosts"));
        }
        Ok(())
    }

    pub fn into_hosts(mut self, file: &Path, keys: &Arc<Keys>) -> Result<Listing, Vec<Diagnostic>> {
        let folder = folder_of(file);
        let layers = self.layers(folder, keys).map_err(|problem| vec![problem])?;
        let files = VariableFiles::in_folder(&folder.join(HOST_VARS)).map_err(|it| vec![it])?;
        for member in self.hosts.values().filter(|member| member.is_from_range) {
            let bytes = groups_of(member, &layers).iter().map(|(_, layer)| layer.bytes).sum();
            self.budget.charge_at(bytes, &member.location)?;
        }
        let declare = |(id, member): (String, Member)| {
            let groups = groups_of(&member, &layers);
            let own = files.load(&id, keys);
            let inline = groups.iter().map(|(_, layer)| Ok(&layer.inline));
            let from_files = groups.iter().map(|(_, layer)| layer.from_files.as_ref());
            let (mut variables, mut faults) = (Variables::new(), Vec::new());
            for source in inline.chain(from_files).chain([Ok(&member.variables), own.as_ref()]) {
                match source {
                    Ok(more) => variables.extend(more.clone()),
                    Err(fault) => faults.push(fault.clone()),
                }
            }
            let groups = groups.iter().map(|(name, _)| (*name).clone()).collect();
            let Member { location, is_from_range, .. } = member;
            Declared { id, location, groups, variables, faults, is_from_range }
        };
        let hosts: Vec<_> = self.hosts.into_iter().map(declare).collect();
        let members = expansion::members(layers.keys(), &hosts);
        expansion::expand(hosts, members, file, keys, self.budget)
    }

    /// The groups, weakest first: by depth, then by `ansible_group_priority`, then by name.
    fn layers(
        &mut self,
        folder: &Path,
        keys: &Keys,
    ) -> Result<IndexMap<String, Layer>, Diagnostic> {
        self.group(ALL);
        self.group(UNGROUPED);
        let depths = self.depths()?;
        let mut ranked = Vec::new();
        for ((name, mut group), depth) in self.groups.drain(..).zip(depths) {
            let priority = group.variables.shift_remove(&Value::from("ansible_group_priority"));
            let priority = priority.map_or(Ok(1), |(value, at)| {
                let refuse =
                    |cause| Diagnostic::error(format!("`ansible_group_priority`: {cause}"));
                i64::from_argument(&value).map_err(|cause| refuse(cause).at(at))
            })?;
            ranked.push(((depth, priority, name), group));
        }
        ranked.sort_by(|(a, _), (b, _)| a.cmp(b));

        let files = VariableFiles::in_folder(&folder.join(GROUP_VARS))?;
        let mut layers = IndexMap::new();
        for ((_, _, name), group) in ranked {
            let parents = group.parents.keys().filter_map(|it| layers.get_index_of(it)).collect();
            let (inline, from_files) = (group.variables, files.load(&name, keys));
            let variables = from_files.iter().chain([&inline]).map(ranges::variable_bytes);
            let bytes = ranges::name_bytes(&name) + variables.sum::<usize>();
            let layer = Layer { parents, inline, from_files, bytes };
            layers.insert(name, layer);
        }
        Ok(layers)
    }

    /// For each group, the length of the longest way to it from `all`.
    fn depths(&self) -> Result<Vec<usize>, Diagnostic> {
        let mut graph = DiGraphMap::<usize, ()>::new();
        for (child, (name, group)) in self.groups.iter().enumerate() {
            let parents = group.parents.keys().map(String::as_str);
            let parents = parents.chain((name != ALL).then_some(ALL));
            graph.extend(parents.filter_map(|it| Some((self.groups.get_index_of(it)?, child))));
        }
        let order = toposort(&graph, None).map_err(|cycle| self.describe_cycle(cycle.node_id()))?;
        let mut depths = vec![0; self.groups.len()];
        for parent in order {
            for child in graph.neighbors(parent) {
                depths[child] = depths[child].max(depths[parent] + 1);
            }
        }
        Ok(depths)
    }

    fn describe_cycle(&self, member: usize) -> Diagnostic {
        let group = self.groups.get_index(member);
        let name = group.map_or("", |(name, _)| name);
        let problem = Diagnostic::error(format!("group `{name}` is among its own children"));
        let parents = group.into_iter().flat_map(|(_, group)| &group.parents);
        parents
            .fold(problem, |it, (parent, at)| it.label(at.clone(), format!("child of `{parent}`")))
    }
}

/// The host's groups and their ancestors, weakest first.
fn groups_of<'a>(
    host: &Member,
    layers: &'a IndexMap<String, Layer>,
) -> Vec<(&'a String, &'a Layer)> {
    let implied = [ALL].into_iter().chain(host.groups.is_empty().then_some(UNGROUPED));
    let names = host.groups.iter().map(String::as_str).chain(implied);
    let mut pending: Vec<_> = names.filter_map(|name| layers.get_index_of(name)).collect();
    let mut found = BTreeSet::new();
    while let Some(index) = pending.pop() {
        if found.insert(index) {
            pending.extend(&layers[index].parents);
        }
    }
    found.into_iter().filter_map(|index| layers.get_index(index)).collect()
}
