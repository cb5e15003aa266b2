//! Keeps the values of Secrets out of all that is shown.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

use super::{manifest, yaml};

const HIDDEN: &str = "<hidden>";
const CHANGED: &str = "<hidden, changed>";
/// Every other field is hidden, so that one with a misspelt name is too.
const PUBLIC: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];
/// A shorter value would be found inside too many words.
const MIN_PART: usize = 4;

/// Moves `stringData` into `data`. The server does not track who set a key of `stringData`, so it
/// would neither remove one that leaves the manifest nor notice a conflict.
///
/// It also refuses what the server would refuse by quoting the value.
pub(super) fn normalize(body: &mut Value) -> Result<(), String> {
    let Some(fields) = body.as_object_mut() else { return Ok(()) };
    let mut data = Map::new();
    for field in ["data", "stringData"] {
        let entries = match fields.shift_remove(field) {
            None | Some(Value::Null) => continue,
            Some(Value::Object(entries)) => entries,
            Some(_) => return Err(format!("`{field}` is not a mapping")),
        };
        for (key, value) in entries {
            let text = value.as_str().ok_or(format!("`{field}.{key}` is not text; quote it"))?;
            let bytes = match field {
                "data" => decoded(text).ok_or(format!("`data.{key}` is not base64"))?,
                _ => text.into(),
            };
            data.insert(key, BASE64_STANDARD.encode(bytes).into());
        }
    }
    fields.extend((!data.is_empty()).then(|| ("data".to_owned(), data.into())));
    Ok(())
}

fn decoded(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Hides all values but keeps their keys. Those that `old` has too are marked as changed.
pub(super) fn mask(secret: &mut Value, old: &Value) {
    fn hide(value: &mut Value, old: &Value) {
        match value {
            Value::Object(entries) => entries.iter_mut().for_each(|(key, it)| hide(it, &old[key])),
            _ => *value = if old.is_null() { HIDDEN } else { CHANGED }.into(),
        }
    }
    for (key, value) in secret.as_object_mut().into_iter().flatten() {
        if !PUBLIC.contains(&key.as_str()) {
            hide(value, &old[key]);
        } else if let Some(annotations) = value.get_mut("annotations") {
            // Tools keep whole copies of an object there.
            hide(annotations, &old[key]["annotations"]);
        }
    }
}

/// Its values, both as written and as meant.
fn values(secret: &Value) -> Vec<String> {
    fn gather(value: &Value, found: &mut Vec<String>) {
        match value {
            Value::Object(entries) => entries.values().for_each(|it| gather(it, found)),
            Value::Array(items) => items.iter().for_each(|it| gather(it, found)),
            Value::String(text) => found.push(text.clone()),
            Value::Number(number) => found.push(number.to_string()),
            Value::Null | Value::Bool(_) => {}
        }
    }
    let mut found = Vec::new();
    let fields = secret.as_object().into_iter().flatten();
    fields
        .filter(|(key, _)| !PUBLIC.contains(&key.as_str()))
        .for_each(|it| gather(it.1, &mut found));
    let data = secret["data"].as_object().into_iter().flat_map(Map::values);
    found.extend(data.filter_map(|it| String::from_utf8(decoded(it.as_str()?)?).ok()));
    found
}

/// For what a server says about these Secrets: a webhook or a policy may quote them.
pub(super) fn scrub(message: &str, secrets: &[&Value]) -> String {
    let mut forms = Vec::new();
    for value in secrets.iter().flat_map(|secret| values(secret)) {
        let quoted = Value::from(value.as_str()).to_string();
        forms.push(quoted[1..quoted.len() - 1].to_owned());
        forms.extend(value.lines().map(|line| line.trim().to_owned()));
    }
    let mut is_secret = vec![false; message.len()];
    for form in forms.iter().filter(|form| !form.is_empty()) {
        for (start, _) in message.match_indices(form.as_str()) {
            let end = start + form.len();
            let is_in_word = message[..start].ends_with(char::is_alphanumeric)
                || message[end..].starts_with(char::is_alphanumeric);
            if form.len() >= MIN_PART || !is_in_word {
                is_secret[start..end].fill(true);
            }
        }
    }
    let mut scrubbed = String::new();
    for (place, letter) in message.char_indices() {
        match is_secret[place] {
            false => scrubbed.push(letter),
            true if place == 0 || !is_secret[place - 1] => scrubbed += HIDDEN,
            true => {}
        }
    }
    scrubbed
}

/// The values of the Secrets among `documents`, which need not be valid.
pub fn secret_values(documents: Vec<Value>) -> Vec<String> {
    let mut objects = Vec::new();
    documents.into_iter().for_each(|document| manifest::flatten(document, &mut objects));
    objects.iter().filter(|object| object["kind"] == "Secret").flat_map(values).collect()
}

/// As [`secret_values`]. `None` if the text may have some but cannot be read, as with a template.
pub fn secret_values_in(text: &str) -> Option<Vec<String>> {
    match yaml::documents(text) {
        Ok(documents) => Some(secret_values(documents)),
        Err(_) => (!names_secret(text)).then(Vec::new),
    }
}

fn names_secret(text: &str) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "Secret")
}

/// Hides the values of each Secret in an object or a list. Returns whether there was any.
pub fn mask_secrets(value: &mut Value) -> bool {
    if value["kind"] == "Secret" {
        mask(value, &Value::Null);
        return true;
    }
    match value {
        Value::Array(items) => items.iter_mut().map(mask_secrets).filter(|it| *it).count() > 0,
        other => other.get_mut("items").is_some_and(mask_secrets),
    }
}

/// As [`mask_secrets`].
pub fn mask_secrets_in(text: &str) -> String {
    let mut documents = match yaml::documents(text) {
        Ok(documents) => Value::from(documents),
        Err(_) => return if names_secret(text) { HIDDEN } else { text }.to_owned(),
    };
    if !mask_secrets(&mut documents) {
        return text.to_owned();
    }
    let documents = documents.as_array().into_iter().flatten();
    documents.flat_map(serde_yaml::to_string).collect::<Vec<_>>().join("---\n")
}
