//! `cron.*`

pub mod absent;
pub mod env_absent;
pub mod env_present;
pub mod present;

mod job;
mod schedule;
mod table;

use saltmarsh_host_modules::history::Changed;
use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::FromArgument;
use saltmarsh_model::{Map, Value, arguments};

use crate::Diff;
use crate::arguments::{AccountName, Line};
use crate::changes::unified_diff;
use crate::lossless;
use table::Table;

arguments! {
    pub struct Owner {
        /// The user whose crontab it is.
        user: AccountName = AccountName("root".into()),
    }
}

/// What tells a job from the others. With false, that is its command.
#[derive(Clone, Debug)]
pub struct Identifier(Option<Line>);

impl FromArgument for Identifier {
    fn kind() -> String {
        "text".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        value.is_truthy().then(|| Line::from_argument(value)).transpose().map(Self)
    }

    fn when_absent() -> Option<Self> {
        Some(Self(None))
    }
}

impl Identifier {
    fn or<'a>(&'a self, command: &'a str) -> &'a str {
        self.0.as_deref().unwrap_or(command)
    }
}

/// A user's crontab, and the way to replace it.
pub struct Crontab {
    user: String,
    subject: String,
    program: Command,
    table: Table,
}

impl Owner {
    fn observe(&self, host: &Observer<'_>) -> Result<Crontab> {
        let user = host.known_user(&self.user.0)?;
        // Some crons refuse -u to all but root, even for one's own name.
        let other = (!user.is_current()).then_some(["-u", &user.name]);
        let program = Command::new("crontab").args(other.into_iter().flatten());
        let subject = format!("crontab {}", user.name);
        let table = host.setting(&subject, || {
            let listing = host.probe(&program.clone().arg("-l"))?;
            // A user that crontab does not know is one that a dry run has yet to create.
            let signs = ["no crontab for", "No such file", "' unknown"];
            if signs.iter().any(|sign| listing.stderr_text().contains(sign)) {
                return Ok(Table::default());
            }
            Ok(Table::parse(&lossless::decode(&listing.checked(&program)?.stdout)))
        })?;
        Ok(Crontab { user: user.name, subject, program, table })
    }

    /// A user that does not exist has no crontab.
    fn observe_if_any(&self, host: &Observer<'_>) -> Result<Option<Crontab>> {
        host.attempt.note_absence();
        host.user(&self.user.0)?.map(|_| self.observe(host)).transpose()
    }
}

/// The identifier and the line of each of a user's jobs.
pub fn jobs(user: &str, host: &Observer<'_>) -> Result<Vec<(String, String)>> {
    let crontab = Owner { user: AccountName(user.into()) }.observe_if_any(host)?;
    let jobs = crontab.iter().flat_map(|it| it.table.jobs());
    Ok(jobs.map(|it| (it.identifier.as_ref().unwrap_or(&it.command).clone(), it.line())).collect())
}

impl Crontab {
    fn edit(self, edit: impl FnOnce(&mut Table)) -> Diff {
        let Self { user, subject, program, table: old } = self;
        let mut new = old.clone();
        edit(&mut new);
        if new == old {
            return Diff::unchanged(format!("{subject} is as it should be"));
        }
        let (before, after) = (lossless::encode(&old.write()), lossless::encode(&new.write()));
        let changes = Map::new().with("diff", unified_diff(&before, &after));
        let comment = format!("edit {subject}");
        let install = Action::assign(subject, new, program.arg("-").stdin(after))
            .changing(Changed::Crontab { user });
        Diff::change(comment, changes, vec![install])
    }

    fn remove(crontab: Option<Self>, edit: impl FnOnce(&mut Table)) -> Diff {
        let diff =
            crontab.map_or_else(|| Diff::unchanged("there is no such user"), |it| it.edit(edit));
        Diff { destructive: !diff.is_empty(), ..diff }
    }
}
