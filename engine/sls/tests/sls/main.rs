//! The crate through its public interface. What Salt would do is in `tests/conformance`.
#![cfg(test)]

mod compiling;
mod diagnostics;
mod files;
mod limits;
mod properties;
mod sharing;
mod support;
mod targets;
mod templates;

#[global_allocator]
static ALLOCATOR: saltmarsh_sls::Metered<std::alloc::System> =
    saltmarsh_sls::Metered(std::alloc::System);
