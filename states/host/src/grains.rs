//! `grains.*`. They edit /etc/salt/grains, which the next run reads.

use std::path::Path;

use saltmarsh_host_modules::files::{Access, Contents, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, Value, arguments};
use serde::{Deserialize, Serialize};

use crate::changes::old_and_new;
use crate::editing::{Showing, Steps, Update};
use crate::sources::look_up;
use crate::{Controller, Diff, Format, State};

const FILE: &str = "/etc/salt/grains";

arguments! {
    pub struct Key {
        /// The grain. `a:b` is `b` within the mapping `a`.
        name: String,
        /// What separates those levels.
        delimiter: String = ":".into(),
    }
}

/// The file's new text, and what that changes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Edit(Option<(String, Map)>);

impl Key {
    /// `change` is given the grain's value, and gives the new one. `None` is no grain at all.
    fn edit(
        &self,
        controller: &dyn Controller,
        change: impl FnOnce(Option<Value>) -> Result<Option<Value>>,
    ) -> Result<Edit> {
        let unreadable =
            |cause: &dyn std::fmt::Display| Failure::new(format!("cannot read {FILE}: {cause}"));
        let file = controller.read_host_file(Path::new(FILE))?.unwrap_or_default();
        let text = String::from_utf8(file).map_err(|error| unreadable(&error))?;
        let stored = controller.deserialize(Format::Yaml, text.trim_start_matches('\u{feff}'));
        let stored = match stored.map_err(|error| unreadable(&error))? {
            Value::Map(stored) => stored,
            Value::Null => Map::new(),
            _ => return Err(unreadable(&"it is not a mapping")),
        };
        let path = Vec::from_iter(self.name.split(&self.delimiter));
        let top = path.first().copied().unwrap_or_default();
        // The file replaces a whole grain, so it must keep the other parts of one from elsewhere.
        let mut grains = stored.clone();
        if grains.field(top).is_none() {
            grains.extend(
                look_up("grains", top, &self.delimiter, controller)?.map(|it| (top.into(), it)),
            );
        }
        let old = find(&grains, &path).cloned();
        let new = change(old.clone())?;
        if new == old {
            return Ok(Edit(None));
        }
        let grains = self.with(grains, &path, new.clone())?;
        if grains == stored {
            return Err(Failure::new(format!("the grain {} does not come from {FILE}", self.name)));
        }
        let block_style = Map::new().with("default_flow_style", false);
        let text = controller.serialize(Format::Yaml, &grains.into(), &block_style)?;
        let changes = Map::new().with(&self.name, old_and_new(old, new));
        Ok(Edit(Some((format!("{}\n", text.trim_end_matches('\n')), changes))))
    }

    fn with(&self, mut map: Map, path: &[&str], value: Option<Value>) -> Result<Map> {
        match (path, value) {
            ([], _) => {}
            ([key], Some(value)) => map.set(*key, value),
            ([key], None) => drop(map.take(key)),
            ([key, rest @ ..], value) => {
                let inner = match map.field(key) {
                    None | Some(Value::Null) => Map::new(),
                    Some(Value::Map(inner)) => inner.clone(),
                    Some(_) => {
                        return Err(Failure::new(format!(
                            "`{key}` in {} is not a mapping",
                            self.name
                        )));
                    }
                };
                map.set(*key, self.with(inner, rest, value)?);
            }
        }
        Ok(map)
    }

    fn list(&self, value: Option<Value>) -> Result<Vec<Value>> {
        match value {
            Some(Value::List(items)) => Ok(items),
            Some(other) if other.is_truthy() => {
                Err(Failure::new(format!("the grain {} is not a list", self.name)))
            }
            _ => Ok(Vec::new()),
        }
    }

    fn needs_force(&self) -> Failure {
        Failure::new(format!(
            "a list or a mapping is involved in the grain {}; `force: true` changes it anyway",
            self.name
        ))
    }
}

fn find<'a>(map: &'a Map, path: &[&str]) -> Option<&'a Value> {
    let (last, above) = path.split_last()?;
    above.iter().try_fold(map, |map, key| map.field(key)?.as_map())?.field(last)
}

fn is_compound(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Map(_))
}

