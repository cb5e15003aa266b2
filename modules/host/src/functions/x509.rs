//! `x509.*`: what the controller needs of a key that stays here.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use saltmarsh_model::{Failure, Map, Value, arguments};

use super::declare::functions;
use super::file::{At, contents};
use crate::keys::{KeyKind, PLANNED_KEY, PrivateKey};
use crate::{Observer, Result};

functions! {
    /// The `kind` and the `public` half of a private key on the host. Not in Salt.
    "x509.describe_key": describe_key(&["path"]), ReadsHost(|_| {
        Map::new().with("kind", "").with("public", Value::Bytes(Vec::new()))
    });
    /// The public half of a private key on the host, in PEM.
    "x509.get_public_key": public_key(&["key"]), ReadsHost(|_| "");
    /// Signs bytes with a private key that stays on the host. Not in Salt.
    "x509.sign": sign(&["path", "message"]), ReadsHost(|_| Value::Bytes(Vec::new()));
}

arguments! {
    pub(super) struct Sign {
        path: PathBuf,
        message: Value,
        pss: bool = false,
    }
}

fn describe_key(At { path }: At, host: &Observer<'_>) -> Result<Map> {
    let key = load(&path, host)?;
    Ok(Map::new()
        .with("kind", key.kind().to_string())
        .with("public", Value::Bytes(key.public_key()?)))
}

arguments! {
    pub(super) struct Key {
        key: PathBuf,
    }
}

fn public_key(Key { key }: Key, host: &Observer<'_>) -> Result<String> {
    const BYTES_IN_A_LINE: usize = 48;
    let der = load(&key, host)?.public_key()?;
    let lines: String =
        der.chunks(BYTES_IN_A_LINE).map(|it| BASE64_STANDARD.encode(it) + "\n").collect();
    Ok(format!("-----BEGIN PUBLIC KEY-----\n{lines}-----END PUBLIC KEY-----\n"))
}

fn sign(call: Sign, host: &Observer<'_>) -> Result<Value> {
    let Value::Bytes(message) = &call.message else {
        return Err(Failure::new("argument `message`: expected bytes"));
    };
    load(&call.path, host)?.sign(message, call.pss).map(Value::Bytes)
}

fn load(path: &Path, host: &Observer<'_>) -> Result<PrivateKey> {
    let file = contents(path, host)?;
    if file == PLANNED_KEY {
        // All that a dry run needs of it is that no certificate is for it.
        return PrivateKey::generate(KeyKind::P256);
    }
    PrivateKey::from_pem(&file).ok_or_else(|| {
        let path = path.display();
        Failure::new(format!(
            "{path} is not an RSA, P-256 or P-384 key in PEM without a passphrase"
        ))
    })
}
