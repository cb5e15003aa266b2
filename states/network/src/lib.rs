//! The saltmarsh state functions that run in the controller: one function a file.

mod contract;
mod function;
mod http;
mod kubernetes;
mod registry;

pub use contract::{Diff, Report, State};
pub use function::{Function, Loaded, Planned};
pub use registry::FUNCTIONS;
