use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Authorization, bare_keys};
use crate::editing::Document;
use crate::sources::Sources;
use crate::ssh_key::PublicKey;
use crate::{Controller, Diff, State};

arguments! {
    /// Stops a key from logging in as a user, whatever its options and comment are.
    ///
    /// ```yaml
    /// old-deploy-key:
    ///   ssh_auth.absent:
    ///     - user: root
    ///     - name: AAAAC3NzaC1lZDI1NTE5AAAAIDBkZXBsb3kta2V5LWZvci10aGUtZXhhbXBsZXMh
    /// ```
    pub struct Absent {
        authorization: Authorization,
    }
}

impl State for Absent {
    const NAME: &'static str = "ssh_auth.absent";
    type Supplied = Sources;
    type Observed = (Option<Document>, Vec<PublicKey>);

    fn supply(&self, controller: &dyn Controller) -> Result<Sources> {
        self.authorization.supply(controller)
    }

    fn observe(&self, sources: &Sources, host: &Observer<'_>) -> Result<Self::Observed> {
        let user = host.user(&self.authorization.user)?;
        let file = user.map(|user| self.authorization.file(&user, host)).transpose()?;
        Ok((file, self.authorization.keys(sources, host)?))
    }

    fn diff(&self, (file, keys): Self::Observed) -> Result<Diff> {
        let Some(file) = file else {
            return Ok(Diff::unchanged(format!("there is no user `{}`", self.authorization.user)));
        };
        let revoked = bare_keys(&keys);
        let is_revoked = |old: PublicKey| revoked.contains(old.key.as_str());
        file.remove_lines(|line| PublicKey::parse(line).is_some_and(is_revoked))
    }
}
