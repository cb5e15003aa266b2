//! Privileges on objects, and memberships in roles.

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, arguments};
use serde::Deserialize;

use super::role::Role;
use super::schema::Schema;
use super::session::{Connection, Server, Session, transaction};
use super::sql::{Name, identifier, literal};
use super::{change, removal};
use crate::Diff;
use crate::arguments::{Line, Validation, choice, ensure};

choice! {
    Kind {
        Table = "table",
        Sequence = "sequence",
        Function = "function",
        Schema = "schema",
        Database = "database",
        Tablespace = "tablespace",
        Language = "language",
        Group = "group",
    }
}

impl Kind {
    /// Its keyword, and the privileges that it has.
    fn terms(self) -> (&'static str, &'static str) {
        match self {
            Self::Table => {
                ("TABLE", "SELECT INSERT UPDATE DELETE TRUNCATE REFERENCES TRIGGER MAINTAIN")
            }
            Self::Sequence => ("SEQUENCE", "SELECT UPDATE USAGE"),
            Self::Function => ("FUNCTION", "EXECUTE"),
            Self::Schema => ("SCHEMA", "USAGE CREATE"),
            Self::Database => ("DATABASE", "CREATE TEMPORARY CONNECT"),
            Self::Tablespace => ("TABLESPACE", "CREATE"),
            Self::Language => ("LANGUAGE", "USAGE"),
            Self::Group => ("GROUP", ""),
        }
    }

    fn is_in_schema(self) -> bool {
        matches!(self, Self::Table | Self::Sequence | Self::Function)
    }
}

