//! How a module lists its functions.

use std::sync::Arc;

use crate::jinja::call::{Call, Outcome};
use crate::render::Session;

pub type Table = &'static [Function];

pub struct Function {
    pub name: &'static str,
    /// As in a `Declaration`.
    pub arguments: &'static str,
    pub doc: &'static str,
    pub body: fn(&Arc<Session>, &Call<'_>) -> Outcome,
}

/// An entry is its docs, then `"name"("arguments") => body;`.
macro_rules! functions {
    ($($(#[doc = $doc:literal])+ $name:literal($arguments:literal) => $body:expr;)+) => {
        &[$(super::declare::Function {
            name: $name,
            arguments: $arguments,
            doc: concat!($($doc),+),
            body: $body,
        }),+]
    };
}

pub(super) use functions;
