//! The arguments that say which cluster is meant.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::{ArgumentError, Arguments, FromArgument};
use saltmarsh_model::{Failure, Map, Value, arguments};
use saltmarsh_network_modules::etcd::{Access, CLIENT_PORT, Credentials, Endpoint, Layout, Survey};
use saltmarsh_network_modules::{Result, Setback, Try, Vantage, host};

// Where the formula puts things.
const DATA_DIR: &str = "/var/lib/etcd/cluster";
const AUTHORITY: &str = "/etc/etcd/pki/ca.crt";
const CERTIFICATE: &str = "/etc/etcd/pki/member.crt";
const KEY: &str = "/etc/etcd/pki/member.key";

arguments! {
    /// A cluster that the `etcd` formula runs.
    pub struct Cluster {
        /// The members' inventory ids. By default the pillar's `etcd:members`.
        members: Vec<String>,
        /// IP addresses by id, for members that are not to use their main one. By default the
        /// pillar's `etcd:addresses`.
        addresses: Option<Map>,
        /// By default the pillar's `etcd:tls`, or true.
        tls: Option<bool>,
        /// The members' data folder. By default the pillar's `etcd:data_dir`, or
        /// /var/lib/etcd/cluster.
        data_dir: Option<PathBuf>,
    }
}

impl Cluster {
    async fn layout(&self, host: &dyn Vantage) -> Result<Layout> {
        let pillar = host.call("pillar.get", vec!["etcd".into()], Map::new()).await?;
        let pillar =
            Self::extract(&mut pillar.as_map().cloned().unwrap_or_default()).map_err(|errors| {
                Failure::new(format!("the pillar `etcd`: {}", ArgumentError::join(&errors)))
            })?;
        let credentials = Credentials {
            authority: Some(AUTHORITY.into()),
            identity: Some((CERTIFICATE.into(), KEY.into())),
        };
        Ok(Layout {
            members: if self.members.is_empty() { pillar.members } else { self.members.clone() },
            addresses: self.addresses.clone().or(pillar.addresses).unwrap_or_default(),
            data_dir: self.data_dir.clone().or(pillar.data_dir).unwrap_or_else(|| DATA_DIR.into()),
            credentials: self.tls.or(pillar.tls).unwrap_or(true).then_some(credentials),
        })
    }

    /// For a host that is to be a member.
    pub async fn survey(&self, host: &Arc<dyn Vantage>) -> Result<Survey> {
        let survey = Survey::take(host, self.layout(&**host).await?).await?;
        let own = survey.site(host.id())?;
        if let (Some(data), Some(cluster)) = (own.data, survey.cluster()?)
            && data.cluster != cluster
        {
            return Err(Failure::new(format!(
                "{} is a foreign data folder: it is of the cluster {:x}, not of {cluster:x}; \
                 move it away for this host to join",
                survey.layout.data_dir.display(),
                data.cluster
            )));
        }
        Ok(survey)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Url(Endpoint);

impl FromArgument for Url {
    fn kind() -> String {
        "URL".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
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
    pub fn validate(&self) -> std::result::Result<(), ArgumentError> {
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

    pub async fn access(&self, host: &Arc<dyn Vantage>) -> Try<Access> {
        let mut endpoints: Vec<_> = self.endpoints.iter().map(|Url(it)| it.clone()).collect();
        let identity = self.cert.clone().zip(self.key.clone());
        if endpoints.is_empty() {
            let mut layout = self.cluster.layout(&**host).await?;
            if !layout.members.is_empty() {
                if let Some(credentials) = &mut layout.credentials {
                    credentials.authority = self.ca.clone().or(credentials.authority.take());
                    credentials.identity = identity.or(credentials.identity.take());
                }
                return Survey::take(host, layout).await?.access(host).await;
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
        Ok(Access { host: Arc::clone(host), endpoints, tls, cluster: None })
    }

    pub async fn session(
        &self,
        host: &Arc<dyn Vantage>,
    ) -> Try<saltmarsh_network_modules::etcd::Session> {
        self.access(host).await?.any_voter().await
    }
}

/// For callers to whom a cluster that does not answer is no failure.
pub fn if_answered<T>(tried: Try<T>) -> Result<std::result::Result<T, String>> {
    match tried {
        Ok(answer) => Ok(Ok(answer)),
        Err(Setback::NotYet(reason)) => Ok(Err(reason)),
        Err(Setback::Fatal(failure)) => Err(failure),
    }
}
