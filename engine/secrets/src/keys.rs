//! age keys, in the files that age's own tools read and write.

// The crate deprecates X25519 for not being post-quantum. Cargo.toml says why we keep to it.
#![allow(deprecated)]

use std::io::{Read, Write};
use std::path::Path;

use age::secrecy::ExposeSecret;
use age::x25519;

use crate::token;

/// The private keys of one file.
pub struct Identity(Vec<x25519::Identity>);

/// Who can read what is encrypted.
pub struct Recipients(Vec<x25519::Recipient>);

impl Identity {
    pub fn generate() -> Self {
        Self(vec![x25519::Identity::generate()])
    }

    pub fn load(file: &Path) -> Result<Self, String> {
        if !file.exists() {
            let remedy =
                "make one with `saltmarsh secret keygen`, or name yours with SALTMARSH_IDENTITY";
            return Err(format!("there is no age identity at {}; {remedy}", file.display()));
        }
        read_keys(file, "an age identity (AGE-SECRET-KEY-1...)").map(Self)
    }

    pub fn file_contents(&self) -> String {
        let entry = |key: &x25519::Identity| {
            format!("# public key: {}\n{}\n", key.to_public(), key.to_string().expose_secret())
        };
        self.0.iter().map(entry).collect()
    }

    pub fn recipients(&self) -> Recipients {
        Recipients(self.0.iter().map(x25519::Identity::to_public).collect())
    }

    /// Opens a whole age file, which may hold anything.
    pub fn decrypt_file(&self, sealed: &[u8]) -> Result<Vec<u8>, String> {
        const DAMAGED: &str = "it is damaged or cut short";
        let keys = self.0.iter().map(|key| key as &dyn age::Identity);
        let opened = age::Decryptor::new_buffered(sealed).and_then(|it| it.decrypt(keys));
        let mut reader = opened.map_err(|error| match error {
            age::DecryptError::NoMatchingKeys => {
                "it was not encrypted for your key; name another with SALTMARSH_IDENTITY"
            }
            _ => DAMAGED,
        })?;
        let mut plain = Vec::with_capacity(sealed.len());
        reader.read_to_end(&mut plain).map_err(|_| DAMAGED)?;
        Ok(plain)
    }

    pub fn decrypt(&self, token: &str) -> Result<String, String> {
        let message = token::unwrap(token)?;
        let explain = |error| {
            match error {
            age::DecryptError::NoMatchingKeys => {
                "it was not encrypted for your key; ask a colleague to add it and run `saltmarsh secret rekey`".to_owned()
            }
            _ => "the secret is damaged".to_owned(),
        }
        };
        let keys = self.0.iter().map(|key| key as &dyn age::Identity);
        let mut reader = age::Decryptor::new_buffered(&message[..])
            .and_then(|opened| opened.decrypt(keys))
            .map_err(explain)?;
        let mut plain = String::new();
        reader.read_to_string(&mut plain).map_err(|_| "the secret is damaged, or is not text")?;
        Ok(plain)
    }
}

impl Recipients {
    pub fn load(file: &Path) -> Result<Self, String> {
        read_keys(file, "an age public key (age1...)").map(Self)
    }

    pub fn keys(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(ToString::to_string)
    }

    /// A bad key is named by its place only, as it may be a private one.
    pub fn parse(keys: &[String]) -> Result<Self, String> {
        let parse = |(key, place): (&String, usize)| {
            key.parse().map_err(|_| format!("recipient {place} is not an age public key (age1...)"))
        };
        keys.iter().zip(1..).map(parse).collect::<Result<_, _>>().map(Self)
    }

    pub fn encrypt(&self, plain: &str) -> Result<String, String> {
        self.encrypt_file(plain.as_bytes()).map(|message| token::wrap(&message))
    }

    /// Makes a whole age file.
    pub fn encrypt_file(&self, plain: &[u8]) -> Result<Vec<u8>, String> {
        let recipients = self.0.iter().map(|key| key as &dyn age::Recipient);
        let encryptor =
            age::Encryptor::with_recipients(recipients).map_err(|error| error.to_string())?;
        let message = encryptor.wrap_output(Vec::new()).and_then(|mut writer| {
            writer.write_all(plain)?;
            writer.finish()
        });
        message.map_err(|error| error.to_string())
    }
}

/// A bad line is named by its number only, as it may be a private key with a slip in it.
fn read_keys<Key: std::str::FromStr>(file: &Path, wanted: &str) -> Result<Vec<Key>, String> {
    let shown = file.display();
    let text =
        std::fs::read_to_string(file).map_err(|error| format!("cannot read {shown}: {error}"))?;
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim());
    let keys = lines.zip(1..).filter(|(line, _)| !line.is_empty());
    let keys: Vec<Key> = keys
        .map(|(line, number)| {
            line.parse().map_err(|_| format!("{shown}:{number}: this is not {wanted}"))
        })
        .collect::<Result<_, _>>()?;
    if keys.is_empty() { Err(format!("{shown} does not hold {wanted}")) } else { Ok(keys) }
}
