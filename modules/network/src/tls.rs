//! TLS from the controller, trusting what the host trusts.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use saltmarsh_model::Failure;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::x509::{Certificate, HostKey};
use crate::{RemoteObserver, Result, Stream};

pub(crate) const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const REMEDIES: [(&str, &str); 2] = [
    (
        "CaUsedAsEndEntity",
        "the server shows an authority's certificate, so that very one must be trusted",
    ),
    (
        "UnsupportedCertVersion",
        "the server's certificate is of X.509 version 1; issue it with a subject alternative name",
    ),
];

/// The certificates in `bundle` on the host, or else in its system bundle.
pub async fn trusted_by(host: &dyn RemoteObserver, bundle: Option<&Path>) -> Result<RootCertStore> {
    let candidates =
        bundle.map_or_else(|| SYSTEM_BUNDLES.map(Path::new).to_vec(), |bundle| vec![bundle]);
    for path in &candidates {
        if let Some(pem) = host.read_file(path).await? {
            let empty = || Failure::new(format!("{} holds no certificate", path.display()));
            return authorities_in(&pem).ok_or_else(empty);
        }
    }
    Err(Failure::missing(format!("the host has no CA bundle at {}", candidates[0].display())))
}

/// `None` if there is no certificate in `pem`.
pub(crate) fn authorities_in(pem: &[u8]) -> Option<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
    Some(roots).filter(|roots| !roots.is_empty())
}

// ring has no post-quantum key exchange, for which rustls deprecates it. The alternative, aws-lc,
// would add minutes and a C toolchain's worth of prerequisites to every install.
#[allow(deprecated)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// With no `roots`, any certificate is accepted.
pub fn config(roots: Option<RootCertStore>) -> Result<Arc<ClientConfig>> {
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| Failure::new(error.to_string()))?;
    let builder =
        builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier::new(roots)));
    Ok(Arc::new(builder.with_no_client_auth()))
}

/// Has `config` present a certificate whose key stays on `holder`. See [`blocking_handshake`].
pub(crate) async fn identify(
    config: &mut ClientConfig,
    holder: &Arc<dyn RemoteObserver>,
    certificate: &Path,
    key: &Path,
) -> Result<()> {
    let (own, issuers) = Certificate::read_chain(&**holder, certificate).await?;
    let key = HostKey::open(Arc::clone(holder), key).await?;
    if own.public_key != key.public.der {
        let certificate = certificate.display();
        return Err(Failure::missing(format!("{certificate} is not for the key {key:?}")));
    }
    let chain = std::iter::once(own).chain(issuers).map(|it| it.der).collect();
    let identity = CertifiedKey::new(chain, Arc::new(key));
    config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    Ok(())
}

