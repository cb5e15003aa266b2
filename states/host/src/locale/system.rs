use std::path::Path;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

use super::Locale;
use crate::editing::{Document, with_line};
use crate::{Diff, State};

arguments! {
    /// Sets `LANG` for the whole host, from the next login on.
    ///
    /// ```yaml
    /// C.UTF-8:
    ///   locale.system
    /// ```
    pub struct System {
        /// The locale, which the host must have.
        name: Locale,
    }
}

impl State for System {
    const NAME: &'static str = "locale.system";
    type Supplied = ();
    type Observed = Document;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        if !self.name.is_available(host)? {
            let name = &self.name.name;
            return Err(Failure::missing(format!(
                "there is no locale {name}; locale.present makes it"
            )));
        }
        let is_debian = host.exists(Path::new("/etc/debian_version"))?;
        Document::with_parents(
            if is_debian { "/etc/default/locale" } else { "/etc/locale.conf" },
            host,
        )
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        let text = with_line(file.text_or_nothing(), &format!("LANG={}", self.name.name), |line| {
            let value = line.trim().strip_prefix("LANG=")?;
            Some(self.name.is_named(value.trim_matches(['"', '\''])))
        });
        file.rewrite(&text)
    }
}
