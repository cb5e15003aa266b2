//! The entries of a crontab. A subject's name is the user and the entry's key.

use std::collections::{BTreeMap, BTreeSet};

use saltmarsh_model::{FailureKind, lossless};
use serde_json::Value;

use super::kinds::{Back, Changed, Impact, Kind, Way, damaged, same};
use super::lists::{self, Entry};
use super::log::Snapshot;
use crate::process::Command;
use crate::{Action, Observer, Result};

const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const MARK: &str = "line # Lines below here are managed by Salt, do not edit";

pub struct Entries;

pub fn impact(user: &str, install: &Command, host: &Observer<'_>) -> Result<Impact> {
    let old = lists::values(&table(user, host)?);
    let new = lists::values(&parse(&lossless::decode(&install.stdin)));
    let changed = |key: &String| {
        let [was, goal] = [&old, &new].map(|it| it.get(key).cloned().unwrap_or_default());
        let subject = Entries.subject(&format!("{user} {key}"));
        (!same(&was, &goal)).then_some((subject, Some(Snapshot::Value(goal))))
    };
    let keys = BTreeSet::from_iter(old.keys().chain(new.keys()));
    Ok(Impact { subjects: keys.into_iter().filter_map(changed).collect(), ..Impact::default() })
}

/// A job is known by its identifier, whose line belongs to it, or else by its command.
fn parse(text: &str) -> Vec<Entry> {
    let (mut lines, mut entries) = (text.split_terminator('\n').peekable(), Vec::new());
    while let Some(line) = lines.next() {
        let identifier = line.split_once(IDENTIFIER).filter(|_| line.starts_with('#'));
        let job =
            identifier.and_then(|it| Some((it.1, lines.next_if(|it| command(it).is_some())?)));
        let variable = line.split_once('=').filter(|_| !line.trim_start().starts_with('#'));
        let key = match (job, command(line), variable) {
            (Some((identifier, _)), ..) => format!("job {}", identifier.trim()),
            (_, Some(command), _) => format!("job {command}"),
            (.., Some((name, _))) => format!("variable {}", name.trim()),
            _ => format!("line {}", line.trim()),
        };
        let text = job.map_or(line.to_owned(), |(_, job)| format!("{line}\n{job}"));
        entries.push(Entry { key, text });
    }
    entries
}

fn command(line: &str) -> Option<&str> {
    let line = line.strip_prefix("#DISABLED#").unwrap_or(line).trim();
    let fields = match line.chars().next()? {
        '@' => 1,
        '*' | '0'..='9' => 5,
        _ => return None,
    };
    (0..fields).try_fold(line, |rest, _| Some(rest.split_once(char::is_whitespace)?.1.trim_start()))
}

/// Some crons refuse -u to all but root, even for one's own name.
fn crontab(user: &str, host: &Observer<'_>) -> Result<Command> {
    let is_own = host.user(user)?.is_some_and(|it| it.is_current());
    Ok(Command::new("crontab").args((!is_own).then_some(["-u", user]).into_iter().flatten()))
}

/// Without the user or without cron, there is none.
fn table(user: &str, host: &Observer<'_>) -> Result<Vec<Entry>> {
    host.setting(&format!("crontab {user}"), || {
        let list = crontab(user, host)?.arg("-l");
        let listing = match host.probe(&list) {
            Err(failure) if failure.kind == FailureKind::Missing => return Ok(Vec::new()),
            listing => listing?,
        };
        let signs = ["no crontab for", "No such file", "' unknown"];
        if signs.iter().any(|sign| listing.stderr_text().contains(sign)) {
            return Ok(Vec::new());
        }
        Ok(parse(&lossless::decode(&listing.checked(&list)?.stdout)))
    })
}

impl Kind for Entries {
    fn name(&self) -> &'static str {
        "cron entry"
    }

    /// A job's identifier is often its command.
    fn describe(&self, name: &str) -> String {
        let (user, key) = name.split_once(' ').unwrap_or_default();
        match key.split_once(' ') {
            Some(("variable", _)) => format!("{key} in crontab {user}"),
            Some(("job", _)) => format!("a job in crontab {user}"),
            _ => format!("a comment in crontab {user}"),
        }
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        let (user, key) = name.split_once(' ').ok_or_else(damaged)?;
        Ok(lists::values(&table(user, host)?).remove(key).unwrap_or_default())
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        for Back { name, was, now } in all {
            let (user, key) = name.split_once(' ').ok_or_else(damaged)?;
            users.entry(user).or_default().push((key, was));
            let verb = if was.is_null() { "remove" } else { "restore" };
            way.destructive |= was.is_null() && !now.is_null() && key != MARK;
            way.changes.extend((key != MARK).then(|| (self.describe(name), verb.into())));
        }
        for (user, mut wanted) in users {
            let old = table(user, host)?;
            let mut new = old.clone();
            let drops_mark = wanted.contains(&(MARK, &Value::Null));
            wanted.retain(|it| *it != (MARK, &Value::Null));
            lists::restore(&mut new, &wanted)?;
            // Jobs that came since are only managed while they are below it.
            new.pop_if(|last| drops_mark && last.key == MARK);
            if new == old {
                continue;
            }
            let subject = format!("crontab {user}");
            if wanted.is_empty() {
                way.changes.push((subject.clone(), "remove our heading".into()));
            }
            let text = String::from_iter(new.iter().map(|it| format!("{}\n", it.text)));
            let install = crontab(user, host)?.arg(if new.is_empty() { "-r" } else { "-" });
            let action = Action::assign(subject, new, install.stdin(lossless::encode(&text)));
            way.actions.push(action.changing(Changed::Crontab { user: user.into() }));
        }
        Ok(())
    }
}
