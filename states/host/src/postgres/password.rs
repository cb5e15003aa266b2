//! Passwords are hashed here, so that they never reach the server or its log.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, Mac};
use saltmarsh_host_modules::Result;
use saltmarsh_host_modules::files::Algorithm;
use saltmarsh_model::arguments::{FromArgument, expected};
use saltmarsh_model::{Failure, Value};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const SCRAM: &str = "SCRAM-SHA-256$";
const ITERATIONS: u32 = 4096;
/// A role can store any count in its own hash. One above this is replaced instead of checked.
const MOST_ITERATIONS: u32 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Md5,
    Scram,
    /// Whichever the server uses.
    Any,
}

impl FromArgument for Method {
    fn kind() -> String {
        "scram-sha-256, md5 or boolean".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        match value.to_string().to_lowercase().as_str() {
            "scram-sha-256" => Ok(Self::Scram),
            "md5" | "true" => Ok(Self::Md5),
            "false" => Ok(Self::Any),
            _ => Err(expected(&Self::kind(), value)),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Password {
    text: String,
    /// As SCRAM hashes it. The tables for that are large, so only the controller has them.
    normalized: String,
}

impl Password {
    /// As in the server, text that cannot be normalized is used as it is.
    pub fn new(text: &str) -> Self {
        let normalized = stringprep::saslprep(text).unwrap_or(text.into()).into_owned();
        Self { text: text.to_owned(), normalized }
    }

    fn is_hashed(&self) -> bool {
        let is_md5 = |hex: &str| hex.len() == 32 && hex.bytes().all(|it| it.is_ascii_hexdigit());
        self.text.strip_prefix("md5").is_some_and(is_md5) || scram_inputs(&self.text).is_some()
    }

    /// `stored` is empty for a role without a password.
    pub fn is_stored_as(&self, stored: &str, role: &str, method: Method) -> Result<bool> {
        if self.text.is_empty() || self.is_hashed() {
            return Ok(self.text == stored);
        }
        Ok(match scram_inputs(stored) {
            Some((count, salt)) => {
                method != Method::Md5
                    && count <= MOST_ITERATIONS
                    && self.scram(count, &salt)? == stored
            }
            None => method != Method::Scram && self.md5(role)? == stored,
        })
    }

    /// The salt comes from `seed`, so that a plan and its apply arrive at the same statement.
    pub fn hashed(&self, role: &str, method: Method, seed: &str) -> Result<String> {
        match method {
            _ if self.text.is_empty() || self.is_hashed() => Ok(self.text.clone()),
            Method::Md5 => self.md5(role),
            Method::Scram | Method::Any => {
                self.scram(ITERATIONS, &Sha256::digest(format!("{role} {seed}"))[..16])
            }
        }
    }

    fn md5(&self, role: &str) -> Result<String> {
        let feed = |sink: &mut dyn Write| {
            write!(sink, "{}{role}", self.text).map_err(|error| Failure::io("cannot hash", &error))
        };
        Ok(format!("md5{}", Algorithm::Md5.hex_of(feed)?))
    }

    /// RFC 5802.
    fn scram(&self, count: u32, salt: &[u8]) -> Result<String> {
        let keyed = |key: &[u8]| {
            Hmac::<Sha256>::new_from_slice(key).map_err(|error| Failure::new(error.to_string()))
        };
        let sign = |key: &Hmac<Sha256>, text: &[u8]| {
            key.clone().chain_update(text).finalize().into_bytes()
        };
        let password = keyed(self.normalized.as_bytes())?;
        let mut round = sign(&password, &[salt, &1_u32.to_be_bytes()].concat());
        let mut salted = round;
        for _ in 1..count {
            round = sign(&password, &round);
            salted.iter_mut().zip(round).for_each(|(sum, byte)| *sum ^= byte);
        }
        let salted = keyed(&salted)?;
        let stored = BASE64.encode(Sha256::digest(sign(&salted, b"Client Key")));
        let server = BASE64.encode(sign(&salted, b"Server Key"));
        Ok(format!("{SCRAM}{count}:{}${stored}:{server}", BASE64.encode(salt)))
    }
}

/// The count of iterations and the salt.
fn scram_inputs(hash: &str) -> Option<(u32, Vec<u8>)> {
    let (count, salt) = hash.strip_prefix(SCRAM)?.split_once('$')?.0.split_once(':')?;
    Some((count.parse().ok()?, BASE64.decode(salt).ok()?))
}
