use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments;
use saltmarsh_model::arguments::Url;

use super::{Environment, Installation, Wanted};
use crate::arguments::{Line, Validation};
use crate::sources::Sources;
use crate::{Controller, Diff, Report, State};

arguments! {
    /// Installs Python packages with pip.
    ///
    /// Only pip can judge a URL, a path, extras or a condition. For these it is run every time,
    /// and a dry run is undecided.
    ///
    /// ```yaml
    /// gunicorn>=21:
    ///   pip.installed:
    ///     - bin_env: /srv/app/venv
    /// ```
    pub struct Installed {
        /// The requirement, unless `pkgs` or `requirements` is given.
        name: Url<Line>,
        environment: Environment,
        installation: Installation,
    }
}

impl State for Installed {
    const NAME: &'static str = "pip.installed";
    type Supplied = Vec<Sources>;
    type Observed = Wanted;

    fn validate(&self) -> Validation {
        self.installation.validate(Some(&self.name))
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Vec<Sources>> {
        self.installation.supply(controller)
    }

    fn observe(&self, requirements: &Vec<Sources>, host: &Observer<'_>) -> Result<Wanted> {
        self.installation.observe(
            Some(&self.name),
            (self.environment.pip(host)?, false),
            requirements,
            host,
        )
    }

    fn diff(&self, wanted: Wanted) -> Result<Diff> {
        Ok(self.installation.diff(wanted))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        super::transact(diff, host)
    }
}
