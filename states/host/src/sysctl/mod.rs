//! `sysctl.*`

pub mod present;
