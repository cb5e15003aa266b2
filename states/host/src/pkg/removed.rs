use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments;

use super::removal::{Doomed, Removal};
use crate::arguments::Validation;
use crate::{Diff, Report, State};

arguments! {
    /// Removes packages, and those that depend on them. Their configuration files stay.
    ///
    /// ```yaml
    /// telnet:
    ///   pkg.removed
    /// ```
    pub struct Removed {
        removal: Removal,
    }
}

impl State for Removed {
    const NAME: &'static str = "pkg.removed";
    type Supplied = ();
    type Observed = Doomed;

    fn validate(&self) -> Validation {
        self.removal.requests().map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Doomed> {
        self.removal.observe(false, host)
    }

    fn diff(&self, doomed: Doomed) -> Result<Diff> {
        Ok(Removal::diff(doomed, false))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        super::transact(diff, host)
    }
}
