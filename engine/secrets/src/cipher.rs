//! Encrypts a short text under a key that is used for nothing else.

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::ChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit};

/// It can be fixed, as a key encrypts only one text.
const NONCE: [u8; 12] = [0; 12];

/// Never use `key` for a second text.
pub fn encrypt(key: [u8; 32], text: &str) -> Option<String> {
    let sealed = ChaCha20Poly1305::new(&key.into()).encrypt(&NONCE.into(), text.as_bytes());
    Some(BASE64_STANDARD.encode(sealed.ok()?))
}

/// `None` if the key is another, or the text has been altered.
pub fn decrypt(key: [u8; 32], sealed: &str) -> Option<String> {
    let sealed = BASE64_STANDARD.decode(sealed).ok()?;
    String::from_utf8(ChaCha20Poly1305::new(&key.into()).decrypt(&NONCE.into(), &*sealed).ok()?)
        .ok()
}
