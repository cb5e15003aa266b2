use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Observed, Table};
use crate::arguments::Word;
use crate::{Diff, State};

arguments! {
    /// Creates a chain.
    ///
    /// ```yaml
    /// SERVICES:
    ///   iptables.chain_present
    /// ```
    pub struct ChainPresent {
        /// The chain.
        name: Word,
        table: Table,
    }
}

impl State for ChainPresent {
    const NAME: &'static str = "iptables.chain_present";
    type Supplied = ();
    type Observed = Observed;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let exists = || Ok(self.table.list(&self.name, host)?.is_some());
        self.table.observe(&format!("chain {}", self.name), host, exists)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        self.table.converge(
            &self.name,
            observed,
            true,
            self.table.command("--new-chain", &self.name),
        )
    }
}
