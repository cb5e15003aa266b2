use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Crontab, Owner};
use crate::arguments::{Line, Validation, Word, ensure};
use crate::{Diff, State};

arguments! {
    /// Sets a variable for the jobs in a user's crontab.
    ///
    /// ```yaml
    /// MAILTO:
    ///   cron.env_present:
    ///     - value: ops@example.org
    /// ```
    pub struct EnvPresent {
        /// The variable.
        name: Word,
        /// Its value.
        value: Line = "".into(),
        owner: Owner,
    }
}

impl State for EnvPresent {
    const NAME: &'static str = "cron.env_present";
    type Supplied = ();
    type Observed = Crontab;

    fn validate(&self) -> Validation {
        let starts_well = self.name.starts_with(|c: char| c.is_alphabetic() || c == '_');
        ensure(starts_well && !self.name.contains('='), "name", "`name` is not a variable's name")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Crontab> {
        self.owner.observe(host)
    }

    fn diff(&self, crontab: Crontab) -> Result<Diff> {
        Ok(crontab.edit(|table| table.set_variable(&self.name, &self.value)))
    }
}
