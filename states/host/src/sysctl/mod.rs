//! `sysctl.*`

pub mod present;

mod value;
