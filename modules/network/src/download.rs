//! Downloads by the controller itself, with its own proxies and certificate authorities.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::header::{AUTHORIZATION, LOCATION};
use hyper::{Response, Uri};
use percent_encoding::percent_decode_str;
use saltmarsh_model::{Failure, url};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use crate::http::{MAX_REDIRECTS, resolve};
use crate::{Result, tls};

/// The system's, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
static ROOTS: LazyLock<RootCerts> = LazyLock::new(|| {
    let found = rustls_native_certs::load_native_certs().certs;
    found.iter().map(|der| Certificate::from_der(der).to_owned()).into()
});

/// Streams `address` into `sink`, and blocks. Returns false if the server has no such file.
pub fn download(address: &str, sink: &mut dyn Write, deadline: Instant) -> Result<bool> {
    follow(address, sink, deadline).map_err(|cause| {
        let shown = url::without_secrets(address);
        match Instant::now() < deadline {
            true => Failure::new(format!("cannot download {shown}: {cause}")),
            false => Failure::stopped(format!("still downloading {shown}")),
        }
    })
}

fn follow(address: &str, sink: &mut dyn Write, deadline: Instant) -> Result<bool> {
    let mut address = address.to_owned();
    for _ in 0..=MAX_REDIRECTS {
        let url: Uri = address.parse().map_err(|_| Failure::new("the URL is not valid"))?;
        let (head, body) = get(&url, deadline)?.into_parts();
        let location = head.headers.get(LOCATION).and_then(|value| value.to_str().ok());
        match (head.status.as_u16(), location) {
            (200, _) => {
                let copied = io::copy(&mut body.into_reader(), sink);
                return copied.map(|_| true).map_err(|error| Failure::new(error.to_string()));
            }
            (404 | 410, _) => return Ok(false),
            // Credentials are part of the URL, so only a relative redirect keeps them.
            (301..=303 | 307 | 308, Some(location)) => address = resolve(&url, location),
            _ => return Err(Failure::new(format!("the server answered {}", head.status))),
        }
    }
    Err(Failure::new(format!("it redirects more than {MAX_REDIRECTS} times")))
}

fn get(url: &Uri, deadline: Instant) -> Result<Response<Body>> {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    let (credentials, server) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (scheme, path) = (url.scheme_str(), url.path_and_query().map_or("/", |it| it.as_str()));
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(tls::provider())
        .root_certs(ROOTS.clone());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy_for(url)?)
        .timeout_global(Some(deadline.saturating_duration_since(Instant::now())))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent("saltmarsh");
    let bare = format!("{}://{server}{path}", scheme.unwrap_or_default());
    let mut request = config.build().new_agent().get(bare);
    if !credentials.is_empty() {
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let decoded: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
        request =
            request.header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(decoded)));
    }
    request.call().map_err(|error| match error {
        ureq::Error::BadUri(_) => Failure::new("the URL is not valid"),
        other => Failure::new(other.to_string()),
    })
}

/// As curl chooses it. `ureq` alone would use `https_proxy` for plain HTTP too, and the reverse.
fn proxy_for(url: &Uri) -> Result<Option<Proxy>> {
    if Proxy::try_from_env().is_some_and(|any| any.is_no_proxy(url)) {
        return Ok(None);
    }
    let own = format!("{}_proxy", url.scheme_str().unwrap_or_default());
    let names = [own.clone(), own.to_uppercase(), "all_proxy".into(), "ALL_PROXY".into()];
    let set = |name: &String| {
        let value = std::env::var(name).ok().filter(|value| !value.is_empty())?;
        Some(Proxy::new(&value).map_err(|_| Failure::new(format!("${name} is not a proxy's URL"))))
    };
    names.iter().find_map(set).transpose()
}
