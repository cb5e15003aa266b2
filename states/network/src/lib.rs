//! The saltmarsh state functions that run in the controller: one function a file.

mod cni;
mod contract;
mod etcd;
mod files;
mod function;
mod http;
mod kubernetes;
mod patient;
mod registry;
mod x509;

pub use contract::{Diff, Report, State};
pub use function::{Function, Loaded, Planned};
pub use registry::{FUNCTIONS, marks};
