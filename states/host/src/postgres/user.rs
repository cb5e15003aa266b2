use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;
use saltmarsh_model::arguments::Secret;

use super::role::{Attributes, Observed, Removal, Supplied};
use super::session::{Server, Session};
use crate::arguments::Line;
use crate::{Controller, Diff, State};

arguments! {
    /// Creates a PostgreSQL user, or corrects its attributes and its password.
    ///
    /// The password is hashed before it goes to the server. What is not given stays as it is.
    ///
    /// ```yaml
    /// shop:
    ///   postgres_user.present:
    ///     - password: correct horse
    ///     - groups: [pg_monitor]
    /// ```
    pub struct Present {
        attributes: Attributes,
        /// The password of a new user that has no `password`. It may be changed later.
        default_password: Option<Secret>,
        /// When the password expires: a date and a time, or `infinity`.
        valid_until: Option<Line>,
    }
}

impl State for Present {
    const NAME: &'static str = "postgres_user.present";
    type Supplied = Supplied;
    type Observed = Observed;

    fn supply(&self, controller: &dyn Controller) -> Result<Supplied> {
        self.attributes.supply(self.default_password.as_ref(), controller)
    }

    fn observe(&self, supplied: &Supplied, host: &Observer<'_>) -> Result<Observed> {
        self.attributes.observe(supplied, self.valid_until.as_deref(), host)
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        Ok(self.attributes.diff("user", observed))
    }
}

arguments! {
    /// Removes a PostgreSQL user. It fails if the user still owns something.
    ///
    /// ```yaml
    /// former-shop:
    ///   postgres_user.absent
    /// ```
    pub struct Absent {
        removal: Removal,
    }
}

impl State for Absent {
    const NAME: &'static str = "postgres_user.absent";
    type Supplied = Server;
    type Observed = Option<Session>;

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.removal.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        self.removal.observe(server, host)
    }

    fn diff(&self, observed: Self::Observed) -> Result<Diff> {
        Ok(self.removal.diff("user", observed))
    }
}
