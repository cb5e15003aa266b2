//! The types that an argument can have, read as leniently as Salt reads them.

use std::path::PathBuf;
use std::time::Duration;

use super::Mark;
use crate::{Map, Value, duration};

pub trait FromArgument: Sized {
    /// What the engine must know of an argument of this type.
    const MARK: Option<Mark> = None;

    /// The type's name in documentation.
    fn kind() -> String;

    fn from_argument(value: &Value) -> Result<Self, String>;

    /// The value of an argument that was not given. `None` makes it required.
    fn when_absent() -> Option<Self> {
        None
    }

    /// How documentation shows this value as a default.
    fn show(&self) -> Option<String> {
        None
    }
}

/// The message for a value of the wrong type.
pub fn expected(wanted: &str, found: &Value) -> String {
    match found {
        Value::Null | Value::Bytes(_) | Value::List(_) | Value::Map(_) => {
            format!("expected {wanted}, found {}", found.kind())
        }
        scalar => format!("expected {wanted}, found {scalar:#}"),
    }
}

impl FromArgument for Value {
    fn kind() -> String {
        "any".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        Ok(value.clone())
    }
}

impl FromArgument for Map {
    fn kind() -> String {
        "mapping".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        value.as_map().cloned().ok_or_else(|| expected("a mapping", value))
    }

    fn when_absent() -> Option<Self> {
        Some(Self::new())
    }
}

impl FromArgument for String {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        match value {
            Value::String(_) | Value::Int(_) | Value::Float(_) | Value::Bool(_) => {
                Ok(value.to_string())
            }
            other => Err(expected("text", other)),
        }
    }

    fn show(&self) -> Option<String> {
        Some(self.escape_debug().to_string())
    }
}

impl FromArgument for PathBuf {
    fn kind() -> String {
        "path".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        String::from_argument(value).map(Self::from)
    }

    fn show(&self) -> Option<String> {
        Some(self.display().to_string())
    }
}

impl FromArgument for bool {
    fn kind() -> String {
        "boolean".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        match value {
            Value::Bool(flag) => Ok(*flag),
            other => match other.to_string().to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Ok(true),
                "false" | "no" | "off" | "0" | "" => Ok(false),
                _ => Err(expected("true or false", other)),
            },
        }
    }

    fn show(&self) -> Option<String> {
        Some(self.to_string())
    }
}

macro_rules! numbers {
    ($($number:ty: $kind:literal, $wanted:literal;)*) => {$(
        impl FromArgument for $number {
            fn kind() -> String {
                $kind.into()
            }

            fn from_argument(value: &Value) -> Result<Self, String> {
                value.to_string().trim().parse().map_err(|_| expected($wanted, value))
            }

            fn show(&self) -> Option<String> {
                Some(self.to_string())
            }
        }
    )*};
}

numbers! {
    u16: "integer", "a whole number from 0 to 65535";
    u32: "integer", "a whole number from 0 to 4294967295";
    u64: "integer", "a whole number that is not negative";
    usize: "integer", "a whole number that is not negative";
    i32: "integer", "a whole number";
    i64: "integer", "a whole number";
    f64: "number", "a number";
}

impl FromArgument for Duration {
    fn kind() -> String {
        "duration".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        duration::parse(&value.to_string())
    }

    fn show(&self) -> Option<String> {
        Some(duration::describe(*self))
    }
}

impl<T: FromArgument> FromArgument for Option<T> {
    const MARK: Option<Mark> = T::MARK;

    fn kind() -> String {
        T::kind()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        T::from_argument(value).map(Some)
    }

    fn when_absent() -> Option<Self> {
        Some(None)
    }
}

/// A single item stands for a list of one.
impl<T: FromArgument> FromArgument for Vec<T> {
    const MARK: Option<Mark> = T::MARK;

    fn kind() -> String {
        format!("{}, or a list", T::kind())
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let items = value.as_list().unwrap_or(std::slice::from_ref(value));
        items.iter().map(T::from_argument).collect()
    }

    fn when_absent() -> Option<Self> {
        Some(Self::new())
    }
}
