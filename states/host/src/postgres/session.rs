//! Reaching a server.

use std::any::Any;
use std::path::Path;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::Secret;
use saltmarsh_model::{Failure, Map, arguments};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cluster;
use super::sql::Name;
use crate::Controller;
use crate::arguments::Line;

/// How psql exits if it has no connection.
const NOT_CONNECTED: i32 = 2;

arguments! {
    pub struct Login {
        /// The system user who runs `psql`. By default `postgres`, unless `db_host` names a host.
        user: Option<Line>,
        /// The role to log in as. By default the setting `postgres.user`.
        db_user: Option<Line>,
        /// Its password. By default the setting `postgres.pass`.
        db_password: Option<Secret>,
        /// The server, or the folder of its socket. By default the setting `postgres.host`.
        db_host: Option<Line>,
        /// The server's port. By default the setting `postgres.port`.
        db_port: Option<Line>,
    }
}

arguments! {
    pub struct Connection {
        /// The database to connect to. By default the setting `postgres.maintenance_db`, or else
        /// `postgres`.
        maintenance_db: Option<Name>,
        login: Login,
    }
}

/// The arguments, or else what `config.option` has. What is empty is left to psql.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Server {
    runas: String,
    user: String,
    password: String,
    host: String,
    port: String,
    database: String,
    programs: String,
}

impl Login {
    pub fn supply(&self, database: Option<&str>, controller: &dyn Controller) -> Result<Server> {
        let or_setting = |given: Option<&str>, name: &str| -> Result<String> {
            if let Some(given) = given.filter(|given| !given.is_empty()) {
                return Ok(given.to_owned());
            }
            let key = format!("postgres.{name}").into();
            let value = controller.call("config.option", vec![key], Map::new())?;
            Ok(if value.is_truthy() { value.to_string() } else { String::new() })
        };
        let host = or_setting(self.db_host.as_deref(), "host")?;
        let is_socket = host.is_empty() || host.starts_with('/');
        let database = or_setting(database, "maintenance_db")?;
        Ok(Server {
            runas: self.user.as_deref().unwrap_or(if is_socket { "postgres" } else { "" }).into(),
            user: or_setting(self.db_user.as_deref(), "user")?,
            password: or_setting(self.db_password.as_ref().map(|it| it.as_str()), "pass")?,
            host,
            port: or_setting(self.db_port.as_deref(), "port")?,
            database: if database.is_empty() { "postgres".into() } else { database },
            programs: or_setting(None, "bins_dir")?,
        })
    }
}

impl Connection {
    pub fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.login.supply(self.maintenance_db.as_deref(), controller)
    }
}

/// One database of one server.
#[derive(Clone)]
pub struct Session {
    psql: Command,
    /// Tells the server from others in a subject. It is empty for the usual one.
    place: String,
    pub database: String,
}

impl Session {
    pub fn open(server: &Server, host: &Observer<'_>) -> Result<Self> {
        let Server { runas, user, password, host: address, port, database, programs } = server;
        // As an argument, a database's name could be read as a whole connection string.
        let variables =
            [("PGUSER", user), ("PGPASSWORD", password), ("PGHOST", address), ("PGPORT", port)];
        let mut psql = Command::new(Path::new(programs).join("psql"))
            .args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--tuples-only"])
            // A terse error does not quote the statement, which may hold a password's hash.
            .args(["--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"])
            .env("PGCLIENTENCODING", "UTF8")
            .env("PGDATABASE", database);
        for (name, value) in variables.into_iter().filter(|(_, value)| !value.is_empty()) {
            psql = psql.env(name, value);
        }
        psql.cwd = Some("/".into());
        if !runas.is_empty() {
            psql = host.as_user(psql, runas)?;
        }
        let is_local =
            address.starts_with('/') || ["", "localhost", "127.0.0.1", "::1"].contains(&&**address);
        let place = match (is_local, if port.is_empty() { "5432" } else { port }) {
            (true, "5432") => String::new(),
            (true, port) => format!(" on port {port}"),
            (false, port) => format!(" on {address}:{port}"),
        };
        let session = Self { psql, place, database: database.clone() };
        host.depends_on_planned(|subject| is_local && subject.starts_with(cluster::SUBJECT));
        // Its creation or removal may be only planned.
        let own = session.subject("database", database);
        host.depends_on_planned(|subject| subject == own);
        Ok(session)
    }

    /// The same server's other database.
    pub fn in_database(&self, name: &str) -> Self {
        let psql = self.psql.clone().env("PGDATABASE", name);
        Self { psql, place: self.place.clone(), database: name.into() }
    }

    /// For what belongs to the whole server.
    pub fn subject(&self, kind: &str, name: &str) -> String {
        format!("postgres {kind} {name}{}", self.place)
    }

    /// For what belongs to this database.
    pub fn inner_subject(&self, kind: &str, name: &str) -> String {
        self.subject(kind, &format!("{name} in {}", self.database))
    }

    pub fn rows<T: DeserializeOwned>(&self, query: &str, host: &Observer<'_>) -> Result<Vec<T>> {
        // The database's owner must not be able to put functions of their own in our way.
        let script = format!(
            "SET search_path = pg_catalog; SET default_transaction_read_only = on;\n\
             SELECT coalesce(json_agg(found), '[]') FROM ({query}) found;\n"
        );
        let command = self.psql.clone().stdin(script);
        let output = host.probe(&command)?;
        if output.code() == NOT_CONNECTED {
            return Err(Failure::missing(output.complaint()));
        }
        serde_json::from_slice(&output.checked(&command)?.stdout)
            .map_err(|error| Failure::new(format!("cannot read psql's answer: {error}")))
    }

    /// The object as a dry run has planned it, or else as `query` finds it.
    pub fn find<T: DeserializeOwned + Any + Clone>(
        &self,
        subject: &str,
        query: &str,
        host: &Observer<'_>,
    ) -> Result<Option<T>> {
        Ok(host.attempt.noting(host.setting(subject, || Ok(self.rows(query, host)?.pop()))?))
    }

    /// Runs `statements`, which leave `subject` as `value`.
    pub fn assign(
        &self,
        subject: String,
        value: impl Any + Send + Sync,
        statements: &str,
    ) -> Action {
        Action::assign(subject, value, self.psql.clone().stdin(format!("{statements}\n")))
    }
}

/// Either all of `statements` take effect, or none.
pub fn transaction(statements: &[String]) -> String {
    format!("BEGIN;\n{};\nCOMMIT;", statements.join(";\n"))
}
