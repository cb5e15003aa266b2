//! A request that a template makes: from its host, or for pillar from the controller.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rustls::ClientConfig;
use saltmarsh_model::Failure;
use url::Url;

use super::client::{self, Network};
use super::{Request, Response, message, read};
use crate::download::FromController;
use crate::{Result, Stream, tls};

/// The little that a request needs of a host.
#[async_trait]
pub trait Origin: Send + Sync {
    async fn dial(&self, name: &str, port: u16) -> Result<Box<dyn Stream>>;

    async fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>>;
}

/// The response and its headers. Without a `host`, the controller asks.
pub async fn query(
    host: Option<&dyn Origin>,
    request: Request,
) -> Result<(Response, Vec<(String, String)>)> {
    let message = message(&request)?;
    let answer = client::follow(&Route { host, request: &request }, message).await?;
    let headers = answer.headers();
    let response = read(answer).await?;
    if response.body.len() >= super::MAX_BODY {
        return Err(Failure::new(format!("the answer is over {} MiB", super::MAX_BODY >> 20)));
    }
    Ok((response, headers))
}

struct Route<'a> {
    host: Option<&'a dyn Origin>,
    request: &'a Request,
}

impl Network for Route<'_> {
    async fn dial(&self, name: &str, port: u16) -> Result<Box<dyn Stream>> {
        match self.host {
            Some(host) => host.dial(name, port).await,
            None => FromController.dial(name, port).await,
        }
    }

    async fn tls(&self) -> Result<Arc<ClientConfig>> {
        let bundles = match (&self.request.ca_bundle, self.host) {
            _ if !self.request.verify => return tls::config(None),
            (None, None) => return FromController.tls().await,
            (None, Some(_)) => tls::SYSTEM_BUNDLES.map(Path::new).to_vec(),
            (Some(bundle), _) => vec![bundle.as_path()],
        };
        for path in &bundles {
            let pem = match self.host {
                Some(host) => host.read_file(path).await?,
                None => std::fs::read(path).ok(),
            };
            if let Some(roots) = pem.and_then(|pem| tls::authorities_in(&pem)) {
                return tls::config(Some(roots));
            }
        }
        Err(Failure::missing(format!("there is no CA bundle at {}", bundles[0].display())))
    }

    fn proxy_for(&self, url: &Url) -> Result<Option<Url>> {
        if self.host.is_some() { Ok(None) } else { FromController.proxy_for(url) }
    }
}
