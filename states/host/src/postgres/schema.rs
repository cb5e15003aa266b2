use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;
use serde::Deserialize;

use super::role::Role;
use super::session::{Login, Server, Session};
use super::sql::{Name, clause, identifier, literal};
use super::{change, removal};
use crate::{Controller, Diff, State};

#[derive(Clone, Deserialize)]
pub struct Schema {
    owner: String,
}

impl Schema {
    pub fn find(name: &str, session: &Session, host: &Observer<'_>) -> Result<Option<Self>> {
        let query = format!(
            "SELECT pg_get_userbyid(nspowner) AS owner FROM pg_namespace WHERE nspname = {}",
            literal(name)
        );
        session.find(&session.inner_subject("schema", name), &query, host)
    }
}

arguments! {
    /// Creates a schema in a PostgreSQL database.
    ///
    /// ```yaml
    /// reports:
    ///   postgres_schema.present:
    ///     - dbname: shop
    ///     - owner: analyst
    /// ```
    pub struct Present {
        /// The schema.
        name: Name,
        /// Its database.
        dbname: Name,
        /// The role that owns a new schema. One that exists keeps its owner.
        owner: Option<Name>,
        login: Login,
    }
}

impl State for Present {
    const NAME: &'static str = "postgres_schema.present";
    type Supplied = Server;
    type Observed = (Session, Option<Schema>);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.login.supply(Some(&self.dbname), controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        let session = Session::open(server, host)?;
        let schema = Schema::find(&self.name, &session, host)?;
        if let Some(owner) = self.owner.as_ref().filter(|_| schema.is_none()) {
            Role::expect(owner, &session, host)?;
        }
        Ok((session, schema))
    }

    fn diff(&self, (session, schema): Self::Observed) -> Result<Diff> {
        let Self { name, dbname, owner, .. } = self;
        if let Some(Schema { owner }) = schema {
            return Ok(Diff::unchanged(format!(
                "{dbname} has the schema {name}, owned by {owner}"
            )));
        }
        let authorization = clause("AUTHORIZATION", owner.as_deref(), identifier);
        let create = format!("CREATE SCHEMA {}{authorization};", identifier(name));
        let planned = Schema { owner: owner.as_deref().unwrap_or("its creator").into() };
        let action = session.assign(session.inner_subject("schema", name), Some(planned), &create);
        Ok(change(format!("create the schema {name} in {dbname}"), name, "Present", action))
    }
}

arguments! {
    /// Removes a schema from a PostgreSQL database. It fails if the schema is not empty.
    ///
    /// ```yaml
    /// drafts:
    ///   postgres_schema.absent:
    ///     - dbname: shop
    /// ```
    pub struct Absent {
        /// The schema.
        name: Name,
        /// Its database.
        dbname: Name,
        login: Login,
    }
}

impl State for Absent {
    const NAME: &'static str = "postgres_schema.absent";
    type Supplied = Server;
    type Observed = (Session, Option<Schema>);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.login.supply(Some(&self.dbname), controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        let session = Session::open(server, host)?;
        let schema = Schema::find(&self.name, &session, host)?;
        Ok((session, schema))
    }

    fn diff(&self, (session, schema): Self::Observed) -> Result<Diff> {
        let Self { name, dbname, .. } = self;
        if schema.is_none() {
            return Ok(Diff::unchanged(format!("{dbname} has no schema {name}")));
        }
        let drop = format!("DROP SCHEMA {};", identifier(name));
        let action = session.assign(session.inner_subject("schema", name), None::<Schema>, &drop);
        Ok(removal(format!("remove the schema {name} from {dbname}"), name, action))
    }
}
