use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::schema::Schema;
use super::session::{Connection, Server, Session, transaction};
use super::sql::{Name, clause, identifier, literal};
use super::{change, removal};
use crate::arguments::{Line, Validation, at_most_one};
use crate::{Controller, Diff, State};

#[derive(Clone, Deserialize)]
pub struct Extension {
    version: String,
    schema: String,
    can_move: bool,
}

impl Extension {
    fn find(name: &str, session: &Session, host: &Observer<'_>) -> Result<Option<Self>> {
        let query = format!(
            "SELECT extversion AS version, nspname AS schema, extrelocatable AS can_move
             FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = {}",
            literal(name)
        );
        session.find(&session.inner_subject("extension", name), &query, host)
    }
}

fn is_older(own: &str, wanted: &str) -> bool {
    let parts = |version: &'_ str| {
        Vec::from_iter(version.split('.').map(|it| (it.parse::<u64>().ok(), it.to_owned())))
    };
    parts(own) < parts(wanted)
}

arguments! {
    /// Installs an extension in a PostgreSQL database, updates it, or moves it to a schema.
    ///
    /// ```yaml
    /// pg_trgm:
    ///   postgres_extension.present:
    ///     - maintenance_db: shop
    /// ```
    pub struct Present {
        /// The extension. It goes into `maintenance_db`.
        name: Name,
        /// The schema for its objects.
        schema: Option<Name>,
        /// Its version. An older one is updated, and a newer one will do.
        ext_version: Option<Line>,
        /// Before PostgreSQL 13, the unpackaged version that it replaces.
        from_version: Option<Line>,
        /// Has no effect: an extension that is there is never installed again.
        if_not_exists: Option<bool>,
        connection: Connection,
    }
}

impl State for Present {
    const NAME: &'static str = "postgres_extension.present";
    type Supplied = Server;
    type Observed = (Session, Option<Extension>);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        let (name, session) = (&self.name, Session::open(server, host)?);
        let extension = Extension::find(name, &session, host)?;
        let version = self.ext_version.as_deref();
        if extension.as_ref().is_none_or(|own| version.is_some_and(|it| is_older(&own.version, it)))
        {
            let query = format!(
                "SELECT name FROM pg_available_extension_versions WHERE name = {}{}",
                literal(name),
                clause("AND version =", version, literal)
            );
            if session.rows::<IgnoredAny>(&query, host)?.is_empty() {
                let version = clause("in version", version, str::to_owned);
                return Err(Failure::missing(format!(
                    "the server has no extension {name}{version}"
                )));
            }
        }
        if let Some(schema) = &self.schema
            && Schema::find(schema, &session, host)?.is_none()
        {
            // An extension that names a schema of its own creates it.
            let query = format!(
                "SELECT name FROM pg_available_extension_versions WHERE name = {} AND schema = {}",
                literal(name),
                literal(schema)
            );
            if session.rows::<IgnoredAny>(&query, host)?.is_empty() {
                return Err(Failure::missing(format!("there is no schema `{schema}`")));
            }
        }
        Ok((session, extension))
    }

    fn diff(&self, (session, extension): Self::Observed) -> Result<Diff> {
        let Self { name, schema, ext_version, from_version, .. } = self;
        let (quoted, database) = (identifier(name), &session.database);
        let subject = session.inner_subject("extension", name);
        let Some(mut own) = extension else {
            let options = [
                clause("SCHEMA", schema.as_deref(), identifier),
                clause("VERSION", ext_version.as_deref(), literal),
                clause("FROM", from_version.as_deref(), literal),
            ];
            let planned = Extension {
                version: ext_version.as_deref().unwrap_or_default().into(),
                schema: schema.as_deref().unwrap_or_default().into(),
                can_move: true,
            };
            let create = format!("CREATE EXTENSION {quoted}{};", options.concat());
            let action = session.assign(subject, Some(planned), &create);
            return Ok(change(format!("install {name} in {database}"), name, "Installed", action));
        };
        let mut statements = Vec::new();
        if let Some(schema) = schema.as_ref().filter(|it| it.0 != own.schema) {
            if !own.can_move {
                let message =
                    format!("{name} is in the schema {}, and cannot be moved", own.schema);
                return Err(Failure::new(message));
            }
            statements.push(format!("ALTER EXTENSION {quoted} SET SCHEMA {}", identifier(schema)));
            own.schema.clone_from(&schema.0);
        }
        if let Some(version) = ext_version.as_ref().filter(|it| is_older(&own.version, it)) {
            statements.push(format!("ALTER EXTENSION {quoted} UPDATE TO {}", literal(version)));
            own.version.clone_from(&version.0);
        }
        if statements.is_empty() {
            return Ok(Diff::unchanged(format!("{database} has the extension {name}")));
        }
        let action = session.assign(subject, Some(own), &transaction(&statements));
        Ok(change(format!("update {name} in {database}"), name, "Upgraded", action))
    }
}

arguments! {
    /// Removes an extension from a PostgreSQL database.
    ///
    /// ```yaml
    /// hstore:
    ///   postgres_extension.absent:
    ///     - maintenance_db: shop
    ///     - cascade: false
    /// ```
    pub struct Absent {
        /// The extension. It is removed from `maintenance_db`.
        name: Name,
        /// Also removes what depends on it, such as columns of its types. As in Salt, that is the
        /// default.
        cascade: Option<bool>,
        /// Fails instead if something depends on it.
        restrict: bool = false,
        /// Has no effect: an extension that is not there is never an error.
        if_exists: Option<bool>,
        connection: Connection,
    }
}

impl State for Absent {
    const NAME: &'static str = "postgres_extension.absent";
    type Supplied = Server;
    type Observed = (Session, Option<Extension>);

    fn validate(&self) -> Validation {
        at_most_one(&[("cascade", self.cascade == Some(true)), ("restrict", self.restrict)])
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        let session = Session::open(server, host)?;
        let extension = Extension::find(&self.name, &session, host)?;
        Ok((session, extension))
    }

    fn diff(&self, (session, extension): Self::Observed) -> Result<Diff> {
        let (name, database) = (&self.name, &session.database);
        if extension.is_none() {
            return Ok(Diff::unchanged(format!("{database} has no extension {name}")));
        }
        let (keyword, more) = match self.cascade.unwrap_or(!self.restrict) {
            true => ("CASCADE", ", with all that depends on it"),
            false => ("RESTRICT", ""),
        };
        let drop = format!("DROP EXTENSION {} {keyword};", identifier(name));
        let subject = session.inner_subject("extension", name);
        let action = session.assign(subject, None::<Extension>, &drop);
        Ok(removal(format!("remove {name} from {database}{more}"), name, action))
    }
}
