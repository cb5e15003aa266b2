//! `group.*`

pub mod absent;
pub mod present;
