use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Address, Entry, edited, hosts_file};
use crate::arguments::{Line, Validation, Word, ensure};
use crate::editing::{Document, appended};
use crate::{Diff, State};

arguments! {
    /// Gives a name its addresses in /etc/hosts.
    ///
    /// ```yaml
    /// db.internal:
    ///   host.present:
    ///     - ip: 10.0.0.5
    ///     - clean: true
    /// ```
    pub struct Present {
        /// The host's name.
        name: Word,
        /// Its addresses.
        ip: Vec<Address>,
        /// Written at the end of its lines.
        comment: Line = "".into(),
        /// Takes the name away from all other addresses.
        clean: bool = false,
    }
}

impl State for Present {
    const NAME: &'static str = "host.present";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        ensure(!self.name.contains('#'), "name", "`name` is not a host's name")?;
        ensure(!self.ip.is_empty(), "ip", "argument `ip` is required")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        hosts_file(host)
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        let Word(name) = &self.name;
        let mut text = file.text_or_nothing().to_owned();
        for &address in &self.ip {
            let mut entries = text.lines().filter_map(Entry::parse);
            let mut is_listed = entries.any(|entry| entry.address == address && entry.has(name));
            text = edited(&text, |entry| {
                if entry.address == address && !std::mem::replace(&mut is_listed, true) {
                    entry.names.push(name.clone());
                }
            });
            if !is_listed {
                let entry = Entry { address, names: vec![name.clone()], comment: String::new() };
                text = appended(&text, &entry.write());
            }
        }
        file.rewrite(&edited(&text, |entry| match self.ip.contains(&entry.address) {
            true if entry.has(name) && !self.comment.is_empty() => {
                entry.comment = self.comment.to_string()
            }
            false if self.clean => entry.forget(name),
            _ => {}
        }))
    }
}
