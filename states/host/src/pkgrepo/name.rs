//! A repository's name.

use std::fmt;
use std::ops::Deref;

use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

use crate::arguments::Line;

/// One line, which may be written over several.
#[derive(Clone, Debug)]
pub struct Name(pub String);

impl FromArgument for Name {
    fn kind() -> String {
        Line::kind()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let text = String::from_argument(value)?;
        let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
        let starts_entry =
            |line: &&str| matches!(line.split_whitespace().next(), Some("deb" | "deb-src"));
        // A comment would swallow the lines after it.
        let has_comment = lines.iter().rev().skip(1).any(|line| line.contains('#'));
        if has_comment || lines.iter().skip(1).any(starts_entry) {
            return Err(expected("one repository, with a comment only at its end", value));
        }
        Line::from_argument(&lines.join(" ").into()).map(|line| Self(line.0))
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
