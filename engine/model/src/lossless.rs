//! Any bytes as text, and back again without loss.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// A byte that is not UTF-8 becomes the private-use character this far above its value.
const ESCAPE_BASE: u32 = 0x10_FF00;
/// The first byte of each of those characters.
const ESCAPE_LEAD: u8 = 0xF4;

fn escape(byte: &u8) -> Option<char> {
    char::from_u32(ESCAPE_BASE + u32::from(*byte))
}

fn unescape(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPE_BASE)?).ok()
}

pub fn decode(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes)
        && !bytes.contains(&ESCAPE_LEAD)
    {
        return text.to_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match unescape(character) {
                None => text.push(character),
                Some(_) => text.extend(character.to_string().as_bytes().iter().filter_map(escape)),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
    }
    text
}

pub fn encode(text: &str) -> Vec<u8> {
    if !text.as_bytes().contains(&ESCAPE_LEAD) {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match unescape(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

pub fn path_to_text(path: impl AsRef<Path>) -> String {
    decode(path.as_ref().as_os_str().as_bytes())
}

pub fn text_to_path(text: &str) -> PathBuf {
    OsString::from_vec(encode(text)).into()
}

/// For `#[serde(with)]`, as serde itself refuses a path that is not UTF-8.
pub mod path {
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&super::path_to_text(path))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
        String::deserialize(input).map(|text| super::text_to_path(&text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive() {
        for bytes in [b"caf\xe9 \xff\0\xc3", "é \u{10ffe9}".as_bytes()] {
            assert_eq!(encode(&decode(bytes)), bytes);
        }
    }
}
