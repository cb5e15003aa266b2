//! The hosts of a fleet, and how to reach them.

mod ansible;
mod document;
mod format;
mod keys;
mod roster;
mod script;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use saltmarsh_model::{Diagnostic, Map, Value};
use saltmarsh_secrets::Vault;

use document::{Document, Source};
use keys::Keys;
use script::Script;

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// In the order of the file, which rollouts follow.
    pub hosts: Vec<Host>,
}

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub id: String,
    pub access: Access,
    pub groups: Vec<String>,
    /// They override the grains that the host reports.
    pub grains: Map,
    /// Inventory variables. They lie under the pillar.
    pub variables: Map,
    /// The host's own entries for `mine.get`.
    pub mine_functions: Map,
}

/// What is not set here is left to the user's ssh_config.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// This machine, without SSH.
    pub local: bool,
    /// What `ssh` is given; the id, unless the inventory has another.
    pub destination: String,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub identity_file: Option<PathBuf>,
    /// Each as for `ssh -o`.
    pub ssh_options: Vec<String>,
    pub connect_timeout: Option<Duration>,
    pub sudo: bool,
    /// Whom to become; root by default.
    pub sudo_user: Option<String>,
    /// As written: in the clear, or as a secret.
    pub sudo_password: Option<String>,
    /// Where the runner may be kept, before the usual places are tried.
    pub runner_folder: Option<String>,
}

/// An inventory in which some hosts may be of no use.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub inventory: Inventory,
    /// By a host's position, why it cannot be served.
    pub(crate) faults: BTreeMap<usize, Vec<Diagnostic>>,
    /// The variables that cannot be expanded, as they are written, each with its host's position.
    unexpanded: Vec<(usize, Value, Value)>,
}

impl From<Inventory> for Listing {
    fn from(inventory: Inventory) -> Self {
        Self { inventory, ..Self::default() }
    }
}

impl Listing {
    /// Reads a Salt roster or an Ansible inventory, or runs a program that prints either.
    /// The contents tell which it is.
    pub fn load(path: &Path, vault: &Arc<Vault>) -> Result<Self, Vec<Diagnostic>> {
        let (script, keys) = (Script::at(path), Keys::new(vault));
        let source = script.as_ref().map_or_else(|| Source::read(path), Script::list);
        let source = source.and_then(|it| keys.open(it)).map_err(|problem| vec![problem])?;
        Self::parse(&source, path, script.as_ref(), &keys)
            .inspect_err(|_| keys.hide_file(&source.name))
    }

    fn parse(
        source: &Source,
        path: &Path,
        script: Option<&Script>,
        keys: &Arc<Keys>,
    ) -> Result<Self, Vec<Diagnostic>> {
        if format::is_ini(&source.text) {
            return ansible::from_ini(source, path, keys);
        }
        let plain = if script.is_some() { Document::json_or_yaml } else { Document::yaml };
        let roster = match plain(source) {
            Ok(document) if format::is_ansible(&document.entries) => {
                return ansible::from_document(&document, script, path, keys);
            }
            // A roster that a program prints is data, and is never run as a template.
            _ if script.is_none() && format::is_template(&source.text) => {
                Document::rendered(source, folder_of(path))
            }
            // Ansible's tags mean nothing in a roster.
            Ok(_) if script.is_none() => Document::without_tags(source),
            document => document,
        };
        let roster = roster.map_err(|problem| vec![problem])?;
        if keys.was_encrypted(&source.name) {
            roster.entries.values().for_each(|entry| keys.hide(entry));
        }
        roster::listing(&roster)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Inventory {
    /// As [`Listing::load`], but without keys, and a fault of any host is an error.
    /// A variable that cannot be expanded stays as it is written.
    pub fn load(path: &Path) -> Result<Self, Vec<Diagnostic>> {
        let keyless = Vault::new(PathBuf::new(), None, false, Arc::default());
        let Listing { mut inventory, faults, unexpanded } =
            Listing::load(path, &Arc::new(keyless))?;
        for (host, name, written) in unexpanded {
            inventory.hosts[host].variables.set(name, written);
        }
        // A fault in a group's variables is found once for each of its hosts.
        let faults: IndexSet<_> = faults.into_values().flatten().collect();
        if faults.is_empty() { Ok(inventory) } else { Err(faults.into_iter().collect()) }
    }

    /// The inventory at `path`, and the folders of variables that lie beside it.
    pub fn paths(path: &Path) -> Vec<PathBuf> {
        let beside = [ansible::GROUP_VARS, ansible::HOST_VARS].map(|it| path.with_file_name(it));
        std::iter::once(path.to_owned())
            .chain(beside.into_iter().filter(|it| it.is_dir()))
            .collect()
    }

    /// This machine, as the host `local`.
    pub fn local() -> Self {
        let access = Access { local: true, destination: "local".into(), ..Access::default() };
        Self { hosts: vec![Host { id: "local".into(), access, ..Host::default() }] }
    }
}

impl Access {
    /// `address` may be `user@host`. A user that is already set wins, as with `ssh -l`.
    fn set_address(&mut self, address: &str) {
        let (user, host) = address.rsplit_once('@').unzip();
        self.user = self.user.take().or(user.map(str::to_owned));
        host.unwrap_or(address).clone_into(&mut self.destination);
    }

    fn set_identity_file(&mut self, path: &Path) {
        let in_home = path.strip_prefix("~").ok().zip(std::env::var_os("HOME"));
        let expanded = in_home.map(|(rest, home)| Path::new(&home).join(rest));
        self.identity_file = Some(expanded.unwrap_or_else(|| path.to_owned()));
    }

    /// What `ssh` would refuse with a less helpful message.
    fn check(&self) -> Result<(), String> {
        if self.destination.is_empty() {
            return Err("its address is empty".into());
        }
        if self.port == Some(0) {
            return Err("its port must be from 1 to 65535".into());
        }
        Ok(())
    }
}

/// All of the results, or all of the problems.
fn gather<T>(
    results: impl IntoIterator<Item = Result<T, Vec<Diagnostic>>>,
) -> Result<Vec<T>, Vec<Diagnostic>> {
    let (mut items, mut problems) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(item) => items.push(item),
            Err(found) => problems.extend(found),
        }
    }
    if problems.is_empty() { Ok(items) } else { Err(problems) }
}
