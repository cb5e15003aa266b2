//! The crate through its public interface. What Salt would do is in `tests/conformance`.
#![cfg(test)]

mod compiling;
mod diagnostics;
mod files;
mod limits;
mod properties;
mod support;
mod targets;
mod templates;
