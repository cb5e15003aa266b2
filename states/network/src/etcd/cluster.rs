//! The arguments that say which of the formula's clusters is meant.

use std::path::PathBuf;
use std::sync::Arc;

use saltmarsh_model::arguments::{ArgumentError, Arguments};
use saltmarsh_model::{Failure, Map, Value, arguments};
use saltmarsh_network_modules::etcd::{Credentials, Layout, Survey};
use saltmarsh_network_modules::{RemoteObserver, Result};

const CONTROL_PLANE: &str = "kubernetes:control_plane";

// Where the formula puts things.
const DATA_DIR: &str = "/var/lib/etcd/cluster";
pub const AUTHORITY: &str = "/etc/etcd/pki/ca.crt";
pub const CERTIFICATE: &str = "/etc/etcd/pki/member.crt";
pub const KEY: &str = "/etc/etcd/pki/member.key";

arguments! {
    /// A cluster that the `etcd` formula runs.
    pub struct Cluster {
        /// The members' inventory ids. By default the pillar's `etcd:members`, or else its
        /// `kubernetes:control_plane`.
        members: Vec<String>,
        /// IP addresses by id, for members that are not to use their main one. By default the
        /// pillar's `etcd:addresses`, or else its `kubernetes:addresses`.
        addresses: Option<Map>,
        /// By default the pillar's `etcd:tls`, or true.
        tls: Option<bool>,
        /// The members' data folder. By default the pillar's `etcd:data_dir`, or
        /// /var/lib/etcd/cluster.
        data_dir: Option<PathBuf>,
    }
}

impl Cluster {
    pub async fn layout(&self, host: &dyn RemoteObserver) -> Result<Layout> {
        let pillar = host.call("pillar.get", vec!["etcd".into()], Map::new()).await?;
        let (mut pillar, mut origin) = (pillar.as_map().cloned().unwrap_or_default(), "`etcd`");
        if self.members.is_empty() && pillar.field("members").is_none() {
            let asked = vec![CONTROL_PLANE.into(), Value::Null];
            let hosts = host.call("pillar.get", asked, Map::new()).await?;
            if !hosts.is_null() {
                pillar.set("members", hosts);
                origin = "`etcd`, with `kubernetes:control_plane` as its members";
            }
        }
        if self.addresses.is_none() && pillar.field("addresses").is_none() {
            let asked = vec!["kubernetes:addresses".into(), Value::Null];
            pillar.set("addresses", host.call("pillar.get", asked, Map::new()).await?);
        }
        let pillar = Self::extract(&mut pillar).map_err(|errors| {
            Failure::new(format!("the pillar {origin}: {}", ArgumentError::join(&errors)))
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
    pub async fn survey(&self, host: &Arc<dyn RemoteObserver>) -> Result<Survey> {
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
