//! Reaching a server.

use std::any::Any;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::Secret;
use saltmarsh_model::{Failure, Map, arguments};
use serde::{Deserialize, Serialize};

use crate::Controller;
use crate::arguments::Line;

/// So that a backslash means in the server what [`literal`] means by it.
const PRELUDE: &str = "SET sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '');\n";
/// No server, or no login. An earlier state may mend either.
const NOT_CONNECTED: [&str; 4] = ["ERROR 2002", "ERROR 2003", "ERROR 1045", "ERROR 1698"];

arguments! {
    pub struct Connection {
        /// The server. By default the setting `mysql.host`.
        connection_host: Option<Line>,
        /// Its port. By default the setting `mysql.port`.
        connection_port: Option<Line>,
        /// Its socket. By default the setting `mysql.unix_socket`.
        connection_unix_socket: Option<Line>,
        /// The account to log in as. By default the setting `mysql.user`.
        connection_user: Option<Line>,
        /// Its password. By default the setting `mysql.pass`.
        connection_pass: Option<Secret>,
        /// A file with such settings. By default the setting `mysql.default_file`.
        connection_default_file: Option<Line>,
        /// Has no effect: no statement needs a database.
        connection_db: Option<Line>,
        /// Has no effect: statements are sent as UTF-8.
        connection_charset: Option<Line>,
    }
}

/// The arguments, or else what `config.option` has. What is empty is left to `mysql`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Server {
    host: String,
    port: String,
    socket: String,
    user: String,
    password: String,
    file: String,
}

impl Connection {
    pub fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        let or_setting = |given: Option<&str>, name: &str| -> Result<String> {
            if let Some(given) = given {
                return Ok(given.to_owned());
            }
            let value = controller.call(
                "config.option",
                vec![format!("mysql.{name}").into()],
                Map::new(),
            )?;
            Ok(if value.is_truthy() { value.to_string() } else { String::new() })
        };
        Ok(Server {
            host: or_setting(self.connection_host.as_deref(), "host")?,
            port: or_setting(self.connection_port.as_deref(), "port")?,
            socket: or_setting(self.connection_unix_socket.as_deref(), "unix_socket")?,
            user: or_setting(self.connection_user.as_deref(), "user")?,
            password: or_setting(self.connection_pass.as_ref().map(|it| it.as_str()), "pass")?,
            file: or_setting(self.connection_default_file.as_deref(), "default_file")?,
        })
    }
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\0', "\\0"))
}

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn account(user: &str, host: &str) -> String {
    format!("{}@{}", literal(user), literal(host))
}

impl Server {
    /// `first` says which files of settings are read.
    fn client(&self, first: Option<String>, script: &str) -> Command {
        let is_socket = ["", "localhost"].contains(&&*self.host);
        let options = [
            ("host", &self.host),
            ("port", &self.port),
            ("socket", &self.socket),
            ("user", &self.user),
        ];
        // With a port, newer clients take `localhost` for TCP. Salt's library never does.
        let options = options
            .into_iter()
            .filter(|(name, value)| !(value.is_empty() || is_socket && *name == "port"));
        let client = Command::system("mysql")
            .args(first)
            .args(options.map(|(name, value)| format!("--{name}={value}")));
        let client = client.args([
            "--batch",
            "--raw",
            "--skip-column-names",
            "--binary-mode",
            "--default-character-set=utf8mb4",
        ]);
        let client = client.stdin(format!("{PRELUDE}{script};\n"));
        if self.password.is_empty() { client } else { client.env("MYSQL_PWD", &self.password) }
    }

    fn command(&self, script: &str) -> Command {
        self.client(
            (!self.file.is_empty()).then(|| format!("--defaults-file={}", self.file)),
            script,
        )
    }

    /// One line for each row, with tabs between its columns.
    pub fn ask(&self, query: &str, host: &Observer<'_>) -> Result<String> {
        let command = self.command(query);
        let output = host.probe(&command)?;
        if NOT_CONNECTED.iter().any(|sign| output.stderr_text().contains(sign)) {
            return Err(Failure::missing(output.complaint()));
        }
        Ok(String::from_utf8_lossy(&output.checked(&command)?.stdout).into_owned())
    }

    /// The account, as `user@host`, that this login leads to.
    pub fn try_login(
        &self,
        user: &str,
        password: &str,
        host: &Observer<'_>,
    ) -> Result<Option<String>> {
        let other = Self { user: user.into(), password: password.into(), ..self.clone() };
        let output =
            host.probe(&other.client(Some("--no-defaults".into()), "SELECT CURRENT_USER()"))?;
        Ok(output.success().then(|| output.stdout_text()))
    }

    pub fn subject(&self, kind: &str, name: &str) -> String {
        let place = match (&*self.host, &*self.socket) {
            ("" | "localhost", "") => String::new(),
            ("" | "localhost", socket) => format!(" on {socket}"),
            (host, _) => format!(" on {host}:{}", self.port),
        };
        format!("mysql {kind} {name}{place}")
    }

    /// Runs `script`, after which `subject` has this `value`.
    pub fn change(&self, subject: String, value: impl Any + Send + Sync, script: &str) -> Action {
        Action::assign(subject, value, self.command(script))
    }
}
