//! Users and groups. A subject is one aspect of one account, such as "password ann", so that a
//! user's new password is no obstacle to giving her the old shell again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use saltmarsh_model::lossless;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::files;
use super::kinds::{Back, Impact, Kind, Way, damaged};
use crate::accounts::{AccountAction, Aging, NewUser, UserSettings};
use crate::files::{FileAction, LastLink, Owner};
use crate::{Observer, Result};

pub struct Accounts;

#[derive(Serialize, Deserialize)]
struct User {
    uid: u32,
    gid: u32,
    gecos: String,
    #[serde(with = "lossless::path")]
    home: PathBuf,
    shell: String,
    /// Another user has the same uid.
    #[serde(rename = "hint")]
    is_shared: bool,
}

#[derive(Serialize, Deserialize)]
struct Group {
    gid: u32,
    #[serde(rename = "hint")]
    is_shared: bool,
}

#[derive(Serialize, Deserialize)]
struct Password {
    hash: String,
    aging: [Option<i64>; 6],
}

pub fn impact(action: &AccountAction, host: &Observer<'_>) -> Result<Impact> {
    let of = |aspects: &[&str], name: &str| {
        Vec::from_iter(aspects.iter().map(|aspect| format!("{aspect} {name}")))
    };
    let members = |group: &str| {
        let members = host.group(group)?.into_iter().flat_map(|it| it.members);
        Ok::<_, saltmarsh_model::Failure>(BTreeSet::from_iter(members))
    };
    let names = match action {
        // The tools add and remove the group of the same name.
        AccountAction::AddUser { name, .. } | AccountAction::RemoveUser { name, .. } => {
            of(&["user", "password", "groups", "group"], name)
        }
        AccountAction::ChangeUser { name, settings } => {
            let UserSettings { uid, group, gecos, home, shell, .. } = settings;
            let changes_entry = uid.is_some()
                || group.is_some()
                || gecos.is_some()
                || home.is_some()
                || shell.is_some();
            let moves_home = match host.user(name)?.zip(home.as_ref()) {
                Some((user, new)) => {
                    settings.move_home && host.exists(&user.home)? && !host.exists(new)?
                }
                None => false,
            };
            let aspects = [
                ("user", changes_entry),
                ("groups", settings.groups.is_some()),
                ("home", moves_home),
            ];
            of(&Vec::from_iter(aspects.iter().filter(|it| it.1).map(|it| it.0)), name)
        }
        AccountAction::SetPassword { name, .. } | AccountAction::SetAging { name, .. } => {
            of(&["password"], name)
        }
        AccountAction::AddGroup { name, .. } => of(&["group"], name),
        AccountAction::SetGroupId { name, .. } => {
            let followers = users_of(name, host)?.into_iter().map(|user| format!("user {user}"));
            of(&["group"], name).into_iter().chain(followers).collect()
        }
        AccountAction::SetMembers { name, members: new } => {
            let (old, new) = (members(name)?, BTreeSet::from_iter(new.iter().cloned()));
            old.symmetric_difference(&new).map(|user| format!("groups {user}")).collect()
        }
        AccountAction::RemoveGroup { name } => {
            let members = members(name)?.into_iter().map(|user| format!("groups {user}"));
            of(&["group"], name).into_iter().chain(members).collect()
        }
    };
    let mut impact = Impact::on(&Accounts, names);
    if let AccountAction::RemoveUser { name, purge: true, force } = action
        && let Some(user) = host.user(name)?
    {
        for path in [user.home, Path::new("/var/mail").join(name)] {
            let Ok(path) = host.resolve(&path, LastLink::Keep) else { continue };
            match host.entry(&path, LastLink::Keep)? {
                Some(entry) if entry.uid == user.uid => {
                    impact.subjects.extend(files::subjects(&FileAction::Remove { path }, host)?);
                }
                Some(_) if *force => impact.lasting = Some(format!("remove {}", path.display())),
                _ => {}
            }
        }
    }
    Ok(impact)
}

/// The users whose primary group it is.
fn users_of(group: &str, host: &Observer<'_>) -> Result<Vec<String>> {
    let gid = host.group(group)?.map(|it| it.gid);
    let users = host.local_accounts()?.0.into_iter().filter(|it| Some(it.gid) == gid);
    Ok(users.map(|it| it.name).collect())
}

