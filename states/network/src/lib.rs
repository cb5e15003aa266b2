//! The saltmarsh state functions that run in the controller: one function a file.

// The released sessions that write without a promise or a log are deprecated.
#![deny(deprecated)]

#[cfg(test)]
mod cases;
mod cni;
mod compat;
mod contract;
mod etcd;
mod files;
mod function;
mod http;
mod kubernetes;
mod registry;
mod wait;
mod x509;

#[allow(deprecated)]
pub use compat::{Diff, State};
pub use contract::{RemoteDiff, RemoteState};
#[doc(hidden)]
pub use etcd::undo_keys::UNDO_KEYS;
pub use function::{Function, Loaded, Planned};
#[doc(hidden)]
pub use kubernetes::inline::{InlineSecrets, inline_secrets, mask_inline_secrets};
pub use registry::{FUNCTIONS, marks};
pub use saltmarsh_model::Report;
pub use wait::Retry;
