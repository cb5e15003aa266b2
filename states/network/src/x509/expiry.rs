//! Warnings of certificates that will soon expire.

use saltmarsh_network_modules::RemoteObserver;
use saltmarsh_network_modules::x509::Certificate;

pub const WARN_DAYS: u32 = 30;

/// Such as "expires on 2030-01-31".
pub fn end_of(certificate: &Certificate) -> String {
    let verb = if certificate.expires_within(0) { "expired" } else { "expires" };
    format!("{verb} on {}", certificate.not_after.date())
}

/// `what` names the certificate, and `outlook` says what will be done about it.
pub fn warn(host: &dyn RemoteObserver, it: &Certificate, days: u32, what: &str, outlook: &str) {
    if days > 0 && it.expires_within(days) {
        host.warn(format!("{what} {}{outlook}", end_of(it)));
    }
}

/// A certificate is of no use once one of its issuers has expired.
pub fn warn_of_issuers<'a>(
    host: &dyn RemoteObserver,
    issuers: impl IntoIterator<Item = &'a Certificate>,
    days: u32,
    name: &str,
) {
    for issuer in issuers {
        warn(host, issuer, days, &format!("{}, an issuer of {name},", issuer.subject), "");
    }
}
