use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::KnownHost;
use crate::arguments::Validation;
use crate::editing::Document;
use crate::{Diff, State};

arguments! {
    /// Forgets another host's SSH keys, hashed or not.
    ///
    /// ```yaml
    /// old.example.org:
    ///   ssh_known_hosts.absent
    /// ```
    pub struct Absent {
        host: KnownHost,
    }
}

impl State for Absent {
    const NAME: &'static str = "ssh_known_hosts.absent";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        self.host.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        self.host.file(host)
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        let rest = self.host.forget(file.text_or_nothing(), |_| true);
        file.reduce_to(&rest)
    }
}
