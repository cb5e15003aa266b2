//! One HTTP request, made from a host.

use std::path::PathBuf;

use base64::Engine;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{
    AUTHORIZATION, CONTENT_LENGTH, HOST, HeaderMap, HeaderName, HeaderValue, LOCATION,
    TRANSFER_ENCODING, USER_AGENT,
};
pub use hyper::{Method, Uri};
use hyper_util::rt::TokioIo;
use saltmarsh_model::Failure;

use crate::{RemoteObserver, Result, Stream, tls};

pub(crate) const MAX_REDIRECTS: usize = 10;
/// The rest of a longer body is not read.
const MAX_BODY: usize = 8 * 1024 * 1024;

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
    let url = text.parse::<Uri>().ok().filter(|url| url.host().is_some());
    let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    match url.ok_or("it is not an http or https URL")? {
        url if url.authority().is_some_and(|authority| authority.as_str().contains('@')) => {
            Err("give credentials as `username` and `password`, not in the URL".into())
        }
        url if url.port_u16().is_none() && !written_port(&url).is_empty() => {
            Err("its port is not a number up to 65535".into())
        }
        url => Ok(url),
    }
}

/// `Uri` takes a port that it cannot read for none, and the default one would be dialled.
fn written_port(url: &Uri) -> &str {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    let after_address = authority.rsplit(']').next().unwrap_or_default();
    after_address.split_once(':').map_or("", |(_, port)| port)
}

/// The name or address to dial. An IPv6 address loses its brackets.
pub fn server_name(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// Follows the redirects of a GET or HEAD. Headers and credentials stay with the first server.
pub async fn send(host: &dyn RemoteObserver, mut request: Request) -> Result<Response> {
    for _ in 0..=MAX_REDIRECTS {
        let (response, location) = exchange(host, &request).await?;
        let redirects =
            matches!(response.status, 301..=303 | 307 | 308) && request.method.is_safe();
        let Some(location) = location.filter(|_| redirects) else { return Ok(response) };
        let next = parse_url(&resolve(&request.url, &location))
            .map_err(|cause| Failure::new(format!("it redirects to {location}: {cause}")))?;
        if (next.scheme(), next.authority()) != (request.url.scheme(), request.url.authority()) {
            (request.headers, request.credentials) = (Vec::new(), None);
        }
        request.url = next;
    }
    Err(Failure::new(format!("it redirects more than {MAX_REDIRECTS} times")))
}

pub(crate) fn resolve(base: &Uri, location: &str) -> String {
    let (scheme, authority) =
        (base.scheme_str().unwrap_or_default(), base.authority().map_or("", |a| a.as_str()));
    match location {
        _ if location.starts_with("http://") || location.starts_with("https://") => {
            location.to_owned()
        }
        _ if location.starts_with("//") => format!("{scheme}:{location}"),
        _ if location.starts_with('/') => format!("{scheme}://{authority}{location}"),
        _ if location.starts_with('?') => {
            format!("{scheme}://{authority}{}{location}", base.path())
        }
        _ => format!(
            "{scheme}://{authority}{}/{location}",
            base.path().rsplit_once('/').unwrap_or_default().0
        ),
    }
}

async fn exchange(
    host: &dyn RemoteObserver,
    request: &Request,
) -> Result<(Response, Option<String>)> {
    let message = message(request)
        .map_err(|error| Failure::new(format!("a header is not valid: {error}")))?;
    let failed = |error: hyper::Error| Failure::new(format!("HTTP failed: {error}"));
    let stream = TokioIo::new(connect(host, request).await?);
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(stream).await.map_err(failed)?;
    let converse = async move {
        let (head, body) = sender.send_request(message).await?.into_parts();
        let location =
            head.headers.get(LOCATION).and_then(|value| value.to_str().ok()).map(str::to_owned);
        Ok((
            Response { status: head.status.as_u16(), body: read_body(body, &head.headers).await? },
            location,
        ))
    };
    // The connection's own errors reach us through the request.
    let drive = async {
        let _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        result = converse => result.map_err(failed),
        never = drive => never,
    }
}

async fn connect(host: &dyn RemoteObserver, request: &Request) -> Result<Box<dyn Stream>> {
    let name = server_name(&request.url);
    if request.url.scheme_str() != Some("https") {
        return host.dial(name, request.url.port_u16().unwrap_or(80)).await;
    }
    let stream = host.dial(name, request.url.port_u16().unwrap_or(443)).await?;
    let roots = match request.verify {
        true => Some(tls::trusted_by(host, request.ca_bundle.as_deref()).await?),
        false => None,
    };
    Ok(Box::new(tls::handshake(tls::config(roots)?, name, stream).await?))
}

fn message(
    request: &Request,
) -> std::result::Result<hyper::Request<Full<Bytes>>, hyper::http::Error> {
    let mut headers = HeaderMap::new();
    headers
        .insert(HOST, request.url.authority().map_or("", |authority| authority.as_str()).parse()?);
    headers.insert(USER_AGENT, HeaderValue::from_static("saltmarsh"));
    if let Some((user, password)) = &request.credentials {
        let encoded = base64::prelude::BASE64_STANDARD.encode(format!("{user}:{password}"));
        headers.insert(AUTHORIZATION, format!("Basic {encoded}").parse()?);
    }
    for (name, value) in &request.headers {
        headers.insert(name.parse::<HeaderName>()?, value.parse()?);
    }
    let path = request.url.path_and_query().map_or("/", |path| path.as_str());
    let builder = hyper::Request::builder().method(&request.method).uri(path);
    let mut message = builder.body(Full::from(request.body.clone()))?;
    *message.headers_mut() = headers;
    Ok(message)
}

async fn read_body(mut incoming: Incoming, headers: &HeaderMap) -> hyper::Result<Vec<u8>> {
    let ends_with_connection =
        !headers.contains_key(CONTENT_LENGTH) && !headers.contains_key(TRANSFER_ENCODING);
    let mut body = Vec::new();
    while body.len() < MAX_BODY {
        match incoming.frame().await {
            None => break,
            // Many servers close a TLS connection without saying so first.
            Some(Err(_)) if ends_with_connection => break,
            Some(frame) => body.extend_from_slice(&frame?.into_data().unwrap_or_default()),
        }
    }
    Ok(body)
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
    }
}