arguments! {
    pub struct Grant {
        /// The role, or `public` for all.
        name: Name,
        /// What kind of object it is. With `group`, the state is about a membership.
        object_type: Kind,
        /// The object. `ALL` is every table, sequence or function that the schema has now. A
        /// function may have the types of its arguments, as in `add(integer, integer)`.
        object_name: Line,
        /// Such as `SELECT`, or `ALL`.
        privileges: Vec<String>,
        /// The schema of a table, a sequence or a function.
        prepend: Name = Name("public".into()),
        connection: Connection,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Held,
    /// The role may also grant it to others.
    Grantable,
    Revoked,
}

pub struct Observed {
    session: Session,
    /// For a membership, the member.
    member: Option<Role>,
    objects: Vec<Object>,
}

#[derive(Deserialize)]
struct Object {
    /// As a statement names it.
    name: String,
    is_met: bool,
}

impl Grant {
    fn privileges(&self) -> Vec<String> {
        let words = self.privileges.iter().flat_map(|it| it.split(','));
        let plain = |word: &str| match word.trim().to_uppercase().as_str() {
            "TEMP" => "TEMPORARY".into(),
            "ALL PRIVILEGES" => "ALL".into(),
            word => word.to_owned(),
        };
        let words = Vec::from_iter(words.map(plain));
        if words.iter().any(|it| it == "ALL") { vec!["ALL".into()] } else { words }
    }

    fn is_public(&self) -> bool {
        self.name.eq_ignore_ascii_case("public")
    }

    fn is_about_all(&self) -> bool {
        self.object_type.is_in_schema() && self.object_name.eq_ignore_ascii_case("all")
    }

    pub fn validate(&self) -> Validation {
        let (privileges, (kind, known)) = (self.privileges(), self.object_type.terms());
        if self.object_type == Kind::Group {
            return ensure(privileges.is_empty(), "privileges", "a group has no `privileges`");
        }
        ensure(!privileges.is_empty(), "privileges", "argument `privileges` is required")?;
        let is_known = |word: &&String| known.split(' ').chain(["ALL"]).any(|it| it == *word);
        let Some(unknown) = privileges.iter().find(|word| !is_known(word)) else { return Ok(()) };
        let (kind, known) = (kind.to_lowercase(), known.replace(' ', ", "));
        let message = format!("a {kind} has no privilege `{unknown}`; it has {known}");
        Err(ArgumentError::new("privileges", message))
    }

    /// A query for the objects: each one's `name`, `owner`, `acl`, and `kind` for `acldefault`.
    fn objects(&self) -> String {
        let name = literal(&self.object_name);
        let (prefix, catalog, kind) = match self.object_type {
            Kind::Table => ("rel", "pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND", 'r'),
            Kind::Sequence => ("rel", "pg_class WHERE relkind = 'S' AND", 's'),
            Kind::Function => ("pro", "pg_proc WHERE prokind <> 'p' AND", 'f'),
            Kind::Schema => ("nsp", "pg_namespace WHERE", 'n'),
            Kind::Database | Kind::Group => ("dat", "pg_database WHERE", 'd'),
            Kind::Tablespace => ("spc", "pg_tablespace WHERE", 't'),
            Kind::Language => ("lan", "pg_language WHERE", 'l'),
        };
        let shown = match prefix {
            "rel" => "oid::regclass::text".into(),
            "pro" => "oid::regprocedure::text".into(),
            _ => format!("quote_ident({prefix}name)"),
        };
        let owner = if prefix == "dat" { "dba" } else { "owner" };
        let mut filter = match prefix {
            _ if self.is_about_all() => "true".into(),
            "pro" if self.object_name.contains('(') => format!(
                "replace(proname || '(' || oidvectortypes(proargtypes) || ')', ' ', '') \
                 = replace({name}, ' ', '')"
            ),
            _ => format!("{prefix}name = {name}"),
        };
        if self.object_type.is_in_schema() {
            let schema = literal(&self.prepend);
            filter += &format!(
                " AND {prefix}namespace = (SELECT oid FROM pg_namespace WHERE nspname = {schema})"
            );
        }
        format!(
            "SELECT {shown} AS name, {prefix}{owner} AS owner, {prefix}acl AS acl,
               '{kind}'::\"char\" AS kind FROM {catalog} {filter}"
        )
    }

    /// A query for whether each object is as `goal` has it.
    fn survey(&self, goal: Goal) -> String {
        let grantee = match self.is_public() {
            true => "0".into(),
            false => format!("(SELECT oid FROM pg_roles WHERE rolname = {})", literal(&self.name)),
        };
        // What ALL means depends on the server's version. An owner starts with all of it.
        let wanted = match self.privileges().join(",") {
            all if all == "ALL" => {
                "ARRAY(SELECT privilege_type FROM aclexplode(acldefault(kind, owner)))".into()
            }
            some => format!("'{{{some}}}'::text[]"),
        };
        let held = format!(
            "ARRAY(SELECT privilege_type FROM aclexplode(coalesce(acl, acldefault(kind, owner)))
               WHERE grantee = {grantee}{})",
            if goal == Goal::Grantable { " AND (is_grantable OR grantee = owner)" } else { "" }
        );
        let is_met = match goal {
            Goal::Revoked => format!("NOT {held} && {wanted}"),
            Goal::Held | Goal::Grantable => format!("{held} @> {wanted}"),
        };
        format!("SELECT name, {is_met} AS is_met FROM ({}) o ORDER BY name", self.objects())
    }

    fn subject(&self, revokes: bool, session: &Session) -> String {
        let kind = self.object_type.terms().0.to_lowercase();
        let what = if revokes { "revocations from" } else { "grants to" };
        session.inner_subject(&format!("{kind} {what}"), &self.name)
    }

    pub fn observe(&self, goal: Goal, server: &Server, host: &Observer<'_>) -> Result<Observed> {
        let (session, revokes) = (Session::open(server, host)?, goal == Goal::Revoked);
        let mut member = None;
        if !self.is_public() {
            member = match revokes {
                true => Role::find(&self.name, &session, host)?,
                false => Some(Role::expect(&self.name, &session, host)?),
            };
        }
        if self.object_type == Kind::Group {
            if !revokes {
                member.as_ref().ok_or_else(|| Failure::new("`public` cannot join a group"))?;
                Role::expect(&self.object_name, &session, host)?;
            }
            return Ok(Observed { session, member, objects: Vec::new() });
        }

        let schema: &str =
            if self.object_type == Kind::Schema { &self.object_name } else { &self.prepend };
        let causes = [
            self.subject(!revokes, &session),
            match self.object_type {
                Kind::Database => session.subject("database", &self.object_name),
                _ => session.inner_subject("schema", schema),
            },
        ];
        host.depends_on_planned(|subject| causes.iter().any(|cause| cause == subject));
        let mut objects: Vec<Object> = session.rows(&self.survey(goal), host)?;
        if self.is_about_all() || objects.is_empty() {
            // An earlier command or extension may bring more.
            host.attempt.note_absence();
            host.depends_on_planned(|subject| {
                subject.starts_with("postgres extension ")
                    && subject.ends_with(&format!(" in {}", session.database))
            });
        }
        if objects.is_empty() && !revokes {
            if !self.is_about_all() {
                return Err(Failure::missing(format!("there is no {}", self.target())));
            }
            Schema::find(schema, &session, host)?
                .ok_or_else(|| Failure::missing(format!("there is no schema `{schema}`")))?;
        }
        objects.retain(|object| !object.is_met);
        Ok(Observed { session, member: None, objects })
    }

    /// For people.
    fn target(&self) -> String {
        let Self { object_name, object_type, prepend, .. } = self;
        let kind = object_type.terms().0.to_lowercase();
        match object_type.is_in_schema() {
            true if self.is_about_all() => format!("all {kind}s in {prepend}"),
            true => format!("{kind} {prepend}.{object_name}"),
            false => format!("{kind} {object_name}"),
        }
    }

    pub fn diff(&self, goal: Goal, Observed { session, member, objects }: Observed) -> Diff {
        if self.object_type == Kind::Group {
            return self.membership(goal, member.unwrap_or_default(), &session);
        }
        let (name, privileges, target) = (&self.name, self.privileges().join(", "), self.target());
        if objects.is_empty() {
            let has = if goal == Goal::Revoked { "has none of" } else { "has" };
            return Diff::unchanged(format!("{name} {has} {privileges} on {target}"));
        }
        let kind = self.object_type.terms().0;
        let on = match self.is_about_all() {
            true => format!("ALL {kind}S IN SCHEMA {}", identifier(&self.prepend)),
            false => {
                format!(
                    "{kind} {}",
                    Vec::from_iter(objects.into_iter().map(|it| it.name)).join(", ")
                )
            }
        };
        let role = if self.is_public() { "PUBLIC".into() } else { identifier(name) };
        let statement = match goal {
            Goal::Held => format!("GRANT {privileges} ON {on} TO {role}"),
            Goal::Grantable => format!("GRANT {privileges} ON {on} TO {role} WITH GRANT OPTION"),
            Goal::Revoked => format!("REVOKE {privileges} ON {on} FROM {role}"),
        };
        // The server only warns if it does nothing, as when another role made the grant.
        let check = format!(
            "BEGIN IF EXISTS (SELECT FROM ({}) s WHERE NOT is_met) THEN RAISE EXCEPTION \
             'the privileges stay as they were: only the role that grants one can change it'; \
             END IF; END",
            self.survey(goal)
        );
        let path = "SET LOCAL search_path = pg_catalog".into();
        let script = transaction(&[path, statement, format!("DO {}", literal(&check))]);
        let action = session.assign(self.subject(goal == Goal::Revoked, &session), (), &script);
        match goal {
            Goal::Revoked => {
                removal(format!("revoke {privileges} on {target} from {name}"), name, action)
            }
            _ => {
                change(format!("grant {privileges} on {target} to {name}"), name, "Present", action)
            }
        }
    }

    fn membership(&self, goal: Goal, mut member: Role, session: &Session) -> Diff {
        let Self { name, object_name: Line(group), .. } = self;
        let subject = session.subject("role", name);
        match (goal, member.groups.remove(group)) {
            (Goal::Revoked, None) => Diff::unchanged(format!("{name} is not in {group}")),
            (Goal::Held, Some(_)) | (Goal::Grantable, Some(true)) => {
                Diff::unchanged(format!("{name} is in {group}"))
            }
            (Goal::Revoked, Some(_)) => {
                // Since PostgreSQL 16 each grantor's grant must be revoked by itself.
                let revoke = format!(
                    "SELECT format('REVOKE %I FROM %I%s', g.rolname, r.rolname,
                       CASE WHEN current_setting('server_version_num')::int >= 160000
                         THEN format(' GRANTED BY %I', pg_get_userbyid(grantor)) END)
                     FROM pg_auth_members JOIN pg_roles g ON g.oid = roleid
                       JOIN pg_roles r ON r.oid = member
                     WHERE g.rolname = {} AND r.rolname = {} \\gexec",
                    literal(group),
                    literal(name)
                );
                let script = format!("SET search_path = pg_catalog;\n{revoke}");
                let action = session.assign(subject, Some(member), &script);
                removal(format!("take {name} out of {group}"), name, action)
            }
            (Goal::Held | Goal::Grantable, _) => {
                member.groups.insert(group.clone(), goal == Goal::Grantable);
                let option = if goal == Goal::Grantable { " WITH ADMIN OPTION" } else { "" };
                let grant = format!("GRANT {} TO {}{option};", identifier(group), identifier(name));
                let action = session.assign(subject, Some(member), &grant);
                change(format!("add {name} to {group}"), name, "Present", action)
            }
        }
    }
}
