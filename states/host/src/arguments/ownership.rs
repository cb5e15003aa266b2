use saltmarsh_host_modules::files::{Access, Owner};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

arguments! {
    pub struct Ownership {
        /// The owner, by name or number.
        user | owner: Option<String>,
        /// The group, by name or number.
        group: Option<String>,
    }
}

impl Ownership {
    /// A user without a group brings its primary group.
    pub fn access_with_own_group(&self, host: &Observer<'_>) -> Result<Access> {
        let mut access = self.access(None, host)?;
        if let (Some(user), None) = (&access.user, &access.group) {
            access.group = host.user(&user.name)?.map(|found| own_group(&user.name, found.gid));
        }
        Ok(access)
    }

    pub fn access(&self, mode: Option<u32>, host: &Observer<'_>) -> Result<Access> {
        let user = self.user.as_deref().filter(|name| !name.is_empty());
        let group = self.group.as_deref().filter(|name| !name.is_empty());
        Ok(Access {
            user: user.map(|name| host.owning_user(name)).transpose()?,
            group: group.map(|name| host.owning_group(name)).transpose()?,
            mode,
        })
    }
}

/// A user's primary group. It is named after the user, as a plan can only guess a new group's id.
pub fn own_group(user: &str, gid: u32) -> Owner {
    Owner { name: format!("{user}'s own"), id: gid }
}
