//! `cmd.*`

pub mod run;
pub mod script;
pub mod wait;
pub mod wait_script;

mod stateful;
mod verdict;

pub use saltmarsh_host_modules::process::guard_command;
pub(crate) use saltmarsh_host_modules::process::{Setting, default_shell};
