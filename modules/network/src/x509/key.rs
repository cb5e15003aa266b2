//! A private key on a host. Whatever needs it, a certificate or a TLS handshake, is sent there to
//! be signed.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{PublicKeyData, SignatureAlgorithm, SubjectPublicKeyInfo};
use rustls::SignatureScheme;
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::Signer;
use saltmarsh_model::{Failure, Map, Value};

use crate::{RemoteObserver, Result, host};

#[derive(Clone, Debug)]
pub struct PublicKey {
    /// The SubjectPublicKeyInfo.
    pub der: Vec<u8>,
    parsed: Arc<SubjectPublicKeyInfo>,
    algorithm: &'static SignatureAlgorithm,
}

#[derive(Clone)]
pub struct HostKey {
    pub public: PublicKey,
    host: Arc<dyn RemoteObserver>,
    path: PathBuf,
}

impl PublicKey {
    /// From a file with a public key in PEM, or with a private one, which stays on the host.
    pub async fn read(host: Arc<dyn RemoteObserver>, path: &Path) -> Result<Self> {
        let search = Map::new().with("path", host::shown(path)).with("text", "BEGIN PUBLIC KEY");
        let is_private = search.clone().with("text", "PRIVATE KEY");
        if !host::ask(&*host, "file.contains", search).await?.is_truthy()
            || host::ask(&*host, "file.contains", is_private).await?.is_truthy()
        {
            return Ok(HostKey::open(host, path).await?.public);
        }
        let unusable = || Failure::new(format!("the key {} cannot be used", path.display()));
        let pem = host::read(&*host, path).await?.unwrap_or_default();
        let der = SubjectPublicKeyInfoDer::from_pem_slice(&pem).map_err(|_| unusable())?.to_vec();
        let parsed = SubjectPublicKeyInfo::from_der(&der).map_err(|_| unusable())?;
        Ok(Self { der, algorithm: parsed.algorithm(), parsed: Arc::new(parsed) })
    }
}

impl HostKey {
    pub async fn open(host: Arc<dyn RemoteObserver>, path: &Path) -> Result<Self> {
        let answer = host::ask_about(&*host, "x509.describe_key", path).await?;
        let field = |name| answer.as_map().and_then(|it| it.field(name));
        let unusable = || Failure::new(format!("the key {} cannot be used", path.display()));
        let Some(Value::Bytes(der)) = field("public") else { return Err(unusable()) };
        let algorithm = match field("kind").and_then(Value::as_str) {
            Some("ec 256") => &rcgen::PKCS_ECDSA_P256_SHA256,
            Some("ec 384") => &rcgen::PKCS_ECDSA_P384_SHA384,
            _ => &rcgen::PKCS_RSA_SHA256,
        };
        let parsed = Arc::new(SubjectPublicKeyInfo::from_der(der).map_err(|_| unusable())?);
        let public = PublicKey { der: der.clone(), parsed, algorithm };
        Ok(Self { public, host, path: path.to_owned() })
    }

    pub(super) async fn signature(&self, message: &[u8], pss: bool) -> Result<Vec<u8>> {
        let keywords = Map::new()
            .with("path", host::shown(&self.path))
            .with("message", Value::Bytes(message.to_vec()))
            .with("pss", pss);
        match host::ask(&*self.host, "x509.sign", keywords).await? {
            Value::Bytes(signature) => Ok(signature),
            _ => Err(Failure::new("the host's answer is no signature")),
        }
    }
}

impl fmt::Debug for HostKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} on {}", self.path.display(), self.host.id())
    }
}

impl PublicKeyData for PublicKey {
    fn der_bytes(&self) -> &[u8] {
        self.parsed.der_bytes()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.algorithm
    }
}

impl rustls::sign::SigningKey for HostKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&self.scheme()).then(|| Box::new(self.clone()) as Box<dyn Signer>)
    }

    fn algorithm(&self) -> rustls::SignatureAlgorithm {
        match self.scheme() {
            SignatureScheme::RSA_PSS_SHA256 => rustls::SignatureAlgorithm::RSA,
            _ => rustls::SignatureAlgorithm::ECDSA,
        }
    }
}

impl Signer for HostKey {
    /// rustls cannot await a signature, so this blocks. See [`crate::tls::blocking_handshake`].
    fn sign(&self, message: &[u8]) -> std::result::Result<Vec<u8>, rustls::Error> {
        let (sender, signed) = std::sync::mpsc::channel();
        let (key, message) = (self.clone(), message.to_vec());
        tokio::spawn(async move { sender.send(key.signature(&message, true).await).is_ok() });
        let signature = signed.recv().unwrap_or_else(|_| Err(Failure::new("the run has ended")));
        signature.map_err(|failure| rustls::Error::General(failure.message))
    }

    fn scheme(&self) -> SignatureScheme {
        match self.public.algorithm {
            it if *it == rcgen::PKCS_ECDSA_P256_SHA256 => SignatureScheme::ECDSA_NISTP256_SHA256,
            it if *it == rcgen::PKCS_ECDSA_P384_SHA384 => SignatureScheme::ECDSA_NISTP384_SHA384,
            _ => SignatureScheme::RSA_PSS_SHA256,
        }
    }
}
