use saltmarsh_host_modules::accounts::{AccountAction, Group};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use crate::arguments::{AccountName, Validation, at_most_one, ensure};
use crate::changes::old_and_new;
use crate::{Diff, State};

arguments! {
    /// Creates a group, and sets its number and members.
    ///
    /// ```yaml
    /// ops:
    ///   group.present:
    ///     - gid: 1900
    ///     - addusers: [root]
    /// ```
    pub struct Present {
        /// The group's name.
        name: AccountName,
        /// Its number. By default the next that is free.
        gid: Option<u32>,
        /// A new group gets its number from the system's range.
        system: bool = false,
        /// All of its members. Others are taken out.
        members: Option<Vec<AccountName>>,
        /// Users that must be members.
        addusers: Vec<AccountName>,
        /// Users that must not be members.
        delusers: Vec<AccountName>,
        /// Another group may have the same number.
        non_unique: bool = false,
    }
}

impl Present {
    fn members(&self, current: &[String]) -> Vec<String> {
        let lists = |list: &[AccountName], user: &String| list.iter().any(|it| it.0 == *user);
        let stays = |user: &&String| {
            !lists(&self.delusers, user) && self.members.as_ref().is_none_or(|all| lists(all, user))
        };
        let mut members: Vec<String> = current.iter().filter(stays).cloned().collect();
        for AccountName(user) in self.members.iter().flatten().chain(&self.addusers) {
            if !members.contains(user) {
                members.push(user.clone());
            }
        }
        members
    }
}

impl State for Present {
    const NAME: &'static str = "group.present";
    type Supplied = ();
    type Observed = Option<Group>;

    fn validate(&self) -> Validation {
        let members = ("members", self.members.is_some());
        at_most_one(&[members, ("addusers", !self.addusers.is_empty())])?;
        at_most_one(&[members, ("delusers", !self.delusers.is_empty())])?;
        let apart = !self.addusers.iter().any(|user| self.delusers.contains(user));
        ensure(apart, "delusers", "a user is in both `addusers` and `delusers`")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Option<Group>> {
        let group = host.group(&self.name.0)?;
        let new_gid = self.gid.filter(|gid| group.as_ref().is_none_or(|it| it.gid != *gid));
        if let Some(gid) = new_gid.filter(|_| !self.non_unique)
            && let Some(other) = host.group(&gid.to_string())?
        {
            return Err(Failure::new(format!("the gid {gid} is taken by group {}", other.name)));
        }
        let current = group.as_ref().map_or(&[][..], |group| &group.members);
        for user in self.members(current).iter().filter(|user| !current.contains(user)) {
            host.known_user(user)?;
        }
        Ok(group)
    }

    fn diff(&self, group: Option<Group>) -> Result<Diff> {
        let (name, shared_id) = (&self.name.0, self.non_unique);
        let (mut changes, mut actions) = (Map::new(), Vec::new());
        match (&group, self.gid) {
            (None, gid) => {
                changes.set("name", name);
                changes.extend(gid.map(|gid| ("gid".into(), gid.into())));
                actions.push(AccountAction::AddGroup {
                    name: name.clone(),
                    gid,
                    system: self.system,
                    shared_id,
                });
            }
            (Some(group), Some(gid)) if group.gid != gid => {
                changes.set("gid", old_and_new(group.gid, gid));
                actions.push(AccountAction::SetGroupId { name: name.clone(), gid, shared_id });
            }
            (Some(_), _) => {}
        }
        let verb = if group.is_some() { "update" } else { "create" };
        let current = group.map(|group| group.members).unwrap_or_default();
        let members = self.members(&current);
        if members != current {
            changes.set("members", old_and_new(current, members.clone()));
            actions.push(AccountAction::SetMembers { name: name.clone(), members });
        }
        if actions.is_empty() {
            return Ok(Diff::unchanged(format!("group {name} is as it should be")));
        }
        Ok(Diff::change(
            format!("{verb} group {name}"),
            changes,
            actions.into_iter().map(Into::into).collect(),
        ))
    }
}
