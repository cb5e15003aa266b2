use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::Observed;
use super::rule::Rule;
use crate::arguments::{Open, Validation};
use crate::{Diff, State};

arguments! {
    /// Deletes a rule from a chain.
    ///
    /// It is tested in a lab host's own network namespace.
    ///
    /// ```yaml
    /// no-telnet:
    ///   iptables.delete:
    ///     - chain: INPUT
    ///     - protocol: tcp
    ///     - dport: 23
    ///     - jump: ACCEPT
    ///     - save: true
    /// ```
    pub struct Known {
        rule: Rule,
    }
}

pub type Delete = Open<Known>;

impl State for Delete {
    const NAME: &'static str = "iptables.delete";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        self.known.rule.words(&self.others).map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        host.attempt.note_absence();
        self.known.rule.observe(&self.others, host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        self.known.rule.diff(&self.others, observed, "--delete", None)
    }
}
