use saltmarsh_host_modules::{Actor, Observer, Result};
use saltmarsh_model::arguments;

use super::removal::{Doomed, Removal};
use crate::arguments::Validation;
use crate::{Diff, Report, State};

arguments! {
    /// Removes packages with their configuration files, and those that depend on them.
    ///
    /// ```yaml
    /// apache2:
    ///   pkg.purged
    /// ```
    pub struct Purged {
        removal: Removal,
    }
}

impl State for Purged {
    const NAME: &'static str = "pkg.purged";
    type Supplied = ();
    type Observed = Doomed;

    fn validate(&self) -> Validation {
        self.removal.requests().map(drop)
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Doomed> {
        self.removal.observe(true, host)
    }

    fn diff(&self, doomed: Doomed) -> Result<Diff> {
        Ok(Removal::diff(doomed, true))
    }

    fn apply(&self, diff: Diff, host: &Actor<'_>) -> Result<Report> {
        super::transact(diff, host)
    }
}
