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

/// What the redactor is to know of one state.
#[derive(Default)]
pub struct InlineSecrets {
    pub always: Vec<String>,
    /// These would also mask much that is no secret, so they are for when an error quotes the state.
    pub if_quoted: Vec<String>,
}

pub fn inline_secrets(function: &str, arguments: &Map) -> InlineSecrets {
    let mut found = InlineSecrets::default();
    let given = ["contents", "objects"].into_iter().filter(|_| takes_manifests(function));
    for value in given.filter_map(|name| arguments.field(name)) {
        let values = match (value, serde_json::to_value(value)) {
            (Value::String(text), _) => secret_values_in(text),
            (_, Ok(serde_json::Value::Array(objects))) => Some(secret_values(objects)),
            (_, other) => Some(secret_values(Vec::from_iter(other))),
        };
        found.if_quoted.extend(values.is_none().then(|| value.to_string()));
        for secret in values.into_iter().flatten() {
            match secret.len() >= MIN_SECRET {
                true => found.always.push(secret),
                false => found.if_quoted.push(secret),
            }
        }
    }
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
