use saltmarsh_host_modules::services::Operation;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::{Operations, UnitName};
use crate::{Diff, State};

arguments! {
    /// Masks a service, so that nothing can start it. It is not stopped now.
    ///
    /// ```yaml
    /// ctrl-alt-del.target:
    ///   service.masked
    /// ```
    pub struct Masked {
        /// The systemd unit. It need not exist.
        name: UnitName,
        /// The mask lasts only until the next boot.
        runtime: bool = false,
    }
}

impl State for Masked {
    const NAME: &'static str = "service.masked";
    const SERVICE: fn(&Map) -> Option<String> = UnitName::among;
    type Supplied = ();
    type Observed = Operations;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Operations> {
        self.name.observe(host)
    }

    fn diff(&self, mut service: Operations) -> Result<Diff> {
        if !service.unit.is_masked(self.runtime) && !service.unit.is_masked(false) {
            service.push(Operation::Mask { runtime: self.runtime });
        }
        Ok(service.finish("masked", false))
    }
}
