use saltmarsh_host_modules::accounts::{AccountAction, User};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use crate::changes::shown;
use crate::shared::AccountName;
use crate::{Diff, State};

arguments! {
    /// Removes a user.
    ///
    /// ```yaml
    /// deploy:
    ///   user.absent:
    ///     - purge: true
    /// ```
    pub struct Absent {
        /// The user's name.
        name: AccountName,
        /// Also removes its home and its mail.
        purge: bool = false,
        /// Removes it even while it is logged in, and with `purge` a home that it does not own.
        force: bool = false,
    }
}

impl State for Absent {
    const NAME: &'static str = "user.absent";
    type Supplied = ();
    type Observed = Option<User>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Option<User>> {
        host.user(&self.name.0)
    }

    fn diff(&self, user: Option<User>) -> Result<Diff> {
        let Self { name: AccountName(name), purge, force } = self.clone();
        let Some(user) = user else { return Ok(Diff::unchanged(format!("user {name} is absent"))) };
        let mut changes = Map::new().with(&name, "removed");
        if purge {
            // System accounts have homes such as /, /bin and /dev.
            if user.home.components().count() < 3
                && user.home.file_name() != Some(name.as_ref())
                && user.home != *"/nonexistent"
            {
                let home = user.home.display();
                return Err(Failure::new(format!("will not purge {home}, the home of {name}")));
            }
            changes.set(shown(&user.home), "removed");
        }
        let comment = format!("remove user {name}");
        let remove = AccountAction::RemoveUser { name, purge, force };
        Ok(Diff::change(comment, changes, vec![remove.into()]).destructive())
    }
}
