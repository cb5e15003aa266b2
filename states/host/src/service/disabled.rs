use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::{Operations, UnitName};
use crate::{Diff, State};

arguments! {
    /// Keeps a service from starting at boot. It is not stopped now, and a linked unit stays
    /// linked.
    ///
    /// ```yaml
    /// apt-daily.timer:
    ///   service.disabled
    /// ```
    pub struct Disabled {
        /// The systemd unit.
        name: UnitName,
    }
}

impl State for Disabled {
    const NAME: &'static str = "service.disabled";
    const SERVICE: fn(&Map) -> Option<String> = UnitName::among;
    type Supplied = ();
    type Observed = Operations;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Operations> {
        self.name.observe(host)
    }

    fn diff(&self, mut service: Operations) -> Result<Diff> {
        service.enable(Some(false))?;
        Ok(service.finish("not enabled", false))
    }
}
