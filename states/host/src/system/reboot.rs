use saltmarsh_host_modules::process::{Command, Status};
use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Failure, FailureKind, Map, arguments};

use crate::{Diff, Report, State};

arguments! {
    /// Reboots the host, waits until it is back, and goes on with the states after this one.
    ///
    /// Like `cmd.run`, it acts whenever its requisites and guards let it. Its `timeout` covers
    /// going down and coming back. The host's lock is taken again afterwards. It is refused under
    /// `--local`.
    ///
    /// ```yaml
    /// reboot:
    ///   system.reboot:
    ///     - onlyif: test -e /var/run/reboot-required
    ///     - timeout: 15m
    ///     - rollout: {group: reboots}
    /// ```
    pub struct Reboot {
        /// Only names the state.
        name: String,
        /// The command that reboots.
        command: String = "reboot".to_owned(),
    }
}

impl State for Reboot {
    const NAME: &'static str = "system.reboot";
    const REBOOTS: bool = true;
    type Supplied = ();
    type Observed = ();

    fn observe(&self, (): &(), _: &Observer<'_>) -> Result<()> {
        Ok(())
    }

    fn diff(&self, (): ()) -> Result<Diff> {
        let command = Action::Run(Command::shell("/bin/sh", &self.command));
        Ok(Diff::change("reboot the host", Map::new().with("reboot", true), vec![command])
            .destructive())
    }

    /// Returns only if the host stays up. Otherwise the controller reports the state.
    fn apply(&self, _: Diff, host: &Actor<'_>) -> Result<Report> {
        let attempt = host.observer.attempt;
        match host.run(&Command::shell("/bin/sh", &self.command)) {
            Ok(output) if matches!(output.status, Status::Exited(1..128)) => {
                return Err(Failure::new(format!(
                    "`{}` {}: {}",
                    self.command,
                    output.status,
                    output.complaint()
                )));
            }
            Err(failure) if failure.kind == FailureKind::Stopped => return Err(failure),
            // The shutdown may well kill the command that began it.
            _ => attempt.report_waiting("waiting for the host to go down"),
        }
        loop {
            attempt.sleep(attempt.remaining())?;
        }
    }
}
