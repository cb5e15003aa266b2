use saltmarsh_host_modules::files::StagedCommand;
use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments;

use super::script::Script;
use crate::arguments::Validation;
use crate::sources::Sources;
use crate::{Controller, Diff, Report, State};

arguments! {
    /// Runs a script only when a state that it watches has changed.
    ///
    /// ```yaml
    /// /etc/app.conf:
    ///   file.managed:
    ///     - contents: workers = 4
    ///
    /// /usr/local/bin/reindex:
    ///   cmd.wait_script:
    ///     - watch:
    ///       - file: /etc/app.conf
    /// ```
    pub struct WaitScript {
        script: Script,
    }
}

impl State for WaitScript {
    const NAME: &'static str = "cmd.wait_script";
    const REACTS: bool = true;
    type Supplied = Sources;
    /// What is missing matters only if the script is to run.
    type Observed = Result<Option<StagedCommand>>;

    fn validate(&self) -> Validation {
        self.script.validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Self::Supplied> {
        self.script.supply(controller)
    }

    fn observe(&self, sources: &Self::Supplied, host: &Observer<'_>) -> Result<Self::Observed> {
        Ok(self.script.observe(sources, host))
    }

    fn diff(&self, _: Self::Observed) -> Result<Diff> {
        Ok(Diff::unchanged("runs only when a watched state changes"))
    }

    fn react(&self, script: Self::Observed) -> Result<Diff> {
        self.script.diff(script?)
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        self.script.apply(diff, host)
    }
}
