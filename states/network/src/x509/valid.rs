use std::path::{Path, PathBuf};
use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Failure, arguments};
use saltmarsh_network_modules::x509::{Certificate, Expectation, presented_by};
use saltmarsh_network_modules::{RemoteObserver, ServerResult, http, tls};

use super::expiry::{self, WARN_DAYS};
use crate::{RemoteDiff, RemoteState};

const HTTPS_PORT: u16 = 443;

arguments! {
    /// Fails unless a client would accept a certificate: its chain, names and dates must be good,
    /// and it must have a subject alternative name.
    ///
    /// ```yaml
    /// webhook-certificate:
    ///   x509.valid:
    ///     - name: localhost:8443
    ///     - ca: /etc/pki/ca.crt
    ///     - days_remaining: 14
    /// ```
    pub struct Valid {
        /// A file's absolute path, or a server as `host:port` or an https URL.
        name: String,
        /// The file of trusted authorities. By default the host's system bundle.
        ca | ca_bundle: Option<PathBuf>,
        /// Names and addresses that it must be valid for. By default the server's.
        hostname | hostnames: Vec<String>,
        /// It must stay valid for this many days.
        days_remaining: u32 = 0,
        /// The run gives a warning if it or an issuer expires within this many days. 0 gives none.
        warn_days: u32 = WARN_DAYS,
    }
}

impl Valid {
    /// The authority in `ca` that has signed `last`. Of several, the one that lasts longest.
    async fn root_of(
        &self,
        host: &dyn RemoteObserver,
        last: &Certificate,
    ) -> ServerResult<Option<Certificate>> {
        let Some(path) = &self.ca else { return Ok(None) };
        let trusted = Certificate::parse_chain(&host.read_file(path).await?.unwrap_or_default());
        let signers = trusted.into_iter().filter(|it| it.subject == last.issuer);
        Ok(signers.filter(|it| last.is_signed_by(it)).max_by_key(|it| it.not_after))
    }

    /// `None` for a file.
    fn server(&self) -> std::result::Result<Option<(String, u16)>, ArgumentError> {
        if self.name.starts_with('/') {
            return Ok(None);
        }
        let url = format!("https://{}", self.name.trim_start_matches("https://"));
        let url = http::parse_url(&url).ok().filter(|url| !url.path().starts_with("//"));
        let server =
            url.map(|url| (http::server_name(&url).into(), url.port_u16().unwrap_or(HTTPS_PORT)));
        let refusal = "`name` must be an absolute path, `host:port` or an https URL";
        server.map(Some).ok_or_else(|| ArgumentError::new("name", refusal))
    }
}

impl RemoteState for Valid {
    const NAME: &'static str = "x509.valid";
    type Observed = (Certificate, Vec<String>);

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        self.server().map(drop)
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let mut names = self.hostname.clone();
        let (certificate, issuers) =
            match self.server().map_err(|error| Failure::new(error.message))? {
                None => Certificate::read_chain(&**host, Path::new(&self.name)).await?,
                Some((server, port)) => {
                    if names.is_empty() {
                        names.push(server.clone());
                    }
                    let shown =
                        presented_by(&**host, &server, port, names.first().unwrap_or(&server))
                            .await;
                    shown.map_err(|failure| Failure::missing(failure.message))?
                }
            };
        let roots = tls::trusted_by(&**host, self.ca.as_deref()).await?;
        let expectation =
            Expectation { roots: &roots, names: &names, days_remaining: self.days_remaining };
        let faults = expectation.faults(&certificate, &issuers);
        if faults.is_empty() {
            let (days, what) = (self.warn_days, format!("the certificate of {}", self.name));
            expiry::warn(&**host, &certificate, days, &what, "");
            let root = self.root_of(&**host, issuers.last().unwrap_or(&certificate)).await?;
            let above = issuers.iter().chain(&root).filter(|it| **it != certificate);
            expiry::warn_of_issuers(&**host, above, days, &self.name);
        }
        Ok((certificate, faults))
    }

    fn diff(&self, (certificate, faults): &Self::Observed) -> ServerResult<RemoteDiff> {
        let subject = format!("the certificate of {}", self.name);
        if !faults.is_empty() {
            // An earlier state of a dry run may be about to replace it.
            return Err(Failure::missing(format!("{subject} {}", faults.join("; it "))).into());
        }
        let (names, until) = (certificate.listed_names(), certificate.not_after.date());
        Ok(RemoteDiff::unchanged(format!("{subject} is valid for {names} until {until}")))
    }
}
