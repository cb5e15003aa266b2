//! Where a file's contents come from: the state itself, pillar, the file roots, a web server or the host.

mod choose;
mod contents;
mod encoding;
mod source;
mod source_hash;
mod template;

pub use choose::Sources;
pub use contents::{InlineContents, look_up};
pub use encoding::Encoding;
pub use source::Source;
pub use source_hash::SourceHash;
pub use template::{Engine, Templating};
