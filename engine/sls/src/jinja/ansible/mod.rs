//! Expands the variables of an Ansible inventory, which may name each other and other hosts'.

mod filters;
mod objects;
mod syntax;
mod template;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use saltmarsh_model::{Map, Value as Data};

use super::value::{Dict, Value, from_data};
use crate::lock;
use objects::{HostVariables, Variables};
use template::Engine;

/// The only key of a mapping that stands for text which is no template.
pub const UNSAFE: &str = "__ansible_unsafe";
/// The only key of a mapping that stands for an encrypted value.
pub const VAULT: &str = "__ansible_vault";

/// How many variables may wait for each other in a row.
const MAX_DEPTH: usize = 64;
const STACK_RESERVE: usize = 2 << 20;
const STACK_SIZE: usize = 16 << 20;

pub trait InventoryKeys: Send + Sync {
    /// The text of a `!vault` value.
    fn open_vault(&self, sealed: &str) -> Result<String, String>;
    /// `text` with its age secrets in the clear, or `None` if it holds none.
    fn open_age(&self, text: &str) -> Option<Result<String, String>>;
}

/// One host's variables, before they are expanded.
pub struct Unexpanded {
    pub written: Map,
    /// What Ansible defines by itself, such as `inventory_hostname`.
    pub special: Map,
    /// Why `written` is incomplete, if it is.
    pub unreadable: Option<String>,
}

/// The variables of all hosts. Each is worked out once, when it is first asked for.
pub struct Expansion(Arc<Shared>);

struct Shared {
    hosts: IndexMap<String, Unexpanded>,
    groups: Value,
    keys: Arc<dyn InventoryKeys>,
    engine: Engine,
    progress: Mutex<Progress>,
}

/// A host, and the keys that lead to a variable or to a part of it.
type Place = (usize, Vec<Data>);

#[derive(Default)]
struct Progress {
    values: HashMap<Place, Data>,
    /// These can depend on where the search began, so they last only for one search.
    faults: HashMap<Place, Fault>,
    pending: Vec<Place>,
    /// Why the last variable that a template could not have is missing.
    cause: Option<Fault>,
}

#[derive(Clone)]
struct Fault {
    message: String,
    /// `default` and `is defined` can deal with it.
    is_undefined: bool,
    /// The template itself failed, and neither a key nor the order of the variables is to blame.
    in_template: bool,
}

/// Why a variable has no value.
pub enum NotExpanded {
    /// Its template needs what only Ansible has, such as facts, or is no valid Jinja.
    Template(String),
    /// It cannot be decrypted, or is part of a circle.
    Broken(String),
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self { message, is_undefined: false, in_template: false }
    }
}

impl Expansion {
    /// `groups` has the names of each group's hosts.
    pub fn new(
        hosts: IndexMap<String, Unexpanded>,
        groups: Map,
        keys: Arc<dyn InventoryKeys>,
    ) -> Self {
        let groups = Dict::lazy(Arc::new(groups), true);
        let (engine, progress) = (Engine::new(), Mutex::default());
        Self(Arc::new(Shared { hosts, groups, keys, engine, progress }))
    }

    /// The variable `name` of the host at that position.
    pub fn value(&self, host: usize, name: &Data) -> Result<Data, NotExpanded> {
        lock(&self.0.progress).faults.clear();
        self.0.resolve(&(host, vec![name.clone()])).map_err(|fault| match fault.in_template {
            true => NotExpanded::Template(fault.message),
            false => NotExpanded::Broken(fault.message),
        })
    }
}

impl Shared {
    fn written(&self, (host, path): &Place) -> Option<&Data> {
        let (name, rest) = path.split_first()?;
        let variable = self.hosts.get_index(*host)?.1.written.get(name)?;
        rest.iter().try_fold(variable, |value, key| value.as_map()?.get(key))
    }

    fn resolve(self: &Arc<Self>, place: &Place) -> Result<Data, Fault> {
        let written = self.written(place).unwrap_or(&Data::Null);
        if is_plain(written) {
            return Ok(written.clone());
        }
        if let Some(known) = self.begin(place) {
            return known;
        }
        let result =
            stacker::maybe_grow(STACK_RESERVE, STACK_SIZE, || self.expand(place.0, written, true));
        let mut progress = lock(&self.progress);
        progress.pending.pop();
        match &result {
            Ok(value) => drop(progress.values.insert(place.clone(), value.clone())),
            Err(fault) => drop(progress.faults.insert(place.clone(), fault.clone())),
        }
        result
    }

