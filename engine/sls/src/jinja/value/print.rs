//! Values as Python prints them.

use std::fmt::{self, Write};

use minijinja::value::ValueKind;
use minijinja::{Error, Output, State};

use super::nesting::Budget;
use super::{Dict, Value, check_size, is_sequence, items, to_data};
use crate::jinja::call::defined;
use crate::jinja::errors::fail;
use crate::yaml;

/// What `{{ value }}` writes.
pub fn print(out: &mut Output<'_>, state: &mut State<'_, '_>, value: &Value) -> Result<(), Error> {
    crate::jinja::memory::check()?;
    let value = defined(state, value)?;
    match value.as_str().filter(|_| value.kind() == ValueKind::String) {
        Some(text) => check_size(text.len()).and_then(|()| Ok(out.write_str(text)?)),
        None if value.is_integer() => Ok(write!(out, "{value}")?),
        None => Ok(out.write_str(&Printer::run(&value, true)?)?),
    }
}

/// Python's `str()`.
pub fn to_text(value: &Value) -> Result<String, Error> {
    match value.kind() {
        ValueKind::String => Ok(value.to_string()),
        _ => to_repr(value),
    }
}

pub fn to_repr(value: &Value) -> Result<String, Error> {
    Printer::run(value, false)
}

/// For the engine's own use, as by `~`. It treats a failure to format as a bug, so none is passed on.
pub(super) fn display(value: &Value, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    out.write_str(&to_repr(value).unwrap_or_else(|error| format!("<{error}>")))
}

struct Printer {
    out: String,
    /// Salt quotes a mapping's multi-line text so that YAML reads it back.
    for_yaml: bool,
    budget: Budget,
}

impl Printer {
    fn run(value: &Value, for_yaml: bool) -> Result<String, Error> {
        let mut printer = Self { out: String::new(), for_yaml, budget: Budget::default() };
        printer.value(value, 0).map(|()| printer.out)
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        self.budget.spend(value, depth)?;
        if let Some(dict) = Dict::of(value) {
            self.dict(dict, depth + 1)
        } else if is_sequence(value) {
            self.sequence(value, depth + 1)
        } else if value.is_undefined() {
            Err(fail("a value here is undefined"))
        } else if value.as_object().is_some() {
            Ok(write!(self.out, "{value}")?)
        } else {
            Ok(write!(self.out, "{:#}", to_data(value)?)?)
        }
    }

    fn sequence(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        let items = items(value)?;
        self.out.push(if value.is_tuple() { '(' } else { '[' });
        for (index, item) in items.iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            self.value(item, depth)?;
        }
        let close = if items.len() == 1 { ",)" } else { ")" };
        self.out.push_str(if value.is_tuple() { close } else { "]" });
        Ok(())
    }

    fn dict(&mut self, dict: &Dict, depth: usize) -> Result<(), Error> {
        self.out.push('{');
        for (index, (key, item)) in dict.pairs().iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            self.value(key, depth)?;
            self.out.push_str(": ");
            match item.as_str().filter(|text| self.for_yaml && text.contains(['\n', '\r', '\t'])) {
                Some(text) => self.out.push_str(&yaml::double_quoted(text, true)),
                None => self.value(item, depth)?,
            }
        }
        self.out.push('}');
        Ok(())
    }
}
