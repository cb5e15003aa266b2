use saltmarsh_host_modules::{Action, Actor, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::requirement::Requirement;
use super::{Environment, Packages, Pip, lines_of};
use crate::arguments::Line;
use crate::changes::old_and_new;
use crate::sources::{Source, Sources};
use crate::{Controller, Diff, Report, State};

arguments! {
    /// Removes Python packages with pip.
    ///
    /// ```yaml
    /// nose:
    ///   pip.removed:
    ///     - bin_env: /srv/app/venv
    /// ```
    pub struct Removed {
        /// The package, unless `requirements` is given. With a version, only that one goes.
        name: Line,
        /// A requirements file that lists the packages.
        requirements: Option<Source>,
        environment: Environment,
    }
}

impl State for Removed {
    const NAME: &'static str = "pip.removed";
    type Supplied = Sources;
    /// With the packages that go.
    type Observed = (Pip, Packages);

    fn supply(&self, controller: &dyn Controller) -> Result<Sources> {
        Sources::optional(self.requirements.as_ref(), controller)
    }

    fn observe(&self, requirements: &Sources, host: &Observer<'_>) -> Result<Self::Observed> {
        host.attempt.note_absence();
        let pip = self.environment.pip(host)?;
        let (mut installed, mut doomed) = (pip.list(&[], host)?, Packages::new());
        let listed = lines_of(requirements, self.requirements.as_ref(), host)?;
        for text in listed.iter().chain(self.requirements.is_none().then_some(&self.name.0)) {
            let unclear = || Failure::new(format!("`{text}` is not a package's name"));
            let requirement = Requirement::parse(text).ok_or_else(unclear)?;
            if requirement.is_met_in(&installed) {
                doomed.extend(installed.remove_entry(&requirement.name));
            }
        }
        Ok((pip, doomed))
    }

    fn diff(&self, (pip, doomed): Self::Observed) -> Result<Diff> {
        if doomed.is_empty() {
            return Ok(Diff::unchanged("there is nothing to remove"));
        }
        let changes: Map = doomed.iter().map(|(name, old)| (name, old_and_new(old, ""))).collect();
        let uninstall = Action::Run(pip.command("uninstall").arg("--yes").args(doomed.keys()));
        Ok(Diff::change("remove with pip", changes, vec![uninstall]).destructive())
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        super::transact(diff, host)
    }
}
