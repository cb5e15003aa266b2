//! TLS from the controller, trusting what the host trusts.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use saltmarsh_model::Failure;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::{RemoteObserver, Result, Stream};

const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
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
    let builder = match roots {
        Some(roots) => builder.with_root_certificates(roots),
        None => {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate::new()))
        }
    };
    Ok(Arc::new(builder.with_no_client_auth()))
}

pub async fn handshake(
    config: Arc<ClientConfig>,
    name: &str,
    stream: Box<dyn Stream>,
) -> Result<TlsStream<Box<dyn Stream>>> {
    let server = ServerName::try_from(name.to_owned())
        .map_err(|_| Failure::new(format!("`{name}` is not a server name")))?;
    let connected = TlsConnector::from(config).connect(server, stream).await;
    connected.map_err(|error| Failure::new(format!("TLS with {name} failed: {error}")))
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
    let witness = Arc::new(AnyCertificate::new());
    let mut config = Arc::unwrap_or_clone(config(None)?);
    config.dangerous().set_certificate_verifier(Arc::clone(&witness) as _);
    let shaken = handshake(Arc::new(config), name, stream).await;
    witness.shown.get().cloned().map_or_else(|| shaken.map(|_| Vec::new()), Ok)
}

#[derive(Debug)]
struct AnyCertificate {
    provider: Arc<CryptoProvider>,
    shown: OnceLock<Vec<CertificateDer<'static>>>,
}

impl AnyCertificate {
    fn new() -> Self {
        Self { provider: provider(), shown: OnceLock::new() }
    }
}

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        let chain = std::iter::once(own).chain(issuers).map(|it| it.clone().into_owned());
        self.shown.get_or_init(|| chain.collect());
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
