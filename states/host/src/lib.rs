//! The saltmarsh state functions that run on a host: one function a file.

mod acl;
mod alias;
mod alternatives;
mod apache;
mod archive;
mod arguments;
#[cfg(test)]
mod cases;
mod changes;
mod cmd;
mod contract;
mod controller;
mod cron;
mod debconf;
mod docker;
mod editing;
mod environ;
mod extension;
mod file;
mod function;
mod git;
mod grains;
mod group;
mod host;
mod ini;
mod iptables;
mod kmod;
mod locale;
mod module;
mod mount;
mod mysql;
mod npm;
#[doc(hidden)]
pub mod orphans;
mod pip;
mod pkg;
mod pkgrepo;
mod postgres;
mod registry;
mod service;
pub mod slots;
mod sources;
mod ssh_auth;
mod ssh_key;
mod ssh_known_hosts;
mod sysctl;
mod system;
mod test;
mod timezone;
mod undo;
mod user;
mod virtualenv;
mod wait;
mod x509;

use saltmarsh_model::lossless;

pub use contract::{Diff, State};
pub use controller::{Controller, Format, Template, TreeEntry};
pub use extension::EXTENSION;
pub use file::WrittenFile;
pub use function::{Function, Loaded, Loader};
pub use module::calls::module_calls;
pub use module::changing::changing_declarations;
pub use registry::{FUNCTIONS, find, loader, managed_paths, marks};
pub use saltmarsh_host_modules::process::guard_command;
pub use saltmarsh_model::Report;
#[doc(hidden)]
pub use undo::UNDO;

#[doc(hidden)]
pub use pkg::aggregate;
