use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::{Authorization, with_keys};
use crate::arguments::Validation;
use crate::editing::Document;
use crate::sources::Sources;
use crate::ssh_key::PublicKey;
use crate::{Controller, Diff, State};

arguments! {
    /// Lets a key log in as a user.
    ///
    /// If the key is there with other options or another comment, its line is replaced.
    ///
    /// ```yaml
    /// deploy-key:
    ///   ssh_auth.present:
    ///     - user: root
    ///     - name: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDBkZXBsb3kta2V5LWZvci10aGUtZXhhbXBsZXMh deploy
    ///     - options: [no-pty]
    /// ```
    pub struct Present {
        authorization: Authorization,
    }
}

impl State for Present {
    const NAME: &'static str = "ssh_auth.present";
    type Supplied = Sources;
    type Observed = (Document, Vec<PublicKey>);

    fn validate(&self) -> Validation {
        self.authorization.validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Sources> {
        self.authorization.supply(controller)
    }

    fn observe(&self, sources: &Sources, host: &Observer<'_>) -> Result<Self::Observed> {
        let user = host.known_user(&self.authorization.user)?;
        Ok((self.authorization.file(&user, host)?, self.authorization.keys(sources, host)?))
    }

    fn diff(&self, (file, keys): Self::Observed) -> Result<Diff> {
        let text = with_keys(file.text_or_nothing().to_owned(), &keys)?;
        file.rewrite(&text)
    }
}
