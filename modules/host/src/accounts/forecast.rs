//! What the shadow tools would do to the accounts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::database::{Database, read_table};
use super::{AccountAction, Accounts, Aging, Group, NewUser, Shadow, User, UserSettings};
use crate::Result;
use crate::cache::lock;
use crate::files::{Access, FileAction, Files, Kind, LastLink, Owner};
use crate::host::Foresight;

impl Accounts {
    pub fn forecast(&self, action: &AccountAction, files: &Files) -> Result<Foresight> {
        let mut database = Database::clone(&*self.current()?);
        let foresight = database.apply(action, files)?;
        *lock(&self.planned) = Some(Arc::new(database));
        Ok(foresight)
    }
}

impl Database {
    fn apply(&mut self, action: &AccountAction, files: &Files) -> Result<Foresight> {
        match action {
            AccountAction::AddUser { name, settings, new } => {
                return self.add_user(name, settings, new, files);
            }
            AccountAction::ChangeUser { name, settings } => {
                if let (true, Some(user), Some(home)) =
                    (settings.move_home, self.user(name), &settings.home)
                {
                    let from = files.resolve(&user.home, LastLink::Follow)?;
                    let path = files.resolve(home, LastLink::Follow)?;
                    if files.entry(&from)?.is_some() && files.entry(&path)?.is_none() {
                        files.forecast(&FileAction::Rename { from, path })?;
                    }
                }
                self.change_user(name, settings);
                // usermod also moves the home, or hands over the files in it.
                if settings.move_home || settings.uid.is_some() || settings.group.is_some() {
                    return Ok(Foresight::Partial);
                }
            }
            AccountAction::SetPassword { name, hash } => {
                self.change_shadow(name, |shadow| shadow.hash.clone_from(hash));
            }
            AccountAction::SetAging { name, aging } => self.change_shadow(name, |shadow| {
                let (old, new) = (shadow.aging.fields(), aging.fields());
                shadow.aging = Aging::from_fields(std::array::from_fn(|at| new[at].or(old[at])));
            }),
            AccountAction::RemoveUser { name, purge, .. } => {
                self.remove_user(name, *purge, files)?
            }
            AccountAction::AddGroup { name, gid, system, .. } => {
                self.add_group(name, *gid, *system);
            }
            AccountAction::SetGroupId { name, gid, .. } => {
                let old = self.group(name).map(|group| group.gid);
                let followers = self.users.iter_mut().filter(|user| Some(user.gid) == old);
                followers.for_each(|user| user.gid = *gid);
                self.groups_named(name).for_each(|group| group.gid = *gid);
            }
            AccountAction::SetMembers { name, members } => {
                self.groups_named(name).for_each(|group| group.members.clone_from(members));
            }
            AccountAction::RemoveGroup { name } => self.groups.retain(|group| group.name != *name),
        }
        Ok(Foresight::Complete)
    }

    fn add_user(
        &mut self,
        name: &str,
        settings: &UserSettings,
        new: &NewUser,
        files: &Files,
    ) -> Result<Foresight> {
        let defaults = Defaults::read()?;
        let taken = self.users.iter().map(|user| user.uid);
        let uid = settings.uid.unwrap_or_else(|| free_id(taken.collect(), new.system));
        let gid = match &settings.group {
            Some(group) => group.id,
            None if new.own_group.unwrap_or(defaults.get("USERGROUPS_ENAB", "no") == "yes") => {
                let same = self.group(&uid.to_string()).is_none().then_some(uid);
                self.add_group(name, same, new.system)
            }
            None => defaults.get("GROUP", "100").parse().unwrap_or(100),
        };
        let usual_home = || Path::new(defaults.get("HOME", "/home")).join(name);
        let home = settings.home.clone().unwrap_or_else(usual_home);
        let shell = defaults.get("SHELL", "/bin/sh").to_owned();
        let resolved_home = files.resolve(&home, LastLink::Follow)?;
        self.users.push(User { name: name.into(), uid, gid, gecos: String::new(), home, shell });
        self.change_user(name, settings);
        self.change_shadow(name, |shadow| {
            *shadow = Shadow { hash: "!".into(), ..Shadow::default() }
        });
        if !new.create_home || files.entry(&resolved_home)?.is_some() {
            return Ok(Foresight::Complete);
        }
        for folder in Vec::from_iter(resolved_home.ancestors().skip(1)).into_iter().rev() {
            if files.entry(folder)?.is_none() {
                files.create(folder, Kind::Folder, &Access::default())?;
            }
        }
        let (user, group) = (Some(Owner::numeric(uid)), Some(Owner::numeric(gid)));
        let access = Access { user, group, mode: Some(defaults.home_mode()) };
        files.create(&resolved_home, Kind::Folder, &access)?;
        let skeleton =
            files.resolve(defaults.get("SKEL", "/etc/skel").as_ref(), LastLink::Follow)?;
        files.forecast_copy(&skeleton, &resolved_home, &access.with_mode(None))?;
        // Hooks in /etc/shadow-maint may do more.
        Ok(Foresight::Partial)
    }

