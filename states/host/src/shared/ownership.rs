use saltmarsh_host_modules::files::{Access, Owner};
use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

arguments! {
    pub struct Ownership {
        /// The owner, by name or number.
        user: Option<String>,
        /// The group, by name or number.
        group: Option<String>,
    }
}

impl Ownership {
    /// A user without a group brings its primary group.
    pub fn access_with_own_group(&self, host: &Observer<'_>) -> Result<Access> {
        let mut access = self.access(None, host)?;
        if let (Some(user), None) = (&access.user, &access.group) {
            let name = format!("{}'s own", user.name);
            access.group = host.user(&user.name)?.map(|user| Owner { name, id: user.gid });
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
