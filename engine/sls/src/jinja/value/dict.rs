use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use indexmap::IndexMap;
use minijinja::Error;
use minijinja::value::{Enumerator, Object, ValueKind};
use saltmarsh_model::{Map, Value as Data};

use super::nesting::Level;
use super::{Value, check_count, convert, describe, own, print};
use crate::jinja::errors::fail;
use crate::lock;

type Entries = IndexMap<Value, Value>;

/// Python's `dict`. One made from pillar or grains converts each part when it is first used.
#[derive(Debug, Default)]
pub struct Dict {
    entries: OnceLock<Mutex<Entries>>,
    origin: Option<Origin>,
    /// An `OrderedDict` to Salt, whose `yaml` filter sorts the keys of any other.
    pub ordered: bool,
    pub(super) level: Level,
}

/// Data that hosts may share. A template only ever changes its own conversion of it.
#[derive(Debug)]
struct Origin {
    map: Map,
    /// The values that were looked up before the whole level was converted.
    picked: Mutex<HashMap<String, Value>>,
}

impl Origin {
    fn convert(&self, ordered: bool) -> Entries {
        let mut picked = std::mem::take(&mut *lock(&self.picked));
        let entry = |(key, value): (&Data, &Data)| {
            let known = key.as_str().and_then(|key| picked.remove(key));
            (convert::import(key, ordered), known.unwrap_or_else(|| convert_lazily(value, ordered)))
        };
        self.map.iter().map(entry).collect()
    }

    /// So that one key of a large mapping does not cost as much as all of them.
    fn pick(&self, key: &str, ordered: bool) -> Option<Value> {
        let (value, mut picked) = (self.map.field(key)?, lock(&self.picked));
        if let Some(known) = picked.get(key) {
            return Some(known.clone());
        }
        Some(picked.entry(key.to_owned()).or_insert(convert_lazily(value, ordered)).clone())
    }
}

fn convert_lazily(value: &Data, ordered: bool) -> Value {
    match value {
        Data::Map(map) => Dict::pending(map.clone(), ordered),
        other => convert::import(other, ordered),
    }
}

impl Dict {
    pub fn of(value: &Value) -> Option<&Self> {
        value.downcast_object_ref()
    }

    pub fn lazy(root: Arc<Map>, ordered: bool) -> Value {
        Self::pending(Arc::unwrap_or_clone(root), ordered)
    }

    fn pending(map: Map, ordered: bool) -> Value {
        let origin = Origin { map, picked: Mutex::default() };
        Value::from_object(Self { origin: Some(origin), ordered, ..Self::default() })
    }

    pub fn empty(ordered: bool) -> Value {
        Self::trusted(Entries::new(), ordered)
    }

    pub fn build(
        pairs: impl IntoIterator<Item = (Value, Value)>,
        ordered: bool,
    ) -> Result<Value, Error> {
        let owned = pairs.into_iter().map(|(key, value)| Ok((checked_key(key)?, own(&value)?)));
        let entries: Entries = owned.collect::<Result<_, Error>>()?;
        let level = Level::default();
        level.admit_all(entries.values())?;
        Ok(Value::from_object(Self {
            entries: Mutex::new(entries).into(),
            origin: None,
            ordered,
            level,
        }))
    }

    /// For entries that are already ours and within the limits.
    pub(super) fn trusted(entries: Entries, ordered: bool) -> Value {
        Value::from_object(Self { entries: Mutex::new(entries).into(), ordered, ..Self::default() })
    }

    /// A deep copy for nothing, if no template has looked inside yet.
    pub(super) fn untouched_copy(&self) -> Option<Value> {
        let origin = self.unconverted().filter(|origin| lock(&origin.picked).is_empty())?;
        Some(Self::pending(origin.map.clone(), self.ordered))
    }

    fn unconverted(&self) -> Option<&Origin> {
        self.origin.as_ref().filter(|_| self.entries.get().is_none())
    }

    pub(super) fn converted_values(&self) -> Vec<Value> {
        if let Some(origin) = self.unconverted() {
            return lock(&origin.picked).values().cloned().collect();
        }
        self.entries.get().map(|it| lock(it).values().cloned().collect()).unwrap_or_default()
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        let convert =
            || self.origin.as_ref().map(|it| it.convert(self.ordered)).unwrap_or_default();
        lock(self.entries.get_or_init(|| Mutex::new(convert())))
    }

    pub fn get(&self, key: &Value) -> Option<Value> {
        if let (Some(origin), ValueKind::String) = (self.unconverted(), key.kind()) {
            return origin.pick(key.as_str()?, self.ordered);
        }
        // Hashing a container would lock it, and it may be this one.
        is_hashable(key).then(|| self.entries().get(key).cloned())?
    }

    pub fn pairs(&self) -> Vec<(Value, Value)> {
        self.entries().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn keys(&self) -> Vec<Value> {
        self.entries().keys().cloned().collect()
    }

    /// Returns the value as it is now held.
    pub fn insert(&self, key: Value, value: &Value) -> Result<Value, Error> {
        let (key, value) = (checked_key(key)?, own(value)?);
        self.level.admit(&value)?;
        let mut entries = self.entries();
        check_count(entries.len() + 1)?;
        entries.insert(key, value.clone());
        Ok(value)
    }

    pub fn remove(&self, key: &Value) -> Option<Value> {
        is_hashable(key).then(|| self.entries().shift_remove(key))?
    }

    pub fn pop_last(&self) -> Option<(Value, Value)> {
        self.entries().pop()
    }

    pub fn clear(&self) {
        self.entries().clear();
    }
}

fn is_hashable(key: &Value) -> bool {
    match key.as_object() {
        None => !key.is_undefined(),
        Some(_) => {
            key.is_tuple() && key.try_iter().is_ok_and(|mut all| all.all(|it| is_hashable(&it)))
        }
    }
}

fn checked_key(key: Value) -> Result<Value, Error> {
    if is_hashable(&key) {
        Ok(key)
    } else {
        Err(fail(format!("a key cannot be {}", describe(&key))))
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.keys())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.entries().len())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.unconverted().map_or_else(|| self.entries().is_empty(), |it| it.map.is_empty())
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::display(&Value::from_dyn_object(self.clone()), out)
    }
}