/// A client certificate with its key. Unlike rustls, and like kubectl, this takes X.509 version 1.
pub(crate) fn identity(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> std::result::Result<CertifiedKey, String> {
    let key = provider().key_provider.load_private_key(key).map_err(|error| error.to_string())?;
    let own = chain.first().cloned().and_then(Certificate::parse).ok_or("it cannot be read")?;
    if key.public_key().is_some_and(|public| *public != own.public_key[..]) {
        return Err("it is not for the client key".into());
    }
    Ok(CertifiedKey::new(chain, key))
}

pub async fn handshake(
    config: Arc<ClientConfig>,
    name: &str,
    stream: Box<dyn Stream>,
) -> Result<TlsStream<Box<dyn Stream>>> {
    let server = ServerName::try_from(name.to_owned())
        .map_err(|_| Failure::new(format!("`{name}` is not a server name")))?;
    let connected = TlsConnector::from(config).connect(server, stream).await;
    connected.map_err(|error| {
        let error = error.to_string();
        let remedy = REMEDIES.iter().find(|(fault, _)| error.contains(fault));
        let remedy = remedy.map(|(_, remedy)| format!("; {remedy}")).unwrap_or_default();
        Failure::new(format!("TLS with {name} failed: {error}{remedy}"))
    })
}

/// A handshake whose key may block, on a thread of its own. `block_in_place` will not do: it lets
/// the runtime's thread end later, and any ssh that the thread started dies with it.
pub async fn blocking_handshake(
    config: Arc<ClientConfig>,
    name: &str,
    stream: Box<dyn Stream>,
) -> Result<TlsStream<Box<dyn Stream>>> {
    let (mut sender, shaken) = tokio::sync::oneshot::channel();
    let (runtime, name) = (tokio::runtime::Handle::current(), name.to_owned());
    tokio::task::spawn_blocking(move || {
        runtime.block_on(async {
            tokio::select! {
                result = handshake(config, &name, stream) => drop(sender.send(result)),
                () = sender.closed() => {}
            }
        });
    });
    shaken.await.unwrap_or_else(|_| Err(Failure::new("the run has ended")))
}

/// The chain that a server shows, even if it then refuses us for want of a certificate.
pub async fn presented(
    name: &str,
    stream: Box<dyn Stream>,
) -> Result<Vec<CertificateDer<'static>>> {
    let witness = Arc::new(Verifier::new(None));
    let mut config = Arc::unwrap_or_clone(config(None)?);
    config.dangerous().set_certificate_verifier(Arc::clone(&witness) as _);
    let shaken = handshake(Arc::new(config), name, stream).await;
    witness.shown.get().cloned().map_or_else(|| shaken.map(|_| Vec::new()), Ok)
}

#[derive(Debug)]
struct Verifier {
    provider: Arc<CryptoProvider>,
    /// Without them it takes any certificate, and notes the first in `shown`.
    roots: Option<RootCertStore>,
    shown: OnceLock<Vec<CertificateDer<'static>>>,
}

impl Verifier {
    fn new(roots: Option<RootCertStore>) -> Self {
        Self { provider: provider(), roots, shown: OnceLock::new() }
    }
}

/// As a self-signed certificate is when it is its own bundle. The handshake proves that the server
/// has this key, with which it could issue itself any certificate.
fn is_trusted_itself(own: &CertificateDer<'_>, roots: &RootCertStore) -> bool {
    webpki::anchor_from_trusted_cert(own)
        .is_ok_and(|it| it.name_constraints.is_none() && roots.roots.contains(&it.to_owned()))
}

/// Only its dates and its name are left to check. As with curl, the common name counts if there
/// is no subject alternative name.
fn verify_trusted(own: &CertificateDer<'_>, name: &ServerName<'_>) -> Verified<()> {
    let found =
        Certificate::parse(own.clone().into_owned()).ok_or(CertificateError::BadEncoding)?;
    if found.expires_within(0) {
        return Err(CertificateError::Expired.into());
    }
    if found.not_before > time::OffsetDateTime::now_utc() {
        return Err(CertificateError::NotValidYet.into());
    }
    let is_common_name = || {
        let Ok((_, parsed)) = x509_parser::parse_x509_certificate(own) else { return false };
        let last = parsed.subject().iter_common_name().last().and_then(|it| it.as_str().ok());
        last.is_some_and(|common| common.eq_ignore_ascii_case(&name.to_str()))
    };
    if found.names.is_empty() && is_common_name() {
        return Ok(());
    }
    verify_server_name(&ParsedCertificate::try_from(own)?, name)
}

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        match &self.roots {
            None => {
                let chain = std::iter::once(own).chain(issuers).map(|it| it.clone().into_owned());
                self.shown.get_or_init(|| chain.collect());
            }
            Some(roots) if is_trusted_itself(own, roots) => verify_trusted(own, name)?,
            Some(roots) => {
                let own = ParsedCertificate::try_from(own)?;
                let algorithms = self.provider.signature_verification_algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&own, roots, issuers, now, algorithms)?;
                verify_server_name(&own, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls12_signature(
            message,
            certificate,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(
            message,
            certificate,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
