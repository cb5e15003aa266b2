//! YAML as kubectl reads it.
//!
//! The loader of SLS files will not do: to it `0644` is decimal, and a second document is an error.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 200;
/// How many bytes of JSON all aliases together may stand for.
const MAX_COPIED: usize = 32 << 20;

/// Errors name a line, and quote no value.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(text.trim_start_matches('\u{feff}')) {
        let (event, span) = event.map_err(|error| {
            format!("line {} is not valid YAML: {}", error.marker().line(), error.info())
        })?;
        builder.accept(event).map_err(|cause| format!("line {}: {cause}", span.start.line()))?;
    }
    Ok(builder.documents)
}

#[derive(Default)]
struct Builder {
    /// The lists and mappings that have begun, each with its anchor and its pending key.
    open: Vec<(Value, usize, Option<String>)>,
    /// Each with its size and depth.
    anchors: HashMap<usize, (Value, usize, usize)>,
    copied: usize,
    documents: Vec<Value>,
}

impl Builder {
    fn accept(&mut self, event: Event<'_>) -> Result<(), String> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_key = matches!(self.open.last(), Some((Value::Object(_), _, None)));
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let value = match tag.as_deref().map(|tag| tag.core_suffix()) {
                    None if is_key || !is_plain => value.into(),
                    Some(Some("str")) => value.into(),
                    None | Some(Some("int" | "float" | "bool" | "null")) => plain(&value),
                    Some(_) => return Err("this tag is not supported".into()),
                };
                self.finish(value, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.start(Vec::<Value>::new().into(), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => self.start(Map::new().into(), anchor_id),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some((value, anchor, _)) => self.finish(merged(value)?, anchor),
                None => Ok(()),
            },
            Event::Alias { anchor_id, .. } => {
                let found = self.anchors.get(&anchor_id).cloned();
                let (value, size, depth) = found.ok_or("this alias refers to itself")?;
                self.check_depth(depth)?;
                self.charge(size)?;
                self.finish(value, 0)
            }
            _ => Ok(()),
        }
    }

    fn start(&mut self, empty: Value, anchor: usize) -> Result<(), String> {
        self.open.push((empty, anchor, None));
        self.check_depth(0)
    }

    fn check_depth(&self, more: usize) -> Result<(), String> {
        (self.open.len() + more <= MAX_DEPTH)
            .then_some(())
            .ok_or("this is nested too deeply".into())
    }

    fn charge(&mut self, size: usize) -> Result<(), String> {
        self.copied += size;
        (self.copied <= MAX_COPIED).then_some(()).ok_or("the aliases stand for too much".into())
    }

    fn finish(&mut self, value: Value, anchor: usize) -> Result<(), String> {
        if anchor != 0 {
            let size = value.to_string().len();
            self.charge(size)?;
            self.anchors.insert(anchor, (value.clone(), size, depth(&value)));
        }
        match self.open.last_mut() {
            Some((Value::Array(items), ..)) => items.push(value),
            Some((Value::Object(entries), _, pending)) => match (pending.take(), value) {
                (Some(key), value) => drop(entries.insert(key, value)),
                (None, Value::String(key)) if entries.contains_key(&key) => {
                    return Err(format!("the key `{key}` is repeated; is a `---` missing?"));
                }
                (None, Value::String(key)) => *pending = Some(key),
                (None, _) => return Err("a key must be text".into()),
            },
            _ => self.documents.push(value),
        }
        Ok(())
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn merged(mut value: Value) -> Result<Value, String> {
    let Value::Object(entries) = &mut value else { return Ok(value) };
    let sources = match entries.shift_remove("<<") {
        Some(Value::Array(sources)) => sources,
        source => Vec::from_iter(source),
    };
    for source in sources {
        let Value::Object(source) = source else { return Err("`<<` takes mappings".into()) };
        for (key, value) in source {
            entries.entry(key).or_insert(value);
        }
    }
    Ok(value)
}

/// What an unquoted scalar means in YAML 1.1.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            false.into()
        }
        _ if text.starts_with(|first| matches!(first, '0'..='9' | '-' | '+' | '.')) => {
            number(&text.replace('_', "")).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    }
}

fn number(text: &str) -> Option<Value> {
    let (sign, body) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    let prefixed = |(prefix, radix)| Some((body.strip_prefix(prefix)?, radix));
    let (digits, radix) =
        [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)].into_iter().find_map(prefixed)?;
    if !digits.starts_with(['-', '+'])
        && let Ok(whole) = i64::from_str_radix(&format!("{sign}{digits}"), radix)
    {
        return Some(whole.into());
    }
    let real = text.parse::<f64>().ok().filter(|real| real.is_finite())?;
    Some(if real.fract() == 0.0 && real.abs() < 1e15 { (real as i64).into() } else { real.into() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_aliases_and_documents_are_read_as_by_kubectl() {
        let text = "a: [0644, 0, -0x10, 1.0, 1.5, yes, 'no', 100m, 1.2.3, 0-1, 1:30, !!str 5]\n\
                    ---\n---\nb: &b {on: 1, x: 2}\nc: {x: 3, <<: *b}\n";
        let list = json!([420, 0, -16, 1, 1.5, true, "no", "100m", "1.2.3", "0-1", "1:30", "5"]);
        let merged = json!({"b": {"on": 1, "x": 2}, "c": {"on": 1, "x": 3}});
        assert_eq!(documents(text), Ok(vec![json!({"a": list}), Value::Null, merged]));
    }

    #[test]
    fn what_is_repeated_or_boundless_is_refused() {
        assert!(documents("a: 1\na: 2").unwrap_err().starts_with("line 2: the key `a`"));
        assert!(documents(&"[".repeat(5000)).is_err());
        let doubled = |it: usize| format!("k{}: &k{0} [*k{it}, *k{it}]\n", it + 1);
        let first = format!("k0: &k0 {}\n", "x".repeat(100_000));
        let bomb = first + &(0..60).map(doubled).collect::<String>();
        assert!(documents(&bomb).unwrap_err().ends_with("too much"));
    }
}
