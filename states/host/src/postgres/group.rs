use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::role::{Attributes, Observed, Removal, Supplied};
use super::session::{Server, Session};
use crate::{Controller, Diff, State};

arguments! {
    /// Creates a PostgreSQL group, which is a role that cannot log in, or corrects its attributes.
    ///
    /// ```yaml
    /// readers:
    ///   postgres_group.present:
    ///     - groups: [pg_monitor]
    /// ```
    pub struct Present {
        attributes: Attributes,
    }
}

impl State for Present {
    const NAME: &'static str = "postgres_group.present";
    type Supplied = Supplied;
    type Observed = Observed;

    fn supply(&self, controller: &dyn Controller) -> Result<Supplied> {
        self.attributes.supply(None, controller)
    }

    fn observe(&self, supplied: &Supplied, host: &Observer<'_>) -> Result<Observed> {
        self.attributes.observe(supplied, None, host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        Ok(self.attributes.diff("group", observed))
    }
}

arguments! {
    /// Removes a PostgreSQL group. It fails if the group still owns something.
    ///
    /// ```yaml
    /// former-readers:
    ///   postgres_group.absent
    /// ```
    pub struct Absent {
        removal: Removal,
    }
}

impl State for Absent {
    const NAME: &'static str = "postgres_group.absent";
    type Supplied = Server;
    type Observed = Option<Session>;

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.removal.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        self.removal.observe(server, host)
    }

    fn diff(&self, observed: Self::Observed) -> Result<Diff> {
        Ok(self.removal.diff("group", observed))
    }
}
