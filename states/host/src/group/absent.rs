use saltmarsh_host_modules::accounts::AccountAction;
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, arguments};

use crate::arguments::AccountName;
use crate::{Diff, State};

arguments! {
    /// Removes a group.
    ///
    /// ```yaml
    /// interns:
    ///   group.absent
    /// ```
    pub struct Absent {
        /// The group's name.
        name: AccountName,
    }
}

impl State for Absent {
    const NAME: &'static str = "group.absent";
    type Supplied = ();
    type Observed = bool;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<bool> {
        Ok(host.group(&self.name.0)?.is_some())
    }

    fn diff(&self, exists: bool) -> Result<Diff> {
        let name = &self.name.0;
        if !exists {
            return Ok(Diff::unchanged(format!("group {name} is absent")));
        }
        let remove = AccountAction::RemoveGroup { name: name.clone() };
        let changes = Map::new().with(name, "removed");
        Ok(Diff::change(format!("remove group {name}"), changes, vec![remove.into()]).destructive())
    }
}
