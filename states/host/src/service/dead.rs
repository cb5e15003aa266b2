use std::time::Duration;

use saltmarsh_host_modules::services::Operation;
use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::{Operations, UnitName};
use crate::{Diff, Report, State};

arguments! {
    /// Stops a service. One that does not exist counts as stopped.
    ///
    /// ```yaml
    /// rpcbind:
    ///   service.dead:
    ///     - enable: false
    /// ```
    pub struct Dead {
        /// The systemd unit.
        name: UnitName,
        /// Whether it starts at boot. By default that is left as it is.
        enable: Option<bool>,
        /// How long to wait after the stop, before checking that it is still stopped.
        init_delay: Option<Duration>,
        /// Does not wait for it to stop.
        no_block: bool = false,
    }
}

impl State for Dead {
    const NAME: &'static str = "service.dead";
    const SERVICE: fn(&Map) -> Option<String> = UnitName::among;
    const REACTS: bool = true;
    type Supplied = ();
    type Observed = Operations;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Operations> {
        self.name.observe(host)
    }

    fn diff(&self, mut service: Operations) -> Result<Diff> {
        if !service.unit.is_stopped() {
            service.push(Operation::Stop);
        }
        if service.unit.exists {
            service.enable(self.enable)?;
        }
        Ok(service.finish("stopped", self.no_block))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.name.settle(diff, self.init_delay, |unit| self.no_block || unit.is_stopped(), host)
    }
}
