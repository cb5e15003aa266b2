//! What a certificate says.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;

use base64::Engine;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, DnsName};
use saltmarsh_model::Failure;
use time::OffsetDateTime;
use x509_parser::oid_registry as oid;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use crate::{RemoteObserver, Result, host};

/// A subject alternative name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    Dns(String),
    Ip(IpAddr),
    Email(String),
    Uri(String),
}

impl Name {
    /// An IP address, or a DNS name that may start with a wildcard.
    pub fn of_host(text: &str) -> Option<Self> {
        let is_dns = || DnsName::try_from(text.strip_prefix("*.").unwrap_or(text)).is_ok();
        text.parse().ok().map(Self::Ip).or_else(|| is_dns().then(|| Self::Dns(text.to_owned())))
    }

    fn of(name: &GeneralName<'_>) -> Option<Self> {
        Some(match *name {
            GeneralName::DNSName(text) => Self::Dns(text.to_owned()),
            GeneralName::RFC822Name(text) => Self::Email(text.to_owned()),
            GeneralName::URI(text) => Self::Uri(text.to_owned()),
            GeneralName::IPAddress(bytes) => Self::Ip(match <[u8; 4]>::try_from(bytes) {
                Ok(v4) => v4.into(),
                Err(_) => <[u8; 16]>::try_from(bytes).ok()?.into(),
            }),
            _ => return None,
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(name) => write!(out, "DNS:{name}"),
            Self::Ip(address) => write!(out, "IP:{address}"),
            Self::Email(address) => write!(out, "email:{address}"),
            Self::Uri(uri) => write!(out, "URI:{uri}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    pub subject: String,
    pub issuer: String,
    /// The SubjectPublicKeyInfo.
    pub public_key: Vec<u8>,
    pub names: Vec<Name>,
    pub is_authority: bool,
    pub not_before: OffsetDateTime,
    pub not_after: OffsetDateTime,
    /// Its basic constraints, key usage and extended key usage, as encoded.
    powers: [Option<Vec<u8>>; 3],
}

impl Certificate {
    pub fn parse(der: CertificateDer<'static>) -> Option<Self> {
        let (_, parsed) = X509Certificate::from_der(&der).ok()?;
        let names = parsed.subject_alternative_name().ok()?;
        let names = names.iter().flat_map(|it| &it.value.general_names).filter_map(Name::of);
        let powers = [
            oid::OID_X509_EXT_BASIC_CONSTRAINTS,
            oid::OID_X509_EXT_KEY_USAGE,
            oid::OID_X509_EXT_EXTENDED_KEY_USAGE,
        ];
        Some(Self {
            subject: parsed.subject().to_string(),
            issuer: parsed.issuer().to_string(),
            public_key: parsed.public_key().raw.to_vec(),
            names: names.collect(),
            is_authority: parsed.is_ca(),
            not_before: parsed.validity().not_before.to_datetime(),
            not_after: parsed.validity().not_after.to_datetime(),
            powers: powers.map(|id| Some(parsed.get_extension_unique(&id).ok()??.value.to_vec())),
            der: der.clone(),
        })
    }

    /// Empty unless every certificate in the PEM text can be read.
    pub fn parse_chain(pem: &[u8]) -> Vec<Self> {
        let blocks = CertificateDer::pem_slice_iter(pem);
        blocks.map(|der| Self::parse(der.ok()?)).collect::<Option<_>>().unwrap_or_default()
    }

    /// The first certificate in a file of the host, and those after it.
    pub async fn read_chain(host: &dyn RemoteObserver, path: &Path) -> Result<(Self, Vec<Self>)> {
        let lacking =
            |what| Failure::missing(format!("{} on {} {what}", path.display(), host.id()));
        let pem = host::read(host, path).await?.ok_or_else(|| lacking("does not exist"))?;
        let mut chain = Self::parse_chain(&pem).into_iter();
        Ok((chain.next().ok_or_else(|| lacking("holds no certificate in PEM"))?, chain.collect()))
    }

    pub fn is_signed_by(&self, issuer: &Self) -> bool {
        match (X509Certificate::from_der(&self.der), X509Certificate::from_der(&issuer.der)) {
            (Ok((_, own)), Ok((_, issuer))) => {
                own.verify_signature(Some(issuer.public_key())).is_ok()
            }
            _ => false,
        }
    }

    pub fn expires_within(&self, days: u32) -> bool {
        self.not_after - OffsetDateTime::now_utc() < time::Duration::days(days.into())
    }

    /// The first way in which it is not like `wanted`, apart from its dates and signature.
    pub fn difference_from(&self, wanted: &Self) -> Option<&'static str> {
        let covers = |all: &Self, of: &Self| of.names.iter().all(|name| all.names.contains(name));
        [
            (self.public_key == wanted.public_key, "the key has changed"),
            (self.subject == wanted.subject, "the subject has changed"),
            (self.issuer == wanted.issuer, "the issuer has changed"),
            (covers(self, wanted) && covers(wanted, self), "the alternative names have changed"),
            (self.powers == wanted.powers, "the extensions have changed"),
        ]
        .into_iter()
        .find_map(|(same, difference)| (!same).then_some(difference))
    }

    pub fn listed_names(&self) -> String {
        self.names.iter().map(Name::to_string).collect::<Vec<_>>().join(", ")
    }
}

pub fn to_pem<'a>(chain: impl IntoIterator<Item = &'a Certificate>) -> Vec<u8> {
    let mut pem = Vec::new();
    for certificate in chain {
        pem.extend(b"-----BEGIN CERTIFICATE-----\n");
        let text = base64::engine::general_purpose::STANDARD.encode(&certificate.der);
        pem.extend(text.as_bytes().chunks(64).flat_map(|line| line.iter().chain(b"\n")));
        pem.extend(b"-----END CERTIFICATE-----\n");
    }
    pem
}
