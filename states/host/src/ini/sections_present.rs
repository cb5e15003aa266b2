use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::IniFile;
use crate::arguments::Validation;
use crate::editing::Document;
use crate::{Diff, State};

arguments! {
    /// Adds empty sections to an INI file that lacks them.
    ///
    /// ```yaml
    /// /etc/app.ini:
    ///   ini.sections_present:
    ///     - sections: [plugins]
    /// ```
    pub struct SectionsPresent {
        file: IniFile,
        /// The sections' names.
        sections: Vec<String>,
    }
}

impl State for SectionsPresent {
    const NAME: &'static str = "ini.sections_present";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        self.file.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        self.file.observe(host)
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        self.file.edit(file, |ini| self.sections.iter().for_each(|name| ini.add_section(name)))
    }
}
