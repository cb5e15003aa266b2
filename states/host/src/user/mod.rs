//! `user.*`

pub mod absent;
pub mod groups;
pub mod present;

mod details;
mod password;
