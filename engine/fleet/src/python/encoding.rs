//! Values as the helper's JSON. What JSON lacks travels as a mapping with one reserved key.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use saltmarsh_model::{Failure, Map, Value};

const BYTES: &str = "\0bytes";
const FLOAT: &str = "\0float";
const PAIRS: &str = "\0pairs";

pub fn write_line(message: Map, line: &mut Vec<u8>) -> Result<(), Failure> {
    let written = serde_json::to_writer(&mut *line, &tagged(message.into()));
    line.push(b'\n');
    written.map_err(|error| Failure::new(format!("cannot pass a value to Python: {error}")))
}

pub fn read_line(line: &[u8]) -> Result<Map, Failure> {
    match serde_json::from_slice(line).map(untagged) {
        Ok(Value::Map(message)) => Ok(message),
        Ok(other) => Err(Failure::new(format!("Python answered with {}", other.kind()))),
        Err(error) => Err(Failure::new(format!("cannot read Python's answer: {error}"))),
    }
}

fn tagged(value: Value) -> Value {
    let is_plain = |key: &Value| key.as_str().is_some_and(|key| !key.starts_with('\0'));
    let tag = |tag: &str, value: Value| Map::new().with(tag, value).into();
    match value {
        Value::Bytes(bytes) => tag(BYTES, BASE64_STANDARD.encode(bytes).into()),
        Value::Float(number) if !number.is_finite() => tag(FLOAT, number.to_string().into()),
        Value::List(items) => Value::List(items.into_iter().map(tagged).collect()),
        Value::Map(map) if map.keys().all(is_plain) => {
            Value::Map(map.into_iter().map(|(key, item)| (key, tagged(item))).collect())
        }
        Value::Map(map) => {
            let pair = |(key, item)| Value::List(vec![tagged(key), tagged(item)]);
            tag(PAIRS, Value::List(map.into_iter().map(pair).collect()))
        }
        plain => plain,
    }
}

fn untagged(value: Value) -> Value {
    let mut map = match value {
        Value::List(items) => return Value::List(items.into_iter().map(untagged).collect()),
        Value::Map(map) => map,
        plain => return plain,
    };
    let text = |tag| map.field(tag).and_then(Value::as_str);
    if let Some(bytes) = text(BYTES).and_then(|it| BASE64_STANDARD.decode(it).ok()) {
        return Value::Bytes(bytes);
    }
    if let Some(number) = text(FLOAT).and_then(|it| it.parse().ok()) {
        return Value::Float(number);
    }
    let pair = |pair| match untagged(pair) {
        Value::List(pair) => <[Value; 2]>::try_from(pair).ok().map(<(Value, Value)>::from),
        _ => None,
    };
    Value::Map(match map.take(PAIRS) {
        Some(Value::List(pairs)) => pairs.into_iter().filter_map(pair).collect(),
        _ => map.into_iter().map(|(key, item)| (key, untagged(item))).collect(),
    })
}

pub fn take_map(message: &mut Map, key: &str) -> Map {
    if let Some(Value::Map(map)) = message.take(key) { map } else { Map::new() }
}

pub fn take_list(message: &mut Map, key: &str) -> Vec<Value> {
    if let Some(Value::List(items)) = message.take(key) { items } else { Vec::new() }
}

pub fn flag(message: &Map, key: &str) -> bool {
    message.field(key).is_some_and(Value::is_truthy)
}

pub fn text<'a>(message: &'a Map, key: &str) -> &'a str {
    message.field(key).and_then(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_json_lacks_comes_back_whole() {
        let odd = Map::new().with(80, Value::Bytes(vec![0xff])).with(BYTES, f64::INFINITY);
        let (message, mut line) = (Map::new().with("odd", odd), Vec::new());
        write_line(message.clone(), &mut line).unwrap();
        assert_eq!(read_line(&line), Ok(message));
    }
}
