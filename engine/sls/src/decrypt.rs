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
    for place in 0..map.len() {
        let Some((key, entry)) = map.get_index(place) else { break };
        let plain = opened(entry, with)
            .map_err(|cause| Diagnostic::error(format!("cannot decrypt `{key}`: {cause}")))
            .map_err(Shortage::explain_fault)?;
        plain.into_iter().for_each(|plain| map[place] = plain);
    }
    Ok(())
}

/// `None` if it holds no secret, so that what hosts share is not copied.
fn opened(value: &Value, with: &dyn Decrypter) -> Result<Option<Value>, String> {
    match value {
        Value::String(text) => Ok(with.decrypt(Cipher::Age, text).transpose()?.map(Value::from)),
        Value::List(items) => {
            let mut copy = None;
            for (place, item) in items.iter().enumerate() {
                if let Some(plain) = opened(item, with)? {
                    copy.get_or_insert_with(|| items.clone())[place] = plain;
                }
            }
            Ok(copy.map(Value::List))
        }
        Value::Map(map) => {
            let mut copy = None;
            for (place, entry) in map.values().enumerate() {
                if let Some(plain) = opened(entry, with)? {
                    copy.get_or_insert_with(|| map.clone())[place] = plain;
                }
            }
            Ok(copy.map(Value::Map))
        }
        _ => Ok(None),
    }
}
