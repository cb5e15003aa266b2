use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::IniFile;
use crate::arguments::Validation;
use crate::editing::Document;
use crate::{Diff, State};

arguments! {
    /// Removes sections from an INI file, with all their options.
    ///
    /// ```yaml
    /// /etc/samba/smb.conf:
    ///   ini.sections_absent:
    ///     - sections: [printers]
    /// ```
    pub struct SectionsAbsent {
        file: IniFile,
        /// The sections' names.
        sections: Vec<String>,
    }
}

impl State for SectionsAbsent {
    const NAME: &'static str = "ini.sections_absent";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        self.file.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        self.file.observe(host)
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        let stays = |name: &str| self.sections.iter().all(|doomed| doomed.trim() != name);
        self.file.edit(file, |ini| ini.retain_sections(stays))
    }
}