    fn change_user(&mut self, name: &str, settings: &UserSettings) {
        let settings = settings.clone();
        if let Some(user) = self.users.iter_mut().find(|user| user.name == name) {
            let old = user.clone();
            *user = User {
                uid: settings.uid.unwrap_or(old.uid),
                gid: settings.group.map_or(old.gid, |group| group.id),
                gecos: settings.gecos.unwrap_or(old.gecos),
                home: settings.home.unwrap_or(old.home),
                shell: settings.shell.unwrap_or(old.shell),
                name: old.name,
            };
        }
        if let Some(wanted) = settings.groups {
            self.enrol(name, &wanted);
        }
    }

    fn enrol(&mut self, user: &str, groups: &[String]) {
        for group in &mut self.groups {
            group.members.retain(|member| member != user);
            group.members.extend(groups.contains(&group.name).then(|| user.to_owned()));
        }
    }

    fn remove_user(&mut self, name: &str, purge: bool, files: &Files) -> Result<()> {
        let Some(user) = self.user(name).cloned() else { return Ok(()) };
        self.users.retain(|other| other.name != name);
        self.enrol(name, &[]);
        if self.users.iter().all(|other| other.gid != user.gid) {
            self.groups
                .retain(|it| it.name != name || it.gid != user.gid || !it.members.is_empty());
        }
        if purge {
            let path = files.resolve(&user.home, LastLink::Keep)?;
            files.forecast(&FileAction::Remove { path })?;
        }
        Ok(())
    }

    fn add_group(&mut self, name: &str, gid: Option<u32>, system: bool) -> u32 {
        let taken = self.groups.iter().map(|group| group.gid);
        let gid = gid.unwrap_or_else(|| free_id(taken.collect(), system));
        if !self.groups.iter().any(|group| group.name == name) {
            self.groups.push(Group { name: name.into(), gid, members: Vec::new() });
        }
        gid
    }

    fn groups_named(&mut self, name: &str) -> impl Iterator<Item = &mut Group> {
        self.groups.iter_mut().filter(move |group| group.name == name)
    }

    fn change_shadow(&mut self, name: &str, change: impl FnOnce(&mut Shadow)) {
        if let Ok(shadows) = &mut self.shadows {
            change(shadows.entry(name.to_owned()).or_default());
        }
    }
}

/// The id that the tools pick from the usual ranges.
fn free_id(taken: Vec<u32>, system: bool) -> u32 {
    if system {
        return (101..1000).rev().find(|id| !taken.contains(id)).unwrap_or(100);
    }
    taken.into_iter().filter(|id| (1000..60_000).contains(id)).max().map_or(1000, |id| id + 1)
}

/// The settings in /etc/login.defs and /etc/default/useradd.
struct Defaults(HashMap<String, String>);

impl Defaults {
    fn read() -> Result<Self> {
        let setting = |line: &str| {
            let (name, value) = line.trim().split_once(['=', ' ', '\t'])?;
            Some((name.to_owned(), value.trim().to_owned()))
        };
        let mut settings = read_table("/etc/login.defs", setting)?;
        settings.extend(read_table("/etc/default/useradd", setting)?);
        Ok(Self(HashMap::from_iter(settings)))
    }

    fn get<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.0.get(name).map_or(default, String::as_str)
    }

    fn home_mode(&self) -> u32 {
        let octal = |name| u32::from_str_radix(self.get(name, ""), 8).ok();
        octal("HOME_MODE").unwrap_or(0o777 & !octal("UMASK").unwrap_or(0o022))
    }
}
