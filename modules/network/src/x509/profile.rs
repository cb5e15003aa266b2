//! Makes certificates.

use std::cell::RefCell;

use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer};
pub use rcgen::{ExtendedKeyUsagePurpose as Purpose, KeyUsagePurpose as Usage};
use rcgen::{PublicKeyData, SanType, SignatureAlgorithm};
use saltmarsh_model::Failure;
use time::{Duration, OffsetDateTime};

use super::{Certificate, HostKey, Name, PublicKey};
use crate::Result;

/// A host whose clock is a little behind ours must accept a certificate at once.
const BACKDATING: Duration = Duration::hours(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Constraints {
    pub is_authority: bool,
    pub path_length: Option<u8>,
}

/// What a certificate is to say.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// Values by the last number of their attribute's identifier, 2.5.4.N: 3 is the common name.
    pub subject: Vec<(u64, String)>,
    pub names: Vec<Name>,
    pub constraints: Option<Constraints>,
    pub usages: Vec<Usage>,
    pub purposes: Vec<Purpose>,
    pub days: u32,
}

impl Profile {
    pub const COMMON_NAME: u64 = 3;

    /// The certificate without a signature, for comparing. With no `issuer` it is self-signed.
    pub fn draft(
        &self,
        subject: &PublicKey,
        issuer: Option<&Certificate>,
        signer: &PublicKey,
    ) -> Result<Certificate> {
        Ok(assemble(&self.parameters()?, subject, issuer, signer, Vec::new())?.0)
    }

    pub async fn issue(
        &self,
        subject: &PublicKey,
        issuer: Option<&Certificate>,
        signer: &HostKey,
    ) -> Result<Certificate> {
        let parameters = self.parameters()?;
        let (_, unsigned) = assemble(&parameters, subject, issuer, &signer.public, Vec::new())?;
        let signature = signer.signature(&unsigned, false).await?;
        let (issued, _) = assemble(&parameters, subject, issuer, &signer.public, signature)?;
        if !issued.is_signed_by(issuer.unwrap_or(&issued)) {
            return Err(Failure::new(format!("the signature made with {signer:?} does not hold")));
        }
        Ok(issued)
    }

    fn parameters(&self) -> Result<CertificateParams> {
        let now = OffsetDateTime::now_utc();
        let mut serial = [0; 16];
        let random = crate::tls::provider().secure_random;
        random.fill(&mut serial).map_err(|_| Failure::new("no random numbers are to be had"))?;

        let mut parameters = CertificateParams::default();
        parameters.serial_number = Some(serial.to_vec().into());
        parameters.not_before = now - BACKDATING;
        parameters.not_after = (now.checked_add(Duration::days(self.days.into())))
            .ok_or_else(|| Failure::new("`days_valid` reaches beyond the year 9999"))?;
        parameters.distinguished_name = DistinguishedName::new();
        for (attribute, value) in &self.subject {
            parameters.distinguished_name.push(DnType::from_oid(&[2, 5, 4, *attribute]), value);
        }
        let names = self.names.iter().map(alternative_name);
        parameters.subject_alt_names =
            names.collect::<std::result::Result<_, _>>().map_err(refused)?;
        parameters.is_ca = match self.constraints {
            None => IsCa::NoCa,
            Some(Constraints { is_authority: false, .. }) => IsCa::ExplicitNoCa,
            Some(Constraints { path_length, .. }) => IsCa::Ca(
                path_length.map_or(BasicConstraints::Unconstrained, BasicConstraints::Constrained),
            ),
        };
        parameters.key_usages.clone_from(&self.usages);
        parameters.extended_key_usages.clone_from(&self.purposes);
        parameters.use_authority_key_identifier_extension = true;
        Ok(parameters)
    }
}

fn alternative_name(name: &Name) -> std::result::Result<SanType, rcgen::Error> {
    Ok(match name {
        Name::Dns(text) => SanType::DnsName(text.as_str().try_into()?),
        Name::Ip(address) => SanType::IpAddress(*address),
        Name::Email(text) => SanType::Rfc822Name(text.as_str().try_into()?),
        Name::Uri(text) => SanType::URI(text.as_str().try_into()?),
    })
}

/// The certificate with this signature, and the bytes that a signature must cover.
fn assemble(
    parameters: &CertificateParams,
    subject: &PublicKey,
    issuer: Option<&Certificate>,
    signer: &PublicKey,
    signature: Vec<u8>,
) -> Result<(Certificate, Vec<u8>)> {
    let stamp = Stamp { key: signer, signature, covered: RefCell::default() };
    let made = match issuer {
        None => parameters.self_signed(&stamp),
        Some(issuer) => Issuer::from_ca_cert_der(&issuer.der, &stamp)
            .and_then(|issuer| parameters.signed_by(subject, &issuer)),
    };
    let certificate = Certificate::parse(made.map_err(refused)?.into())
        .ok_or_else(|| Failure::new("the certificate that was made cannot be read"))?;
    Ok((certificate, stamp.covered.take()))
}

/// Stands in for a key that is elsewhere: it notes what is to be signed, and gives a signature
/// that it was handed.
struct Stamp<'a> {
    key: &'a PublicKey,
    signature: Vec<u8>,
    covered: RefCell<Vec<u8>>,
}

impl PublicKeyData for Stamp<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.key.der_bytes()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.key.algorithm()
    }
}

impl rcgen::SigningKey for Stamp<'_> {
    fn sign(&self, message: &[u8]) -> std::result::Result<Vec<u8>, rcgen::Error> {
        self.covered.replace(message.to_vec());
        Ok(self.signature.clone())
    }
}

fn refused(error: rcgen::Error) -> Failure {
    Failure::new(format!("cannot make the certificate: {error}"))
}
