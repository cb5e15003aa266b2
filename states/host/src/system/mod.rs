//! `system.*`: the host as a whole.

pub mod reboot;
