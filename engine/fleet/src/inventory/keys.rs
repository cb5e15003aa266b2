//! Decrypts what an inventory has in Ansible Vault, and has all of it redacted.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use saltmarsh_model::{Diagnostic, Location, Value};
use saltmarsh_secrets::{Vault, ansible};
use saltmarsh_sls::InventoryKeys;

use super::document::Source;
use crate::locked;

pub(super) struct Keys {
    vault: Arc<Vault>,
    /// The text of each decrypted file, by the name that its locations have.
    decrypted: Mutex<HashMap<Arc<str>, String>>,
}

impl Keys {
    pub fn new(vault: &Arc<Vault>) -> Arc<Self> {
        Arc::new(Self { vault: Arc::clone(vault), decrypted: Mutex::default() })
    }

    /// `source` in the clear.
    pub fn open(&self, source: Source) -> Result<Source, Diagnostic> {
        if !source.text.starts_with(ansible::HEADER) {
            return Ok(source);
        }
        let text = self.vault.open_ansible_file(&source.text).map_err(|cause| {
            let message = format!("cannot decrypt {}: {cause}", source.name);
            Diagnostic::error(message).at(Location::new(source.name.clone(), 1, 0))
        })?;
        // Under the file's own name, an error would be shown beside a line of ciphertext.
        let source = Source::decode(&format!("{} (decrypted)", source.name), text.as_bytes())?;
        locked(&self.decrypted).insert(source.name.clone(), text);
        Ok(source)
    }

    pub fn was_encrypted(&self, file: &str) -> bool {
        locked(&self.decrypted).contains_key(file)
    }

    /// Makes a secret of each text and number in `value`.
    pub fn hide(&self, value: &Value) {
        match value {
            Value::List(items) => items.iter().for_each(|item| self.hide(item)),
            Value::Map(map) => map.values().for_each(|item| self.hide(item)),
            Value::Null | Value::Bool(_) => {}
            Value::Bytes(bytes) => self.vault.secrets().add(&String::from_utf8_lossy(bytes)),
            scalar => self.vault.secrets().add(&scalar.to_string()),
        }
    }

    /// For a file that cannot be parsed, as its error may quote any part of it.
    pub fn hide_file(&self, file: &str) {
        locked(&self.decrypted).get(file).inspect(|text| self.vault.secrets().add(text));
    }
}

impl InventoryKeys for Keys {
    fn open_vault(&self, sealed: &str) -> Result<String, String> {
        self.vault.open_ansible_value(sealed)
    }

    fn open_age(&self, text: &str) -> Option<Result<String, String>> {
        self.vault.open_age(text)
    }
}
