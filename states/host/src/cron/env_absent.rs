use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Crontab, Owner};
use crate::arguments::Word;
use crate::{Diff, State};

arguments! {
    /// Takes a variable that `cron.env_present` set out of a user's crontab.
    ///
    /// ```yaml
    /// MAILTO:
    ///   cron.env_absent
    /// ```
    pub struct EnvAbsent {
        /// The variable.
        name: Word,
        owner: Owner,
    }
}

impl State for EnvAbsent {
    const NAME: &'static str = "cron.env_absent";
    type Supplied = ();
    type Observed = Option<Crontab>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Option<Crontab>> {
        self.owner.observe_if_any(host)
    }

    fn diff(&self, crontab: Option<Crontab>) -> Result<Diff> {
        Ok(Crontab::remove(crontab, |table| table.remove_variable(&self.name)))
    }
}
