//! Keeps one copy of each mapping that was built several times, as for several hosts.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use indexmap::IndexMap;

use super::{Map, Value};

type Entries = IndexMap<Value, Value>;

/// It keeps no mapping alive.
#[derive(Default)]
pub struct MapPool(Mutex<HashMap<u64, Weak<Entries>>>);

impl MapPool {
    /// Replaces `map`, or else the mappings in it, by known ones that cannot be told from them.
    pub fn share(&self, map: &mut Map) {
        // One that is shared or pooled already has nothing to gain.
        let Some(own) = &mut map.0 else { return };
        let Some(entries) = Arc::get_mut(own) else { return };
        entries.values_mut().for_each(|value| self.share_within(value));
        entries.shrink_to_fit();
        let mut hasher = DefaultHasher::new();
        parts(entries).for_each(|part| hash(part, &mut hasher));

        let mut pool = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if pool.len() == pool.capacity() {
            pool.retain(|_, known| known.strong_count() > 0);
            let alive = pool.len();
            pool.reserve(alive);
        }
        let slot = pool.entry(hasher.finish()).or_default();
        let is_twin = |known: &Arc<Entries>| {
            known.len() == own.len() && parts(known).zip(parts(own)).all(|(a, b)| is_same(a, b))
        };
        match slot.upgrade().filter(is_twin) {
            Some(known) => *own = known,
            None => *slot = Arc::downgrade(own),
        }
    }

    fn share_within(&self, value: &mut Value) {
        match value {
            Value::Map(map) => self.share(map),
            Value::List(items) => items.iter_mut().for_each(|item| self.share_within(item)),
            _ => {}
        }
    }
}

fn parts(entries: &Entries) -> impl Iterator<Item = &Value> {
    entries.iter().flat_map(|(key, value)| [key, value])
}

/// Inner mappings are pooled first, so their addresses stand for them.
fn hash(value: &Value, hasher: &mut DefaultHasher) {
    match value {
        Value::Map(map) => map.address().hash(hasher),
        Value::List(items) => {
            items.len().hash(hasher);
            items.iter().for_each(|item| hash(item, hasher));
        }
        scalar => scalar.hash(hasher),
    }
}

/// Unlike `==`, it minds the order of keys, which shows in files and in a plan's hashes.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Map(a), Value::Map(b)) => a.address() == b.address(),
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_twins_are_shared_and_a_write_stays_with_its_writer() {
        let pool = MapPool::default();
        let pooled = |keys: [&str; 2]| {
            let inner = Map::from_iter(keys.map(|key| (key, 1)));
            let mut map = Map::new().with("list", vec![inner.clone()]).with("id", 1);
            drop(inner);
            pool.share(&mut map);
            map
        };
        let (first, mut twin, turned) =
            (pooled(["a", "b"]), pooled(["a", "b"]), pooled(["b", "a"]));
        assert_eq!(first.address(), twin.address());
        assert_eq!(Value::from(turned).to_string(), "{'list': [{'b': 1, 'a': 1}], 'id': 1}");

        twin.set("id", 2);
        assert_eq!(first.field("id"), Some(&1.into()));
        // Its last holder may write in place, and must then no longer be found.
        let mut last = first;
        last.set("id", 3);
        assert_eq!(pooled(["a", "b"]).field("id"), Some(&1.into()));
    }
}
