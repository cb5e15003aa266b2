use std::collections::BTreeSet;
use std::path::PathBuf;

use saltmarsh_host_modules::accounts::{AccountAction, NewUser, Shadow, User, UserSettings};
use saltmarsh_host_modules::files::{Access, LastLink, Located, Owner};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::Inherited;
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::details::Details;
use super::groups::{Groups, Memberships};
use super::password::Password;
use crate::arguments::{AccountName, Validation, ensure, own_group};
use crate::changes::{old_and_new, shown};
use crate::editing::Steps;
use crate::{Diff, State};

arguments! {
    /// Creates a user, and sets its groups, home, shell and password.
    ///
    /// What the state does not give is left as it is.
    ///
    /// ```yaml
    /// deploy:
    ///   user.present:
    ///     - shell: /bin/bash
    ///     - groups: [www-data]
    /// ```
    pub struct Present {
        /// The user's name.
        name: AccountName,
        /// Its number. By default the next that is free.
        uid: Option<u32>,
        groups: Groups,
        /// Its home.
        home: Option<PathBuf>,
        /// Creates the home if it does not exist.
        createhome: bool = true,
        /// When `home` changes, moves the old one there.
        persist_home: bool = false,
        /// Its login shell.
        shell: Inherited<Option<String>>,
        /// A new user gets its number from the system's range.
        system: bool = false,
        /// If false, another user may have the same number.
        unique: bool = true,
        /// Lets `uid` change the number of an existing user.
        allow_uid_change: bool = false,
        /// Lets `gid` change the primary group of an existing user.
        allow_gid_change: bool = false,
        /// Leaves a new user out of the records of logins.
        nologinit: bool = false,
        details: Details,
        password: Password,
        /// Has no effect: only the BSDs have login classes.
        loginclass: Option<String>,
    }
}

pub struct Observed {
    pub user: Option<User>,
    pub shadow: Option<Shadow>,
    pub memberships: Memberships,
    /// The home that an existing user is to have but lacks.
    pub missing_home: Option<Located>,
}

impl Present {
    /// What differs from the user as it is, with the changes to show.
    fn settings(&self, observed: &Observed, changes: &mut Map) -> UserSettings {
        let Memberships { primary, current, wanted } = &observed.memberships;
        let user = observed.user.as_ref();
        let mut differs = |name: &str, old: Option<Value>, new: Option<Value>| {
            let Some(new) = new.filter(|new| old.as_ref() != Some(new)) else { return false };
            changes.set(name, old.map_or(new.clone(), |old| old_and_new(old, new).into()));
            true
        };
        let gecos = self.details.applied_to(user.map_or("", |user| &user.gecos));
        let list = |groups: &BTreeSet<String>| groups.iter().collect::<Value>();
        let home = self.home.as_ref().filter(|home| user.is_none_or(|user| user.home != **home));
        let shell = self.shell.as_ref().filter(|shell| !shell.is_empty());
        let sets_uid = differs("uid", user.map(|it| it.uid.into()), self.uid.map(Into::into));
        let sets_group = primary.as_ref().filter(|group| user.is_none_or(|it| it.gid != group.gid));
        differs("gid", user.map(|it| it.gid.into()), sets_group.map(|it| (&it.name).into()));
        let sets_groups = (current != wanted).then_some(wanted);
        differs("groups", user.map(|_| list(current)), sets_groups.map(list));
        differs("fullname", user.map(|it| (&it.gecos).into()), gecos.as_ref().map(Into::into));
        differs("home", user.map(|it| shown(&it.home).into()), home.map(|it| shown(it).into()));
        let sets_shell = differs("shell", user.map(|it| (&it.shell).into()), shell.map(Into::into));
        UserSettings {
            uid: self.uid.filter(|_| sets_uid),
            shared_id: sets_uid && !self.unique,
            group: sets_group.map(|group| Owner { name: group.name.clone(), id: group.gid }),
            groups: sets_groups.map(|groups| groups.iter().cloned().collect()),
            gecos,
            home: home.cloned(),
            move_home: self.persist_home && user.is_some() && home.is_some(),
            shell: shell.filter(|_| sets_shell).cloned(),
        }
    }

