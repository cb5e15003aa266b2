use saltmarsh_host_modules::accounts::{AccountAction, User};
use saltmarsh_host_modules::files::{Entry, LastLink};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use crate::arguments::AccountName;
use crate::changes::shown;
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
    /// With its home, if that exists.
    type Observed = Option<(User, Option<Entry>)>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        let Some(user) = host.user(&self.name.0)? else { return Ok(None) };
        let looks = self.purge && user.home.is_absolute();
        let home = if looks { host.entry(&user.home, LastLink::Follow)? } else { None };
        Ok(Some((user, home)))
    }

    fn diff(&self, user: Self::Observed) -> Result<Diff> {
        let Self { name: AccountName(name), purge, force } = self.clone();
        let Some((user, home)) = user else {
            return Ok(Diff::unchanged(format!("user {name} is absent")));
        };
        let mut changes = Map::new().with(&name, "removed");
        if let Some(home) = home {
            // System accounts have homes such as /, /bin and /dev, which not even `force` removes.
            let is_system_folder = user.home.components().count() < 3;
            if home.uid != user.uid && (is_system_folder || !force) {
                let home = user.home.display();
                return Err(Failure::new(format!("will not purge {home}: {name} does not own it")));
            }
            changes.set(shown(&user.home), "removed");
        }
        let comment = format!("remove user {name}");
        let remove = AccountAction::RemoveUser { name, purge, force };
        Ok(Diff::change(comment, changes, vec![remove.into()]).destructive())
    }
}
