//! A Kubernetes cluster, reached from a host with that host's kubeconfig.

mod action;
mod connection;
mod encryption;
mod eviction;
mod kubeconfig;
mod lease;
mod readiness;
mod replacement;
mod selection;
mod version;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, Client};
use saltmarsh_model::Failure;

#[allow(deprecated)]
pub use crate::compat::Cluster;
pub use action::KubernetesAction;
pub use encryption::new_encryption_config;
pub use eviction::{Progress, Removal};
pub use readiness::{Subject, Workload};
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
        let found = self.nodes().get_opt(node).await.map_err(cannot("read the node"))?;
        let found = found.ok_or_else(|| Failure::missing(format!("there is no node {node}")))?;
        Ok(found.spec.and_then(|spec| spec.unschedulable).unwrap_or(false))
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
    move |error| Failure::new(format!("cannot {doing}: {}", explain(&error)))
}
