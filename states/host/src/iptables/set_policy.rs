use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

use super::{Observed, Table};
use crate::arguments::{Word, choice};
use crate::{Diff, State};

arguments! {
    /// Says what a built-in chain does with packets that no rule decides.
    ///
    /// ```yaml
    /// no-forwarding:
    ///   iptables.set_policy:
    ///     - chain: FORWARD
    ///     - policy: DROP
    /// ```
    pub struct SetPolicy {
        /// Only names the state.
        name: String,
        /// The chain.
        chain: Word,
        /// What it does.
        policy: Policy,
        table: Table,
    }
}

choice! {
    Policy { Accept = "accept", Drop = "drop" }
}

impl SetPolicy {
    fn target(&self) -> &'static str {
        if self.policy == Policy::Accept { "ACCEPT" } else { "DROP" }
    }
}

impl State for SetPolicy {
    const NAME: &'static str = "iptables.set_policy";
    type Supplied = ();
    type Observed = Observed;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let policy = format!("{} {}", self.chain, self.target());
        self.table.observe(&format!("policy {policy}"), host, || {
            let lines = self.table.list(&self.chain, host)?.filter(|it| it.starts_with("-P "));
            let lines = lines
                .ok_or_else(|| Failure::new(format!("{} is not a built-in chain", self.chain)))?;
            Ok(lines.starts_with(&format!("-P {policy}")))
        })
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        let command = self.table.command("--policy", &self.chain).arg(self.target());
        self.table.converge(&self.chain, observed, true, command)
    }
}
