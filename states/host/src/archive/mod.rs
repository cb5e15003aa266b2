//! `archive.*`

pub mod extracted;

mod options;
mod record;
