use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};
use serde::Deserialize;

use super::role::Role;
use super::session::{Connection, Server, Session, transaction};
use super::sql::{Name, clause, identifier, literal};
use super::{change, removal};
use crate::arguments::Line;
use crate::{Controller, Diff, State};

/// Gives the role in the variable `owner` all that is not the system's or an extension's. A
/// column's sequence follows its table.
const HAND_OVER: &str = r"SELECT format('ALTER %s %s OWNER TO %I', kind, name, :'owner') FROM (
    SELECT 'SCHEMA' AS kind, quote_ident(nspname) AS name, oid AS space, tableoid, oid
      FROM pg_namespace
    UNION ALL SELECT 'TABLE', oid::regclass::text, relnamespace, tableoid, oid
      FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
    UNION ALL SELECT 'ROUTINE', oid::regprocedure::text, pronamespace, tableoid, oid FROM pg_proc
  ) o
  WHERE space::regnamespace::text !~ '^(pg_|information_schema$)' AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = o.tableoid AND objid = o.oid
      AND (deptype = 'e' OR deptype IN ('a', 'i') AND objsubid = 0 AND refobjsubid > 0)) \gexec
";

/// What is unknown of a database that is only planned is empty.
#[derive(Clone, Default, Deserialize)]
pub struct Database {
    owner: String,
    tablespace: String,
    encoding: String,
    lc_collate: String,
    lc_ctype: String,
}

impl Database {
    fn find(name: &str, session: &Session, host: &Observer<'_>) -> Result<Option<Self>> {
        let query = format!(
            "SELECT pg_get_userbyid(datdba) AS owner, spcname AS tablespace,
               pg_encoding_to_char(encoding) AS encoding, datcollate AS lc_collate,
               datctype AS lc_ctype
             FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace WHERE datname = {}",
            literal(name)
        );
        session.find(&session.subject("database", name), &query, host)
    }
}

/// `UTF-8` and `utf8` are the same.
fn is_same(a: &str, b: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "").replace("unicode", "utf8");
    plain(a) == plain(b)
}

arguments! {
    /// Creates a PostgreSQL database, or corrects its owner and its tablespace.
    ///
    /// It fails if the database has another encoding or locale, as those cannot be changed.
    ///
    /// ```yaml
    /// shop:
    ///   postgres_database.present:
    ///     - owner: shop
    ///     - encoding: UTF8
    /// ```
    pub struct Present {
        /// The database.
        name: Name,
        /// The role that owns it.
        owner: Option<Name>,
        /// When the owner changes, so does that of its schemas, tables, sequences and functions.
        owner_recurse: bool = false,
        /// Its default tablespace.
        tablespace: Option<Name>,
        /// Its character set.
        encoding: Option<Line>,
        /// The locale that orders its text.
        lc_collate: Option<Line>,
        /// The locale that classes its characters.
        lc_ctype: Option<Line>,
        /// The database that a new one is a copy of.
        template: Option<Name>,
        connection: Connection,
    }
}

impl Present {
    fn create(&self, session: &Session) -> Diff {
        let Self { name, owner, tablespace, encoding, lc_collate, lc_ctype, template, .. } = self;
        let options = [
            clause("OWNER", owner.as_deref(), identifier),
            clause("TABLESPACE", tablespace.as_deref(), identifier),
            clause("TEMPLATE", template.as_deref(), identifier),
            clause("ENCODING", encoding.as_deref(), literal),
            clause("LC_COLLATE", lc_collate.as_deref(), literal),
            clause("LC_CTYPE", lc_ctype.as_deref(), literal),
        ];
        let text = |given: Option<&str>| given.unwrap_or_default().to_owned();
        let planned = Database {
            owner: text(owner.as_deref()),
            tablespace: text(tablespace.as_deref()),
            encoding: text(encoding.as_deref()),
            lc_collate: text(lc_collate.as_deref()),
            lc_ctype: text(lc_ctype.as_deref()),
        };
        let create = format!("CREATE DATABASE {}{};", identifier(name), options.concat());
        let action = session.assign(session.subject("database", name), Some(planned), &create);
        change(format!("create the database {name}"), name, "Present", action)
    }

