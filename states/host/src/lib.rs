//! The saltmarsh state functions that run on a host: one function a file.

mod contract;
mod controller;
mod function;
mod registry;

pub use contract::{Diff, Report, State};
pub use controller::{Controller, Format, Template, TreeEntry};
pub use function::{Function, Loaded};
pub use registry::{FUNCTIONS, find};
