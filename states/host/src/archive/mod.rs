//! `archive.*`

pub mod extracted;

mod options;
