//! Merges data into a document that another program reads, and changes no other value in it.
//!
//! Readers disagree on scalars such as `0644`, `on` and `1.10`. So in the values here,
//! `Value::Bytes` is a *literal*: the text of a scalar, which is written back as it was read.

use std::collections::HashMap;

use saltmarsh_model::{Map, Value};

pub fn literal(text: &str) -> Value {
    Value::Bytes(text.into())
}

/// Holds what a format makes of a literal.
pub struct Merger(pub fn(&str) -> Value);

impl Merger {
    /// `None` if `old` has the data already.
    pub fn merge(&self, old: &Value, new: &Value) -> Result<Option<Value>, String> {
        if !old.is_null() && old.as_map().is_some() != new.as_map().is_some() {
            let (old, new) = (self.meaning(old).kind(), self.meaning(new).kind());
            return Err(format!("it holds {old}, and the data is {new}"));
        }
        Ok(self.changed(old, new))
    }

    fn changed(&self, old: &Value, new: &Value) -> Option<Value> {
        let (Value::Map(old), Value::Map(new)) = (old, new) else {
            return (!self.same(old, new)).then(|| new.clone());
        };
        // A bare `on` is the key true for one reader, and the key "on" for another.
        let mut keys = HashMap::new();
        for key in old.keys() {
            if let Value::Bytes(text) = key {
                keys.entry(Value::from(&*String::from_utf8_lossy(text))).or_insert(key);
            }
            keys.insert(self.meaning(key), key);
        }
        let mut result: Option<Map> = None;
        for (key, value) in new {
            let key = keys.get(&self.meaning(key)).copied().unwrap_or(key);
            let merged =
                old.get(key).map_or_else(|| Some(value.clone()), |old| self.changed(old, value));
            if let Some(merged) = merged {
                result.get_or_insert_with(|| old.clone()).set(key.clone(), merged);
            }
        }
        result.map(Value::Map)
    }

    fn same(&self, old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::List(old), Value::List(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| self.same(old, new))
            }
            (Value::Map(old), Value::Map(new)) => {
                let is_kept =
                    |(key, new)| old.get::<Value>(key).is_some_and(|old| self.same(old, new));
                old.len() == new.len() && new.iter().all(is_kept)
            }
            _ => self.meaning(old) == self.meaning(new),
        }
    }

    fn meaning(&self, value: &Value) -> Value {
        match value {
            Value::Bytes(text) => self.0(&String::from_utf8_lossy(text)),
            other => other.clone(),
        }
    }
}
