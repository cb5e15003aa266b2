use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Address, Entry, edited, hosts_file};
use crate::arguments::{Line, Validation, ensure};
use crate::editing::{Document, appended};
use crate::{Diff, State};

arguments! {
    /// Gives an address in /etc/hosts exactly these names, in this order.
    ///
    /// ```yaml
    /// 127.0.1.1:
    ///   host.only:
    ///     - hostnames: [web1.example.org, web1]
    /// ```
    pub struct Only {
        /// The address.
        name: Address,
        /// Its names. With an empty list, the address goes.
        hostnames: Option<Vec<Line>>,
    }
}

impl Only {
    fn names(&self) -> Vec<String> {
        self.hostnames
            .iter()
            .flatten()
            .flat_map(|it| it.split_whitespace())
            .map(Into::into)
            .collect()
    }
}

impl State for Only {
    const NAME: &'static str = "host.only";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        ensure(self.hostnames.is_some(), "hostnames", "argument `hostnames` is required")?;
        let are_names = self.names().iter().all(|name| !name.contains('#'));
        ensure(are_names, "hostnames", "`hostnames` has one that is not a host's name")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        hosts_file(host)
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        let (old, mut names) = (file.text_or_nothing(), self.names());
        let own = old.lines().filter_map(Entry::parse).filter(|entry| entry.address == self.name);
        if own.flat_map(|entry| entry.names).eq(names.iter().cloned()) {
            return Ok(Diff::unchanged(format!("{} has just these names", self.name.0)));
        }
        let text = edited(old, |entry| {
            if entry.address == self.name {
                entry.names = std::mem::take(&mut names);
            }
        });
        let rest = Entry { address: self.name, names, comment: String::new() }.write();
        file.rewrite(&if rest.is_empty() { text } else { appended(&text, &rest) })
    }
}
