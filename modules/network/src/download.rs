//! Downloads by the controller itself, with its own proxies and certificate authorities.

use std::io::Write;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use hyper::Method;
use hyper::body::Bytes;
use rustls::{ClientConfig, RootCertStore};
use saltmarsh_model::Failure;
use saltmarsh_model::url::without_secrets;
use tokio::net::{TcpStream, lookup_host};
use url::Url;

use crate::http::client::{self, LEAVES_HTTPS, Message, Network};
use crate::http::proxy::proxy_for;
use crate::{Result, Stream, tls};

const MAX_QUEUED_PIECES: usize = 4;
/// For an address of a server that has another to try.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// It trusts the system's authorities, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
static TLS: LazyLock<Result<Arc<ClientConfig>>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    tls::config(Some(roots))
});

/// How a file that exists was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    has_left_https: bool,
}

impl Route {
    /// Fails if a download of `address` that is not `hashed` would have refused to go this way.
    pub fn check(self, address: &str, hashed: bool) -> Result<()> {
        if self.has_left_https && !hashed { Err(cannot(address, LEAVES_HTTPS)) } else { Ok(()) }
    }
}

enum Event {
    Piece(Bytes),
    End(Result<Option<Route>>),
}

/// Streams `address` into `sink`, and blocks. Returns false if the server has no such file.
pub fn download(address: &str, sink: &mut dyn Write, deadline: Instant) -> Result<bool> {
    Ok(fetch(address, false, sink, deadline)?.is_some())
}

/// The same. Only a file that is `hashed`, and so will be checked, may go from https to http.
pub fn fetch(
    address: &str,
    hashed: bool,
    sink: &mut dyn Write,
    deadline: Instant,
) -> Result<Option<Route>> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| cannot(address, "the URL is not valid"))?;
    let (events, received) = sync_channel(MAX_QUEUED_PIECES);
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    // The caller may be in a runtime or in none, and the lookup of a name cannot be cut short.
    let worker =
        std::thread::Builder::new().name("download".into()).spawn(move || match runtime() {
            Ok(runtime) => runtime.block_on(async {
                let transfer =
                    tokio::time::timeout_at(deadline.into(), transfer(url, hashed, &events));
                transfer.await.is_ok_and(|result| events.send(Event::End(result)).is_ok())
            }),
            Err(error) => events.send(Event::End(Err(Failure::new(error.to_string())))).is_ok(),
        });
    worker.map_err(|error| cannot(address, error))?;
    loop {
        let left = deadline.checked_duration_since(Instant::now());
        match left.and_then(|left| received.recv_timeout(left).ok()) {
            Some(Event::Piece(piece)) => {
                sink.write_all(&piece).map_err(|it| cannot(address, it))?
            }
            Some(Event::End(result)) => return result.map_err(|cause| cannot(address, cause)),
            None => return Err(unfinished(address)),
        }
    }
}

/// The failure at a deadline.
pub fn unfinished(address: &str) -> Failure {
    Failure::stopped(format!("still downloading {}", without_secrets(address)))
}

fn cannot(address: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("cannot download {}: {cause}", without_secrets(address)))
}

async fn transfer(url: Url, hashed: bool, events: &SyncSender<Event>) -> Result<Option<Route>> {
    let (headers, body) = (Vec::new(), Vec::new());
    let message = Message {
        method: Method::GET,
        url,
        headers,
        credentials: None,
        body,
        may_leave_https: hashed,
    };
    let mut answer = client::follow(&FromController, message).await?;
    match answer.status().as_u16() {
        200 => {}
        404 | 410 => return Ok(None),
        _ => return Err(Failure::new(format!("the server answered {}", answer.status()))),
    }
    while let Some(piece) = answer.next_piece().await? {
        events.send(Event::Piece(piece)).map_err(|_| Failure::new("it is no longer wanted"))?;
    }
    Ok(Some(Route { has_left_https: answer.has_left_https }))
}

pub(crate) struct FromController;

impl Network for FromController {
    async fn dial(&self, name: &str, port: u16) -> Result<Box<dyn Stream>> {
        let failed = |error| Failure::new(format!("cannot connect to {name}:{port}: {error}"));
        let addresses: Vec<_> = lookup_host((name, port)).await.map_err(failed)?.collect();
        for address in addresses.iter().filter(|_| addresses.len() > 1) {
            let connect = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address));
            if let Ok(Ok(stream)) = connect.await {
                return Ok(Box::new(stream));
            }
        }
        Ok(Box::new(TcpStream::connect(&addresses[..]).await.map_err(failed)?))
    }

    async fn tls(&self) -> Result<Arc<ClientConfig>> {
        TLS.clone()
    }

    fn proxy_for(&self, url: &Url) -> Result<Option<Url>> {
        proxy_for(url, |name| std::env::var(name).ok())
    }
}
