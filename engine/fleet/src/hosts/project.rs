//! The project's folder and age keys, for states that keep files on the controller.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use saltmarsh_model::Failure;
use saltmarsh_network_modules::{Controller, Result};
use saltmarsh_secrets::{Recipients, Vault};

use super::Fleet;

pub(crate) struct Project {
    folder: PathBuf,
    recipients_file: PathBuf,
    vault: Arc<Vault>,
}

impl Fleet {
    /// Without this, a state that needs the controller's files or keys fails.
    pub fn set_project(&self, folder: &Path, recipients_file: PathBuf, vault: Arc<Vault>) {
        let folder = folder.to_owned();
        self.project.get_or_init(|| Arc::new(Project { folder, recipients_file, vault }));
    }
}

impl Controller for Project {
    fn folder(&self) -> &Path {
        &self.folder
    }

    fn recipients(&self, given: &[String]) -> Result<Vec<String>> {
        let recipients = match given {
            [] if self.recipients_file.exists() => Recipients::load(&self.recipients_file),
            [] => self.vault.identity().map(|identity| identity.recipients()),
            given => Recipients::parse(given),
        };
        Ok(recipients.map_err(Failure::new)?.keys().collect())
    }

    fn encrypt(&self, recipients: &[String], plain: &[u8]) -> Result<Vec<u8>> {
        Recipients::parse(recipients).and_then(|it| it.encrypt_file(plain)).map_err(Failure::new)
    }

    fn decrypt(&self, sealed: &[u8]) -> Result<Vec<u8>> {
        self.vault.identity().and_then(|it| it.decrypt_file(sealed)).map_err(Failure::new)
    }
}
