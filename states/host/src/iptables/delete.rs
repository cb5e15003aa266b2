use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::Observed;
use super::rule::Rule;
use crate::arguments::{Open, Validation};
use crate::{Diff, State};

arguments! {
    /// Deletes a rule from a chain, as often as the chain has it.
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
    /// With whether the chain has any rule twice.
    type Observed = (Observed, bool);

    fn validate(&self) -> Validation {
        self.known.rule.words(&self.others).map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        host.attempt.note_absence();
        self.known.rule.observe_for_deletion(&self.others, host)
    }

    fn diff(&self, (observed, repeats): Self::Observed) -> Result<Diff> {
        self.known.rule.delete(&self.others, observed, repeats)
    }
}
