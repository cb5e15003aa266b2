//! Recognises a new file whose contents are one pillar value, however they got there.
//!
//! Such a file is usually a token or a key, even if nobody has encrypted it.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hasher};
use std::sync::Mutex;

use saltmarsh_model::{Map, Value};

use crate::locked;

/// A shorter value, such as `1`, is in a file by chance.
const SHORTEST: usize = 4;
/// Only the start is compared, as a long file is cut short.
const COMPARED: usize = 1024;

#[derive(Default)]
pub struct PillarValues(Mutex<Known>);

#[derive(Default)]
struct Known {
    prints: HashSet<u64>,
    /// By address, as hosts share most of them. Holding one keeps its address from being reused.
    maps: HashMap<usize, Map>,
}

impl PillarValues {
    pub fn add(&self, pillar: &Map) {
        locked(&self.0).add_map(pillar);
    }

    pub fn hide_in(&self, changes: &mut Map) {
        let is_file =
            changes.len() == 1 || changes.field("diff").or(changes.field("known after")).is_some();
        for (key, value) in changes.iter_mut() {
            match value {
                Value::Map(inner) => self.hide_in(inner),
                Value::String(text) if is_file && key.as_str() == Some("contents") => {
                    let print = fingerprint([text.as_str()]);
                    if print.is_some_and(|print| locked(&self.0).prints.contains(&print)) {
                        *value = Map::new().with("hidden", "they come from pillar").into();
                    }
                }
                _ => {}
            }
        }
    }
}

impl Known {
    fn add_map(&mut self, map: &Map) {
        if self.maps.insert(map.address(), map.clone()).is_none() {
            map.values().for_each(|value| self.add(value));
        }
    }

    fn add(&mut self, value: &Value) {
        let found = &mut self.prints;
        match value {
            Value::String(text) => found.extend(fingerprint([text.as_str()])),
            Value::Bytes(bytes) => found.extend(fingerprint([&*String::from_utf8_lossy(bytes)])),
            Value::Int(number) => found.extend(fingerprint([number.to_string().as_str()])),
            Value::List(items) => {
                // `contents` takes a list of lines.
                found.extend(fingerprint(items.iter().filter_map(Value::as_str)));
                items.iter().for_each(|item| self.add(item));
            }
            Value::Map(map) => self.add_map(map),
            Value::Null | Value::Bool(_) | Value::Float(_) => {}
        }
    }
}

/// White space does not count, as YAML and templates change it on the way.
fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> Option<u64> {
    let bytes = parts.into_iter().flat_map(str::bytes).filter(|byte| !byte.is_ascii_whitespace());
    let bytes = Vec::from_iter(bytes.take(COMPARED));
    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    (bytes.len() >= SHORTEST).then(|| hasher.finish())
}
