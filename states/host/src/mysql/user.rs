//! `mysql_user.*`

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::Secret;
use saltmarsh_model::{Map, arguments};
use sha1::{Digest, Sha1};

use super::session::{Connection, Server, account, literal};
use crate::arguments::{Line, Validation, Word, at_most_one, ensure};
use crate::changes::old_and_new;
use crate::{Controller, Diff, State};

const KIND: &str = "user";
const NATIVE: &str = "mysql_native_password";

/// How an account logs in.
#[derive(Clone)]
pub struct Login {
    plugin: String,
    /// In hex.
    hash: String,
    /// A dry run has only planned the account.
    pub is_planned: bool,
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}

fn subject(user: &str, from: &str, server: &Server) -> String {
    server.subject(KIND, &format!("{user}@{}", from.to_lowercase()))
}

pub fn find(user: &str, from: &str, server: &Server, host: &Observer<'_>) -> Result<Option<Login>> {
    host.setting(&subject(user, from, server), || {
        let query = format!(
            "SELECT plugin, COALESCE(HEX(authentication_string), '') FROM mysql.user WHERE user = {} AND host = {}",
            literal(user),
            literal(&from.to_lowercase())
        );
        let row = server.ask(&query, host)?;
        let login = |(plugin, hash): (&str, &str)| Login { plugin: plugin.into(), hash: hash.trim().into(), is_planned: false };
        Ok(row.split_once('\t').map(login))
    })
}

arguments! {
    /// Creates an account in MySQL or MariaDB, and keeps its password.
    ///
    /// With another plugin than `mysql_native_password`, a password is compared by logging in. If
    /// the account does not accept logins from its host, it is set on every run.
    ///
    /// ```yaml
    /// shop:
    ///   mysql_user.present:
    ///     - password: correct horse
    /// ```
    pub struct Present {
        /// The user.
        name: Line,
        /// Where it logs in from. `%` is anywhere.
        host: Line = "localhost".into(),
        /// Its password.
        password: Option<Secret>,
        /// Or the password's hash, as the server stores it.
        password_hash: Option<Secret>,
        /// Allows an account with neither.
        allow_passwordless: bool = false,
        /// An account without a password is then for the system user of its name.
        unix_socket: bool = false,
        /// The plugin that checks the password.
        auth_plugin: Word = NATIVE.into(),
        /// Has no effect.
        password_column: Option<Word>,
        connection: Connection,
    }
}

pub struct Observed {
    server: Server,
    found: Option<Login>,
    is_mariadb: bool,
    has_password: bool,
    /// MariaDB's root may log in by a password or by the socket, and we may depend on the socket.
    also_by_socket: bool,
}

impl Present {
    fn password(&self) -> Option<&str> {
        self.password.as_ref().map(|it| it.as_str()).filter(|it| !it.is_empty())
    }

    fn given_hash(&self) -> Option<&str> {
        self.password_hash.as_ref().map(|it| it.as_str()).filter(|it| !it.is_empty())
    }

    fn plugin(&self, is_mariadb: bool) -> &str {
        match self.unix_socket && self.password().or(self.given_hash()).is_none() {
            true if is_mariadb => "unix_socket",
            true => "auth_socket",
            false => &self.auth_plugin,
        }
    }

    /// `None` if only the server can make it.
    fn hash(&self) -> Option<String> {
        match self.password() {
            None => Some(self.given_hash().unwrap_or_default().into()),
            Some(password) if *self.auth_plugin == *NATIVE => {
                Some(format!("*{}", hex(&Sha1::digest(Sha1::digest(password)))))
            }
            Some(_) => None,
        }
    }
}

impl State for Present {
    const NAME: &'static str = "mysql_user.present";
    type Supplied = Server;
    type Observed = Observed;

