//! The one HTTP client: connections, proxies, basic authentication and redirects.

use std::error::Error;
use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{
    ACCEPT, AUTHORIZATION, CONTENT_LENGTH, HOST, HeaderName, LOCATION, PROXY_AUTHORIZATION,
    TRANSFER_ENCODING, USER_AGENT,
};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use saltmarsh_model::Failure;
use saltmarsh_model::url::without_secrets;
use url::{Position, Url};

use crate::{Result, Stream, tls};

const MAX_REDIRECTS: usize = 10;
pub const LEAVES_HTTPS: &str = "it redirects from https to plain http, which is followed only for a source with a `source_hash`";

/// Where requests are made from: a host, or the controller.
pub trait Network: Sync {
    fn dial(&self, name: &str, port: u16) -> impl Future<Output = Result<Box<dyn Stream>>> + Send;

    fn tls(&self) -> impl Future<Output = Result<Arc<ClientConfig>>> + Send;

    fn proxy_for(&self, _url: &Url) -> Result<Option<Url>> {
        Ok(None)
    }
}

pub struct Message {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    /// `user:password`, in place of any in the URL.
    pub credentials: Option<Vec<u8>>,
    pub body: Vec<u8>,
    /// Whether a redirect from https to http is followed.
    pub may_leave_https: bool,
}

/// The last response, whose body is still to be read.
pub struct Answer {
    response: Response<Incoming>,
    pub has_left_https: bool,
}

