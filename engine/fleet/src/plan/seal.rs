//! The key under which a plan's hashes are made.
//!
//! A plain hash of a file with a short secret in it would let anyone try guesses. So when there are
//! secrets, the key is one that the plan does not give away.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use hmac::{Hmac, Mac};
use saltmarsh_model::Digest;
use saltmarsh_secrets::{Recipients, Vault};
use serde::{Deserialize, Serialize};

use crate::atomic::{self, PRIVATE};
use crate::stored::{make_private_folder, random_hex};

/// Lets controllers that share no state folder apply each other's plans.
const SHARED_KEY_VARIABLE: &str = "SALTMARSH_PLAN_KEY";

pub struct Key(Digest);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seal {
    /// Nothing in the plan is secret, so it carries its key.
    Open(String),
    /// The key, encrypted as the project's secrets are.
    Age(String),
    /// The key comes from this and from a secret of the controller's, which `proof` recognises.
    Controller { salt: String, proof: Digest },
}

impl Key {
    /// Data that cannot be serialized gets a hash that equals no other, so its plan is stale.
    pub fn hash(&self, data: &impl Serialize) -> Digest {
        // A hash is shorter than a block, which is all that HMAC asks of a key.
        let mut block = [0; 64];
        block[..32].copy_from_slice(&self.0.0);
        let mut mac = Hmac::<sha2::Sha256>::new(&block.into());
        let unique = |_| RandomState::new().hash_one(()).to_le_bytes().to_vec();
        mac.update(&postcard::to_stdvec(data).unwrap_or_else(unique));
        Digest(mac.finalize().into_bytes().into())
    }

    /// For a plan that is never stored.
    pub fn fleeting() -> Self {
        Self(Digest([0; 32]))
    }
}

impl Seal {
    pub fn open() -> Result<(Self, Key), String> {
        let key = random_hex(32)?;
        Ok((Self::Open(key.clone()), Key(Digest::of(key))))
    }

    pub fn age(recipients: &Recipients) -> Result<(Self, Key), String> {
        let key = random_hex(32)?;
        Ok((Self::Age(recipients.encrypt(&key)?), Key(Digest::of(key))))
    }

    pub fn controller(state_folder: &Path) -> Result<(Self, Key), String> {
        let salt = random_hex(32)?;
        let key = Key(controller_key(state_folder)?.hash(&salt));
        Ok((Self::Controller { salt, proof: key.hash(&"proof") }, key))
    }

    pub fn key(&self, vault: &Vault, state_folder: &Path) -> Result<Key, String> {
        match self {
            Self::Open(key) => Ok(Key(Digest::of(key))),
            Self::Age(token) => {
                let key = vault.identity().and_then(|identity| identity.decrypt(token));
                key.map(|key| Key(Digest::of(key)))
                    .map_err(|cause| format!("the plan involves secrets, and {cause}"))
            }
            Self::Controller { salt, proof } => {
                let key = Key(controller_key(state_folder)?.hash(salt));
                let elsewhere = format!(
                    "the plan involves secrets, so it opens only where it was made, or with the same {SHARED_KEY_VARIABLE}"
                );
                if key.hash(&"proof") == *proof { Ok(key) } else { Err(elsewhere) }
            }
        }
    }
}

fn controller_key(state_folder: &Path) -> Result<Key, String> {
    if let Some(shared) = std::env::var_os(SHARED_KEY_VARIABLE).filter(|shared| !shared.is_empty())
    {
        return Ok(Key(Digest::of(shared.as_encoded_bytes())));
    }
    let path = state_folder.join("plan-key");
    let fresh = random_hex(32)?;
    let read_or_make = || {
        if !path.exists() {
            make_private_folder(state_folder)?;
            atomic::create_if_missing(&path, &fresh, PRIVATE)?;
        }
        std::fs::read(&path)
    };
    read_or_make()
        .map(|secret| Key(Digest::of(secret)))
        .map_err(|error| format!("cannot use {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn what_cannot_be_serialized_matches_nothing() {
        let (key, not_text) = (Key::fleeting(), Path::new(OsStr::from_bytes(b"\xff")));
        assert_ne!(key.hash(&not_text), key.hash(&not_text));
        assert_eq!(key.hash(&"text"), key.hash(&"text"));
    }
}
