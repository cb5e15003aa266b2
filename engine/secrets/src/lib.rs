//! Encrypts, decrypts and redacts the secrets in a pillar.
//!
//! Whatever a [`Vault`] decrypts, its [`Secrets`] will redact.

pub mod ansible;
pub mod cipher;
mod diff;
mod draft;
mod fields;
mod finder;
mod fold;
mod forms;
mod gpg;
mod keys;
mod patterns;
mod pillar_values;
mod redact;
#[cfg(test)]
mod tests;
pub mod token;
mod vault;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use draft::Draft;
pub use keys::{Identity, Recipients};
pub use redact::{MASK, Secrets};
pub use vault::Vault;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