impl Answer {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// With their names in the usual case, as in `Content-Type`.
    pub fn headers(&self) -> Vec<(String, String)> {
        let capitalized = |word: &str| {
            let (first, rest) = word.split_at(word.len().min(1));
            first.to_uppercase() + rest
        };
        let header = |(name, value): (&HeaderName, &hyper::header::HeaderValue)| {
            let name = Vec::from_iter(name.as_str().split('-').map(capitalized)).join("-");
            (name, String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        self.response.headers().iter().map(header).collect()
    }

    pub async fn next_piece(&mut self) -> Result<Option<Bytes>> {
        let headers = self.response.headers();
        let ends_with_connection =
            !headers.contains_key(CONTENT_LENGTH) && !headers.contains_key(TRANSFER_ENCODING);
        let is_end = |error: &hyper::Error| {
            let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
            cause.is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
        };
        match self.response.body_mut().frame().await {
            None => Ok(None),
            // Many servers close a TLS connection without saying so first.
            Some(Err(error)) if ends_with_connection && is_end(&error) => Ok(None),
            Some(frame) => Ok(Some(frame.map_err(failed)?.into_data().unwrap_or_default())),
        }
    }
}

/// Sends `message`, and follows the redirects of a method that only looks. As with curl, its
/// credentials go only to the first scheme, host and port. So do its headers.
pub async fn follow(network: &impl Network, message: Message) -> Result<Answer> {
    let credentials = message.credentials.clone().or_else(|| credentials_in(&message.url));
    let (mut url, mut has_left_https) = (message.url.clone(), false);
    for _ in 0..=MAX_REDIRECTS {
        let is_first_server = url.origin() == message.url.origin();
        let own = credentials_in(&url).or_else(|| credentials.clone().filter(|_| is_first_server));
        let headers = if is_first_server { &message.headers[..] } else { &[] };
        let response = exchange(network, &message, &url, own, headers).await?;
        let redirects = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
        let location = response.headers().get(LOCATION);
        let Some(location) = location.filter(|_| redirects && message.method.is_safe()) else {
            return Ok(Answer { response, has_left_https });
        };
        let next = redirect(&url, &String::from_utf8_lossy(location.as_bytes()))?;
        has_left_https |= url.scheme() == "https" && next.scheme() == "http";
        if has_left_https && !message.may_leave_https {
            return Err(Failure::new(LEAVES_HTTPS));
        }
        url = next;
    }
    Err(Failure::new(format!("it redirects more than {MAX_REDIRECTS} times")))
}

fn redirect(from: &Url, location: &str) -> Result<Url> {
    match from.join(location) {
        Ok(next) if matches!(next.scheme(), "http" | "https") => Ok(next),
        Ok(next) => Err(Failure::new(format!(
            "it redirects to a URL with the scheme `{}`, not http or https",
            next.scheme()
        ))),
        Err(error) => {
            Err(Failure::new(format!("it redirects to {}: {error}", without_secrets(location))))
        }
    }
}

async fn exchange(
    network: &impl Network,
    message: &Message,
    url: &Url,
    credentials: Option<Vec<u8>>,
    headers: &[(String, String)],
) -> Result<Response<Incoming>> {
    let server = &url[Position::BeforeHost..Position::AfterPort];
    let mut target = url[Position::BeforePath..Position::AfterQuery].to_owned();
    let mut request = Request::builder().method(&message.method);
    let stream = match network.proxy_for(url)? {
        None => connect(network, url).await?,
        Some(proxy) if url.scheme() == "https" => {
            secure(network, url, tunnel(network, &proxy, url).await?).await?
        }
        Some(proxy) => {
            target = format!("http://{server}{target}");
            request = authorized(request, PROXY_AUTHORIZATION, credentials_in(&proxy));
            connect_to_proxy(network, &proxy).await?
        }
    };
    let request = request.uri(target).header(HOST, server).header(ACCEPT, "*/*");
    let request = authorized(request, AUTHORIZATION, credentials);
    let build = || {
        let mut request =
            request.header(USER_AGENT, "saltmarsh").body(Full::from(message.body.clone()))?;
        for (name, value) in headers {
            request.headers_mut().insert(name.parse::<HeaderName>()?, value.parse()?);
        }
        Ok(request)
    };
    send_over(stream, build().map_err(not_valid)?).await
}

async fn send_over(
    stream: Box<dyn Stream>,
    request: Request<Full<Bytes>>,
) -> Result<Response<Incoming>> {
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(failed)?;
    // It ends when the response is dropped, and its errors reach us through that.
    tokio::spawn(connection.with_upgrades());
    sender.send_request(request).await.map_err(failed)
}

async fn connect(network: &impl Network, url: &Url) -> Result<Box<dyn Stream>> {
    let stream = network.dial(host_name(url), port(url)).await?;
    if url.scheme() == "https" { secure(network, url, stream).await } else { Ok(stream) }
}

async fn connect_to_proxy(network: &impl Network, proxy: &Url) -> Result<Box<dyn Stream>> {
    connect(network, proxy).await.map_err(|cause| Failure::new(format!("the proxy: {cause}")))
}

async fn secure(
    network: &impl Network,
    url: &Url,
    stream: Box<dyn Stream>,
) -> Result<Box<dyn Stream>> {
    let (config, name) = (network.tls().await?, host_name(url));
    Ok(match config.client_auth_cert_resolver.has_certs() {
        true => Box::new(tls::blocking_handshake(config, name, stream).await?),
        false => Box::new(tls::handshake(config, name, stream).await?),
    })
}

async fn tunnel(network: &impl Network, proxy: &Url, url: &Url) -> Result<Box<dyn Stream>> {
    let server = format!("{}:{}", url.host_str().unwrap_or_default(), port(url));
    let request = Request::connect(&server).header(HOST, &server).header(USER_AGENT, "saltmarsh");
    let request = authorized(request, PROXY_AUTHORIZATION, credentials_in(proxy));
    let request = request.body(Full::default()).map_err(not_valid)?;
    let response = send_over(connect_to_proxy(network, proxy).await?, request).await?;
    if !response.status().is_success() {
        return Err(Failure::new(format!("the proxy answered {}", response.status())));
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(failed)?)))
}

fn authorized(
    request: hyper::http::request::Builder,
    header: HeaderName,
    credentials: Option<Vec<u8>>,
) -> hyper::http::request::Builder {
    match credentials {
        Some(pair) => request.header(header, format!("Basic {}", BASE64_STANDARD.encode(pair))),
        None => request,
    }
}

fn credentials_in(url: &Url) -> Option<Vec<u8>> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (pair != ":").then(|| percent_decode_str(&pair).collect())
}

/// An IPv6 address loses its brackets.
pub fn host_name(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

fn port(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or_default()
}

fn not_valid(error: hyper::http::Error) -> Failure {
    Failure::new(format!("the URL or a header is not valid: {error}"))
}

fn failed(error: hyper::Error) -> Failure {
    let cause = error.source().map(|cause| format!(": {cause}"));
    Failure::new(format!("HTTP failed: {error}{}", cause.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_resolved_and_escaped() {
        let from = Url::parse("https://a/b/c/d?q").unwrap();
        for (location, next) in [
            ("../e", "https://a/b/e"),
            ("/x/../my file", "https://a/my%20file"),
            ("?r", "https://a/b/c/d?r"),
            ("//other/x", "https://other/x"),
            ("HTTP://other", "http://other/"),
        ] {
            assert_eq!(redirect(&from, location).unwrap().as_str(), next);
        }
        assert!(redirect(&from, "file:///etc/motd").is_err());
    }
}
