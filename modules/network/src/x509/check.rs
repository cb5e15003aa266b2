//! Whether a client would accept a certificate.

use rustls::RootCertStore;
use rustls::pki_types::{ServerName, UnixTime};
use saltmarsh_model::Failure;
use time::OffsetDateTime;
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeIdIter};

use super::Certificate;
use crate::{RemoteObserver, Result, host, tls};

pub struct Expectation<'a> {
    pub roots: &'a RootCertStore,
    /// DNS names and IP addresses, all of which it must be valid for.
    pub names: &'a [String],
    pub days_remaining: u32,
}

impl Expectation<'_> {
    /// Everything that is wrong, each as the end of a sentence about the certificate.
    pub fn faults(&self, certificate: &Certificate, issuers: &[Certificate]) -> Vec<String> {
        let dates = std::iter::once(certificate).chain(issuers).filter_map(|it| {
            let fault = self.date_fault(it)?;
            Some(if it == certificate {
                fault
            } else {
                format!("has an issuer, {}, that {fault}", it.subject)
            })
        });
        let mut faults: Vec<String> = dates.collect();
        faults.extend(self.name_faults(certificate));
        faults.extend(self.chain_fault(certificate, issuers));
        faults
    }

    fn date_fault(&self, certificate: &Certificate) -> Option<String> {
        let (from, until) = (certificate.not_before, certificate.not_after.date());
        if certificate.expires_within(0) {
            Some(format!("expired on {until}"))
        } else if certificate.expires_within(self.days_remaining) {
            Some(format!("expires on {until}, in less than {} days", self.days_remaining))
        } else {
            (from > OffsetDateTime::now_utc()).then(|| format!("is not valid before {from}"))
        }
    }

    fn name_faults(&self, certificate: &Certificate) -> Vec<String> {
        if certificate.names.is_empty() {
            let subject = &certificate.subject;
            return vec![format!(
                "has no subject alternative name (SAN), and clients ignore the name in {subject}"
            )];
        }
        let parsed = EndEntityCert::try_from(&certificate.der).ok();
        let covers = |name: &str| {
            let both = parsed.as_ref().zip(ServerName::try_from(name).ok());
            both.is_some_and(|(parsed, name)| {
                parsed.verify_is_valid_for_subject_name(&name).is_ok()
            })
        };
        let listed = certificate.listed_names();
        let lacking = self.names.iter().filter(|name| !covers(name));
        lacking.map(|name| format!("is not valid for {name}, only for {listed}")).collect()
    }

    fn chain_fault(&self, certificate: &Certificate, issuers: &[Certificate]) -> Option<String> {
        let anchor = webpki::anchor_from_trusted_cert(&certificate.der);
        if anchor.is_ok_and(|anchor| self.roots.roots.contains(&anchor.to_owned())) {
            return None;
        }
        let issuers: Vec<_> = issuers.iter().map(|it| it.der.clone()).collect();
        let algorithms = tls::provider().signature_verification_algorithms;
        let verified = EndEntityCert::try_from(&certificate.der).and_then(|parsed| {
            let (roots, now) = (&self.roots.roots, UnixTime::now());
            parsed
                .verify_for_usage(algorithms.all, roots, &issuers, now, AnyPurpose, None, None)
                .map(drop)
        });
        match verified.err()? {
            // Told among the dates.
            webpki::Error::CertExpired { .. } | webpki::Error::CertNotValidYet { .. } => None,
            webpki::Error::UnknownIssuer => Some(format!(
                "has no chain to a trusted authority: its issuer is {}",
                certificate.issuer
            )),
            webpki::Error::UnsupportedCertVersion => Some(
                "is of X.509 version 1, or has an issuer that is, which many clients refuse; \
                 issue it anew with a subject alternative name"
                    .into(),
            ),
            error => Some(format!("has a chain that is not accepted: {error}")),
        }
    }
}

struct AnyPurpose;

impl ExtendedKeyUsageValidator for AnyPurpose {
    fn validate(&self, _: KeyPurposeIdIter<'_, '_>) -> std::result::Result<(), webpki::Error> {
        Ok(())
    }
}

/// The certificate that a server shows the host, and those that it sends along.
pub async fn presented_by(
    host: &dyn RemoteObserver,
    server: &str,
    port: u16,
    name: &str,
) -> Result<(Certificate, Vec<Certificate>)> {
    let fetch = async { tls::presented(name, host.dial(server, port).await?).await };
    let chain = host::within(host::CALL_TIMEOUT, &format!("{server}:{port}"), fetch).await?;
    let mut chain = chain.into_iter().map_while(Certificate::parse);
    let unreadable = || Failure::new(format!("{server}:{port} shows no readable certificate"));
    Ok((chain.next().ok_or_else(unreadable)?, chain.collect()))
}
