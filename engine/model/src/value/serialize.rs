//! Values are plain JSON or YAML in text formats. The wire format does not describe itself, so
//! there each value carries a tag.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Map, Value};

const DEEPEST: usize = 256;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Value")]
enum Tagged {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    String(String),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    List(Vec<Value>),
    Map(Map),
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if !out.is_human_readable() {
            return Tagged::serialize(self, out);
        }
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Int(number) => match i64::try_from(*number) {
                Ok(narrow) => out.serialize_i64(narrow),
                Err(_) => out.serialize_i128(*number),
            },
            Self::Float(number) => out.serialize_f64(*number),
            Self::String(text) => out.serialize_str(text),
            Self::Bytes(bytes) => out.serialize_str(&String::from_utf8_lossy(bytes)),
            Self::List(items) => items.serialize(out),
            Self::Map(map) => map.serialize(out),
        }
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if !out.is_human_readable() {
            return out.collect_map(self);
        }
        out.collect_map(self.iter().map(|(key, value)| {
            let key: Cow<'_, str> = match key {
                Value::String(text) => text.into(),
                Value::Null => "null".into(),
                Value::Bool(flag) => flag.to_string().into(),
                other => other.to_string().into(),
            };
            (key, value)
        }))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        if input.is_human_readable() {
            input.deserialize_any(ValueVisitor)
        } else {
            // A host's answer must not be able to overflow the controller's stack.
            let depth = DEPTH.replace(DEPTH.get() + 1);
            let value = if depth < DEEPEST {
                Tagged::deserialize(input)
            } else {
                Err(serde::de::Error::custom("nested too deeply"))
            };
            DEPTH.set(depth);
            value
        }
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(MapVisitor)
    }
}

struct MapVisitor;

impl<'de> Visitor<'de> for MapVisitor {
    type Value = Map;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Map, A::Error> {
        std::iter::from_fn(|| entries.next_entry::<Value, Value>().transpose()).collect()
    }
}

struct ValueVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {$(
        fn $method<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128);
    visit_scalars!(visit_f64: f64, visit_str: &str, visit_string: String);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element::<Value>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Value, A::Error> {
        MapVisitor.visit_map(entries).map(Value::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wire_keeps_types_that_json_flattens() {
        let value = Value::from(Map::new().with(80, Value::Bytes(b"x".into())).with("n", u64::MAX));
        let wire = postcard::to_stdvec(&value).unwrap();
        assert_eq!(postcard::from_bytes::<Value>(&wire).unwrap(), value);
        assert_eq!(
            serde_json::to_string(&value).unwrap(),
            r#"{"80":"x","n":18446744073709551615}"#
        );
    }
}
