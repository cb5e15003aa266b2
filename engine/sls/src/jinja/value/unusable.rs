//! Inventory variables that cannot be expanded. As in Ansible, one is an error only where it is used.

use minijinja::Error;
use minijinja::value::ValueKind;

use super::Value;
use crate::jinja::errors::fail;

const MARK: &str = "<an inventory variable that cannot be expanded: ";

/// What the pillar holds in place of such a variable.
pub fn unusable_variable(cause: &str) -> String {
    format!("{MARK}{cause}>")
}

/// A template fails as soon as it looks this up.
pub(super) fn text_or_unusable(text: &str) -> Value {
    match text.strip_prefix(MARK).and_then(|rest| rest.strip_suffix('>')) {
        Some(cause) => fail(format!("this inventory variable cannot be expanded: {cause}")).into(),
        None => text.into(),
    }
}

/// For values that reach a template by another way than the engine's own lookups.
pub fn usable(value: Value) -> Result<Value, Error> {
    if value.kind() != ValueKind::Invalid {
        return Ok(value);
    }
    let shown = value.to_string();
    let cause =
        shown.find("this inventory").and_then(|start| shown.get(start..)?.strip_suffix('>'));
    Err(fail(cause.unwrap_or(&shown)))
}
