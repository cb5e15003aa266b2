use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments;

use super::keys::KeyFile;
use super::{Files, Repository};
use crate::arguments::Validation;
use crate::sources::Sources;
use crate::{Controller, Diff, State};

arguments! {
    /// Adds a package repository for apt, dnf or zypper, or corrects the entry that it has.
    ///
    /// For apt, a key goes to the file that `signed-by` names, or else to
    /// /etc/apt/trusted.gpg.d. Neither `apt-key` nor `gpg` is needed.
    ///
    /// ```yaml
    /// deb [signed-by=/etc/apt/keyrings/example.gpg] https://apt.example.org stable main:
    ///   pkgrepo.managed:
    ///     - file: /etc/apt/sources.list.d/example.list
    ///     - key_url: /srv/keys/example.asc
    /// ```
    pub struct Managed {
        repository: Repository,
    }
}

impl State for Managed {
    const NAME: &'static str = "pkgrepo.managed";
    /// The keys.
    type Supplied = Vec<Sources>;
    type Observed = (Files, Option<KeyFile>);

    fn validate(&self) -> Validation {
        self.repository.keys.validate()?;
        self.repository.validate()
    }

    fn supply(&self, controller: &dyn Controller) -> Result<Vec<Sources>> {
        self.repository.keys.supply(controller)
    }

    fn observe(&self, keys: &Vec<Sources>, host: &Observer<'_>) -> Result<Self::Observed> {
        let files = self.repository.observe(host)?;
        let path = if let Files::Apt(files) = &files { files.key_file() } else { None };
        let key = path.map(|path| self.repository.keys.observe(&path, keys, host)).transpose()?;
        Ok((files, key.flatten()))
    }

    fn diff(&self, (files, key): Self::Observed) -> Result<Diff> {
        let listing = match files {
            Files::Apt(files) => files.add(&self.repository)?,
            Files::Dnf(files) => files.add(&self.repository)?,
        };
        let key = key.map(KeyFile::diff).transpose()?.unwrap_or_default();
        let met = Diff::unchanged("the repository is configured");
        Ok(self.repository.refreshing(met.and(key).and(listing)))
    }
}
