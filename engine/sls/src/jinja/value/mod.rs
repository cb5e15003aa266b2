//! Values within templates.
//!
//! minijinja's own lists and maps cannot change, so whatever a template can keep is first turned
//! into our `List` and `Dict`. Those are shared by reference, as in Python.

mod convert;
mod dict;
mod list;
mod namespace;
mod nesting;
mod print;
pub mod tree;
mod unusable;

use minijinja::Error;
pub use minijinja::Value;
use minijinja::value::{Tuple, ValueKind};

pub use convert::{
    deep_copy, from_data, from_ordered_data, keywords_to_data, own, to_data, to_sorted_data,
};
pub use dict::Dict;
pub use list::List;
pub use namespace::Namespace;
pub use print::{print, to_repr, to_text};
pub use unusable::{unusable_variable, usable};

use super::errors::{fail, too_large};
use crate::limits;

pub fn tuple(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Tuple::new(items.into_iter().map(Into::into).collect()).into()
}

/// One part of a path such as `users.0.name`.
pub fn key_of(part: &str) -> Value {
    part.parse::<u64>().map_or_else(|_| Value::from(part), Value::from)
}

/// What `value` is, for a message.
pub fn describe(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::Undefined => "undefined",
        ValueKind::None => "None",
        ValueKind::Bool => "a boolean",
        ValueKind::Number => "a number",
        ValueKind::String => "text",
        ValueKind::Bytes => "binary data",
        ValueKind::Seq | ValueKind::Iterable => "a list",
        ValueKind::Map => "a mapping",
        _ => "an object",
    }
}

pub fn is_sequence(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub fn is_list(value: &Value) -> bool {
    is_sequence(value) && !value.is_tuple()
}

pub fn is_iterable(value: &Value) -> bool {
    is_sequence(value)
        || matches!(value.kind(), ValueKind::String | ValueKind::Bytes | ValueKind::Map)
}

pub fn items(value: &Value) -> Result<Vec<Value>, Error> {
    let items: Vec<_> =
        value.try_iter()?.checked().take(limits::VALUES + 1).collect::<Result<_, _>>()?;
    check_count(items.len()).map(|()| items)
}

pub fn to_float(value: &Value) -> Option<f64> {
    match value.kind() {
        ValueKind::Bool => Some(f64::from(value.is_true())),
        ValueKind::Number => value.to_string().parse().ok(),
        _ => None,
    }
}

pub fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > limits::RENDERED_BYTES { Err(fail(too_large())) } else { Ok(()) }
}

pub fn check_count(count: usize) -> Result<(), Error> {
    if count <= limits::VALUES {
        return Ok(());
    }
    Err(fail(format!("this holds more than the limit of {} values", limits::VALUES)))
}
