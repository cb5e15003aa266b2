use saltmarsh_host_modules::{Observer, Result, functions};
use saltmarsh_model::{Map, arguments};

use super::job::Job;
use super::schedule::Schedule;
use super::{Crontab, Identifier, Owner};
use crate::arguments::{Line, Validation, ensure};
use crate::{Diff, State};

arguments! {
    /// Puts a job in a user's crontab.
    ///
    /// Jobs go below the line that Salt marks its part of a crontab with. What is above that
    /// line is left alone.
    ///
    /// ```yaml
    /// /usr/local/bin/backup:
    ///   cron.present:
    ///     - identifier: backup
    ///     - minute: random
    ///     - hour: 3
    /// ```
    pub struct Present {
        /// The command.
        name: Line,
        owner: Owner,
        /// Names the job, so that a new command replaces the old one. By default the command.
        /// A job with this command and these times that has no name of its own is taken over.
        identifier: Identifier,
        schedule: Schedule,
        /// Written above the job. Without one, an existing comment stays.
        comment: Option<String>,
        /// Keeps the job in the crontab, but turned off.
        commented: bool = false,
    }
}

impl State for Present {
    const NAME: &'static str = "cron.present";
    type Supplied = ();
    /// With the host's name, so that hosts pick different random times.
    type Observed = (Crontab, String);

    fn validate(&self) -> Validation {
        ensure(!self.name.is_empty(), "name", "the command is empty")?;
        self.schedule.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let hostname = functions::call("network.get_hostname", &[], &Map::new(), host)?;
        Ok((self.owner.observe(host)?, hostname.to_string()))
    }

    fn diff(&self, (crontab, hostname): Self::Observed) -> Result<Diff> {
        let identifier = self.identifier.or(&self.name);
        let lines =
            |text: &String| Vec::from_iter(text.trim().lines().map(|it| it.trim().to_owned()));
        let job = |old: Option<&Job>| {
            let old = old.cloned().unwrap_or_default();
            // Someone may have written more above the job's own comment.
            let is_new = |lines: &Vec<String>| lines.is_empty() || !old.comment.ends_with(lines);
            let comment = self.comment.as_ref().map(lines).filter(is_new);
            Job {
                times: self.schedule.times(&old.times, &format!("{hostname} {identifier}")),
                command: self.name.to_string(),
                identifier: Some(identifier.to_owned()),
                comment: comment.unwrap_or(old.comment),
                disabled: self.commented,
            }
        };
        Ok(crontab.edit(|table| table.set_job(identifier, &self.name, job)))
    }
}
