//! Decrypts pillar values, each once for the whole fleet.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use crate::{Identity, MASK, Secrets, ansible, gpg, locked, token};

pub struct Vault {
    identity_file: PathBuf,
    identity: OnceLock<Result<Identity, String>>,
    gpg_home: Option<PathBuf>,
    ansible_password_file: Option<PathBuf>,
    ansible_password: OnceLock<Result<Vec<u8>, String>>,
    /// What cannot be decrypted stands as the mask, so that a tree can be checked without keys.
    lenient: bool,
    secrets: Arc<Secrets>,
    opened: Mutex<HashMap<String, Result<String, String>>>,
}

impl Vault {
    pub fn new(
        identity_file: PathBuf,
        gpg_home: Option<PathBuf>,
        lenient: bool,
        secrets: Arc<Secrets>,
    ) -> Self {
        Self {
            identity_file,
            identity: OnceLock::new(),
            gpg_home,
            ansible_password_file: None,
            ansible_password: OnceLock::new(),
            lenient,
            secrets,
            opened: Mutex::default(),
        }
    }

    /// The file that holds or prints Ansible Vault's password. It is read when first needed.
    pub fn with_ansible_password_file(self, file: Option<PathBuf>) -> Self {
        Self { ansible_password_file: file, ..self }
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The text of a `!vault` value.
    pub fn open_ansible_value(&self, sealed: &str) -> Result<String, String> {
        self.open(sealed, || self.open_ansible_file(sealed))
    }

    /// The text of a file in Ansible Vault. The caller adds its values to [`Self::secrets`].
    pub fn open_ansible_file(&self, sealed: &str) -> Result<String, String> {
        let file = self.ansible_password_file.as_ref().ok_or(ansible::NO_PASSWORD)?;
        let password = self.ansible_password.get_or_init(|| ansible::password(file));
        ansible::decrypt(sealed, password.as_ref().map_err(String::clone)?)
    }

    pub fn identity(&self) -> Result<&Identity, String> {
        self.identity
            .get_or_init(|| Identity::load(&self.identity_file))
            .as_ref()
            .map_err(String::clone)
    }

    /// Whether a secret has needed the age identity.
    pub fn used_age(&self) -> bool {
        self.identity.get().is_some()
    }

    /// `text` with its age secrets decrypted, or `None` if it has none.
    pub fn open_age(&self, text: &str) -> Option<Result<String, String>> {
        let open = |token: &str| self.open(token, || self.identity()?.decrypt(token));
        text.contains(token::OPENING)
            .then(|| token::replace_tokens(text, open).map_err(|(_, cause)| cause))
    }

    /// A password that may be written in the clear or as a secret. Either way it is redacted.
    pub fn reveal(&self, written: &str) -> Result<String, String> {
        self.open_age(written).unwrap_or_else(|| self.open(written, || Ok(written.to_owned())))
    }

    /// `text` with its PGP messages decrypted. As in Salt, the result loses its last line breaks.
    pub fn open_gpg(&self, text: &str) -> Option<Result<String, String>> {
        let open =
            |message: &str| self.open(message, || gpg::decrypt(message, self.gpg_home.as_deref()));
        let opened =
            text.contains(gpg::ARMOUR.0).then(|| token::replace_each(text, gpg::ARMOUR, open))?;
        Some(
            opened.map(|plain| plain.trim_end_matches('\n').to_owned()).map_err(|(_, cause)| cause),
        )
    }

    fn open(
        &self,
        sealed: &str,
        decrypt: impl FnOnce() -> Result<String, String>,
    ) -> Result<String, String> {
        let mut opened = locked(&self.opened);
        let plain = opened
            .entry(sealed.to_owned())
            .or_insert_with(|| decrypt().inspect(|plain| self.secrets.add(plain)));
        plain.clone().or_else(|cause| if self.lenient { Ok(MASK.into()) } else { Err(cause) })
    }
}
