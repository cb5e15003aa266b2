use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Authorization, bare_keys, with_keys};
use crate::arguments::{Line, Validation, ensure};
use crate::editing::Document;
use crate::sources::Sources;
use crate::ssh_key::PublicKey;
use crate::{Controller, Diff, State};

arguments! {
    /// Lets exactly these keys log in as a user, and removes all others.
    ///
    /// `name` is only a label here. Lines that hold no key, such as comments, stay.
    ///
    /// ```yaml
    /// deploy-keys:
    ///   ssh_auth.manage:
    ///     - user: root
    ///     - ssh_keys:
    ///       - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDBkZXBsb3kta2V5LWZvci10aGUtZXhhbXBsZXMh deploy
    /// ```
    pub struct Manage {
        /// The keys, each as `name` is for `ssh_auth.present`. An empty list removes all.
        ssh_keys: Option<Vec<Line>>,
        authorization: Authorization,
    }
}

impl State for Manage {
    const NAME: &'static str = "ssh_auth.manage";
    type Supplied = Sources;
    type Observed = (Document, Vec<PublicKey>);

    fn validate(&self) -> Validation {
        // A pillar key that is missing must not lock everyone out.
        let is_given = self.ssh_keys.is_some() || self.authorization.source().is_some();
        ensure(is_given, "ssh_keys", "argument `ssh_keys` is required; `[]` removes every key")?;
        self.authorization.validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Sources> {
        self.authorization.supply(controller)
    }

    fn observe(&self, sources: &Sources, host: &Observer<'_>) -> Result<Self::Observed> {
        let shared = &self.authorization;
        let mut keys = Vec::from_iter(self.ssh_keys.iter().flatten().map(|line| shared.key(line)));
        if shared.source().is_some() {
            keys.extend(shared.keys(sources, host)?);
        }
        Ok((shared.file(&host.known_user(&shared.user)?, host)?, keys))
    }

    fn diff(&self, (file, keys): Self::Observed) -> Result<Diff> {
        let wanted = bare_keys(&keys);
        let is_revoked = |old: PublicKey| !wanted.contains(old.key.as_str());
        let lines = file.text_or_nothing().split_inclusive('\n');
        let kept: String =
            lines.filter(|line| !PublicKey::parse(line).is_some_and(is_revoked)).collect();
        if keys.is_empty() && !file.exists() {
            return Ok(file.left_absent());
        }
        let destructive = kept != file.text_or_nothing();
        Ok(Diff { destructive, ..file.rewrite(&with_keys(kept, &keys)?)? })
    }
}
