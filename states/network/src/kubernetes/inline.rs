//! Secrets that are written in a state itself, which errors and `show` would quote.

use saltmarsh_model::{Map, Value};
use saltmarsh_network_modules::kubernetes::{
    mask_secrets, mask_secrets_in, secret_values, secret_values_in,
};

use super::absent::Absent;
use super::applied::Applied;
use crate::RemoteState;

/// As with a `password` argument, a shorter value would be masked in too many places.
const MIN_SECRET: usize = 4;

fn takes_manifests(function: &str) -> bool {
    [Applied::NAME, Absent::NAME].contains(&function)
}

/// The values for the redactor to know.
pub fn inline_secrets(function: &str, arguments: &Map) -> Vec<String> {
    let mut found = Vec::new();
    let given = ["contents", "objects"].into_iter().filter(|_| takes_manifests(function));
    for value in given.filter_map(|name| arguments.field(name)) {
        found.extend(match (value, serde_json::to_value(value)) {
            (Value::String(text), _) => secret_values_in(text),
            (_, Ok(serde_json::Value::Array(objects))) => secret_values(objects),
            (_, other) => secret_values(Vec::from_iter(other)),
        });
    }
    found.retain(|secret| secret.len() >= MIN_SECRET);
    found
}

/// For a state as `show lowstate` has it.
pub fn mask_inline_secrets(state: &mut Map) {
    let word = |key| state.field(key).and_then(Value::as_str).unwrap_or_default();
    if !takes_manifests(&format!("{}.{}", word("state"), word("fun"))) {
        return;
    }
    for name in ["contents", "objects"] {
        match state.field_mut(name) {
            Some(Value::String(text)) => *text = mask_secrets_in(text),
            Some(value) => {
                let mut objects = serde_json::to_value(&*value).unwrap_or_default();
                if mask_secrets(&mut objects) {
                    *value = serde_json::from_value(objects).unwrap_or_default();
                }
            }
            None => {}
        }
    }
}