    /// The first setting of `database` that differs from ours and cannot be changed.
    fn conflict(&self, database: &Database) -> Option<String> {
        let fixed = [
            ("encoding", &self.encoding, &database.encoding),
            ("lc_collate", &self.lc_collate, &database.lc_collate),
            ("lc_ctype", &self.lc_ctype, &database.lc_ctype),
        ];
        fixed.into_iter().find_map(|(argument, wanted, own)| {
            let wanted = wanted.as_ref().filter(|it| !own.is_empty() && !is_same(it, own))?;
            Some(format!("has the {argument} {own}, not {wanted}"))
        })
    }
}

impl State for Present {
    const NAME: &'static str = "postgres_database.present";
    type Supplied = Server;
    type Observed = (Session, Option<Database>);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        let session = Session::open(server, host)?;
        if let Some(owner) = &self.owner {
            Role::expect(owner, &session, host)?;
        }
        let database = Database::find(&self.name, &session, host)?;
        if let Some(template) = self.template.as_ref().filter(|_| database.is_none()) {
            Database::find(template, &session, host)?
                .ok_or_else(|| Failure::missing(format!("there is no database `{template}`")))?;
        }
        Ok((session, database))
    }

    fn diff(&self, (session, database): Self::Observed) -> Result<Diff> {
        let (name, quoted) = (&self.name, identifier(&self.name));
        let Some(mut database) = database else { return Ok(self.create(&session)) };
        if let Some(conflict) = self.conflict(&database) {
            let message = format!("the database {name} {conflict}, which cannot be changed");
            return Err(Failure::new(message));
        }
        let subject = session.subject("database", name);
        let (mut steps, mut actions) = (Vec::new(), Vec::new());
        if let Some(space) = self.tablespace.as_ref().filter(|it| it.0 != database.tablespace) {
            database.tablespace.clone_from(&space.0);
            let alter = format!("ALTER DATABASE {quoted} SET TABLESPACE {};", identifier(space));
            actions.push(session.assign(subject.clone(), Some(database.clone()), &alter));
            steps.push(format!("move the database {name} to {space}"));
        }
        if let Some(owner) = self.owner.as_ref().filter(|it| it.0 != database.owner) {
            database.owner.clone_from(&owner.0);
            let mut statements =
                vec![format!("ALTER DATABASE {quoted} OWNER TO {}", identifier(owner))];
            let mut session = session;
            if self.owner_recurse {
                session = session.in_database(name);
                statements.push("SET LOCAL search_path = pg_catalog".into());
                statements.push(HAND_OVER.replace(":'owner'", &literal(owner)) + "SELECT");
            }
            actions.push(session.assign(subject, Some(database), &transaction(&statements)));
            steps.push(format!("give the database {name} to {owner}"));
        }
        if actions.is_empty() {
            return Ok(Diff::unchanged(format!("the database {name} is as it should be")));
        }
        let changes = saltmarsh_model::Map::new().with(&name.0, "Parameters changed");
        Ok(Diff::change(steps.join("; "), changes, actions))
    }
}

arguments! {
    /// Removes a PostgreSQL database with all its data, and ends the sessions that use it.
    ///
    /// ```yaml
    /// former-shop:
    ///   postgres_database.absent
    /// ```
    pub struct Absent {
        /// The database.
        name: Name,
        connection: Connection,
    }
}

impl State for Absent {
    const NAME: &'static str = "postgres_database.absent";
    type Supplied = Server;
    type Observed = (Session, Option<Database>);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        let session = Session::open(server, host)?;
        let database = Database::find(&self.name, &session, host)?;
        Ok((session, database))
    }

    fn diff(&self, (session, database): Self::Observed) -> Result<Diff> {
        let name = &self.name;
        if database.is_none() {
            return Ok(Diff::unchanged(format!("there is no database {name}")));
        }
        if session.database == name.0 {
            return Err(Failure::new(format!("to remove {name}, name another `maintenance_db`")));
        }
        // Servers before 13 have no FORCE.
        let drop = format!(
            "SELECT current_setting('server_version_num')::int < 130000 AS old \\gset\n\
             \\if :old\n\
             SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = {0};\n\
             DROP DATABASE {1};\n\\else\nDROP DATABASE {1} WITH (FORCE);\n\\endif",
            literal(name),
            identifier(name)
        );
        let action = session.assign(session.subject("database", name), None::<Database>, &drop);
        Ok(removal(format!("remove the database {name}"), name, action))
    }
}
