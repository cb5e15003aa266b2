use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Address, edited, hosts_file};
use crate::arguments::{Validation, Word, ensure};
use crate::editing::Document;
use crate::{Diff, State};

arguments! {
    /// Takes a name away from addresses in /etc/hosts.
    ///
    /// ```yaml
    /// db.internal:
    ///   host.absent:
    ///     - ip: 10.0.0.4
    /// ```
    pub struct Absent {
        /// The host's name.
        name: Word,
        /// The addresses that it is not to have.
        ip: Vec<Address>,
    }
}

impl State for Absent {
    const NAME: &'static str = "host.absent";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        ensure(!self.ip.is_empty(), "ip", "argument `ip` is required")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        hosts_file(host)
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        let rest = edited(file.text_or_nothing(), |entry| {
            if self.ip.contains(&entry.address) {
                entry.forget(&self.name);
            }
        });
        file.reduce_to(&rest)
    }
}
