//! How states change files: whole, line by line, or by cleaning a folder.

mod backup;
mod clean;
mod document;
mod line_endings;
mod line_pattern;
mod lines;
mod preview;
mod snippets;
mod steps;
mod update;

pub use backup::Backup;
pub use clean::{Clean, holds_anything};
pub use document::{BOM, BackupSuffix, Document, appended, with_line};
pub use line_pattern::LinePattern;
pub use lines::Lines;
pub use preview::{CONTENTS, Showing, intent};
pub use snippets::{SnippetSources, as_lines, holds_snippet};
pub use steps::Steps;
pub use update::{Keep, Update, WholeFile};
