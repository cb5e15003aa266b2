//! Base64 and hashes.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, Mac};
use minijinja::Error;
use sha2::Digest;

use crate::jinja::call::{Argument, Call, Function, Outcome, fail};
use crate::jinja::value::Value;

pub const FILTERS: &[(&str, Function)] = &[
    ("base64_encode", base64_encode),
    ("base64_decode", base64_decode),
    ("to_bytes", |call| Ok(Value::from_bytes(call.subject()?.bytes()?.to_vec()))),
    ("md5", |call| hash(call, "md5")),
    ("sha1", |call| hash(call, "sha1")),
    ("sha256", |call| hash(call, "sha256")),
    ("sha512", |call| hash(call, "sha512")),
    ("hmac", hmac_matches),
    ("hmac_compute", hmac_compute),
    ("uuid", uuid),
];

/// The namespace of Salt's `uuid` filter.
const SALT_UUID: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;
const MIME_LINE_BYTES: usize = 57;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn digest(algorithm: &str, bytes: &[u8]) -> Result<String, Error> {
    Ok(match algorithm {
        "md5" => hex(&md5::Md5::digest(bytes)),
        "sha1" => hex(&sha1::Sha1::digest(bytes)),
        "sha224" => hex(&sha2::Sha224::digest(bytes)),
        "sha256" => hex(&sha2::Sha256::digest(bytes)),
        "sha384" => hex(&sha2::Sha384::digest(bytes)),
        "sha512" => hex(&sha2::Sha512::digest(bytes)),
        _ => return Err(fail(format!("the hash `{algorithm}` is not supported"))),
    })
}

pub fn hash(call: &Call<'_>, algorithm: &str) -> Outcome {
    let [text] = call.bind(["instr"])?;
    digest(algorithm, text.bytes()?).map(Value::from)
}

pub fn base64_encode(call: &Call<'_>) -> Outcome {
    let [text] = call.bind(["instr"])?;
    Ok(STANDARD.encode(text.bytes()?).into())
}

/// In lines of 76 characters, each ending in a newline.
pub fn base64_lines(bytes: &[u8]) -> Value {
    bytes
        .chunks(MIME_LINE_BYTES)
        .map(|line| STANDARD.encode(line) + "\n")
        .collect::<String>()
        .into()
}

fn decoded(text: Argument<'_>) -> Result<Vec<u8>, Error> {
    let digits = text.text()?.replace(|it: char| it.is_whitespace() || it == '=', "");
    STANDARD_NO_PAD.decode(digits).map_err(|_| text.invalid("is not valid base64"))
}

/// Text if it can be, and otherwise bytes.
pub fn base64_decode(call: &Call<'_>) -> Outcome {
    let [text] = call.bind(["instr"])?;
    Ok(String::from_utf8(decoded(text)?)
        .map_or_else(|it| Value::from_bytes(it.into_bytes()), Value::from))
}

fn sign(text: Argument<'_>, secret: Argument<'_>) -> Result<Hmac<sha2::Sha256>, Error> {
    let mac =
        Hmac::new_from_slice(secret.bytes()?).map_err(|_| secret.invalid("is not a valid key"))?;
    Ok(Mac::chain_update(mac, text.bytes()?))
}

pub fn hmac_compute(call: &Call<'_>) -> Outcome {
    let [text, secret] = call.bind(["string", "shared_secret"])?;
    Ok(hex(&sign(text, secret)?.finalize().into_bytes()).into())
}

pub fn hmac_matches(call: &Call<'_>) -> Outcome {
    let [text, secret, challenge] = call.bind(["string", "shared_secret", "challenge_hmac"])?;
    Ok(sign(text, secret)?.verify_slice(&decoded(challenge)?).is_ok().into())
}

fn uuid(call: &Call<'_>) -> Outcome {
    let namespace = uuid::Uuid::from_u128(SALT_UUID);
    Ok(uuid::Uuid::new_v5(&namespace, call.subject()?.bytes()?).to_string().into())
}
