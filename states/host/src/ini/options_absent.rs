use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, Value, arguments};

use super::{Ini, IniFile};
use crate::arguments::Validation;
use crate::editing::Document;
use crate::{Diff, State};

arguments! {
    /// Removes options from an INI file.
    ///
    /// ```yaml
    /// /etc/app.ini:
    ///   ini.options_absent:
    ///     - sections:
    ///         server: [debug, trace]
    /// ```
    pub struct OptionsAbsent {
        file: IniFile,
        /// Each section with a list of its options. A name without a list is an option outside
        /// any section.
        sections: Map,
    }
}

impl OptionsAbsent {
    fn edit(&self, ini: &mut Ini) {
        for (name, body) in &self.sections {
            let (section, doomed): (String, Vec<&Value>) = match body {
                Value::List(keys) => (name.to_string(), keys.iter().collect()),
                Value::Map(options) => (name.to_string(), options.keys().collect()),
                _ => (String::new(), vec![name]),
            };
            ini.retain_options(&section, |key| doomed.iter().all(|it| it.to_string() != key));
        }
    }
}

impl State for OptionsAbsent {
    const NAME: &'static str = "ini.options_absent";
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
