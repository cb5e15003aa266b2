//! What can be learnt from a compiled job without running it.

mod conflicts;
mod files;

pub use files::{FileSearch, RenderedFile};
