//! `file.*`

pub mod absent;
pub mod accumulated;
pub mod append;
pub mod blockreplace;
pub mod comment;
pub mod copy;
pub mod directory;
pub mod exists;
pub mod keyvalue;
pub mod line;
pub mod managed;
pub mod missing;
pub mod patch;
pub mod prepend;
pub mod recurse;
pub mod rename;
pub mod replace;
pub mod serialize;
pub mod symlink;
pub mod touch;
pub mod uncomment;

mod attributes;
mod toml;
mod written;

pub use written::WrittenFile;
