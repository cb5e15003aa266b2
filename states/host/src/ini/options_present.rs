use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, Value, arguments};

use super::{Ini, IniFile};
use crate::arguments::Validation;
use crate::editing::Document;
use crate::{Diff, State};

arguments! {
    /// Sets options in an INI file, which is created if need be.
    ///
    /// ```yaml
    /// /etc/systemd/journald.conf:
    ///   ini.options_present:
    ///     - no_spaces: true
    ///     - sections:
    ///         Journal: {SystemMaxUse: 1G}
    /// ```
    pub struct OptionsPresent {
        file: IniFile,
        /// Each section with its options. An option outside any section stands beside them.
        sections: Map,
        /// Removes every other option and section.
        strict: bool = false,
    }
}

fn names(map: &Map, name: &str) -> bool {
    map.keys().any(|key| key.to_string().trim() == name)
}

impl OptionsPresent {
    fn edit(&self, ini: &mut Ini) {
        if self.strict && !self.sections.is_empty() {
            ini.retain_sections(|section| names(&self.sections, section));
            ini.retain_options("", |key| names(&self.sections, key));
        }
        for (name, body) in &self.sections {
            let name = name.to_string();
            let Value::Map(options) = body else {
                ini.set("", &name, &body.to_string());
                continue;
            };
            ini.add_section(&name);
            ini.retain_options(&name, |key| !self.strict || names(options, key));
            for (key, value) in options {
                ini.set(&name, &key.to_string(), &value.to_string());
            }
        }
    }
}

impl State for OptionsPresent {
    const NAME: &'static str = "ini.options_present";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        self.file.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        self.file.observe(host)
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        self.file.edit(file, |ini| self.edit(ini))
    }
}
