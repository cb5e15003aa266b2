//! Jinja's `namespace`, around minijinja's, which is the only object that `set` can write to.
//!
//! Unlike a list, a namespace may lead back to itself, as a child that knows its parent does. The
//! engine would follow that for ever, so such a namespace hides its fields from all but a lookup.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use minijinja::Error;
use minijinja::value::{DynObject, Enumerator, Kwargs, Object};

use super::nesting::is_within_limits;
use super::{Value, own};

#[derive(Debug)]
pub struct Namespace {
    pub(super) fields: Value,
}

impl Namespace {
    /// The attribute through which a rewritten `set` reaches the fields.
    pub const FIELDS: &str = "__fields";

    pub fn of(value: &Value) -> Option<&Self> {
        value.downcast_object_ref()
    }

    pub fn build(entries: impl IntoIterator<Item = (Value, Value)>) -> Result<Value, Error> {
        let named = entries.into_iter().filter(|(name, _)| name.as_str().is_some());
        let owned = named.map(|(name, value)| Ok((name.to_string(), own(&value)?)));
        let initial = Value::from(owned.collect::<Result<Kwargs, Error>>()?);
        let fields = minijinja::functions::namespace(Some(initial.into()))?;
        Ok(Value::from_object(Self { fields }))
    }

    fn visible_fields(self: &Arc<Self>) -> Option<&DynObject> {
        self.fields.as_object().filter(|_| is_within_limits(&Value::from_dyn_object(self.clone())))
    }
}

impl Object for Namespace {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if key.as_str() == Some(Self::FIELDS) {
            return Some(self.fields.clone());
        }
        self.fields.as_object()?.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.visible_fields().map_or(Enumerator::Empty, DynObject::enumerate)
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    /// As in Python, it equals only itself.
    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(Arc::as_ptr(self).cmp(&std::ptr::from_ref(other.downcast_ref()?)))
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.visible_fields() {
            Some(fields) => fields.render(out),
            None => out.write_str("<Namespace {...}>"),
        }
    }
}

impl Drop for Namespace {
    /// Each link of a chain drops the next, and nothing bounds a chain's length.
    fn drop(&mut self) {
        stacker::maybe_grow(256 << 10, 4 << 20, || self.fields = Value::UNDEFINED);
    }
}
