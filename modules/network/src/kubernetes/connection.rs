//! Carries `kube`'s requests through the host.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, RETRY_AFTER, USER_AGENT};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use kube::Client;
use kube::client::Body;
use saltmarsh_model::duration;
use tokio::sync::Mutex;
use tower::BoxError;

use super::kubeconfig::Access;
use crate::{RemoteObserver, http, tls};

/// A little more than the API server lets a webhook take.
const MAX_REQUEST_TIME: Duration = Duration::from_secs(35);
/// As many as kubectl makes.
const MAX_RETRIES: usize = 10;
const AT_ONCE: Duration = Duration::from_millis(900);
const MAX_ANSWER: usize = 64 * 1024 * 1024;

struct Connection {
    host: Arc<dyn RemoteObserver>,
    access: Access,
    /// Kept between requests, unless one fails or is abandoned.
    idle: Mutex<Option<SendRequest<Body>>>,
}

pub fn client(host: Arc<dyn RemoteObserver>, access: Access) -> Client {
    let namespace = access.namespace.clone();
    let connection = Arc::new(Connection { host, access, idle: Mutex::default() });
    Client::new(tower::service_fn(move |request| Arc::clone(&connection).send(request)), namespace)
}

/// How long a server that is busy asks us to wait.
fn pause_after<T>(response: &Response<T>) -> Option<Duration> {
    let status = response.status();
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    (status == 429 || status.is_server_error()).then(|| Duration::from_secs(seconds))
}

impl Connection {
    async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<Full<Bytes>>, BoxError> {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let only_looks =
            head.method == "GET" || head.uri.query().is_some_and(|it| it.contains("dryRun=All"));
        // A drain has other pods to see to while one is refused.
        let mut retries = if head.uri.path().ends_with("/eviction") { 0 } else { MAX_RETRIES };
        loop {
            let request = Request::from_parts(head.clone(), body.clone().into());
            let (was_kept, began) = (self.idle.lock().await.is_some(), Instant::now());
            let response = match self.send_once(request).await {
                // A balancer cuts its connections to a server that restarts, and has others.
                Err(_) if was_kept && only_looks && began.elapsed() < AT_ONCE => continue,
                response => response?,
            };
            let pause = pause_after(&response).filter(|pause| *pause < self.host.remaining() / 2);
            let Some(pause) = pause.filter(|_| retries > 0) else { return Ok(response) };
            retries -= 1;
            tokio::time::sleep(pause).await;
        }
    }

    async fn send_once(&self, request: Request<Body>) -> Result<Response<Full<Bytes>>, BoxError> {
        // Half the limit, so that a silent server is reported as such before the state ends.
        let timeout = (self.host.limit() / 2).clamp(Duration::from_secs(1), MAX_REQUEST_TIME);
        let answer = tokio::time::timeout(timeout, self.exchange(request)).await;
        let silent = |_| Err(format!("no answer within {}", duration::describe(timeout)).into());
        (answer.unwrap_or_else(silent))
            .map_err(|cause| format!("the API server {}: {cause}", self.access.server).into())
    }

    async fn exchange(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<Full<Bytes>>, BoxError> {
        let Access { server, token, .. } = &self.access;
        let prefix = server.path().trim_end_matches('/');
        *request.uri_mut() = format!("{prefix}{}", request.uri()).parse()?;
        let headers = request.headers_mut();
        headers.insert(HOST, server.authority().map_or("", |it| it.as_str()).parse()?);
        headers.insert(USER_AGENT, HeaderValue::from_static("saltmarsh"));
        if let Some(token) = token {
            headers.insert(AUTHORIZATION, format!("Bearer {token}").parse()?);
        }

        let mut sender = self.sender().await?;
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_ANSWER).collect().await?.to_bytes();
        *self.idle.lock().await = Some(sender);
        Ok(Response::from_parts(head, Full::new(body)))
    }

    async fn sender(&self) -> Result<SendRequest<Body>, BoxError> {
        let idle = self.idle.lock().await.take();
        if let Some(mut sender) = idle
            && sender.ready().await.is_ok()
        {
            return Ok(sender);
        }
        let Access { server, server_name, tls, .. } = &self.access;
        let name = http::server_name(server);
        let port = server.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 });
        let mut stream = self.host.dial(name, port).await?;
        if let Some(config) = tls {
            let name = server_name.as_deref().unwrap_or(name);
            stream = Box::new(tls::handshake(Arc::clone(config), name, stream).await?);
        }
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        // It ends with its sender, and its errors reach us through the request.
        tokio::spawn(connection);
        Ok(sender)
    }
}
