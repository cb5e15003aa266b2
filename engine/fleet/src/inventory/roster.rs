//! Salt's flat roster: host ids, each with an address or a mapping.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use saltmarsh_model::arguments::{ArgumentError, Arguments, expected};
use saltmarsh_model::{Diagnostic, Map, Value, arguments};

use super::document::{Document, name_from};
use super::{Access, Host, Inventory, Listing, gather};

arguments! {
    struct Entry {
        host: Option<String>,
        user: Option<String>,
        port: Option<u16>,
        r#priv: Option<PathBuf>,
        ssh_options: Vec<String>,
        identities_only: bool = false,
        /// Salt needs it only for sudo's `requiretty`, and that has an error of its own.
        tty: bool = false,
        timeout: Option<Duration>,
        sudo: bool = false,
        sudo_user: Option<String>,
        sudo_password: Option<String>,
        thin_dir: Option<String>,
        grains: Map,
        minion_opts: Map,
        mine_functions: Map,
        groups: Vec<String>,
    }
}

arguments! {
    struct MinionOptions {
        grains: Map,
    }
}

/// Keys that Salt's rosters have and ours lack, with what to do instead. They stop only their host.
const REFUSED: &[(&str, &str)] = &[
    ("passwd", "ssh runs without prompts; install a key with ssh-copy-id, and name it in `priv`"),
    ("priv_passwd", "ssh runs without prompts; load the key into ssh-agent with ssh-add"),
    ("remote_port_forwards", "a run forwards no ports; start `ssh -N -R` beside it"),
    ("cmd_umask", "give a command its own `umask`"),
    ("winrm", "hosts must run Linux and sshd"),
    ("ssh_pre_flight_args", "hosts need only sshd and a shell; put other preparation in a state"),
    ("ssh_pre_flight", "hosts need only sshd and a shell; put other preparation in a state"),
    ("set_path", "give a command its own PATH with `env`"),
];

pub(super) fn listing(document: &Document) -> Result<Listing, Vec<Diagnostic>> {
    let mut seen = HashSet::new();
    let hosts = gather(document.entries.iter().map(|(key, entry)| {
        let refuse = |message| vec![Diagnostic::error(message).at(document.locate(&[key]))];
        let id = name_from(key, "host id").map_err(refuse)?;
        if !seen.insert(id.clone()) {
            return Err(refuse(format!("host {id:?} is listed twice")));
        }
        let mut keys = match entry {
            Value::Null => Map::new(),
            Value::String(address) => Map::new().with("host", address),
            Value::Map(keys) => keys.clone(),
            other => {
                let cause = expected("an address, or keys such as `host`", other);
                return Err(refuse(format!("host {id:?}: {cause}")));
            }
        };
        let explain = |within: &[&Value], errors: Vec<ArgumentError>| -> Vec<_> {
            errors.iter().map(|error| diagnose(document, &id, within, error)).collect()
        };
        let refused = REFUSED.iter().filter(|(name, _)| keys.take(name).is_some());
        let faults: Vec<_> = refused
            .map(|(name, remedy)| {
                let fault = Diagnostic::error(format!("host {id:?}: `{name}` is not supported"));
                fault.help(*remedy).at(document.locate(&[key, &(*name).into()]))
            })
            .collect();
        let entry = Entry::parse(&keys)
            .map_err(|errors| [faults.clone(), explain(&[key], errors)].concat())?;
        let options = MinionOptions::parse(&entry.minion_opts)
            .map_err(|errors| explain(&[key, &"minion_opts".into()], errors))?;
        let host = host(&id, entry, options);
        Ok((host.map_err(|cause| refuse(format!("host {id:?}: {cause}")))?, faults))
    }))?;
    let (hosts, faults): (_, Vec<_>) = hosts.into_iter().unzip();
    let faults = faults.into_iter().enumerate().filter(|(_, faults)| !faults.is_empty());
    Ok(Listing { inventory: Inventory { hosts }, faults: faults.collect(), ..Listing::default() })
}

fn diagnose(document: &Document, id: &str, within: &[&Value], error: &ArgumentError) -> Diagnostic {
    let key = Value::from(&error.argument);
    let location = document.locate(&[within, &[&key]].concat());
    Diagnostic::error(format!("host {id:?}: {error}")).at(location)
}

fn host(id: &str, entry: Entry, options: MinionOptions) -> Result<Host, String> {
    if entry.thin_dir.as_ref().is_some_and(|folder| !folder.starts_with('/')) {
        return Err("`thin_dir` must be an absolute path".into());
    }
    let mut access = Access {
        user: entry.user,
        port: entry.port,
        ssh_options: entry.ssh_options,
        connect_timeout: entry.timeout,
        sudo: entry.sudo,
        sudo_user: entry.sudo_user,
        sudo_password: entry.sudo_password,
        runner_folder: entry.thin_dir,
        ..Access::default()
    };
    access.ssh_options.extend(entry.identities_only.then(|| "IdentitiesOnly=yes".to_owned()));
    access.set_address(entry.host.as_deref().unwrap_or(id));
    // This is Salt's way to say "no key file", which leaves the choice to ssh and its agent.
    if let Some(key) = entry.r#priv.filter(|key| key.as_os_str() != "agent-forwarding") {
        access.set_identity_file(&key);
    }
    access.check()?;
    Ok(Host {
        id: id.to_owned(),
        access,
        groups: entry.groups,
        grains: options.grains.into_iter().chain(entry.grains).collect(),
        variables: Map::new(),
        mine_functions: entry.mine_functions,
    })
}
