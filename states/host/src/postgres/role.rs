//! What users and groups have in common: to the server, both are roles.

use std::collections::BTreeMap;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::Secret;
use saltmarsh_model::{Failure, Map, Value, arguments};
use serde::{Deserialize, Serialize};

use super::password::{Method, Password};
use super::removal;
use super::session::{Connection, Server, Session, transaction};
use super::sql::{Name, identifier, literal};
use crate::{Controller, Diff};

arguments! {
    pub struct Attributes {
        /// The role.
        name: Name,
        /// Whether it may create databases.
        createdb: Option<bool>,
        /// Whether it may create roles.
        createroles: Option<bool>,
        /// Whether it is a superuser.
        superuser: Option<bool>,
        /// Whether it may start replication.
        replication: Option<bool>,
        /// Whether it has the privileges of its groups without `SET ROLE`.
        inherit: Option<bool>,
        /// Whether it may log in. By default a new user may, and a new group may not.
        login: Option<bool>,
        /// Its password, in the clear or as the server stores it. An empty one removes it.
        password: Option<Secret>,
        /// How the password is hashed; true is md5. By default a hash of either kind will do, and
        /// a new one is of the kind that the server's `password_encryption` names.
        encrypted: Option<Method>,
        /// Sets the password on every run, for a server that does not let us read its hashes.
        refresh_password: bool = false,
        /// The roles that it is a member of, as a list or with commas. Other memberships stay.
        groups: Vec<String>,
        connection: Connection,
    }
}

#[derive(Clone, Default, Deserialize)]
pub struct Role {
    /// In the order of [`Attributes::flags`].
    flags: [bool; 6],
    /// Each with whether it may make others members.
    pub groups: BTreeMap<String, bool>,
    /// In seconds since 1970, or `Infinity`.
    expiry: String,
    /// Known only once a dry run has planned it. Reading it takes a superuser.
    hash: Option<String>,
}

const EXPIRY: &str = "round(extract(epoch FROM coalesce(TIME, 'infinity'))::float8)::text";

