//! `timezone.*`

pub mod system;
