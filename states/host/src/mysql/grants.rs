//! `mysql_grants.*`

use std::collections::BTreeSet;

use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::session::{Connection, Server, account, identifier};
use super::user;
use crate::arguments::Line;
use crate::{Controller, Diff, State};

const ALL: &str = "ALL PRIVILEGES";
const GRANT_OPTION: &str = "GRANT OPTION";
/// Only `ALL` gives these together. MySQL 8 lists its parts in its place.
const SIGNS_OF_ALL: [&str; 6] =
    ["SUPER", "SHUTDOWN", "FILE", "CREATE USER", "CREATE TABLESPACE", "DROP ROLE"];
/// Names, with those under which a server lists them.
const SYNONYMS: [(&str, &str); 3] = [
    ("ALL", ALL),
    ("BINLOG MONITOR", "REPLICATION CLIENT"),
    ("REPLICATION REPLICA", "REPLICATION SLAVE"),
];

/// In capitals. One on several columns is one for each, as `SELECT (ID)`.
#[derive(Clone, Debug, Default)]
pub struct Privileges(BTreeSet<String>);

impl Privileges {
    fn parse(text: &str) -> Option<Self> {
        let (text, mut all) = (text.to_uppercase().replace(['`', '"'], ""), BTreeSet::new());
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (name, after) = rest.split_at(rest.find([',', '(']).unwrap_or(rest.len()));
            let name = Vec::from_iter(name.split_whitespace()).join(" ");
            let name = SYNONYMS.iter().find(|it| it.0 == name).map_or(&*name, |it| it.1);
            let is_plain = |it: &str| {
                !it.is_empty() && it.chars().all(|c| c.is_alphanumeric() || " _$".contains(c))
            };
            let (columns, after) =
                after.strip_prefix('(').map_or(Some(("", after)), |it| it.split_once(')'))?;
            let columns = Vec::from_iter(columns.split_terminator(',').map(str::trim));
            if !is_plain(name)
                || name.split(' ').any(|it| it == "ON" || it == "TO")
                || !columns.iter().all(|it| is_plain(it))
            {
                return None;
            }
            all.extend(columns.is_empty().then(|| name.to_owned()));
            all.extend(columns.iter().map(|column| format!("{name} (`{column}`)")));
            rest = after.trim_start_matches([',', ' ']);
        }
        all.remove("USAGE");
        Some(Self(all))
    }

    fn cover(&self, privilege: &str) -> bool {
        let has_all = self.0.contains(ALL) || SIGNS_OF_ALL.iter().all(|it| self.0.contains(*it));
        self.0.contains(privilege)
            || has_all && privilege != GRANT_OPTION && !privilege.contains('(')
    }
}

impl FromArgument for Privileges {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let text = Vec::<String>::from_argument(value)?.join(",");
        Self::parse(&text).ok_or_else(|| expected("privileges such as `select, insert`", value))
    }
}

/// `database.table`, in quotes. Either may be `*`.
#[derive(Clone, Debug, PartialEq)]
pub struct Level(String);

impl Level {
    fn parse(text: &str) -> Option<Self> {
        let (database, table) = text.rsplit_once('.')?;
        let quoted = |part: &str| match part
            .strip_prefix(['`', '"'])
            .and_then(|it| it.strip_suffix(['`', '"']))
        {
            Some(inner) => identifier(&inner.replace("``", "`")),
            None if part == "*" => part.into(),
            None => identifier(part),
        };
        Some(Self(format!("{}.{}", quoted(database), quoted(table))))
    }
}

impl FromArgument for Level {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        Self::parse(&Line::from_argument(value)?)
            .ok_or_else(|| expected("`database.table` or `database.*`", value))
    }
}

arguments! {
    pub struct Grant {
        /// Only names the state.
        name: String,
        /// Such as `select, insert` or `all privileges`.
        grant: Privileges,
        /// What they are on: `shop.*`, `shop.orders` or `*.*`.
        database: Level,
        /// The account's user.
        user: Line,
        /// Where it logs in from.
        host: Line = "localhost".into(),
        /// Also the right to pass privileges on.
        grant_option: bool = false,
        /// Has no effect: names are always quoted, and may be written with backticks.
        escape: bool = true,
        connection: Connection,
    }
}

impl Grant {
    fn subject(&self, server: &Server) -> String {
        server.subject("grants of", &format!("{}@{} on {}", self.user, self.host, self.database.0))
    }

    fn wanted(&self) -> impl Iterator<Item = &str> {
        self.grant.0.iter().map(String::as_str).chain(self.grant_option.then_some(GRANT_OPTION))
    }

    /// `None` if there is no such account.
    fn held(&self, server: &Server, host: &Observer<'_>) -> Result<Option<Privileges>> {
        let Some(login) = user::find(&self.user, &self.host, server, host)? else {
            return Ok(None);
        };
        let read = || {
            let query = format!("SHOW GRANTS FOR {}", account(&self.user, &self.host));
            let listing =
                if login.is_planned { String::new() } else { server.ask(&query, host)? };
            Ok(Privileges(listing.lines().filter_map(|line| self.read(line)).flatten().collect()))
        };
        host.setting(&self.subject(server), read).map(Some)
    }

