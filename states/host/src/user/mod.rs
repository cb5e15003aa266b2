//! `user.*`

pub mod absent;
pub mod present;

mod details;
mod groups;
mod password;