    fn validate(&self) -> Validation {
        at_most_one(&[
            ("password", self.password().is_some()),
            ("password_hash", self.given_hash().is_some()),
        ])?;
        let is_plain = self.auth_plugin.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure(is_plain, "auth_plugin", "`auth_plugin` is not the name of a plugin")?;
        let has_login = self.password().or(self.given_hash()).is_some() || self.allow_passwordless;
        ensure(
            has_login,
            "password",
            "give `password` or `password_hash`, or `allow_passwordless: true`",
        )
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Observed> {
        let is_mariadb = server.ask("SELECT VERSION()", host)?.contains("MariaDB");
        let found = find(&self.name, &self.host, server, host)?;
        let has_password = match (&found, self.hash(), self.password()) {
            (Some(found), Some(hash), _) => found.hash == hex(hash.as_bytes()),
            (Some(_), None, Some(password)) => {
                server.try_login(&self.name, password, host)?
                    == Some(format!("{}@{}", self.name, self.host))
            }
            _ => false,
        };
        let definition = format!("SHOW CREATE USER {}", account(&self.name, &self.host));
        let also_by_socket =
            is_mariadb && !has_password && found.as_ref().is_some_and(|it| !it.is_planned) && {
                let definition = server.ask(&definition, host)?;
                definition.contains(" OR unix_socket") || definition.contains("unix_socket OR ")
            };
        Ok(Observed { server: server.clone(), found, is_mariadb, has_password, also_by_socket })
    }

    fn diff(
        &self,
        Observed { server, found, is_mariadb, has_password, also_by_socket }: Observed,
    ) -> Result<Diff> {
        let (shown, plugin, hash) =
            (format!("{}@{}", self.name, self.host), self.plugin(is_mariadb), self.hash());
        let mut changes = Map::new();
        match &found {
            None => changes.set(&shown, "created"),
            Some(found) if found.plugin != plugin => {
                changes.set("auth_plugin", old_and_new(&found.plugin, plugin))
            }
            Some(_) if !has_password => changes.set("password", "changed"),
            Some(_) => {
                return Ok(Diff::unchanged(format!("the account {shown} is as it should be")));
            }
        }
        let secret = match (&hash, self.password().map(literal).unwrap_or_default()) {
            (Some(hash), _) if hash.is_empty() => String::new(),
            (Some(hash), _) => format!(" AS {}", literal(hash)),
            (None, password) if is_mariadb => format!(" USING PASSWORD({password})"),
            (None, password) => format!(" BY {password}"),
        };
        let socket = if also_by_socket && plugin != "unix_socket" { " OR unix_socket" } else { "" };
        let verb = if found.is_some() { "alter" } else { "create" };
        let script = format!(
            "{verb} USER {} IDENTIFIED WITH {plugin}{secret}{socket}",
            account(&self.name, &self.host)
        );
        let login = Login {
            plugin: plugin.into(),
            hash: hex(hash.unwrap_or_default().as_bytes()),
            is_planned: found.is_none_or(|it| it.is_planned),
        };
        let action = server.change(subject(&self.name, &self.host, &server), Some(login), &script);
        Ok(Diff::change(format!("{verb} the account {shown}"), changes, vec![action]))
    }
}

arguments! {
    /// Drops an account.
    ///
    /// ```yaml
    /// intern:
    ///   mysql_user.absent:
    ///     - host: '%'
    /// ```
    pub struct Absent {
        /// The user.
        name: Line,
        /// Where it logs in from.
        host: Line = "localhost".into(),
        connection: Connection,
    }
}

impl State for Absent {
    const NAME: &'static str = "mysql_user.absent";
    type Supplied = Server;
    type Observed = (Server, bool);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        Ok((server.clone(), find(&self.name, &self.host, server, host)?.is_some()))
    }

    fn diff(&self, (server, exists): Self::Observed) -> Result<Diff> {
        let shown = format!("{}@{}", self.name, self.host);
        if !exists {
            return Ok(Diff::unchanged(format!("there is no account {shown}")));
        }
        let script = format!("DROP USER {}", account(&self.name, &self.host));
        let action = server
            .change(subject(&self.name, &self.host, &server), None::<Login>, &script)
            .removing();
        Ok(Diff::change(
            format!("drop the account {shown}"),
            Map::new().with(&shown, "dropped"),
            vec![action],
        )
        .destructive())
    }
}
