use std::time::Duration;

use saltmarsh_host_modules::services::Operation;
use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::{Operations, UnitName};
use crate::{Diff, Report, State};

arguments! {
    /// Stops a service. One that does not exist counts as stopped.
    ///
    /// A socket, timer or path unit that starts it on demand needs a state of its own. The result
    /// names those that are active.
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
        let service = self.name.observe(host)?;
        Ok(Operations { triggers: host.active_triggers(&service.unit)?, ..service })
    }

    fn diff(&self, mut service: Operations) -> Result<Diff> {
        if !service.unit.is_stopped() {
            service.push(Operation::Stop);
        }
        if service.unit.exists {
            service.enable(self.enable)?;
        }
        let triggers = service.triggers.join(" and ");
        let can_start = !service.unit.is_masked(false) && !service.unit.is_masked(true);
        let mut diff = service.finish("stopped", self.no_block);
        if can_start && !triggers.is_empty() {
            diff.comment += &format!("; {triggers} can start it again, unless stopped too");
        }
        Ok(diff)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.name.settle(diff, self.init_delay, |unit| self.no_block || unit.is_stopped(), host)
    }
}