impl Kind for Accounts {
    fn name(&self) -> &'static str {
        "account"
    }

    fn describe(&self, name: &str) -> String {
        match name.split_once(' ') {
            Some((aspect @ ("password" | "groups" | "home"), user)) => {
                format!("the {aspect} of user {user}")
            }
            _ => name.into(),
        }
    }

    fn look(&self, name: &str, host: &Observer<'_>) -> Result<Value> {
        let (aspect, name) = name.split_once(' ').ok_or_else(damaged)?;
        let (users, groups) = host.local_accounts()?;
        let user = users.iter().find(|it| it.name == name);
        Ok(match (aspect, user.cloned()) {
            ("group", _) => json!(groups.iter().find(|it| it.name == name).map(|group| Group {
                gid: group.gid,
                is_shared: groups.iter().any(|it| it.gid == group.gid && it.name != name),
            })),
            ("groups", _) => {
                json!(BTreeSet::from_iter(host.memberships(name)?.into_iter().map(|it| it.name)))
            }
            (_, None) => Value::Null,
            ("user", Some(crate::accounts::User { uid, gid, gecos, home, shell, .. })) => {
                let is_shared = users.iter().any(|it| it.uid == uid && it.name != name);
                json!(User { uid, gid, gecos, home, shell, is_shared })
            }
            ("home", Some(user)) => lossless::path_to_text(user.home).into(),
            ("password", Some(_)) => {
                let shadow = host.shadow(name)?;
                let aging = shadow.aging.fields().map(|days| days.filter(|days| *days != -1));
                json!(Password { hash: shadow.hash, aging })
            }
            _ => return Err(damaged()),
        })
    }

    fn restore(&self, all: &[Back], way: &mut Way, host: &Observer<'_>) -> Result<()> {
        let mut plan = Plan { all, way, host };
        plan.each("group", Plan::make_group)?;
        plan.each("user", Plan::user)?;
        plan.each("password", Plan::password)?;
        plan.memberships()?;
        plan.each("group", Plan::remove_group)
    }
}

struct Plan<'a> {
    all: &'a [Back],
    way: &'a mut Way,
    host: &'a Observer<'a>,
}

