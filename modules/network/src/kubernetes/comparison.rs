//! How an object would change, in a form that stays the same while the cluster goes about its work.

use std::time::Duration;

use saltmarsh_model::{Digest, cut};
use serde_json::{Map, Value};
use similar::TextDiff;

use super::manifest::SERVER_FIELDS;
use super::{Manifest, secret};

const CHOSEN: &str = "<chosen by the server>";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MAX_DIFF: usize = 64 * 1024;
const DIFF_TIME: Duration = Duration::from_secs(5);

/// Only the parts that differ. `old` is null for a new object.
pub(super) struct Difference {
    old: Value,
    new: Value,
    is_secret: bool,
}

impl Difference {
    /// `new` and `again` are the answers to two dry runs. What differs between them, as a random
    /// name does, cannot be foretold.
    pub fn between(old: Option<&Value>, new: &Value, again: &Value, manifest: &Manifest) -> Self {
        let mut new = essence(new, manifest);
        blur(&mut new, &essence(again, manifest));
        let old = old.map(|old| essence(old, manifest)).unwrap_or_default();
        if manifest.id.is_core("Service") {
            blur_allocations(&mut new, &old, &manifest.body);
        }
        let (old, new) = if old == new { Default::default() } else { differing(old, new) };
        Self { old, new, is_secret: manifest.id.is_core("Secret") }
    }

    pub fn digest(&self) -> Digest {
        Digest::of(format!("{} {}", self.old, self.new))
    }

    /// A unified diff. It is empty if there is nothing to see.
    pub fn shown(&self) -> String {
        let (mut old, mut new) = (self.old.clone(), self.new.clone());
        if self.is_secret {
            secret::mask(&mut new, &old);
            secret::mask(&mut old, &Value::Null);
        }
        let [old, new] = [old, new].map(|mut side| {
            if let Some(copy) =
                side.pointer_mut("/metadata/annotations").and_then(|it| it.get_mut(LAST_APPLIED))
            {
                *copy = "<not shown>".into();
            }
            let is_empty = side.is_null() || side.as_object().is_some_and(Map::is_empty);
            serde_yaml::to_string(&side).ok().filter(|_| !is_empty).unwrap_or_default()
        });
        let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
        let mut diff = lines.unified_diff().context_radius(8).header("", "").to_string();
        if diff.len() > MAX_DIFF {
            let rest = diff.split_off(diff.floor_char_boundary(MAX_DIFF));
            diff += &cut::lines_left_out(rest.lines().count());
        }
        diff
    }
}

/// Without what the server keeps for itself.
pub(super) fn essence(object: &Value, manifest: &Manifest) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
    }
    // Some custom kinds have a `status` that is ordinary data.
    if let Some(fields) = object.as_object_mut().filter(|_| manifest.body["status"].is_null()) {
        fields.shift_remove("status");
    }
    object
}

/// The fields that `manager` has applied.
pub(super) fn share<'a>(object: &'a Value, manager: &str) -> Option<&'a Value> {
    let is_ours = |entry: &&Value| {
        entry["manager"] == manager
            && entry["operation"] == "Apply"
            && entry["subresource"].is_null()
    };
    Some(&object["metadata"]["managedFields"].as_array()?.iter().find(is_ours)?["fieldsV1"])
}

fn blur(value: &mut Value, again: &Value) {
    match value {
        _ if value == again => {}
        Value::Object(entries) => entries.iter_mut().for_each(|(key, it)| blur(it, &again[key])),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(place, it)| blur(it, &again[place]));
        }
        _ => *value = CHOSEN.into(),
    }
}

/// A dry run answers with addresses and ports that the real Service will not get.
fn blur_allocations(new: &mut Value, old: &Value, written: &Value) {
    let ports = 0..new["spec"]["ports"].as_array().map_or(0, Vec::len);
    let fixed = ["clusterIP", "clusterIPs/0", "clusterIPs/1", "healthCheckNodePort"];
    for field in
        fixed.map(String::from).into_iter().chain(ports.map(|it| format!("ports/{it}/nodePort")))
    {
        let pointer = format!("/spec/{field}");
        let Some(value) = new.pointer_mut(&pointer) else { continue };
        let is_known =
            |it: &Value| it.pointer(&pointer) == Some(value) || it["spec"]["clusterIP"] == *value;
        if !is_known(old) && !is_known(written) {
            *value = CHOSEN.into();
        }
    }
}

/// Leaves out what two values that differ have in common, but for the names of list items.
fn differing(old: Value, new: Value) -> (Value, Value) {
    match (old, new) {
        (Value::Object(mut old), Value::Object(mut new)) => {
            for key in Vec::from_iter(old.keys().filter(|key| new.contains_key(*key)).cloned()) {
                if old[&key] == new[&key] {
                    old.shift_remove(&key);
                    new.shift_remove(&key);
                } else {
                    (old[&key], new[&key]) = differing(old[&key].take(), new[&key].take());
                }
            }
            (old.into(), new.into())
        }
        (Value::Array(old), Value::Array(new))
            if names(&old).is_some() && names(&old) == names(&new) =>
        {
            let named = |(old, new): (Value, Value)| {
                let name = Map::from_iter([("name".to_owned(), old["name"].clone())]);
                let with_name = |mut rest: Value| {
                    let rest = rest.as_object_mut().map(std::mem::take).unwrap_or_default();
                    Value::Object(name.clone().into_iter().chain(rest).collect())
                };
                let (old, new) = differing(old, new);
                (with_name(old), with_name(new))
            };
            let (old, new): (Vec<_>, Vec<_>) =
                old.into_iter().zip(new).filter(|(old, new)| old != new).map(named).unzip();
            (old.into(), new.into())
        }
        whole => whole,
    }
}

fn names(items: &[Value]) -> Option<Vec<&str>> {
    items.iter().map(|item| item["name"].as_str()).collect()
}
