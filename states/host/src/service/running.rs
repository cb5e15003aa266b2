use std::time::Duration;

use saltmarsh_host_modules::services::Operation;
use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::{Operations, UnitName};
use crate::{Diff, Report, State};

arguments! {
    /// Starts a service, and restarts it when a state that it watches has changed.
    ///
    /// If the unit's files have changed, whatever their times, systemd is told to read them first.
    ///
    /// ```yaml
    /// /etc/nginx/conf.d/limits.conf:
    ///   file.managed:
    ///     - contents: client_max_body_size 20m;
    ///
    /// nginx:
    ///   service.running:
    ///     - enable: true
    ///     - reload: true
    ///     - watch:
    ///       - file: /etc/nginx/conf.d/limits.conf
    /// ```
    pub struct Running {
        /// The systemd unit.
        name: UnitName,
        /// Whether it starts at boot. By default that is left as it is.
        enable: Option<bool>,
        /// A watched change reloads it instead of restarting it.
        reload: bool = false,
        /// With `reload`, restarts a service that cannot reload.
        force: bool = false,
        /// How long to wait after a start, before checking that it still runs.
        init_delay: Option<Duration>,
        /// Does not wait for it to start.
        no_block: bool = false,
        /// Unmasks it first.
        unmask: bool = false,
        /// Lifts a mask that would last until the next boot.
        unmask_runtime: bool = false,
        /// Has no effect: without `reload`, a watched change restarts it.
        restart | full_restart: bool = false,
    }
}

impl Running {
    fn plan(&self, mut service: Operations, watched_change: bool) -> Result<Diff> {
        service.must_exist()?;
        for (wanted, runtime) in [(self.unmask, false), (self.unmask_runtime, true)] {
            if wanted {
                service.unmask(runtime);
            }
        }
        let operation = match (service.unit.is_running(), watched_change) {
            (true, false) => None,
            (false, false) => Some(Operation::Start),
            (false, true) if service.unit.is_stopped() => Some(Operation::Start),
            (true, true) if self.reload && self.force => Some(Operation::ReloadOrRestart),
            (true, true) if self.reload => Some(Operation::Reload),
            // One that is still starting may have read the old configuration.
            (_, true) => Some(Operation::Restart),
        };
        if let Some(operation) = operation {
            service.must_be_unmasked()?;
            service.push(operation);
        }
        service.enable(self.enable)?;
        Ok(service.finish("running", self.no_block))
    }
}

impl State for Running {
    const NAME: &'static str = "service.running";
    const SERVICE: fn(&Map) -> Option<String> = UnitName::among;
    const REACTS: bool = true;
    type Supplied = ();
    type Observed = Operations;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Operations> {
        self.name.observe(host)
    }

    fn diff(&self, service: Operations) -> Result<Diff> {
        self.plan(service, false)
    }

    fn react(&self, service: Operations) -> Result<Diff> {
        self.plan(service, true)
    }

    fn apply(&self, mut diff: Diff, host: &Actor<'_>) -> Result<Report> {
        if diff.actions.is_empty() && host.load_changed_unit(&self.name.0)? {
            diff.comment += "; systemd has read its unit files again, for its next start";
        }
        self.name.settle(diff, self.init_delay, |unit| self.no_block || unit.is_running(), host)
    }
}
