//! The arguments that say how to reach any cluster, the formula's or another.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::{ArgumentError, FromArgument};
use saltmarsh_model::kept_keys::KeptKeys;
use saltmarsh_model::{Value, arguments};
use saltmarsh_network_modules::etcd::{
    CLIENT_PORT, Connector, Credentials, Endpoint, EtcdSession, Survey,
};
use saltmarsh_network_modules::{RemoteObserver, ServerResult, host};

use super::cluster::{AUTHORITY, CERTIFICATE, Cluster, KEY};

#[derive(Clone, Debug, PartialEq)]
pub struct Url(Endpoint);

impl FromArgument for Url {
    fn kind() -> String {
        "URL".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        Endpoint::parse(&String::from_argument(value)?).map(Self)
    }
}

arguments! {
    /// Any cluster.
    pub struct Connection {
        /// Client URLs, as the host reaches them. By default those of `members`, or with no
        /// members http://127.0.0.1:2379.
        endpoints | endpoint: Vec<Url>,
        /// The host's file of trusted authorities. By default the formula's, if it is there, or
        /// else the system bundle.
        ca | ca_cert: Option<PathBuf>,
        /// The host's client certificate. By default the formula's, if it is there.
        cert: Option<PathBuf>,
        /// That certificate's key, which stays on the host.
        key: Option<PathBuf>,
        cluster: Cluster,
        /// For how long to try again while the cluster does not answer or is not ready.
        wait: Duration = Duration::from_secs(30),
    }
}

impl Connection {
    pub fn validate(&self) -> Result<(), ArgumentError> {
        if self.cert.is_some() != self.key.is_some() {
            return Err(ArgumentError::new("key", "`cert` and `key` go together"));
        }
        if !self.endpoints.is_empty() && !self.cluster.members.is_empty() {
            return Err(ArgumentError::new(
                "members",
                "`endpoints` and `members` exclude each other",
            ));
        }
        Ok(())
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.endpoints == other.endpoints && self.cluster.members == other.cluster.members
    }

    pub async fn connector(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Connector> {
        let mut endpoints: Vec<_> = self.endpoints.iter().map(|Url(it)| it.clone()).collect();
        let identity = self.cert.clone().zip(self.key.clone());
        if endpoints.is_empty() {
            let mut layout = self.cluster.layout(&**host).await?;
            if !layout.members.is_empty() {
                if let Some(credentials) = &mut layout.credentials {
                    credentials.authority = self.ca.clone().or(credentials.authority.take());
                    credentials.identity = identity.or(credentials.identity.take());
                }
                return Survey::take(host, layout).await?.connector(host).await;
            }
            let tls = self.cluster.tls.unwrap_or(self.ca.is_some() || identity.is_some());
            endpoints.push(Endpoint { tls, host: "127.0.0.1".into(), port: CLIENT_PORT });
        }
        let mut tls = None;
        if endpoints.iter().any(|endpoint| endpoint.tls) {
            let has_formula = host::read(&**host, Path::new(CERTIFICATE)).await?.is_some();
            let credentials = Credentials {
                authority: self.ca.clone().or_else(|| has_formula.then(|| AUTHORITY.into())),
                identity: identity
                    .or_else(|| has_formula.then(|| (CERTIFICATE.into(), KEY.into()))),
            };
            tls = Some(credentials.load(host).await?);
        }
        Ok(Connector { host: Arc::clone(host), endpoints, tls, cluster: None })
    }

    /// A session, and how an undo can have one too. An undo goes by the host's history, and so may
    /// use only the host's own certificate.
    pub async fn session_and_way_back(
        &self,
        host: &Arc<dyn RemoteObserver>,
    ) -> ServerResult<(EtcdSession, Option<KeptKeys>)> {
        let connector = self.connector(host).await?;
        let mut is_own = true;
        if connector.cluster.is_some() && connector.tls.is_some() {
            is_own = self.cluster.layout(&**host).await?.members.iter().any(|it| it == host.id());
        }
        let shown = |path: &Option<PathBuf>| path.as_deref().map(host::shown);
        let way_back = KeptKeys {
            endpoints: connector.endpoints.iter().map(Endpoint::to_string).collect(),
            ca: shown(&self.ca),
            cert: shown(&self.cert),
            key: shown(&self.key),
            ..KeptKeys::default()
        };
        Ok((connector.any_voter().await?, is_own.then_some(way_back)))
    }

    pub async fn session(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<EtcdSession> {
        self.connector(host).await?.any_voter().await
    }
}
