//! The groups that a user is in.

use std::collections::BTreeSet;

use saltmarsh_host_modules::accounts::{Group, User};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::{Failure, arguments};

arguments! {
    pub struct Groups {
        /// Its primary group, by name or number. That must exist.
        gid: Option<String>,
        /// Whether its primary group is one of its own name. By default as the system has it.
        usergroup: Option<bool>,
        /// All of its other groups. They must exist. One from a directory, such as LDAP, must
        /// list the user already.
        groups: Option<Vec<String>>,
        /// More groups, which count only if they exist.
        optional_groups: Vec<String>,
        /// If false, it also stays in the groups that are not listed.
        remove_groups: bool = true,
    }
}

pub struct Memberships {
    /// The primary group that it is to have. `None` leaves that as it is, or to the system.
    pub primary: Option<Group>,
    /// The names of its other groups.
    pub current: BTreeSet<String>,
    pub wanted: BTreeSet<String>,
}

impl Groups {
    /// `user` is `None` if `name` is yet to be created.
    pub fn observe(
        &self,
        name: &str,
        user: Option<&User>,
        host: &Observer<'_>,
    ) -> Result<Memberships> {
        let primary = match &self.gid {
            Some(group) => Some(host.known_group(group)?),
            None if self.usergroup.unwrap_or(user.is_none()) => host.group(name)?,
            None => None,
        };
        let current: BTreeSet<_> = host.memberships(name)?.into_iter().map(|it| it.name).collect();
        let mut wanted = self.wanted(name, &current, host)?;
        // Whether its primary group also lists it makes no difference. As in Salt, a new user
        // is listed there if asked, unless the group has the user's name.
        let own = user.filter(|_| primary.is_none()).map(|it| host.group(&it.gid.to_string()));
        if let Some(group) = own.transpose()?.flatten().or(primary.clone())
            && (user.is_some() || group.name == name)
        {
            wanted.remove(&group.name);
            wanted.extend(current.get(&group.name).cloned());
        }
        let gid = primary.as_ref().map(|group| group.gid).or(user.map(|user| user.gid));
        Ok(Memberships { primary, current, wanted: only_local(wanted, name, gid, host)? })
    }

    fn wanted(
        &self,
        user: &str,
        current: &BTreeSet<String>,
        host: &Observer<'_>,
    ) -> Result<BTreeSet<String>> {
        let lists_all =
            self.remove_groups && (self.groups.is_some() || !self.optional_groups.is_empty());
        let mut wanted = if lists_all { BTreeSet::new() } else { current.clone() };
        // A new user's own group does not exist yet, and will be its primary one.
        let is_own = |name: &&String| *name == user && self.gid.is_none();
        let listed = self.groups.iter().flatten();
        for name in listed.clone().filter(|name| !is_own(name)) {
            wanted.insert(host.known_group(name)?.name);
        }
        for name in self.optional_groups.iter().chain(listed.filter(is_own)) {
            wanted.extend(host.group(name)?.map(|group| group.name));
        }
        Ok(wanted)
    }
}

/// Leaves out the groups of a directory, which the host cannot change. Fails unless `user`, whose
/// primary group is `gid`, is in them already.
fn only_local(
    groups: BTreeSet<String>,
    user: &str,
    gid: Option<u32>,
    host: &Observer<'_>,
) -> Result<BTreeSet<String>> {
    let mut local = BTreeSet::new();
    for name in groups {
        if host.is_local_group(&name)? {
            local.insert(name);
            continue;
        }
        let group = host.known_group(&name)?;
        let is_member = gid == Some(group.gid)
            || group.members.iter().any(|member| member == user)
            || host.directory_memberships(user)?.contains(&group.gid);
        if !is_member {
            return Err(Failure::missing(format!(
                "the group {name} is not in /etc/group, so {user} must be added to it in the \
                 directory that has it"
            )));
        }
    }
    Ok(local)
}
