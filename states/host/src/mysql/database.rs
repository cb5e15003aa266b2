//! `mysql_database.*`

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Map, arguments};

use super::session::{Connection, Server, identifier, literal};
use crate::arguments::{Line, Word};
use crate::changes::old_and_new;
use crate::{Controller, Diff, State};

const KIND: &str = "database";

/// Its character set and its collation.
type Database = [String; 2];

fn find(name: &str, server: &Server, host: &Observer<'_>) -> Result<(Server, Option<Database>)> {
    let found = host.setting(&server.subject(KIND, name), || {
        let name = literal(name);
        let query = format!(
            "SELECT default_character_set_name, default_collation_name FROM information_schema.schemata \
             WHERE schema_name = {name} AND (@@lower_case_table_names > 0 OR HEX(schema_name) = HEX({name}))"
        );
        let row = server.ask(&query, host)?;
        Ok(row.trim_end().split_once('\t').map(|(set, collation)| [set.to_owned(), collation.to_owned()]))
    })?;
    Ok((server.clone(), found))
}

/// Servers report `utf8` as `utf8mb3`.
fn canonical(name: &str) -> String {
    name.to_lowercase().replace("utf8mb3", "utf8")
}

arguments! {
    /// Creates a database in MySQL or MariaDB.
    ///
    /// ```yaml
    /// shop:
    ///   mysql_database.present:
    ///     - character_set: utf8mb4
    /// ```
    pub struct Present {
        /// The database.
        name: Line,
        /// The character set of new tables.
        character_set: Option<Word>,
        /// Their collation.
        collate: Option<Word>,
        connection: Connection,
    }
}

impl State for Present {
    const NAME: &'static str = "mysql_database.present";
    type Supplied = Server;
    type Observed = (Server, Option<Database>);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        find(&self.name, server, host)
    }

    fn diff(&self, (server, found): Self::Observed) -> Result<Diff> {
        let name = &*self.name;
        let (mut changes, mut clauses, mut database) =
            (Map::new(), String::new(), found.clone().unwrap_or_default());
        let wanted = [
            ("character_set", "CHARACTER SET", &self.character_set),
            ("collate", "COLLATE", &self.collate),
        ];
        for ((argument, clause, wanted), own) in wanted.into_iter().zip(&mut database) {
            let Some(Word(wanted)) = wanted else { continue };
            clauses += &format!(" {clause} {}", literal(wanted));
            if canonical(own) != canonical(wanted) {
                changes.set(argument, old_and_new(std::mem::replace(own, wanted.clone()), wanted));
            }
        }
        let verb = match found {
            None => "create",
            Some(_) if changes.is_empty() => {
                return Ok(Diff::unchanged(format!("the database {name} exists")));
            }
            Some(_) => "alter",
        };
        changes.extend(found.is_none().then(|| (name.into(), "created".into())));
        let script = format!("{verb} DATABASE {}{clauses}", identifier(name));
        let action = server.change(server.subject(KIND, name), Some(database), &script);
        Ok(Diff::change(format!("{verb} the database {name}"), changes, vec![action]))
    }
}

arguments! {
    /// Drops a database with all its data.
    ///
    /// ```yaml
    /// test:
    ///   mysql_database.absent
    /// ```
    pub struct Absent {
        /// The database.
        name: Line,
        connection: Connection,
    }
}

impl State for Absent {
    const NAME: &'static str = "mysql_database.absent";
    type Supplied = Server;
    type Observed = (Server, Option<Database>);

    fn supply(&self, controller: &dyn Controller) -> Result<Server> {
        self.connection.supply(controller)
    }

    fn observe(&self, server: &Server, host: &Observer<'_>) -> Result<Self::Observed> {
        find(&self.name, server, host)
    }

    fn diff(&self, (server, found): Self::Observed) -> Result<Diff> {
        let name = &*self.name;
        if found.is_none() {
            return Ok(Diff::unchanged(format!("there is no database {name}")));
        }
        let script = format!("DROP DATABASE {}", identifier(name));
        let action =
            server.change(server.subject(KIND, name), None::<Database>, &script).removing();
        Ok(Diff::change(
            format!("drop the database {name}"),
            Map::new().with(name, "dropped"),
            vec![action],
        )
        .destructive())
    }
}
