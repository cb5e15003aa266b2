use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use indexmap::IndexMap;
use minijinja::Error;
use minijinja::value::{Enumerator, Object};
use saltmarsh_model::{Map, Value as Data};

use super::nesting::Level;
use super::{Value, check_count, convert, describe, own, print};
use crate::jinja::errors::fail;
use crate::lock;

type Entries = IndexMap<Value, Value>;

/// Python's `dict`. One made from pillar or grains converts each level when it is first used.
#[derive(Debug, Default)]
pub struct Dict {
    entries: OnceLock<Mutex<Entries>>,
    origin: Option<Origin>,
    /// An `OrderedDict` to Salt, whose `yaml` filter sorts the keys of any other.
    pub ordered: bool,
    pub(super) level: Level,
}

/// A mapping within shared data, by the position of each key on the way to it.
#[derive(Clone, Debug)]
struct Origin {
    root: Arc<Map>,
    path: Vec<usize>,
}

impl Origin {
    fn convert(&self, ordered: bool) -> Entries {
        let map = self.path.iter().try_fold(&*self.root, |map, at| map.get_index(*at)?.1.as_map());
        let entries = map.into_iter().flatten().enumerate().map(|(index, (key, value))| {
            let value = match value {
                Data::Map(_) => {
                    let path = [self.path.as_slice(), &[index]].concat();
                    Dict::pending(Self { root: self.root.clone(), path }, ordered)
                }
                other => convert::import(other, ordered),
            };
            (convert::import(key, ordered), value)
        });
        entries.collect()
    }
}

impl Dict {
    pub fn of(value: &Value) -> Option<&Self> {
        value.downcast_object_ref()
    }

    pub fn lazy(root: Arc<Map>, ordered: bool) -> Value {
        Self::pending(Origin { root, path: Vec::new() }, ordered)
    }

    fn pending(origin: Origin, ordered: bool) -> Value {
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
        let origin = self.origin.as_ref().filter(|_| self.entries.get().is_none())?;
        Some(Self::pending(origin.clone(), self.ordered))
    }

    pub(super) fn converted_values(&self) -> Vec<Value> {
        self.entries.get().map(|it| lock(it).values().cloned().collect()).unwrap_or_default()
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        let convert =
            || self.origin.as_ref().map(|it| it.convert(self.ordered)).unwrap_or_default();
        lock(self.entries.get_or_init(|| Mutex::new(convert())))
    }

    pub fn get(&self, key: &Value) -> Option<Value> {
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

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::display(&Value::from_dyn_object(self.clone()), out)
    }
}
