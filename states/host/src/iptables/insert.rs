use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::Observed;
use super::rule::Rule;
use crate::arguments::{Open, Validation};
use crate::{Diff, State};

arguments! {
    /// Puts a rule at a given place in a chain, unless the chain has it anywhere.
    ///
    /// ```yaml
    /// allow-ssh:
    ///   iptables.insert:
    ///     - chain: INPUT
    ///     - protocol: tcp
    ///     - dport: 22
    ///     - jump: ACCEPT
    ///     - save: true
    /// ```
    pub struct Known {
        rule: Rule,
        /// The place, counted from 1.
        position: u32 = 1,
    }
}

pub type Insert = Open<Known>;

impl State for Insert {
    const NAME: &'static str = "iptables.insert";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        self.known.rule.words(&self.others).map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        self.known.rule.observe(&self.others, host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        self.known.rule.diff(&self.others, observed, "--insert", Some(self.known.position))
    }
}
