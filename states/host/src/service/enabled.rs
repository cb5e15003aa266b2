use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::{Operations, UnitName};
use crate::{Diff, State};

arguments! {
    /// Has a service start at boot. It is not started now. One that is enabled only until the
    /// next boot is enabled for good.
    ///
    /// ```yaml
    /// fstrim.timer:
    ///   service.enabled
    /// ```
    pub struct Enabled {
        /// The systemd unit.
        name: UnitName,
        /// Unmasks it first.
        unmask: bool = false,
    }
}

impl State for Enabled {
    const NAME: &'static str = "service.enabled";
    const SERVICE: fn(&Map) -> Option<String> = UnitName::among;
    type Supplied = ();
    type Observed = Operations;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Operations> {
        self.name.observe(host)
    }

    fn diff(&self, mut service: Operations) -> Result<Diff> {
        service.must_exist()?;
        if self.unmask {
            service.unmask(false);
        }
        service.enable(Some(true))?;
        Ok(service.finish("enabled", false))
    }
}