    fn permit(&self, settings: &UserSettings) -> Result<()> {
        let asked = [
            ("uid", settings.uid.is_some() && !self.allow_uid_change),
            ("gid", settings.group.is_some() && !self.allow_gid_change),
        ];
        asked.into_iter().find(|(_, refused)| *refused).map_or(Ok(()), |(id, _)| {
            Err(Failure::new(format!(
                "{} has another {id}; `allow_{id}_change: true` changes it, but not the owner of \
                 files outside the home",
                self.name.0
            )))
        })
    }

    fn make_home(
        &self,
        home: &Located,
        user: &User,
        settings: &UserSettings,
        diff: &mut Diff,
    ) -> Result<()> {
        let owner = Owner { name: user.name.clone(), id: settings.uid.unwrap_or(user.uid) };
        let group = settings.group.clone().unwrap_or_else(|| own_group(&user.name, user.gid));
        let mut steps = Steps::default();
        steps.make_parents(home, Some(&Access::default()))?;
        steps.make_folder(
            &home.path,
            &Access { user: Some(owner), group: Some(group), mode: Some(0o755) },
        );
        diff.actions.extend(steps.finish("create", &home.path).actions);
        diff.changes.set("homeDoesNotExist", shown(&home.path));
        Ok(())
    }
}

impl State for Present {
    const NAME: &'static str = "user.present";
    type Supplied = ();
    type Observed = Observed;

    fn validate(&self) -> Validation {
        let absolute = self.home.as_ref().is_none_or(|home| home.is_absolute());
        ensure(absolute, "home", "`home` must be an absolute path")?;
        self.details.validate()?;
        self.password.validate()
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Observed> {
        let name = &self.name.0;
        let user = host.user(name)?;
        let new_uid = self.uid.filter(|uid| user.as_ref().is_none_or(|it| it.uid != *uid));
        if let Some(uid) = new_uid.filter(|_| self.unique)
            && let Some(other) = host.user(&uid.to_string())?
        {
            return Err(Failure::new(format!("the uid {uid} is taken by user {}", other.name)));
        }
        let memberships = self.groups.observe(name, user.as_ref(), host)?;
        let mut missing_home = None;
        if let Some(user) = user.as_ref().filter(|_| self.createhome) {
            let home = self.home.as_ref().unwrap_or(&user.home);
            let is_moved = self.persist_home && host.exists(&user.home)?;
            if home.is_absolute() && !is_moved && !host.exists(home)? {
                missing_home = Some(host.locate(home, LastLink::Follow)?);
            }
        }
        let shadow = (user.is_some() && self.password.is_given()).then(|| host.shadow(name));
        Ok(Observed { shadow: shadow.transpose()?, user, memberships, missing_home })
    }

    fn diff(&self, observed: Observed) -> Result<Diff> {
        let name = self.name.0.clone();
        let verb = if observed.user.is_some() { "update" } else { "create" };
        let mut diff = Diff::unchanged(format!("{verb} user {name}"));
        diff.changes.extend(observed.user.is_none().then(|| ("name".into(), (&name).into())));
        let settings = self.settings(&observed, &mut diff.changes);
        if let Some(user) = &observed.user {
            self.permit(&settings)?;
            if settings != UserSettings::default() {
                diff.actions
                    .push(AccountAction::ChangeUser { name, settings: settings.clone() }.into());
            }
            if let Some(home) = &observed.missing_home {
                self.make_home(home, user, &settings, &mut diff)?;
            }
        } else {
            let new = NewUser {
                system: self.system,
                create_home: self.createhome,
                own_group: self.groups.usergroup.filter(|_| settings.group.is_none()),
                skip_login_records: self.nologinit,
            };
            diff.actions.push(AccountAction::AddUser { name, settings, new }.into());
        }
        self.password.plan(&self.name.0, observed.shadow.as_ref(), &mut diff)?;
        if diff.is_empty() {
            diff.comment = format!("user {} is as it should be", self.name.0);
        }
        Ok(diff)
    }
}
