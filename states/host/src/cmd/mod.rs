//! `cmd.*`

pub mod run;
pub mod script;
pub mod wait;
pub mod wait_script;

mod setting;
mod stateful;
mod verdict;

pub use setting::guard_command;
pub(crate) use setting::{Setting, default_shell};
