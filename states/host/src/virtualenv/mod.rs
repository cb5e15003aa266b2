//! `virtualenv.*`

pub mod managed;
