//! JSON as Python reads and writes it.

use std::cmp::Ordering;
use std::fmt::Write;

use saltmarsh_model::{Map, Value};

use crate::limits::mebibytes;
use crate::merging::{Merger, literal};

pub fn load(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

/// As `file.serialize` writes it, without the final newline. `options` are those of Python's
/// `json.dumps`: `indent`, `separators`, `sort_keys` and `ensure_ascii`.
pub fn dump(value: &Value, options: &Map) -> Result<String, String> {
    file_style().with(options)?.write(value)
}

fn file_style() -> Style {
    Style { indent: Some("  ".into()), sort_keys: true, ..Style::default() }
}

/// `text` with `data` merged in, as [`dump`] writes it, or `None` if it has the data already.
/// The other numbers keep their digits.
pub fn merge(text: &str, data: &Value, options: &Map) -> Result<Option<String>, String> {
    let style = Style { literals: true, ..file_style().with(options)? };
    // Writing the data and reading it back makes its keys text, as they are in the file.
    let new = load_literals(&Style::default().write(data)?)?;
    let number =
        |text: &str| text.parse().map(Value::Int).or_else(|_| load(text)).unwrap_or_default();
    let merged = Merger(number).merge(&load_literals(text)?, &new)?;
    merged.map(|value| style.write(&value)).transpose()
}

/// The parser would round a long number, so each is replaced by its place in a list.
fn load_literals(text: &str) -> Result<Value, String> {
    fn restore(value: Value, numbers: &[&str]) -> Value {
        match value {
            Value::Int(at) => numbers.get(at as usize).map_or(Value::Null, |text| literal(text)),
            Value::List(items) => items.into_iter().map(|it| restore(it, numbers)).collect(),
            Value::Map(map) => {
                Value::Map(map.into_iter().map(|(key, it)| (key, restore(it, numbers))).collect())
            }
            other => other,
        }
    }
    load(text)?;
    let (mut numbered, mut numbers, mut rest) = (String::new(), Vec::new(), text);
    while let Some(start) = rest.find(|c: char| c == '"' || c == '-' || c.is_ascii_digit()) {
        numbered += &rest[..start];
        rest = &rest[start..];
        let length = if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            strings.next().transpose().map_err(|error| error.to_string())?;
            strings.byte_offset()
        } else {
            rest.find(|c| !"0123456789+-.eE".contains(c)).unwrap_or(rest.len())
        };
        let (token, after) = rest.split_at(length);
        if token.starts_with('"') {
            numbered += token;
        } else {
            numbered += &numbers.len().to_string();
            numbers.push(token);
        }
        rest = after;
    }
    Ok(restore(load(&(numbered + rest))?, &numbers))
}

#[derive(Default)]
pub(crate) struct Style {
    pub indent: Option<String>,
    pub separators: Option<(String, String)>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// The most bytes to write. Indents and separators can make little data into much text.
    pub limit: Option<usize>,
    /// Bytes are literals of [`crate::merging`].
    pub literals: bool,
}

impl Style {
    pub fn with(mut self, options: &Map) -> Result<Self, String> {
        for (key, value) in options {
            match (key.as_str(), value) {
                (Some("sort_keys"), _) => self.sort_keys = value.is_truthy(),
                (Some("ensure_ascii"), _) => self.ensure_ascii = value.is_truthy(),
                (Some("indent"), Value::Null) => self.indent = None,
                (Some("indent"), Value::String(text)) => self.indent = Some(text.clone()),
                (Some("indent"), Value::Int(width @ 0..=64)) => {
                    self.indent = Some(" ".repeat(*width as usize));
                }
                (Some("separators"), Value::List(pair)) if pair.len() == 2 => {
                    let (item, key) = (pair.first(), pair.last());
                    self.separators = item.map(Value::to_string).zip(key.map(Value::to_string));
                }
                (Some("indent" | "separators"), _) => {
                    return Err(format!("the JSON option `{key}` cannot be {value:#}"));
                }
                _ => return Err(format!("the JSON option `{key}` is not supported")),
            }
        }
        Ok(self)
    }

    pub fn write(&self, value: &Value) -> Result<String, String> {
        let mut out = String::new();
        self.value(value, 0, &mut out)?;
        Ok(out)
    }

    fn value(&self, value: &Value, depth: usize, out: &mut String) -> Result<(), String> {
        if let Some(limit) = self.limit.filter(|limit| out.len() > *limit) {
            return Err(format!("the JSON is larger than the limit of {}", mebibytes(limit)));
        }
        match value {
            Value::String(text) => self.string(text, out),
            Value::Bytes(text) if self.literals => out.push_str(&String::from_utf8_lossy(text)),
            Value::List(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.before_item(index, depth + 1, out);
                    self.value(item, depth + 1, out)?;
                }
                self.close(']', items.is_empty(), depth, out);
            }
            Value::Map(map) => {
                out.push('{');
                for (index, (key, item)) in entries(map, self.sort_keys).into_iter().enumerate() {
                    self.before_item(index, depth + 1, out);
                    self.string(&scalar(key)?, out);
                    out.push_str(self.separators.as_ref().map_or(": ", |(_, key)| key));
                    self.value(item, depth + 1, out)?;
                }
                self.close('}', map.is_empty(), depth, out);
            }
            _ => out.push_str(&scalar(value)?),
        }
        Ok(())
    }

    fn before_item(&self, index: usize, depth: usize, out: &mut String) {
        if index > 0 {
            let usual = if self.indent.is_some() { "," } else { ", " };
            out.push_str(self.separators.as_ref().map_or(usual, |(item, _)| item));
        }
        self.new_line(depth, out);
    }

    fn close(&self, bracket: char, empty: bool, depth: usize, out: &mut String) {
        if !empty {
            self.new_line(depth, out);
        }
        out.push(bracket);
    }

    fn new_line(&self, depth: usize, out: &mut String) {
        if let Some(indent) = &self.indent {
            out.push('\n');
            out.extend(std::iter::repeat_n(indent.as_str(), depth));
        }
    }

    fn string(&self, text: &str, out: &mut String) {
        for character in serde_json::Value::from(text).to_string().chars() {
            if self.ensure_ascii && character > '~' {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    let _ = write!(out, "\\u{unit:04x}");
                }
            } else {
                out.push(character);
            }
        }
    }
}

fn scalar(value: &Value) -> Result<String, String> {
    Ok(match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Float(number) if number.is_nan() => "NaN".into(),
        Value::Float(number) if number.is_infinite() => {
            value.to_string().replace("inf", "Infinity")
        }
        Value::Int(_) | Value::Float(_) | Value::String(_) => value.to_string(),
        other => return Err(format!("JSON cannot hold {} here", other.kind())),
    })
}

/// A mapping's entries, in Python's order of keys if `sorted`. Numbers come before text.
pub(crate) fn entries(map: &Map, sorted: bool) -> Vec<(&Value, &Value)> {
    let number = |key: &Value| match key {
        Value::Int(number) => Some(*number as f64),
        Value::Float(number) => Some(*number),
        Value::Bool(flag) => Some(f64::from(*flag)),
        _ => None,
    };
    let mut entries: Vec<_> = map.iter().collect();
    if sorted {
        entries.sort_by(|(a, _), (b, _)| match (number(a), number(b)) {
            (Some(a), Some(b)) => a.total_cmp(&b),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => a.as_str().cmp(&b.as_str()),
        });
    }
    entries
}
