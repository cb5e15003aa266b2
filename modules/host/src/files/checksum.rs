//! The hashes that a `source_hash` can name.

use std::io::{self, Write};

use saltmarsh_model::Failure;
use serde::{Deserialize, Serialize};
use sha2::digest::DynDigest;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// Each with its name, and the number of digits in its hashes.
const ALGORITHMS: [(Algorithm, &str, usize); 6] = [
    (Algorithm::Md5, "md5", 32),
    (Algorithm::Sha1, "sha1", 40),
    (Algorithm::Sha224, "sha224", 56),
    (Algorithm::Sha256, "sha256", 64),
    (Algorithm::Sha384, "sha384", 96),
    (Algorithm::Sha512, "sha512", 128),
];

impl Algorithm {
    pub fn named(wanted: &str) -> Option<Self> {
        ALGORITHMS.iter().find(|(_, name, _)| *name == wanted).map(|(algorithm, ..)| *algorithm)
    }

    pub fn name(self) -> &'static str {
        ALGORITHMS.iter().find(|(algorithm, ..)| *algorithm == self).map_or("", |(_, name, _)| name)
    }

    /// The hash of what `feed` writes.
    pub fn hex_of(self, feed: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<String> {
        let mut hasher = Hasher(match self {
            Self::Md5 => Box::new(md5::Md5::default()),
            Self::Sha1 => Box::new(sha1::Sha1::default()),
            Self::Sha224 => Box::new(sha2::Sha224::default()),
            Self::Sha256 => Box::new(sha2::Sha256::default()),
            Self::Sha384 => Box::new(sha2::Sha384::default()),
            Self::Sha512 => Box::new(sha2::Sha512::default()),
        });
        feed(&mut hasher)?;
        Ok(hasher.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    pub algorithm: Algorithm,
    /// In lower case.
    pub hex: String,
}

impl Checksum {
    /// Reads `sha256=HEX`, or bare digits, whose number tells the algorithm.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (named, hex) = text.split_once(['=', ':']).unwrap_or(("", &text));
        let (algorithm, name, _) = ALGORITHMS.iter().find(|(.., digits)| *digits == hex.len())?;
        (hex.bytes().all(|byte| byte.is_ascii_hexdigit()) && (named.is_empty() || named == *name))
            .then(|| Self { algorithm: *algorithm, hex: hex.to_owned() })
    }

    pub fn matches(&self, bytes: &[u8]) -> bool {
        let feed = |sink: &mut dyn Write| sink.write_all(bytes).map_err(|it| Failure::io("", &it));
        self.algorithm.hex_of(feed).is_ok_and(|hex| hex == self.hex)
    }

    /// Fails unless what `feed` writes has this hash.
    pub fn verify(&self, of: &str, feed: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.compare(of, &self.algorithm.hex_of(feed)?)
    }

    pub fn compare(&self, of: &str, found: &str) -> Result<()> {
        if found != self.hex {
            let wanted = &self.hex;
            return Err(Failure::new(format!(
                "{of} has the hash {found}, but `source_hash` says {wanted}"
            )));
        }
        Ok(())
    }
}

struct Hasher(Box<dyn DynDigest>);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
