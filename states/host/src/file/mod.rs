//! `file.*`

pub mod absent;
pub mod directory;
pub mod managed;
pub mod symlink;

pub(crate) mod common;