    /// The privileges in a line of `SHOW GRANTS`, if it is about our level.
    fn read(&self, line: &str) -> Option<BTreeSet<String>> {
        let (privileges, rest) = line.strip_prefix("GRANT ")?.split_once(" ON ")?;
        let (level, rest) = rest.rsplit_once(" TO ")?;
        let mut held = Privileges::parse(privileges)
            .filter(|_| Level::parse(level).as_ref() == Some(&self.database))?
            .0;
        held.extend(rest.contains(" WITH GRANT OPTION").then(|| GRANT_OPTION.into()));
        Some(held)
    }

    /// `verb` is `GRANT` or `REVOKE`. `ALL` must stand alone, so each has a statement.
    fn change(
        &self,
        verb: &str,
        privileges: &[String],
        after: &Privileges,
        server: &Server,
    ) -> Action {
        let (level, account) = (&self.database.0, account(&self.user, &self.host));
        let preposition = if verb == "GRANT" { "TO" } else { "FROM" };
        let statements = Vec::from_iter(
            privileges.iter().map(|it| format!("{verb} {it} ON {level} {preposition} {account}")),
        );
        server.change(self.subject(server), after.clone(), &statements.join(";\n"))
    }
}

arguments! {
    /// Grants privileges to an account in MySQL or MariaDB.
    ///
    /// ```yaml
    /// shop-rights:
    ///   mysql_grants.present:
    ///     - grant: select, insert, update
    ///     - database: shop.*
    ///     - user: shop
    /// ```
    pub struct Present {
        grant: Grant,
        /// Revokes the account's other privileges at that level.
        revoke_first: bool = false,
    }
}

impl State for Present {
    const NAME: &'static str = "mysql_grants.present";
    type Supplied = Server;
    type Observed = (Server, Privileges);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.grant.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        let missing = || {
            Failure::missing(format!("there is no account {}@{}", self.grant.user, self.grant.host))
        };
        Ok((server.clone(), self.grant.held(server, host)?.ok_or_else(missing)?))
    }

    fn diff(&self, (server, mut held): Self::Observed) -> Result<Diff> {
        let (grant, mut diff) = (&self.grant, Diff::unchanged("the privileges are granted"));
        let wanted = Privileges(grant.wanted().map(Into::into).collect());
        let others = Vec::from_iter(
            held.0.iter().filter(|it| self.revoke_first && !wanted.cover(it)).cloned(),
        );
        if !others.is_empty() {
            held.0.retain(|it| !others.contains(it));
            let action = grant.change("REVOKE", &others, &held, &server).removing();
            diff = Diff::change(
                format!("revoke privileges of {}", grant.user),
                Map::new().with("revoked", others),
                vec![action],
            )
            .destructive();
        }
        let lacking = Vec::from_iter(wanted.0.into_iter().filter(|it| !held.cover(it)));
        if !lacking.is_empty() {
            held.0.extend(lacking.clone());
            let action = grant.change("GRANT", &lacking, &held, &server);
            diff = diff.and(Diff::change(
                format!("grant privileges to {}", grant.user),
                Map::new().with("granted", lacking),
                vec![action],
            ));
        }
        Ok(diff)
    }
}

arguments! {
    /// Revokes privileges that an account has at one level.
    ///
    /// ```yaml
    /// shop-may-not-drop:
    ///   mysql_grants.absent:
    ///     - grant: drop
    ///     - database: shop.*
    ///     - user: shop
    /// ```
    pub struct Absent {
        grant: Grant,
    }
}

impl State for Absent {
    const NAME: &'static str = "mysql_grants.absent";
    type Supplied = Server;
    type Observed = (Server, Privileges);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.grant.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        Ok((server.clone(), self.grant.held(server, host)?.unwrap_or_default()))
    }

    fn diff(&self, (server, mut held): Self::Observed) -> Result<Diff> {
        let has_any = held.0.iter().any(|it| it != GRANT_OPTION);
        let doomed = self.grant.wanted().filter(|it| held.cover(it) || *it == ALL && has_any);
        let doomed = Vec::from_iter(doomed.map(String::from));
        if doomed.is_empty() {
            return Ok(Diff::unchanged("the privileges are not granted"));
        }
        let all_go = doomed.iter().any(|it| it == ALL);
        held.0.retain(|it| !doomed.contains(it) && (!all_go || it == GRANT_OPTION));
        let action = self.grant.change("REVOKE", &doomed, &held, &server).removing();
        let comment = format!("revoke privileges of {}", self.grant.user);
        Ok(Diff::change(comment, Map::new().with("revoked", doomed), vec![action]).destructive())
    }
}
