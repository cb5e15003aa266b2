use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments;

use super::run::Run;
use crate::{Controller, Diff, Report, State};

arguments! {
    /// Runs a shell command only when a state that it watches has changed.
    ///
    /// ```yaml
    /// /etc/aliases:
    ///   file.append:
    ///     - text: 'root: ops@example.org'
    ///
    /// newaliases:
    ///   cmd.wait:
    ///     - watch:
    ///       - file: /etc/aliases
    /// ```
    pub struct Wait {
        run: Run,
    }
}

impl State for Wait {
    const NAME: &'static str = "cmd.wait";
    const REACTS: bool = true;
    type Supplied = <Run as State>::Supplied;
    /// A missing user or folder matters only if the command is to run.
    type Observed = Result<Command>;

    fn supply(&self, controller: &dyn Controller) -> Result<Self::Supplied> {
        self.run.supply(controller)
    }

    fn observe(&self, rendered: &Self::Supplied, host: &Observer<'_>) -> Result<Self::Observed> {
        Ok(self.run.observe(rendered, host))
    }

    fn diff(&self, _: Self::Observed) -> Result<Diff> {
        Ok(Diff::unchanged("runs only when a watched state changes"))
    }

    fn react(&self, command: Self::Observed) -> Result<Diff> {
        self.run.diff(command?)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.run.apply(diff, host)
    }
}
