//! A Kubernetes cluster, reached from a host with that host's kubeconfig.

mod action;
mod application;
mod causes;
mod comparison;
mod connection;
mod deletion;
mod discovery;
mod encryption;
mod eviction;
mod intent;
mod kubeconfig;
mod lease;
mod manifest;
mod node;
mod readiness;
mod replacement;
mod secret;
mod selection;
mod version;
mod yaml;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, Client};
use saltmarsh_model::Failure;
use serde_json::Value;

#[allow(deprecated)]
pub use crate::compat::Cluster;
pub use action::KubernetesAction;
pub use application::{Application, Applier, Refusal};
pub use deletion::Doomed;
pub use discovery::{Address, Catalog};
pub use encryption::new_encryption_config;
pub use eviction::{Progress, Removal};
pub use intent::Intent;
pub use manifest::{Manifest, ObjectId};
pub use node::{Cordon, NodeView, TaintEdit, TaintEffect, no_node};
pub use readiness::{Obstacle, Subject, Workload};
pub use secret::{mask_secrets, mask_secrets_in, secret_values, secret_values_in};
pub use selection::{DrainRules, Evictee};
pub use version::Version;

use crate::{ReadOnly, ReadWrite, RemoteObserver, Result};

#[derive(Clone)]
pub struct ApiSession<Rights = ReadOnly> {
    client: Client,
    server: String,
    rights: PhantomData<Rights>,
}

impl ApiSession {
    /// Reads the kubeconfig. Nothing is dialled until the first request.
    pub async fn connect(
        host: Arc<dyn RemoteObserver>,
        kubeconfig: Option<&Path>,
        context: Option<&str>,
    ) -> Result<Self> {
        let access = kubeconfig::load(&*host, kubeconfig, context).await?;
        let server = access.server.to_string();
        Ok(Self { client: connection::client(host, access), server, rights: PhantomData })
    }

    pub(crate) fn writable(&self) -> ApiSession<ReadWrite> {
        ApiSession { client: self.client.clone(), server: self.server.clone(), rights: PhantomData }
    }
}

impl<Rights> ApiSession<Rights> {
    /// The API server's URL.
    pub fn server(&self) -> &str {
        &self.server
    }

    pub async fn is_cordoned(&self, node: &str) -> Result<bool> {
        Ok(self.node(node).await?.ok_or_else(|| no_node(node))?.cordon().is_set)
    }

    /// `None` if there is nothing at `path`.
    async fn get(&self, path: &str) -> kube::Result<Option<Value>> {
        let request = hyper::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?;
        match self.client.request(request).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// `format` is the content type, after `application/`.
    async fn send(
        &self,
        method: &str,
        path: &str,
        format: &str,
        body: &Value,
    ) -> kube::Result<Value> {
        let request = (hyper::Request::builder().method(method).uri(path))
            .header(hyper::header::CONTENT_TYPE, format!("application/{format}"))
            .body(body.to_string().into_bytes());
        self.client.request(request.map_err(kube::Error::HttpError)?).await
    }

    fn nodes(&self) -> Api<Node> {
        Api::all(self.client.clone())
    }

    fn pods(&self, namespace: &str) -> Api<Pod> {
        Api::namespaced(self.client.clone(), namespace)
    }
}

/// Whether `text` can name an object. Names become parts of URLs and selectors.
pub fn is_name(text: &str) -> bool {
    let fits = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '.');
    text.chars().all(fits) && text.starts_with(|first: char| first.is_ascii_alphanumeric())
}

fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.trim().to_owned(),
        kube::Error::Service(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

fn cannot(doing: &str) -> impl FnOnce(kube::Error) -> Failure {
    move |error| failure(&error, format!("cannot {doing}: {}", explain(&error)))
}

/// A server that does not answer, or a credential that it would take, is missing: in a dry run, an
/// earlier state may yet start the one or renew the other.
fn failure(error: &kube::Error, message: String) -> Failure {
    match error {
        kube::Error::Api(status) if !matches!(status.code, 401 | 503) => Failure::new(message),
        _ => Failure::missing(message),
    }
}
