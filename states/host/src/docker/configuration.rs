//! What a container is to be made of, and how one that exists differs from that.

use std::collections::BTreeSet;

use saltmarsh_host_modules::process::Command;
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Digest, Map, Value, arguments};
use serde_json::Value as Json;

use super::endpoint::Endpoint;
use super::options::{Fallback, SETTINGS, Setting, plain};
use super::{docker, entries, text, values};
use crate::arguments::{Word, ensure};
use crate::changes::old_and_new;

const ENVIRONMENT: &str = "env";
/// Holds a hash of the options that we made a container with. `docker inspect` cannot tell an
/// option that the daemon chose from one that was given, and leaves out those that it cannot honour.
const LABEL: &str = "saltmarsh.options";
/// The flags whose values `docker update` can change afterwards start with one of these.
const UPDATABLE: [&str; 4] = ["cpu", "memory", "pids", "restart"];

arguments! {
    pub struct Makings {
        /// The image. It is pulled if the host lacks it.
        image: Word,
        /// What it runs: a list, or text that is split into words. By default the image's.
        command | cmd: Option<Value>,
        /// In the same form, what the command is given to.
        entrypoint: Option<Value>,
        /// The only networks that it is in. Each is a name, or a mapping from that to `aliases`,
        /// `ipv4_address` and `ipv6_address`.
        networks: Option<Vec<Endpoint>>,
        /// Has no effect.
        detach: bool = true,
        /// Has no effect: the state's `timeout` holds.
        client_timeout: Option<u64>,
    }
}

pub struct Configuration<'a> {
    makings: &'a Makings,
    command: Vec<String>,
    entrypoint: Option<Vec<String>>,
    /// For each of `SETTINGS`.
    given: Vec<Vec<String>>,
}

fn key(assignment: &str) -> &str {
    assignment.split('=').next().unwrap_or_default()
}

impl<'a> Configuration<'a> {
    pub fn read(makings: &'a Makings, options: &Map) -> Result<Self, ArgumentError> {
        let read = |name: &str, value: &Value, read: fn(&Value) -> values::Read| {
            read(value)
                .map_err(|cause| ArgumentError::new(name, format!("argument `{name}`: {cause}")))
        };
        let mut given = vec![Vec::new(); SETTINGS.len()];
        for (name, value) in options.iter().filter(|(_, value)| !value.is_null()) {
            let name = name.to_string();
            let mut places = SETTINGS.iter().zip(&mut given);
            let Some((setting, values)) = places.find(|(it, _)| it.names.contains(&&*name)) else {
                return Err(ArgumentError::new(
                    &name,
                    format!("argument `{name}` is not supported"),
                ));
            };
            ensure(
                values.is_empty(),
                &name,
                &format!("give only one of {}", setting.names.join(" and ")),
            )?;
            *values = read(&name, value, setting.read)?;
        }
        let words = |name, value: &Option<Value>| {
            value.as_ref().map(|it| read(name, it, values::words)).transpose()
        };
        Ok(Self {
            makings,
            command: words("command", &makings.command)?.unwrap_or_default(),
            entrypoint: words("entrypoint", &makings.entrypoint)?,
            given,
        })
    }

    fn values(&self, flag: &str) -> &[String] {
        SETTINGS
            .iter()
            .zip(&self.given)
            .find(|(it, _)| it.flag == flag)
            .map_or(&[], |(_, values)| values)
    }

    fn fingerprint(&self) -> String {
        let given = SETTINGS.iter().zip(&self.given);
        let all =
            BTreeSet::from_iter(given.flat_map(|(it, values)| {
                values.iter().map(|value| format!("{}={value}\0", it.flag))
            }));
        Digest::of(String::from_iter(all)).to_string()
    }

