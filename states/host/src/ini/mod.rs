//! `ini.*`

pub mod options_absent;
pub mod options_present;
pub mod sections_absent;
pub mod sections_present;

mod section;
mod syntax;

use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use crate::Diff;
use crate::arguments::{Validation, ensure};
use crate::editing::{BackupSuffix, Document};
use syntax::Ini;
pub use syntax::heading;

arguments! {
    pub struct IniFile {
        /// The file's absolute path.
        name: PathBuf,
        /// What stands between an option and its value.
        separator: String = "=".into(),
        /// Writes no spaces around the separator.
        no_spaces: bool = false,
    }
}

impl IniFile {
    fn validate(&self) -> Validation {
        ensure(!self.separator.is_empty(), "separator", "`separator` is empty")
    }

    fn observe(&self, host: &Observer<'_>) -> Result<Document> {
        Document::observe(&self.name, &BackupSuffix::NONE, host)
    }

    /// The file is written, in a uniform layout, only if `edit` changes what it says.
    fn edit(&self, file: Document, edit: impl FnOnce(&mut Ini)) -> Result<Diff> {
        let old = Ini::parse(file.text_or_nothing(), &self.separator);
        let mut new = old.clone();
        edit(&mut new);
        if new == old {
            return Ok(Diff::unchanged(format!("{} is as it should be", self.name.display())));
        }
        file.rewrite(&new.write(self.no_spaces))
    }
}
