use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::{Operations, UnitName};
use crate::{Diff, State};

arguments! {
    /// Lifts a service's mask, so that it can be started again.
    ///
    /// ```yaml
    /// nginx:
    ///   service.unmasked
    /// ```
    pub struct Unmasked {
        /// The systemd unit.
        name: UnitName,
        /// Lifts a mask that would last until the next boot, instead of a lasting one.
        runtime: bool = false,
    }
}

impl State for Unmasked {
    const NAME: &'static str = "service.unmasked";
    const SERVICE: fn(&Map) -> Option<String> = UnitName::among;
    type Supplied = ();
    type Observed = Operations;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Operations> {
        self.name.observe(host)
    }

    fn diff(&self, mut service: Operations) -> Result<Diff> {
        service.unmask(self.runtime);
        Ok(service.finish("unmasked", false))
    }
}