    /// The commands that make the container, but do not start it.
    pub fn create(&self, name: &str) -> Vec<Command> {
        let mut create = docker(&["create", &format!("--name={name}")]);
        create = create.arg(format!("--label={LABEL}={}", self.fingerprint()));
        for (setting, values) in
            SETTINGS.iter().zip(&self.given).filter(|(it, _)| it.flag != ENVIRONMENT)
        {
            let equals = if setting.flag.is_empty() { "" } else { "=" };
            create = create
                .args(values.iter().map(|value| format!("--{}{equals}{value}", setting.flag)));
        }
        // On a command line, every user of the host could read the variables.
        let (long, lines): (Vec<_>, Vec<_>) =
            self.values(ENVIRONMENT).iter().partition(|it| it.contains(['\n', '\r']));
        if !lines.is_empty() {
            create = create
                .arg("--env-file=/dev/stdin")
                .stdin(String::from_iter(lines.iter().map(|it| format!("{it}\n"))));
        }
        for (name, value) in long.iter().filter_map(|it| it.split_once('=')) {
            create = create.arg(format!("--env={name}")).env(name, value);
        }
        let mut networks = self.makings.networks.iter().flatten().peekable();
        let mode = self.values("network").first();
        if let Some(first) =
            networks.next_if(|first| mode.is_none_or(|mode| *mode == first.network))
        {
            let network = mode.is_none().then(|| format!("--network={}", first.network));
            create = create.args(network).args(first.flags("network-alias"));
        }
        let mut program = self.entrypoint.iter().flatten();
        let entrypoint = self
            .entrypoint
            .as_ref()
            .map(|_| format!("--entrypoint={}", program.next().map_or("", |it| it)));
        create = create
            .args(entrypoint)
            .args(["--", &self.makings.image])
            .args(program)
            .args(&self.command);
        let mut commands = vec![create];
        if mode.is_none() && self.makings.networks.as_ref().is_some_and(Vec::is_empty) {
            commands.push(Endpoint::plain("bridge").disconnect(name));
        }
        commands.extend(networks.map(|it| it.connect(name)));
        commands
    }

    /// What can be changed only by making the container anew.
    pub fn differences(&self, container: &Json, image: &Json) -> Map {
        let mut changes = Map::new();
        let mut compare = |name: &str, old: Vec<String>, new: Vec<String>| {
            if old != new {
                changes.set(name, old_and_new(old, new));
            }
        };
        let id = |json, pointer| vec![text(json, pointer).to_owned()];
        compare("image", id(container, "/Image"), id(image, "/Id"));
        let at = |json: &Json, pointer| {
            // An entry point that was cleared is one empty word.
            json.pointer(pointer).map(plain).filter(|words| *words != [""]).unwrap_or_default()
        };
        let [old, own] =
            [container, image].map(|it| [at(it, "/Config/Entrypoint"), at(it, "/Config/Cmd")]);
        let [entrypoint, command] = own;
        let command = if self.command.is_empty() && self.entrypoint.is_none() {
            command
        } else {
            self.command.clone()
        };
        compare(
            "command",
            old.concat(),
            [self.entrypoint.clone().unwrap_or(entrypoint), command].concat(),
        );
        let is_as_made = container
            .pointer(&format!("/Config/Labels/{LABEL}"))
            .map(|it| text(it, "") == self.fingerprint());
        for (setting, given) in SETTINGS.iter().zip(&self.given) {
            let (found, wanted) = self.sides(setting, given, container, image);
            let may_be_updated = UPDATABLE.iter().any(|it| setting.flag.starts_with(it))
                && (!found.is_empty() || setting.flag == "restart");
            if is_as_made == Some(true) && !may_be_updated {
                continue;
            }
            // Only names, as the values are often passwords.
            let shown = |it: &String| {
                if setting.flag == ENVIRONMENT { key(it).to_owned() } else { it.clone() }
            };
            let [old, new] = [(&found, &wanted), (&wanted, &found)]
                .map(|(a, b)| Vec::from_iter(a.difference(b).map(shown)));
            if found != wanted {
                changes
                    .set(setting.names.first().copied().unwrap_or_default(), old_and_new(old, new));
            }
        }
        if is_as_made == Some(false) && changes.is_empty() {
            changes.set("options", "not those that it was made with");
        }
        changes
    }

