use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::grant::{Goal, Grant, Observed};
use super::session::Server;
use crate::arguments::Validation;
use crate::{Controller, Diff, State};

arguments! {
    /// Grants a PostgreSQL role privileges on an object, or makes it a member of a group.
    ///
    /// Other privileges that it has stay.
    ///
    /// ```yaml
    /// readers:
    ///   postgres_privileges.present:
    ///     - object_type: table
    ///     - object_name: ALL
    ///     - privileges: [SELECT]
    ///     - maintenance_db: shop
    /// ```
    pub struct Present {
        grant: Grant,
        /// The role may grant the same to others.
        grant_option: bool = false,
    }
}

impl Present {
    fn goal(&self) -> Goal {
        if self.grant_option { Goal::Grantable } else { Goal::Held }
    }
}

impl State for Present {
    const NAME: &'static str = "postgres_privileges.present";
    type Supplied = Server;
    type Observed = Observed;

    fn validate(&self) -> Validation {
        self.grant.validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.grant.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Observed> {
        self.grant.observe(self.goal(), server, host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        Ok(self.grant.diff(self.goal(), observed))
    }
}

arguments! {
    /// Revokes a PostgreSQL role's privileges on an object, or its membership in a group.
    ///
    /// Each listed privilege that the role has is revoked, even if it lacks others.
    ///
    /// ```yaml
    /// public:
    ///   postgres_privileges.absent:
    ///     - object_type: schema
    ///     - object_name: public
    ///     - privileges: [CREATE]
    ///     - maintenance_db: shop
    /// ```
    pub struct Absent {
        grant: Grant,
    }
}

impl State for Absent {
    const NAME: &'static str = "postgres_privileges.absent";
    type Supplied = Server;
    type Observed = Observed;

    fn validate(&self) -> Validation {
        self.grant.validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.grant.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Observed> {
        self.grant.observe(Goal::Revoked, server, host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        Ok(self.grant.diff(Goal::Revoked, observed))
    }
}
