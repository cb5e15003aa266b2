//! /etc/passwd, /etc/group and /etc/shadow.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use saltmarsh_model::FailureKind;
use serde::Serialize;

use super::number;
use crate::files::cannot;
use crate::{Result, name_service};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    /// Full name, room, work phone, home phone and a remark, with commas between.
    pub gecos: String,
    pub home: PathBuf,
    pub shell: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    pub members: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shadow {
    pub hash: String,
    pub aging: Aging,
}

/// In days; dates count from 1970. A field that is empty in /etc/shadow is `None` when read, and
/// is emptied by setting it to -1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Aging {
    pub last_change: Option<i64>,
    pub min_days: Option<i64>,
    pub max_days: Option<i64>,
    pub warn_days: Option<i64>,
    pub inactive_days: Option<i64>,
    pub expires: Option<i64>,
}

impl Aging {
    /// In the order of /etc/shadow.
    pub fn fields(&self) -> [Option<i64>; 6] {
        let Self { last_change, min_days, max_days, warn_days, inactive_days, expires } = *self;
        [last_change, min_days, max_days, warn_days, inactive_days, expires]
    }

    pub fn from_fields(fields: [Option<i64>; 6]) -> Self {
        let [last_change, min_days, max_days, warn_days, inactive_days, expires] = fields;
        Self { last_change, min_days, max_days, warn_days, inactive_days, expires }
    }
}

#[derive(Clone)]
pub(super) struct Database {
    pub users: Vec<User>,
    pub groups: Vec<Group>,
    /// Only root can read them, which matters only to those who ask.
    pub shadows: Result<HashMap<String, Shadow>>,
}

impl Database {
    pub fn read() -> Result<Self> {
        Ok(Self {
            users: read_table("/etc/passwd", User::parse)?,
            groups: read_table("/etc/group", Group::parse)?,
            shadows: read_table("/etc/shadow", Shadow::parse).map(HashMap::from_iter),
        })
    }

    pub fn user(&self, key: &str) -> Option<&User> {
        let by_number = || number(key).and_then(|uid| self.users.iter().find(|it| it.uid == uid));
        self.users.iter().find(|user| user.name == key).or_else(by_number)
    }

    pub fn group(&self, key: &str) -> Option<&Group> {
        let by_number = || number(key).and_then(|gid| self.groups.iter().find(|it| it.gid == gid));
        self.groups.iter().find(|group| group.name == key).or_else(by_number)
    }
}

pub(super) fn read_table<T>(path: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    match std::fs::read(path).map_err(cannot("read", Path::new(path))) {
        Err(failure) if failure.kind == FailureKind::Missing => Ok(Vec::new()),
        bytes => Ok(String::from_utf8_lossy(&bytes?)
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(parse)
            .collect()),
    }
}

/// Whether the C library knows no more of `table` than we have read: it looks nowhere else, and the
/// file has no sloppy line that it might still accept.
pub(super) fn is_whole<T>(table: &str, parse: fn(&str) -> Option<T>) -> Result<bool> {
    let is_sloppy = |line: &str| {
        !line.is_empty() && (line.starts_with(char::is_whitespace) || parse(line).is_none())
    };
    Ok(name_service::sources(table) == ["files"]
        && read_table(&format!("/etc/{table}"), |line| is_sloppy(line).then_some(()))?.is_empty())
}

impl User {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let [name, _, uid, gid, gecos, home, shell] = fields(line)?;
        let (uid, gid) = (number(uid)?, number(gid)?);
        let (name, gecos) = (name.into(), gecos.into());
        Some(Self { name, uid, gid, gecos, home: home.into(), shell: shell.into() })
    }
}

impl Group {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let [name, _, gid, members] = fields(line)?;
        let members = members.split(',').filter(|name| !name.is_empty()).map(Into::into).collect();
        Some(Self { name: name.into(), gid: number(gid)?, members })
    }
}

impl Shadow {
    fn parse(line: &str) -> Option<(String, Self)> {
        let [name, hash, days @ .., _] = fields::<9>(line)?;
        let aging = Aging::from_fields(days.map(|field| field.parse().ok()));
        Some((name.into(), Self { hash: hash.into(), aging }))
    }
}

fn fields<const COUNT: usize>(line: &str) -> Option<[&str; COUNT]> {
    line.splitn(COUNT, ':').collect::<Vec<_>>().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_entries_and_skips_what_is_not_one() {
        let user = User::parse("ann:x:1000:100:Ann,,,:/home/ann:/bin/sh").unwrap();
        assert_eq!((user.uid, user.gid, user.shell.as_str()), (1000, 100, "/bin/sh"));
        assert_eq!(Group::parse("ops:x:7:").unwrap().members, [""; 0]);
        let (_, shadow) = Shadow::parse("ann:!:19000:0:99999:7:::").unwrap();
        assert_eq!(shadow.aging.fields(), [Some(19000), Some(0), Some(99999), Some(7), None, None]);
        for line in ["", "+::::::", "short:x:1", "bad:x:one:1:::"] {
            assert_eq!(User::parse(line), None);
        }
    }
}
