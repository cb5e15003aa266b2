use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

use indexmap::{Equivalent, IndexMap};

use super::Value;

/// A mapping that keeps its order. Keys may be any value, as in YAML.
///
/// The methods here take text keys. Dereference it for the rest of `IndexMap`.
///
/// A clone shares the entries. The first write through either one gives it a copy of this level.
#[derive(Clone, Default)]
pub struct Map(
    /// Absent until it is first written: a fleet keeps several empty ones for each state.
    pub(super) Option<Arc<IndexMap<Value, Value>>>,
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
        let place = self.get_index_of(&TextKey(key))?;
        self.get_index_mut(place).map(|(_, value)| value)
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
        let place = self.get_index_of(&TextKey(key))?;
        self.shift_remove_index(place).map(|(_, value)| value)
    }

    /// Two maps that exist at once and have one address have the same entries, in the same order.
    #[doc(hidden)]
    pub fn address(&self) -> usize {
        self.0.as_ref().map_or(0, |entries| Arc::as_ptr(entries).addr())
    }

    /// Whether another map has the very same entries in memory.
    #[doc(hidden)]
    pub fn is_shared(&self) -> bool {
        self.0.as_ref().is_some_and(|entries| Arc::strong_count(entries) > 1)
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address() || **self == **other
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
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries: IndexMap<_, _> =
            entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self((!entries.is_empty()).then(|| Arc::new(entries)))
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.map_or_else(Default::default, |entries| Arc::unwrap_or_clone(entries).into_iter())
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
