//! Puts users' text into statements.

use std::fmt;
use std::ops::Deref;

use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

/// The server cuts a longer name short without an error.
const LONGEST_NAME: usize = 63;

/// The name of a role, a database or another object. Its case counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(pub String);

impl FromArgument for Name {
    fn kind() -> String {
        "name".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let name = String::from_argument(value)?;
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            return Err(expected("a name of 1 to 63 bytes on one line", value));
        }
        Ok(Self(name))
    }

    fn show(&self) -> Option<String> {
        Some(self.0.clone())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The `E` form means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// ` keyword value`, or nothing.
pub fn clause(keyword: &str, value: Option<&str>, quote: fn(&str) -> String) -> String {
    value.map(|value| format!(" {keyword} {}", quote(value))).unwrap_or_default()
}