impl Role {
    pub fn find(name: &str, session: &Session, host: &Observer<'_>) -> Result<Option<Self>> {
        let query = format!(
            "SELECT ARRAY[rolcreatedb, rolinherit, rolcanlogin, rolcreaterole, rolreplication,
                 rolsuper] AS flags, {} AS expiry,
               (SELECT coalesce(json_object_agg(name, admin), '{{}}') FROM (
                 SELECT pg_get_userbyid(roleid) AS name, bool_or(admin_option) AS admin
                 FROM pg_auth_members WHERE member = r.oid GROUP BY roleid) m) AS groups
             FROM pg_roles r WHERE rolname = {}",
            EXPIRY.replace("TIME", "rolvaliduntil"),
            literal(name)
        );
        session.find(&session.subject("role", name), &query, host)
    }

    pub fn expect(name: &str, session: &Session, host: &Observer<'_>) -> Result<Self> {
        let role = Self::find(name, session, host)?;
        role.ok_or_else(|| Failure::missing(format!("there is no role `{name}`")))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Supplied {
    server: Server,
    password: Option<Password>,
    first_password: Option<Password>,
}

pub struct Observed {
    session: Session,
    role: Option<Role>,
    /// The hash to store, if the password is not as wanted.
    hash: Option<String>,
    /// The time as it was given and as a role has it, if that differs from the role's.
    expiry: Option<(String, String)>,
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

fn text_of(query: &str, session: &Session, host: &Observer<'_>) -> Result<String> {
    let rows = session.rows(&format!("SELECT coalesce(({query}), '') AS text"), host)?;
    Ok(rows.into_iter().map(|Text { text }| text).collect())
}

impl Attributes {
    /// Each with its argument and its keyword.
    fn flags(&self) -> [(Option<bool>, &'static str, &'static str); 6] {
        [
            (self.createdb, "createdb", "CREATEDB"),
            (self.inherit, "inherit", "INHERIT"),
            (self.login, "login", "LOGIN"),
            (self.createroles, "createroles", "CREATEROLE"),
            (self.replication, "replication", "REPLICATION"),
            (self.superuser, "superuser", "SUPERUSER"),
        ]
    }

    fn groups(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().flat_map(|it| it.split(',')).map(str::trim).filter(|it| !it.is_empty())
    }

    pub fn supply(&self, first: Option<&Secret>, controller: &dyn Controller) -> Result<Supplied> {
        Ok(Supplied {
            server: self.connection.supply(controller)?,
            password: self.password.as_ref().map(|it| Password::new(it)),
            first_password: first.map(|it| Password::new(it)),
        })
    }

    pub fn observe(
        &self,
        supplied: &Supplied,
        valid_until: Option<&str>,
        host: &Observer<'_>,
    ) -> Result<Observed> {
        let session = Session::open(&supplied.server, host)?;
        let role = Role::find(&self.name, &session, host)?;
        for group in self.groups() {
            Role::expect(group, &session, host)?;
        }
        let first = supplied.first_password.as_ref().filter(|_| role.is_none());
        let hash = match supplied.password.as_ref().or(first) {
            Some(password) => self.new_hash(password, role.as_ref(), &session, host)?,
            None => None,
        };
        let mut expiry = None;
        if let Some(time) = valid_until {
            let seconds = EXPIRY.replace("TIME", &format!("{}::timestamptz", literal(time)));
            let seconds = text_of(&seconds, &session, host)?;
            let is_met = role.as_ref().is_some_and(|role| role.expiry == seconds);
            expiry = (!is_met).then(|| (time.to_owned(), seconds));
        }
        Ok(Observed { session, role, hash, expiry })
    }

    fn new_hash(
        &self,
        password: &Password,
        role: Option<&Role>,
        session: &Session,
        host: &Observer<'_>,
    ) -> Result<Option<String>> {
        let (mut method, mut old) = (self.encrypted.unwrap_or(Method::Any), String::new());
        if let Some(role) = role.filter(|_| !self.refresh_password) {
            let name = literal(&self.name);
            let query = format!("SELECT rolpassword FROM pg_authid WHERE rolname = {name}");
            let explain = |failure: Failure| Failure {
                message: format!("{failure}; `refresh_password: true` sets it without comparing"),
                ..failure
            };
            let read = || text_of(&query, session, host).map_err(explain);
            old = role.hash.clone().map_or_else(read, Ok)?;
            if password.is_stored_as(&old, &self.name, method)? {
                return Ok(None);
            }
        }
        let query = "SELECT current_setting('password_encryption') || ' ' || system_identifier \
                     FROM pg_control_system()";
        let server = text_of(query, session, host)?;
        if method == Method::Any && !server.starts_with("scram") {
            method = Method::Md5;
        }
        password.hashed(&self.name, method, &format!("{server} {old}")).map(Some)
    }

    /// `kind` is `user` or `group`.
    pub fn diff(&self, kind: &str, Observed { session, role, hash, expiry }: Observed) -> Diff {
        let (name, is_new) = (&self.name, role.is_none());
        let mut role = role.unwrap_or_else(|| Role {
            flags: [false, true, kind == "user", false, false, false],
            expiry: "Infinity".into(),
            hash: Some(String::new()),
            ..Role::default()
        });
        let (mut changes, mut options) = (Map::new(), String::new());
        for ((wanted, argument, keyword), own) in self.flags().into_iter().zip(&mut role.flags) {
            if let Some(wanted) = wanted.filter(|wanted| wanted != own) {
                *own = wanted;
                changes.set(argument, wanted);
                options += &format!(" {}{keyword}", if wanted { "" } else { "NO" });
            }
        }
        if let Some(hash) = hash {
            changes.set("password", true);
            let stored = if hash.is_empty() { "NULL".into() } else { literal(&hash) };
            options += &format!(" PASSWORD {stored}");
            role.hash = Some(hash);
        }
        if let Some((time, seconds)) = expiry {
            options += &format!(" VALID UNTIL {}", literal(&time));
            changes.set("valid_until", time);
            role.expiry = seconds;
        }
        let quoted = identifier(name);
        let mut statements = match (is_new, options.is_empty()) {
            (true, _) => vec![format!("CREATE {} {quoted}{options}", kind.to_uppercase())],
            (false, false) => vec![format!("ALTER ROLE {quoted}{options}")],
            (false, true) => Vec::new(),
        };
        let joined = Vec::from_iter(self.groups().filter(|it| !role.groups.contains_key(*it)));
        for group in &joined {
            statements.push(format!("GRANT {} TO {quoted}", identifier(group)));
            role.groups.insert((*group).to_owned(), false);
        }
        if !joined.is_empty() {
            changes.set("groups", joined);
        }
        if statements.is_empty() {
            return Diff::unchanged(format!("the {kind} {name} is as it should be"));
        }
        let (verb, changes) =
            if is_new { ("create", Value::from("Present")) } else { ("update", changes.into()) };
        let subject = session.subject("role", name);
        let action = session.assign(subject, Some(role), &transaction(&statements));
        let comment = format!("{verb} the {kind} {name}");
        Diff::change(comment, Map::new().with(&name.0, changes), vec![action])
    }
}

arguments! {
    pub struct Removal {
        /// The role.
        name: Name,
        connection: Connection,
    }
}

impl Removal {
    /// The session, if the role is there.
    pub fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Option<Session>> {
        let session = Session::open(server, host)?;
        Ok(Role::find(&self.name, &session, host)?.map(|_| session))
    }

    pub fn diff(&self, kind: &str, session: Option<Session>) -> Diff {
        let name = &self.name;
        let Some(session) = session else {
            return Diff::unchanged(format!("there is no {kind} {name}"));
        };
        let drop = format!("DROP ROLE {};", identifier(name));
        let action = session.assign(session.subject("role", name), None::<Role>, &drop);
        removal(format!("remove the {kind} {name}"), name, action)
    }
}