fn items(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

/// The functions differ only in what they make of the grain's value.
macro_rules! editing {
    ($state:ident, $name:literal) => {
        impl State for $state {
            const NAME: &'static str = $name;
            type Supplied = Edit;
            type Observed = Option<(Update, Map)>;

            fn supply(&self, controller: &dyn Controller) -> Result<Edit> {
                self.key.edit(controller, |old| self.change(old))
            }

            fn observe(&self, edit: &Edit, host: &Observer<'_>) -> Result<Self::Observed> {
                edit.observe(host)
            }

            fn diff(&self, observed: Self::Observed) -> Result<Diff> {
                diff(&self.key.name, observed)
            }
        }
    };
}

impl Edit {
    fn observe(&self, host: &Observer<'_>) -> Result<Option<(Update, Map)>> {
        let Some((text, changes)) = self.0.clone() else { return Ok(None) };
        let target = host.locate(Path::new(FILE), LastLink::Follow)?;
        let contents = Some(Contents::Bytes(text.into()));
        Ok(Some((
            Update::observe(target, contents, Access::default(), Showing::Nothing, host)?,
            changes,
        )))
    }
}

fn diff(name: &str, observed: Option<(Update, Map)>) -> Result<Diff> {
    let Some((update, changes)) = observed else {
        return Ok(Diff::unchanged(format!("the grain {name} is as it should be")));
    };
    let mut steps = Steps::default();
    steps.make_parents(&update.target, Some(&Access::default()))?;
    update.make(&mut steps);
    Ok(Diff {
        comment: format!("set the grain {name}"),
        changes,
        ..steps.finish("update", Path::new(FILE))
    })
}

arguments! {
    /// Sets a grain in /etc/salt/grains. Templates see it from the next run on.
    ///
    /// ```yaml
    /// datacenter:
    ///   grains.present:
    ///     - value: fra1
    /// ```
    pub struct Present {
        key: Key,
        /// Its value.
        value: Option<Value>,
        /// Replaces a list or a mapping, or puts one in the place of another value.
        force: bool = false,
    }
}

impl Present {
    fn change(&self, old: Option<Value>) -> Result<Option<Value>> {
        let new = self.value.clone().unwrap_or_default();
        let is_guarded =
            |old: Value| old != new && !old.is_null() && (is_compound(&old) || is_compound(&new));
        if !self.force && old.is_some_and(is_guarded) {
            Err(self.key.needs_force())
        } else {
            Ok(Some(new))
        }
    }
}

arguments! {
    /// Takes a grain's value away.
    ///
    /// ```yaml
    /// maintenance:
    ///   grains.absent:
    ///     - destructive: true
    /// ```
    pub struct Absent {
        key: Key,
        /// Removes the grain, instead of leaving it without a value.
        destructive: bool = false,
        /// Also if it is a list or a mapping.
        force: bool = false,
    }
}

impl Absent {
    fn change(&self, old: Option<Value>) -> Result<Option<Value>> {
        if !self.force && old.as_ref().is_some_and(is_compound) {
            return Err(self.key.needs_force());
        }
        Ok(old.filter(|_| !self.destructive).map(|_| Value::Null))
    }
}

arguments! {
    /// Adds the values that a list in a grain lacks.
    ///
    /// ```yaml
    /// roles:
    ///   grains.list_present:
    ///     - value: [web, cache]
    /// ```
    pub struct ListPresent {
        key: Key,
        /// One value, or a list.
        value: Value,
    }
}

impl ListPresent {
    fn change(&self, old: Option<Value>) -> Result<Option<Value>> {
        let mut list = self.key.list(old)?;
        for item in items(&self.value) {
            if !list.contains(item) {
                list.push(item.clone());
            }
        }
        Ok(Some(list.into()))
    }
}

arguments! {
    /// Removes values from a list in a grain.
    ///
    /// ```yaml
    /// roles:
    ///   grains.list_absent:
    ///     - value: canary
    /// ```
    pub struct ListAbsent {
        key: Key,
        /// One value, or a list.
        value: Value,
    }
}

impl ListAbsent {
    fn change(&self, old: Option<Value>) -> Result<Option<Value>> {
        if !old.as_ref().is_some_and(Value::is_truthy) {
            return Ok(old);
        }
        let mut list = self.key.list(old)?;
        list.retain(|item| !items(&self.value).contains(item));
        Ok(Some(list.into()))
    }
}

arguments! {
    /// Adds a value to a grain that is a list, unless it is there.
    ///
    /// ```yaml
    /// roles:
    ///   grains.append:
    ///     - value: web
    /// ```
    pub struct Append {
        key: Key,
        /// The value.
        value: Value,
        /// Makes a list of a grain that is none, or does not exist.
        convert: bool = false,
    }
}

impl Append {
    fn change(&self, old: Option<Value>) -> Result<Option<Value>> {
        let mut list = match old {
            Some(Value::List(list)) => list,
            other if self.convert => other.into_iter().filter(|it| !it.is_null()).collect(),
            _ => {
                let name = &self.key.name;
                return Err(Failure::new(format!(
                    "the grain {name} is not a list; `convert: true` makes it one"
                )));
            }
        };
        if !list.contains(&self.value) {
            list.push(self.value.clone());
        }
        Ok(Some(list.into()))
    }
}

arguments! {
    /// Fails unless the host has a grain.
    ///
    /// ```yaml
    /// os:
    ///   grains.exists
    /// ```
    pub struct Exists {
        key: Key,
    }
}

impl Exists {
    fn change(&self, old: Option<Value>) -> Result<Option<Value>> {
        old.map(Some).ok_or_else(|| Failure::new(format!("there is no grain {}", self.key.name)))
    }
}

editing!(Absent, "grains.absent");
editing!(Append, "grains.append");
editing!(Exists, "grains.exists");
editing!(ListAbsent, "grains.list_absent");
editing!(ListPresent, "grains.list_present");
editing!(Present, "grains.present");
