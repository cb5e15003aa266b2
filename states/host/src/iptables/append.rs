use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::Observed;
use super::rule::Rule;
use crate::arguments::{Open, Validation};
use crate::{Diff, State};

arguments! {
    /// Adds a rule to the end of a chain, unless the chain has it anywhere.
    ///
    /// ```yaml
    /// allow-https:
    ///   iptables.append:
    ///     - chain: INPUT
    ///     - protocol: tcp
    ///     - dport: 443
    ///     - jump: ACCEPT
    ///     - save: true
    /// ```
    pub struct Known {
        rule: Rule,
    }
}

pub type Append = Open<Known>;

impl State for Append {
    const NAME: &'static str = "iptables.append";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        self.known.rule.words(&self.others).map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        self.known.rule.observe(&self.others, host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        self.known.rule.diff(&self.others, observed, "--append", None)
    }
}
