//! The saltmarsh state functions that run on a host: one function a file.

mod archive;
mod changes;
mod cmd;
mod contract;
mod controller;
mod extension;
mod file;
mod function;
mod group;
mod ini;
mod pkg;
mod registry;
mod service;
mod shared;
mod system;
mod test;
mod user;
mod wait;
mod x509;

pub use cmd::guard_command;
pub use contract::{Diff, Report, State};
pub use controller::{Controller, Format, Template, TreeEntry};
pub use extension::EXTENSION;
pub use function::{Function, Loaded};
pub use registry::{FUNCTIONS, find};