    /// What the container has of a setting, and what it would have if it were made now.
    fn sides(
        &self,
        setting: &Setting,
        given: &[String],
        container: &Json,
        image: &Json,
    ) -> (BTreeSet<String>, BTreeSet<String>) {
        let of = |json: &Json| {
            BTreeSet::from_iter(json.pointer(setting.pointer).map(setting.show).unwrap_or_default())
        };
        let (mut found, mut wanted) = (of(container), BTreeSet::from_iter(given.iter().cloned()));
        let is_given = |other: &str| given.iter().any(|it| key(it) == key(other));
        match setting.default {
            Fallback::Daemon if given.is_empty() => found.clear(),
            Fallback::DaemonAdds => found.retain(|it| is_given(it)),
            Fallback::Image if given.is_empty() => wanted = of(image),
            Fallback::ImageByKey => wanted.extend(of(image).into_iter().filter(|it| !is_given(it))),
            _ => {}
        }
        match setting.flag {
            // The program adds those of its own configuration.
            ENVIRONMENT => found.retain(|it| {
                wanted.contains(it) || is_given(it) || !key(it).to_lowercase().ends_with("_proxy")
            }),
            "label" => [&mut found, &mut wanted]
                .into_iter()
                .for_each(|side| side.retain(|it| key(it) != LABEL)),
            // In other networks than the usual one, links belong to the endpoint.
            "link" => {
                let endpoints = entries(container, "/NetworkSettings/Networks");
                found
                    .extend(endpoints.filter_map(|(_, it)| it.get("Links")).flat_map(setting.show));
            }
            "network" if given.is_empty() => {
                let mode = text(container, setting.pointer);
                found.extend(
                    (["host", "none"].contains(&mode) || mode.contains(':')).then(|| mode.into()),
                );
            }
            "network" if given == ["bridge"] && found.remove("default") => {
                found.extend(given.iter().cloned())
            }
            "security-opt" => {
                // The daemon adds this to privileged containers, and the program puts a profile in the place of its path.
                found.retain(|it| it != "label=disable" || wanted.contains(it));
                for side in [&mut found, &mut wanted] {
                    let is_profile =
                        |it: &str| it.starts_with("seccomp") && !it.ends_with("unconfined");
                    *side =
                        side.iter()
                            .map(|it| {
                                if is_profile(it) { "seccomp=a profile".into() } else { it.clone() }
                            })
                            .collect();
                }
            }
            "tmpfs" => {
                wanted = wanted
                    .into_iter()
                    .map(|it| if it.contains(':') { it } else { it + ":" })
                    .collect()
            }
            _ => {}
        }
        (found, wanted)
    }

    /// The commands that put a container that exists into its networks, and what they change.
    pub fn reconnect(&self, name: &str, container: &Json) -> (Vec<Command>, Map) {
        let (mut commands, mut changes) = (Vec::new(), Map::new());
        let Some(wanted) = &self.makings.networks else { return (commands, changes) };
        let (found, host_name) = (Endpoint::all_of(container), text(container, "/Config/Hostname"));
        let is_mode = |it: &Endpoint| {
            self.values("network").contains(&it.network)
                && wanted.iter().all(|own| own.network != it.network)
        };
        for old in found
            .iter()
            .filter(|old| !is_mode(old) && !wanted.iter().any(|it| it.is_met_by(old, host_name)))
        {
            commands.push(old.disconnect(name));
            changes.set(&old.network, "disconnected");
        }
        for new in wanted.iter().filter(|it| !found.iter().any(|old| it.is_met_by(old, host_name)))
        {
            commands.push(new.connect(name));
            changes.set(&new.network, "connected");
        }
        (commands, changes)
    }
}
