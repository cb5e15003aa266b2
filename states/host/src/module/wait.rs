use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments;

use super::run::{self, Run};
use crate::arguments::{Open, Validation};
use crate::{Controller, Diff, Report, State};

arguments! {
    /// Calls execution functions as `module.run` does, but only when a watched state has changed.
    ///
    /// ```yaml
    /// /etc/systemd/system/cron.service.d/nice.conf:
    ///   file.managed:
    ///     - contents: ['[Service]', Nice=5]
    ///     - makedirs: true
    ///
    /// service.systemctl_reload:
    ///   module.wait:
    ///     - watch:
    ///       - file: /etc/systemd/system/cron.service.d/nice.conf
    /// ```
    pub struct Known {
        run: run::Known,
    }
}

pub type Wait = Open<Known>;

impl Wait {
    fn run(&self) -> Run {
        Open { known: self.known.run.clone(), others: self.others.clone() }
    }
}

impl State for Wait {
    const NAME: &'static str = "module.wait";
    const REACTS: bool = true;
    type Supplied = <Run as State>::Supplied;
    /// A failure matters only if the functions are to be called.
    type Observed = Result<<Run as State>::Observed>;

    fn validate(&self) -> Validation {
        self.run().validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Self::Supplied> {
        self.run().supply(controller)
    }

    fn observe(&self, supplied: &Self::Supplied, host: &Observer<'_>) -> Result<Self::Observed> {
        Ok(self.run().observe(supplied, host))
    }

    fn diff(&self, _: Self::Observed) -> Result<Diff> {
        Ok(Diff::unchanged("runs only when a watched state changes"))
    }

    fn react(&self, observed: Self::Observed) -> Result<Diff> {
        self.run().diff(observed?)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.run().apply(diff, host)
    }
}

arguments! {
    /// Another name of `module.wait`.
    ///
    /// ```yaml
    /// service.systemctl_reload:
    ///   module.watch
    /// ```
    pub struct AlsoKnown {
        wait: Known,
    }
}

pub type Watch = Open<AlsoKnown>;

impl Watch {
    fn wait(&self) -> Wait {
        Open { known: self.known.wait.clone(), others: self.others.clone() }
    }
}

impl State for Watch {
    const NAME: &'static str = "module.watch";
    const REACTS: bool = true;
    type Supplied = <Wait as State>::Supplied;
    type Observed = <Wait as State>::Observed;

    fn validate(&self) -> Validation {
        self.wait().validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Self::Supplied> {
        self.wait().supply(controller)
    }

    fn observe(&self, supplied: &Self::Supplied, host: &Observer<'_>) -> Result<Self::Observed> {
        self.wait().observe(supplied, host)
    }

    fn diff(&self, observed: Self::Observed) -> Result<Diff> {
        self.wait().diff(observed)
    }

    fn react(&self, observed: Self::Observed) -> Result<Diff> {
        self.wait().react(observed)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.wait().apply(diff, host)
    }
}
