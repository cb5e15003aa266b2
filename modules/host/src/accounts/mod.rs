//! Users and groups.
//!
//! The files in /etc are read directly, and `getent` is asked about whoever may be elsewhere: a
//! static program cannot use the C library's name service.

mod action;
mod database;
mod forecast;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use saltmarsh_model::{Failure, FailureKind};

pub use action::{AccountAction, NewUser, UserSettings};
use database::Database;
pub use database::{Aging, Group, Shadow, User};

use crate::cache::{Cache, lock};
use crate::files::Owner;
use crate::process::{Command, Identity, LOGIN_SHELL, forget_environments};
use crate::{Observer, Result, name_service};

#[derive(Default)]
pub(crate) struct Accounts {
    on_disk: Cache<Database>,
    /// The whole database as a dry run would leave it, once that has planned a change.
    planned: Mutex<Option<Arc<Database>>>,
}

impl Accounts {
    pub fn forget(&self) {
        self.on_disk.clear();
        forget_environments();
    }

    fn on_disk(&self) -> Result<Arc<Database>> {
        self.on_disk.get(Database::read)
    }

    fn current(&self) -> Result<Arc<Database>> {
        let planned = lock(&self.planned).clone();
        planned.map_or_else(|| self.on_disk(), Ok)
    }
}

impl User {
    /// Whether the run acts as this user.
    pub fn is_current(&self) -> bool {
        self.uid == rustix::process::geteuid().as_raw()
    }
}

impl Observer<'_> {
    /// By name, or else by number.
    pub fn user(&self, name: &str) -> Result<Option<User>> {
        self.look_up("passwd", name, |database| database.user(name).cloned(), User::parse)
    }

    /// By name, or else by number.
    pub fn group(&self, name: &str) -> Result<Option<Group>> {
        self.look_up("group", name, |database| database.group(name).cloned(), Group::parse)
    }

    pub fn known_user(&self, name: &str) -> Result<User> {
        self.user(name)?.ok_or_else(|| Failure::missing(format!("there is no user `{name}`")))
    }

    pub fn known_group(&self, name: &str) -> Result<Group> {
        self.group(name)?.ok_or_else(|| Failure::missing(format!("there is no group `{name}`")))
    }

    /// A number needs no account.
    pub fn owning_user(&self, name: &str) -> Result<Owner> {
        let id = number(name).map_or_else(|| self.known_user(name).map(|user| user.uid), Ok)?;
        Ok(Owner { name: name.to_owned(), id })
    }

    /// A number needs no account.
    pub fn owning_group(&self, name: &str) -> Result<Owner> {
        let id = number(name).map_or_else(|| self.known_group(name).map(|group| group.gid), Ok)?;
        Ok(Owner { name: name.to_owned(), id })
    }

    pub(crate) fn local_user_names(&self) -> Result<Vec<String>> {
        Ok(self.host.accounts.current()?.users.iter().map(|user| user.name.clone()).collect())
    }

    pub(crate) fn local_accounts(&self) -> Result<(Vec<User>, Vec<Group>)> {
        let database = self.host.accounts.current()?;
        Ok((database.users.clone(), database.groups.clone()))
    }

    /// The local groups that list `user` as a member.
    pub fn memberships(&self, user: &str) -> Result<Vec<Group>> {
        let database = self.host.accounts.current()?;
        let lists_user = |group: &&Group| group.members.iter().any(|member| member == user);
        Ok(database.groups.iter().filter(lists_user).cloned().collect())
    }

    /// Whether `group` is in /etc/group, so that the shadow tools can change it.
    pub fn is_local_group(&self, group: &str) -> Result<bool> {
        Ok(self.host.accounts.current()?.group(group).is_some())
    }

    /// The ids of the groups that a directory, such as LDAP, puts `user` in. The user may be a
    /// local one, and need not exist yet.
    pub fn directory_memberships(&self, user: &str) -> Result<Vec<u32>> {
        if ["group", "initgroups"]
            .into_iter()
            .flat_map(name_service::sources)
            .all(|it| it == "files")
        {
            return Ok(Vec::new());
        }
        let listed = match self.probe(&Command::new("getent").args(["--", "initgroups", user])) {
            Ok(output) if output.success() => output.stdout_text().replacen(user, "", 1),
            // Only glibc's getent can tell.
            _ => self.probe(&Command::new("id").args(["-G", "--", user]))?.stdout_text(),
        };
        let on_disk = self.host.accounts.on_disk()?;
        let local = on_disk.groups.iter().filter(|it| it.members.iter().any(|name| name == user));
        let local = Vec::from_iter(local.map(|group| group.gid));
        Ok(listed.split_whitespace().filter_map(number).filter(|it| !local.contains(it)).collect())
    }

    /// A local user's password and its ageing.
    pub fn shadow(&self, user: &str) -> Result<Shadow> {
        let database = self.host.accounts.current()?;
        let shadows = database.shadows.as_ref().map_err(Failure::clone)?;
        Ok(shadows.get(user).cloned().unwrap_or_default())
    }

    /// The home of the user that the run acts as.
    pub fn own_home(&self) -> Result<PathBuf> {
        match std::env::var_os("HOME").filter(|home| !home.is_empty()) {
            Some(home) => Ok(home.into()),
            None => Ok(self.known_user(&rustix::process::geteuid().as_raw().to_string())?.home),
        }
    }

    /// Has `command` run as `user`, with the user's groups and login environment. What the
    /// command's own `env` sets stays.
    pub fn as_user(&self, mut command: Command, user: &str) -> Result<Command> {
        let user = self.known_user(user)?;
        let mut groups = vec![user.gid];
        groups.extend(self.memberships(&user.name)?.iter().map(|group| group.gid));
        groups.extend(self.directory_memberships(&user.name)?);
        groups.sort_unstable();
        groups.dedup();
        let home = user.home.to_string_lossy().into_owned();
        let login = [
            ("HOME", &home),
            ("USER", &user.name),
            ("LOGNAME", &user.name),
            ("SHELL", &user.shell),
        ];
        command.env.splice(0..0, login.map(|(name, value)| (name.to_owned(), value.clone())));
        command.env.push((LOGIN_SHELL.into(), user.shell));
        command.identity = Some(Identity { uid: user.uid, gid: user.gid, groups });
        Ok(command)
    }

    fn look_up<T>(
        &self,
        table: &str,
        key: &str,
        find: impl Fn(&Database) -> Option<T>,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let accounts = &self.host.accounts;
        let local = find(&*accounts.current()?);
        let local = self.attempt.noting(local);
        // One that is on the disk but not current is planned to be removed.
        if local.is_some() || find(&*accounts.on_disk()?).is_some() {
            return Ok(local);
        }
        if database::is_whole(table, parse)? {
            return Ok(None);
        }
        match self.probe(&Command::new("getent").args(["--", table, key])) {
            Err(failure) if failure.kind == FailureKind::Missing => Ok(None),
            output => Ok(output?.stdout_text().lines().next().and_then(parse)),
        }
    }
}

/// The largest number means "no change" to the kernel, so it is nobody's id.
fn number(name: &str) -> Option<u32> {
    name.parse().ok().filter(|id| *id != u32::MAX)
}
