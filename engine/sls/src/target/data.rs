//! Matches `key:key:pattern` against grains or pillar.

use saltmarsh_model::{Map, Value, wildcard};

use crate::pattern::Pattern;
use crate::{limits, yaml};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Glob,
    Regex,
    Exact,
}

#[derive(Clone, Debug)]
pub struct Query {
    text: String,
    delimiter: String,
    comparison: Comparison,
}

impl Query {
    pub fn new(text: &str, delimiter: &str, comparison: Comparison) -> Result<Self, String> {
        let Some((_, pattern)) = text.split_once(delimiter).filter(|_| !delimiter.is_empty())
        else {
            return Err(format!("`{text}` needs a key and a value, as in `os{delimiter}Debian`"));
        };
        if text.matches(delimiter).count() > limits::NESTING {
            return Err(format!("`{text}` has more than the limit of {} keys", limits::NESTING));
        }
        if comparison == Comparison::Regex {
            Pattern::new(pattern, "i")?;
        }
        Ok(Self { text: text.to_owned(), delimiter: delimiter.to_owned(), comparison })
    }

    pub fn first_key(&self) -> &str {
        self.text.split(&self.delimiter).next().unwrap_or_default()
    }

    pub fn matches(&self, data: &Map) -> bool {
        self.in_map(data, &self.text)
    }

    /// The first part of `text` is a key, or `*` for any key at any depth.
    fn in_map(&self, map: &Map, text: &str) -> bool {
        let Some((key, rest)) = text.split_once(&self.delimiter) else { return false };
        if key == "*" {
            let deeper = |value: &Value| value.as_map().is_some_and(|map| self.in_map(map, text));
            return self.in_map(map, rest)
                || map.keys().any(|key| self.compare(key, rest))
                || map.values().any(|value| deeper(value) || self.in_value(value, rest));
        }
        let found = map.field(key).or_else(|| map.get(&yaml::resolve_plain(key)?));
        found.is_some_and(|value| self.in_value(value, rest))
    }

    /// A pattern may hold the delimiter too, so `text` is tried both whole and as a longer path.
    fn in_value(&self, value: &Value, text: &str) -> bool {
        match value {
            Value::Map(map) => {
                map.keys().any(|key| self.compare(key, text)) || self.in_map(map, text)
            }
            Value::List(items) => {
                let indexed = text.split_once(&self.delimiter).and_then(|(index, rest)| {
                    Some(self.in_value(items.get(index.parse::<usize>().ok()?)?, rest))
                });
                indexed == Some(true) || items.iter().any(|item| self.in_value(item, text))
            }
            scalar => self.compare(scalar, text),
        }
    }

    fn compare(&self, value: &Value, pattern: &str) -> bool {
        let value = value.to_string().to_lowercase();
        match self.comparison {
            Comparison::Exact => value == pattern.to_lowercase(),
            Comparison::Glob => wildcard::matches(&pattern.to_lowercase(), &value),
            Comparison::Regex => {
                Pattern::new(pattern, "i").and_then(|it| it.matches_start(&value)) == Ok(true)
            }
        }
    }
}
