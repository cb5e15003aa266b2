//! Decrypts the secrets in loaded data.

use saltmarsh_model::shortage::Shortage;
use saltmarsh_model::{Diagnostic, Map, Value};

use crate::render::Document;
use crate::yaml::{Kind, Node};

#[derive(Clone, Copy, Debug)]
pub enum Cipher {
    /// Any pillar value may hold these.
    Age,
    /// Only under the `gpg` renderer.
    Gpg,
}

pub trait Decrypter: Send + Sync {
    /// `text` with its secrets in the clear, or `None` if it holds none.
    fn decrypt(&self, cipher: Cipher, text: &str) -> Option<Result<String, String>>;
}

/// For a tree that was given no keys.
pub struct Keyless;

impl Decrypter for Keyless {
    fn decrypt(&self, _: Cipher, _: &str) -> Option<Result<String, String>> {
        None
    }
}

pub fn node(
    node: &mut Node,
    cipher: Cipher,
    with: &dyn Decrypter,
    document: &Document,
) -> Result<(), Diagnostic> {
    match &mut node.kind {
        Kind::Scalar(Value::String(text)) => match with.decrypt(cipher, text) {
            None => {}
            Some(Ok(plain)) => *text = plain,
            Some(Err(cause)) => {
                let fault = document.error(format!("cannot decrypt this value: {cause}"), node);
                return Err(Shortage::explain_fault(fault));
            }
        },
        Kind::Scalar(_) => {}
        Kind::List(items) => {
            items.iter_mut().try_for_each(|item| self::node(item, cipher, with, document))?
        }
        Kind::Map(entries) => entries
            .iter_mut()
            .try_for_each(|(_, value)| self::node(value, cipher, with, document))?,
    }
    Ok(())
}

/// For values that are in no pillar file: the inventory's, and the command line's.
pub fn map(map: &mut Map, with: &dyn Decrypter) -> Result<(), Diagnostic> {
    map.iter_mut().try_for_each(|(key, entry)| {
        value(entry, with)
            .map_err(|cause| Diagnostic::error(format!("cannot decrypt `{key}`: {cause}")))
            .map_err(Shortage::explain_fault)
    })
}

fn value(value: &mut Value, with: &dyn Decrypter) -> Result<(), String> {
    match value {
        Value::String(text) => {
            with.decrypt(Cipher::Age, text).map_or(Ok(()), |plain| plain.map(|plain| *text = plain))
        }
        Value::List(items) => items.iter_mut().try_for_each(|item| self::value(item, with)),
        Value::Map(map) => map.values_mut().try_for_each(|entry| self::value(entry, with)),
        _ => Ok(()),
    }
}
