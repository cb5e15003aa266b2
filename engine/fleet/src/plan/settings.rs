//! A plan needs its settings in order to apply, so those that hold a secret are kept encrypted.

use std::path::Path;

use saltmarsh_model::{Map, Value};
use saltmarsh_secrets::{Vault, cipher};

use super::saved::Plan;
use super::seal::Key;
use crate::stored::random_hex;

/// The setting that holds the encrypted ones, as `salt:text`.
const SEALED: &str = "sealed";

impl Plan {
    /// Keeps those of `settings` that are masked in the plan's origin.
    pub fn seal_settings(
        &mut self,
        mut settings: Map,
        vault: &Vault,
        state_folder: &Path,
    ) -> Result<(), String> {
        settings.retain(|name, value| self.origin.settings.get(name) != Some(value));
        if !settings.is_empty() {
            let (key, salt) = (self.seal.key(vault, state_folder)?, random_hex(16)?);
            let text = serde_json::to_string(&settings).map_err(|error| error.to_string())?;
            let sealed = cipher::encrypt(key.hash(&(SEALED, &salt)).0, &text);
            let sealed = sealed.ok_or("the settings cannot be encrypted")?;
            self.origin.settings.set(SEALED, format!("{salt}:{sealed}"));
        }
        Ok(())
    }

    /// The settings that it was made with.
    pub fn settings(&self, vault: &Vault, state_folder: &Path) -> Result<Map, String> {
        let mut settings = self.masked_settings();
        if let Some(sealed) = self.origin.settings.field(SEALED) {
            let key = self.seal.key(vault, state_folder)?;
            settings.extend(open(sealed, &key).ok_or("the plan's settings are damaged")?);
        }
        Ok(settings)
    }

    /// The same as far as they can be read without a key.
    pub fn masked_settings(&self) -> Map {
        let mut settings = self.origin.settings.clone();
        settings.take(SEALED);
        settings
    }
}

fn open(sealed: &Value, key: &Key) -> Option<Map> {
    let (salt, sealed) = sealed.as_str()?.split_once(':')?;
    serde_json::from_str(&cipher::decrypt(key.hash(&(SEALED, salt)).0, sealed)?).ok()
}
