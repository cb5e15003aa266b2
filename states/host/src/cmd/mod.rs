//! `cmd.*`

pub mod run;
pub mod script;
pub mod wait;
pub mod wait_script;

mod stateful;
mod verdict;
