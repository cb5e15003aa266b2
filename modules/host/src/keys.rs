//! Private keys. They are made and used here, so that they never have to leave the host.

use p256::ecdsa::signature::{RandomizedSigner, SignatureEncoding, Signer};
use p256::pkcs8::{DecodePrivateKey, EncodePrivateKey, EncodePublicKey, LineEnding};
use rsa::RsaPrivateKey;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::rand_core::OsRng;
use rsa::traits::PublicKeyParts;
use saltmarsh_model::Failure;
use sha2::Sha256;

use crate::Result;

/// Stands for a key that is yet to be made, so that a plan is the same each time it is made.
pub const PLANNED_KEY: &[u8] = b"a new private key\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    Rsa { bits: usize },
    P256,
    P384,
}

impl std::fmt::Display for KeyKind {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Rsa { bits } => write!(out, "rsa {bits}"),
            Self::P256 => out.write_str("ec 256"),
            Self::P384 => out.write_str("ec 384"),
        }
    }
}

pub enum PrivateKey {
    Rsa(Box<RsaPrivateKey>),
    P256(p256::SecretKey),
    P384(p384::SecretKey),
}

impl PrivateKey {
    pub fn generate(kind: KeyKind) -> Result<Self> {
        Ok(match kind {
            KeyKind::Rsa { bits } => {
                Self::Rsa(Box::new(RsaPrivateKey::new(&mut OsRng, bits).map_err(unusable)?))
            }
            KeyKind::P256 => Self::P256(p256::SecretKey::random(&mut OsRng)),
            KeyKind::P384 => Self::P384(p384::SecretKey::random(&mut OsRng)),
        })
    }

    /// Reads PKCS #8, PKCS #1 or SEC 1, without a passphrase. Other blocks are passed over.
    pub fn from_pem(file: &[u8]) -> Option<Self> {
        let text = str::from_utf8(file).ok()?;
        text.match_indices("-----BEGIN ").find_map(|(start, _)| {
            let rest = text.get(start..)?;
            let end = rest.find("-----END ")?;
            let length = rest.get(end..)?.find('\n').map_or(rest.len(), |line| end + line);
            Self::from_block(rest.get(..length)?.trim_end())
        })
    }

    fn from_block(pem: &str) -> Option<Self> {
        let p256 = p256::SecretKey::from_pkcs8_pem(pem).ok();
        let p384 = || p384::SecretKey::from_pkcs8_pem(pem).ok();
        let rsa = || RsaPrivateKey::from_pkcs8_pem(pem).ok();
        (p256.or_else(|| p256::SecretKey::from_sec1_pem(pem).ok()).map(Self::P256))
            .or_else(|| p384().or_else(|| p384::SecretKey::from_sec1_pem(pem).ok()).map(Self::P384))
            .or_else(|| {
                let key = rsa().or_else(|| RsaPrivateKey::from_pkcs1_pem(pem).ok())?;
                Some(Self::Rsa(Box::new(key)))
            })
    }

    pub fn kind(&self) -> KeyKind {
        match self {
            Self::Rsa(key) => KeyKind::Rsa { bits: key.n().bits() },
            Self::P256(_) => KeyKind::P256,
            Self::P384(_) => KeyKind::P384,
        }
    }

    pub fn to_pem(&self) -> Result<Vec<u8>> {
        let pem = match self {
            Self::Rsa(key) => key.to_pkcs8_pem(LineEnding::LF),
            Self::P256(key) => key.to_pkcs8_pem(LineEnding::LF),
            Self::P384(key) => key.to_pkcs8_pem(LineEnding::LF),
        };
        Ok(pem.map_err(unusable)?.as_bytes().to_vec())
    }

    /// As a certificate's SubjectPublicKeyInfo, in DER.
    pub fn public_key(&self) -> Result<Vec<u8>> {
        let der = match self {
            Self::Rsa(key) => key.to_public_key().to_public_key_der(),
            Self::P256(key) => key.public_key().to_public_key_der(),
            Self::P384(key) => key.public_key().to_public_key_der(),
        };
        Ok(der.map_err(unusable)?.into_vec())
    }

    /// Hashes with SHA-384 for P-384, and otherwise SHA-256. Only RSA has a use for `pss`.
    pub fn sign(&self, message: &[u8], pss: bool) -> Result<Vec<u8>> {
        let signature = match self {
            Self::Rsa(key) if pss => rsa::pss::BlindedSigningKey::<Sha256>::new((**key).clone())
                .try_sign_with_rng(&mut OsRng, message)
                .map(|signature| signature.to_vec()),
            Self::Rsa(key) => rsa::pkcs1v15::SigningKey::<Sha256>::new((**key).clone())
                .try_sign_with_rng(&mut OsRng, message)
                .map(|signature| signature.to_vec()),
            Self::P256(key) => (p256::ecdsa::SigningKey::from(key).try_sign(message))
                .map(|signature: p256::ecdsa::DerSignature| signature.to_vec()),
            Self::P384(key) => (p384::ecdsa::SigningKey::from(key).try_sign(message))
                .map(|signature: p384::ecdsa::DerSignature| signature.to_vec()),
        };
        signature.map_err(unusable)
    }
}

fn unusable(error: impl std::fmt::Display) -> Failure {
    Failure::new(format!("the key cannot be used: {error}"))
}
