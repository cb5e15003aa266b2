use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use indexmap::{Equivalent, IndexMap};

use super::Value;

/// A mapping that keeps its order. Keys may be any value, as in YAML.
///
/// The methods here take text keys. Dereference it for the rest of `IndexMap`.
#[derive(Clone, Default)]
pub struct Map(
    /// Absent until it is first written: a fleet keeps several empty ones for each state.
    Option<Box<IndexMap<Value, Value>>>,
);

static EMPTY: LazyLock<IndexMap<Value, Value>> = LazyLock::new(IndexMap::new);

struct TextKey<'a>(&'a str);

impl Hash for TextKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Equivalent<Value> for TextKey<'_> {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self.0)
    }
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn field(&self, key: &str) -> Option<&Value> {
        self.0.as_ref()?.get(&TextKey(key))
    }

    pub fn field_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.0.as_mut()?.get_mut(&TextKey(key))
    }

    pub fn set(&mut self, key: impl Into<Value>, value: impl Into<Value>) {
        self.insert(key.into(), value.into());
    }

    #[must_use]
    pub fn with(mut self, key: impl Into<Value>, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    /// Removes an entry, keeping the order of the others.
    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.0.as_mut()?.shift_remove(&TextKey(key))
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Map {}

impl fmt::Debug for Map {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Map").field(&**self).finish()
    }
}

impl Deref for Map {
    type Target = IndexMap<Value, Value>;

    fn deref(&self) -> &Self::Target {
        self.0.as_deref().unwrap_or_else(|| &EMPTY)
    }
}

impl DerefMut for Map {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0.get_or_insert_default()
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries: IndexMap<_, _> =
            entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self((!entries.is_empty()).then(|| Box::new(entries)))
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.map_or_else(Default::default, |entries| (*entries).into_iter())
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