    /// Marks `place` as pending, unless its result is known.
    fn begin(&self, place: &Place) -> Option<Result<Data, Fault>> {
        let mut progress = lock(&self.progress);
        if let Some(value) = progress.values.get(place) {
            return Some(Ok(value.clone()));
        }
        if let Some(fault) = progress.faults.get(place) {
            return Some(Err(fault.clone()));
        }
        if let Some(start) = progress.pending.iter().position(|pending| pending == place) {
            let circle: Vec<_> =
                progress.pending[start..].iter().chain([place]).map(name).collect();
            let message = format!("variables name each other in a circle: {}", circle.join(" -> "));
            return Some(Err(message.into()));
        }
        if progress.pending.len() >= MAX_DEPTH {
            let message = format!("more than {MAX_DEPTH} variables name each other in a row");
            return Some(Err(message.into()));
        }
        progress.pending.push(place.clone());
        None
    }

    fn expand(self: &Arc<Self>, host: usize, value: &Data, trusted: bool) -> Result<Data, Fault> {
        let inner = |value| self.expand(host, value, trusted);
        match (value, marked(value)) {
            (_, Some((VAULT, Data::String(sealed)))) => Ok(self.keys.open_vault(sealed)?.into()),
            (_, Some((UNSAFE, text))) => self.expand(host, text, false),
            (Data::String(text), _) if trusted && is_template(text) => self.render(host, text),
            (Data::List(items), _) => items.iter().map(inner).collect(),
            (Data::Map(map), _) => {
                let entries = map.iter().map(|(key, value)| Ok((key.clone(), inner(value)?)));
                entries.collect::<Result<Map, _>>().map(Data::Map)
            }
            _ => Ok(value.clone()),
        }
    }

    fn render(self: &Arc<Self>, host: usize, text: &str) -> Result<Data, Fault> {
        let outer = lock(&self.progress).cause.take();
        let variables = Variables::at(self, (host, Vec::new()));
        let result = super::memory::metered(|| self.engine.render(text, variables));
        let cause = std::mem::replace(&mut lock(&self.progress).cause, outer);
        // The engine would only say that the variable in between is undefined or invalid.
        result.map_err(|fault| match cause {
            Some(cause) if fault.is_undefined || !cause.is_undefined => cause,
            _ => fault,
        })
    }

    /// What a template gets for a variable, or for a part of one.
    fn look_up(self: &Arc<Self>, place: Place) -> Option<Value> {
        let (id, host) = self.hosts.get_index(place.0)?;
        if let [name] = &place.1[..] {
            match (name.as_str(), host.special.get(name), &host.unreadable) {
                (Some("groups"), ..) => return Some(self.groups.clone()),
                (Some("hostvars"), ..) => return Some(HostVariables::of(self)),
                (_, Some(value), _) => return Some(from_data(value)),
                (_, _, Some(cause)) => {
                    return self.fail(format!("the variables of {id}: {cause}").into());
                }
                _ => {}
            }
        }
        let written = self.written(&place)?;
        match self.resolve(&place).and_then(|value| self.in_the_clear(value)) {
            Ok(value) => Some(from_data(&value)),
            // The template may want only a sound part, as when one key names its neighbour.
            Err(_) if written.as_map().is_some() && marked(written).is_none() => {
                Some(Variables::at(self, place))
            }
            Err(fault) => self.fail(fault),
        }
    }

    fn fail(&self, fault: Fault) -> Option<Value> {
        let invalid = (!fault.is_undefined).then(|| super::errors::fail(&fault.message).into());
        lock(&self.progress).cause = Some(fault);
        invalid
    }

    /// A filter must work on a secret, and not on its encrypted form.
    fn in_the_clear(&self, value: Data) -> Result<Data, Fault> {
        match value {
            Data::String(text) => Ok(self.keys.open_age(&text).unwrap_or(Ok(text))?.into()),
            Data::List(items) => items.into_iter().map(|item| self.in_the_clear(item)).collect(),
            Data::Map(map) => {
                let entries = map.into_iter().map(|(key, it)| Ok((key, self.in_the_clear(it)?)));
                entries.collect::<Result<Map, _>>().map(Data::Map)
            }
            other => Ok(other),
        }
    }
}

fn name((_, path): &Place) -> String {
    path.iter().map(Data::to_string).collect::<Vec<_>>().join(".")
}

fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|opener| text.contains(opener))
}

fn is_plain(value: &Data) -> bool {
    match value {
        Data::String(text) => !is_template(text),
        Data::List(items) => items.iter().all(is_plain),
        Data::Map(map) => marked(value).is_none() && map.values().all(is_plain),
        _ => true,
    }
}

/// The mark and the contents of an unsafe or encrypted value.
fn marked(value: &Data) -> Option<(&str, &Data)> {
    let (key, contents) = value.as_map().filter(|map| map.len() == 1)?.iter().next()?;
    Some((key.as_str().filter(|key| [UNSAFE, VAULT].contains(key))?, contents))
}
