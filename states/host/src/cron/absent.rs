use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::schedule::Schedule;
use super::{Crontab, Identifier, Owner};
use crate::arguments::Line;
use crate::{Diff, State};

arguments! {
    /// Takes a job that `cron.present` made out of a user's crontab.
    ///
    /// The job goes whatever its times are. They are accepted so that a state can be turned
    /// from `present` to `absent` as it stands.
    ///
    /// ```yaml
    /// /usr/local/bin/backup:
    ///   cron.absent:
    ///     - identifier: backup
    /// ```
    pub struct Absent {
        /// The command.
        name: Line,
        owner: Owner,
        /// The name that the job was given. By default the command.
        identifier: Identifier,
        schedule: Schedule,
        /// Has no effect.
        comment: Option<String>,
    }
}

impl State for Absent {
    const NAME: &'static str = "cron.absent";
    type Supplied = ();
    type Observed = Option<Crontab>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Option<Crontab>> {
        self.owner.observe_if_any(host)
    }

    fn diff(&self, crontab: Option<Crontab>) -> Result<Diff> {
        let identifier = self.identifier.or(&self.name);
        Ok(Crontab::remove(crontab, |table| table.remove_job(identifier, &self.name)))
    }
}
