//! HTTP requests, made from a host. Downloads go through the same client.

pub(crate) mod client;
pub(crate) mod proxy;
mod query;

use std::path::PathBuf;
use std::sync::Arc;

pub use hyper::{Method, Uri};
use rustls::ClientConfig;
use saltmarsh_model::Failure;
use url::{ParseError, Url};

use self::client::{Answer, Message, Network};
pub use self::query::{Origin, query};
use crate::{RemoteObserver, Result, Stream, tls};

/// The rest of a longer body is not read.
pub const MAX_BODY: usize = 8 * 1024 * 1024;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub url: Uri,
    pub headers: Vec<(String, String)>,
    /// For basic authentication.
    pub credentials: Option<(String, String)>,
    pub body: Vec<u8>,
    pub verify: bool,
    /// A file of the host, in place of its system bundle.
    pub ca_bundle: Option<PathBuf>,
}

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

pub fn parse_url(text: &str) -> std::result::Result<Uri, String> {
    const NOT_WEB: &str = "it is not an http or https URL";
    let url = Url::parse(text).map_err(|error| match error {
        ParseError::InvalidPort => "its port is not a number up to 65535",
        _ => NOT_WEB,
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("give credentials as `username` and `password`, not in the URL".into());
    }
    // `Url` forgets a port that is its scheme's default, but that is not etcd's default.
    let written = text.parse::<Uri>().or_else(|_| url.as_str().parse()).ok();
    let is_web =
        |it: &Uri| it.host().is_some() && matches!(it.scheme_str(), Some("http" | "https"));
    written.filter(is_web).ok_or_else(|| NOT_WEB.into())
}

/// The name or address to dial. An IPv6 address loses its brackets.
pub fn server_name(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// Follows the redirects of a GET or HEAD. Headers and credentials stay with the first server.
pub async fn send(host: &dyn RemoteObserver, request: Request) -> Result<Response> {
    send_as(host, request, None).await
}

/// `identity` is a client certificate and its key, both on the host.
pub async fn send_as(
    host: &dyn RemoteObserver,
    request: Request,
    identity: Option<(PathBuf, PathBuf)>,
) -> Result<Response> {
    let message = message(&request)?;
    let Request { verify, ca_bundle, .. } = request;
    read(client::follow(&FromHost { host, verify, ca_bundle, identity }, message).await?).await
}

/// Names and values as a query or a form's body has them.
pub fn form(pairs: impl IntoIterator<Item = (String, String)>) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// Such as "Not Found".
pub fn reason(status: u16) -> &'static str {
    let status = hyper::StatusCode::from_u16(status).ok();
    status.and_then(|status| status.canonical_reason()).unwrap_or("Unknown")
}

fn message(request: &Request) -> Result<Message> {
    let Request { method, url, headers, credentials, body, .. } = request.clone();
    let url = Url::parse(&url.to_string()).map_err(|_| Failure::new("the URL is not valid"))?;
    let credentials = credentials.map(|(user, password)| format!("{user}:{password}").into());
    Ok(Message { method, url, headers, credentials, body, may_leave_https: true })
}

async fn read(mut answer: Answer) -> Result<Response> {
    let mut body = Vec::new();
    while body.len() < MAX_BODY
        && let Some(piece) = answer.next_piece().await?
    {
        body.extend_from_slice(&piece);
    }
    Ok(Response { status: answer.status().as_u16(), body })
}

struct FromHost<'a> {
    host: &'a dyn RemoteObserver,
    verify: bool,
    ca_bundle: Option<PathBuf>,
    identity: Option<(PathBuf, PathBuf)>,
}

impl Network for FromHost<'_> {
    async fn dial(&self, name: &str, port: u16) -> Result<Box<dyn Stream>> {
        self.host.dial(name, port).await
    }

    async fn tls(&self) -> Result<Arc<ClientConfig>> {
        let config = match self.verify {
            true => tls::config(Some(tls::trusted_by(self.host, self.ca_bundle.as_deref()).await?)),
            false => tls::config(None),
        }?;
        let Some((certificate, key)) = &self.identity else { return Ok(config) };
        let mut config = Arc::unwrap_or_clone(config);
        tls::identify(&mut config, &self.host.peer(self.host.id()).await?, certificate, key)
            .await?;
        Ok(Arc::new(config))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_that_is_none_is_refused() {
        for url in ["http://a:80800/", "https://[::1]:65536", "http://a:port/"] {
            assert!(parse_url(url).is_err(), "{url}");
        }
        for url in ["http://a/b:c", "http://a:8080", "https://[::1]/", "https://[::1]:443"] {
            assert!(parse_url(url).is_ok(), "{url}");
        }
        assert_eq!(parse_url("http://a:80").unwrap().port_u16(), Some(80));
    }
}