impl<'a> Plan<'a> {
    fn of(&self, aspect: &'a str) -> impl Iterator<Item = (&'a str, &'a Back)> + use<'a> {
        self.all
            .iter()
            .filter_map(move |it| Some((it.name.strip_prefix(aspect)?.strip_prefix(' ')?, it)))
    }

    fn each(
        &mut self,
        aspect: &'a str,
        restore: fn(&mut Self, &str, &Back) -> Result<()>,
    ) -> Result<()> {
        self.of(aspect).try_for_each(|(name, back)| restore(self, name, back))
    }

    fn find(&self, aspect: &'a str, name: &str) -> Option<&'a Back> {
        self.of(aspect).find(|it| it.0 == name).map(|it| it.1)
    }

    fn goes(&self, aspect: &'a str, name: &str) -> bool {
        self.find(aspect, name).is_some_and(|it| it.was.is_null())
    }

    fn add(&mut self, action: AccountAction, words: impl Into<String>) {
        self.way.changes.push((action.describe().0, words.into()));
        self.way.actions.push(action.into());
    }

    fn make_group(&mut self, name: &str, back: &Back) -> Result<()> {
        let (Some(Group { gid, is_shared: shared_id }), now) = back.values()? else {
            return Ok(());
        };
        let name = name.to_owned();
        let action = match now {
            None => AccountAction::AddGroup { name, gid: Some(gid), system: false, shared_id },
            Some(_) => AccountAction::SetGroupId { name, gid, shared_id },
        };
        self.add(action, format!("restore with gid {gid}"));
        Ok(())
    }

    fn remove_group(&mut self, name: &str, back: &Back) -> Result<()> {
        if !back.was.is_null() {
            return Ok(());
        }
        let mut members = self.host.group(name)?.map(|it| it.members).unwrap_or_default();
        members.retain(|user| self.find("groups", user).is_none());
        let users = users_of(name, self.host)?.into_iter();
        members.extend(users.filter(|user| self.find("user", user).is_none()));
        if members.is_empty() {
            self.way.destructive = true;
            self.add(AccountAction::RemoveGroup { name: name.into() }, "remove");
        } else {
            self.way.left.push(format!("group {name} stays, as it has {}", members.join(", ")));
        }
        Ok(())
    }

    fn user(&mut self, name: &str, back: &Back) -> Result<()> {
        let (was, now) = back.values::<Option<User>>()?;
        let Some(was) = was else { return now.map_or(Ok(()), |now| self.remove_user(name, &now)) };
        let differs = |test: &dyn Fn(&User) -> bool| now.as_ref().is_none_or(test);
        let mut settings = UserSettings {
            uid: differs(&|it| it.uid != was.uid).then_some(was.uid),
            shared_id: was.is_shared,
            group: differs(&|it| it.gid != was.gid).then(|| Owner::numeric(was.gid)),
            gecos: differs(&|it| it.gecos != was.gecos).then(|| was.gecos.clone()),
            home: differs(&|it| it.home != was.home).then(|| was.home.clone()),
            shell: differs(&|it| it.shell != was.shell).then(|| was.shell.clone()),
            ..UserSettings::default()
        };
        let Some(now) = now else {
            // A system account gets no mail spool and no new range of subordinate ids.
            let new = NewUser {
                system: was.uid < 1000,
                own_group: Some(false),
                skip_login_records: true,
                ..NewUser::default()
            };
            let words = format!("restore with uid {} and gid {}", was.uid, was.gid);
            self.add(AccountAction::AddUser { name: name.into(), settings, new }, words);
            return Ok(());
        };
        if self.find("home", name).is_some() && self.host.exists(&now.home)? {
            settings.move_home = !self.host.exists(&was.home)?;
            if !settings.move_home {
                let [now, was] = [&now.home, &was.home].map(|it| it.display());
                self.way.left.push(format!("{now} is not moved back, as {was} is in the way"));
            }
        }
        let fields = [
            ("uid", settings.uid.is_some()),
            ("gid", settings.group.is_some()),
            ("full name", settings.gecos.is_some()),
            ("home", settings.home.is_some()),
            ("shell", settings.shell.is_some()),
        ];
        let fields = Vec::from_iter(fields.iter().filter(|it| it.1).map(|it| it.0)).join(", ");
        self.add(
            AccountAction::ChangeUser { name: name.into(), settings },
            format!("restore {fields}"),
        );
        Ok(())
    }

    fn remove_user(&mut self, name: &str, now: &User) -> Result<()> {
        self.way.destructive = true;
        self.add(
            AccountAction::RemoveUser { name: name.into(), purge: false, force: false },
            "remove",
        );
        let home = self.host.locate(&now.home, LastLink::Follow).ok();
        if let Some(home) = home.filter(|it| it.entry.as_ref().is_some_and(|it| it.uid == now.uid))
            && !self.way.files.contains_key(&home.path)
        {
            self.way.left.push(format!("{} stays, as it is a home", now.home.display()));
        }
        // userdel may take along a group that was there before the user.
        let own = self.host.group(name)?.filter(|it| it.gid == now.gid);
        if own.is_some() && !self.goes("group", name) {
            let (name, gid) = (name.to_owned(), Some(now.gid));
            let again = AccountAction::AddGroup { name, gid, system: false, shared_id: true };
            self.way.actions.push(again.into());
        }
        Ok(())
    }

    fn password(&mut self, name: &str, back: &Back) -> Result<()> {
        let (Some(Password { hash, aging }), now) = back.values()? else { return Ok(()) };
        if now.is_none_or(|it| it.hash != hash) {
            self.add(AccountAction::SetPassword { name: name.into(), hash }, "restore password");
        }
        // Setting the password has also set the day of its last change.
        let aging = Aging::from_fields(aging.map(|days| days.or(Some(-1))));
        self.add(AccountAction::SetAging { name: name.into(), aging }, "restore expiry");
        Ok(())
    }

    /// Group by group, as a member need not be a local user.
    fn memberships(&mut self) -> Result<()> {
        let (mut wanted, mut groups) = (Vec::new(), BTreeSet::new());
        for (user, back) in self.of("groups") {
            let (was, now) = back.values::<BTreeSet<String>>()?;
            if !self.goes("user", user) {
                groups.extend(was.symmetric_difference(&now).cloned());
            }
            wanted.push((user, was));
        }
        for name in groups {
            let mut members = match self.host.group(&name)? {
                Some(group) => group.members,
                None if self.find("group", &name).is_some() => Vec::new(),
                None => {
                    self.way.left.push(format!("nobody can rejoin group {name}, as it is gone"));
                    continue;
                }
            };
            let mut words = Vec::new();
            for (user, was) in &wanted {
                match (was.contains(&name), members.iter().position(|it| it == user)) {
                    (true, None) => members.push((*user).to_owned()),
                    (false, Some(place)) => drop(members.remove(place)),
                    _ => continue,
                }
                words.push(format!("{} {user}", if was.contains(&name) { "add" } else { "drop" }));
            }
            self.add(AccountAction::SetMembers { name, members }, words.join(", "));
        }
        Ok(())
    }
}
