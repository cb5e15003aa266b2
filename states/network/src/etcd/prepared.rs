use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;

use saltmarsh_model::{Failure, Map, arguments};
use saltmarsh_network_modules::etcd::{
    CLIENT_PORT, Connector, Credentials, Endpoint, PEER_PORT, Site, Survey,
};
use saltmarsh_network_modules::x509::{Certificate, Expectation};
use saltmarsh_network_modules::{RemoteObserver, Result, ServerResult, host, tls};

use super::cluster::Cluster;
use super::unit::{self, UNIT, Unit};
use super::{leftovers, program, versions};
use crate::{RemoteDiff, RemoteState};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

arguments! {
    /// Checks that etcd could run on this host: its binary, settings, certificates, ports and data
    /// folder. Membership is not touched. It refuses a step of version that the cluster could not
    /// bear, and a new cluster beside the data of another etcd.
    ///
    /// Debian's package starts a cluster of its own. That is stopped if no key was ever written
    /// to it.
    ///
    /// ```yaml
    /// etcd-prepared:
    ///   etcd.prepared:
    ///     - members: [db1, db2, db3]
    /// ```
    pub struct Prepared {
        /// Only a label.
        name: String,
        cluster: Cluster,
        /// The etcd program.
        binary: PathBuf = PathBuf::from("/usr/bin/etcd"),
        /// Flags and their values, which the program must accept.
        config: Option<Map>,
    }
}

#[cfg_attr(test, derive(serde::Deserialize), serde(deny_unknown_fields))]
pub struct Observed {
    version: Option<String>,
    runs_empty_cluster: bool,
}

impl RemoteState for Prepared {
    const NAME: &'static str = "etcd.prepared";
    type Observed = Observed;

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let survey = self.cluster.survey(host).await?;
        let site = survey.site(host.id())?;
        check_identity(site, &survey).await?;
        check_data(site, &survey).await?;
        if survey.cluster()?.is_none() {
            leftovers::require_none(&survey).await?;
        }
        let runs_empty_cluster = check_ports(site, &survey).await?;
        let version = program::version(&**host, &self.binary).await?;
        if let Some(version) = &version {
            versions::check_age(version)?;
            versions::check_against_cluster(version, site, &survey).await?;
            if let Some(config) = &self.config {
                program::check_config(&**host, &self.binary, config).await?;
            }
        }
        if let Some(credentials) = &survey.layout.credentials {
            check_certificate(site, credentials).await?;
        }
        Ok(Observed { version, runs_empty_cluster })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let version = observed.version.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        let comment = format!("etcd{version} can run here");
        if !observed.runs_empty_cluster {
            return Ok(RemoteDiff::unchanged(comment));
        }
        let changes = Map::new().with("stopped", "the empty cluster that the etcd package started");
        Ok(RemoteDiff::change(comment, changes, vec![unit::stop_and_disable()]).destructive())
    }
}

async fn check_identity(site: &Site, survey: &Survey) -> Result<()> {
    let (id, address) = (site.id(), site.address);
    if !id.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it)) {
        return Err(Failure::new(format!(
            "`{id}` cannot name a member: use letters, digits and ._-"
        )));
    }
    if let Some(twin) = survey.sites.iter().find(|it| it.address == address && it.id() != id) {
        let twin = twin.id();
        return Err(Failure::new(format!("{id} and {twin} both have {address}; set `addresses`")));
    }
    let function = if address.is_ipv4() { "network.ip_addrs" } else { "network.ip_addrs6" };
    let own = host::ask(&*site.host, function, Map::new().with("include_loopback", true)).await?;
    if !own.as_list().unwrap_or_default().contains(&address.to_string().into()) {
        return Err(Failure::missing(format!("{id} does not have the address {address}")));
    }
    Ok(())
}

async fn check_data(site: &Site, survey: &Survey) -> Result<()> {
    let folder = survey.layout.data_dir.join("member");
    match (&site.record, site.data) {
        (Some(record), Some(_)) if record.peer_url != site.peer_url() => {
            Err(Failure::new(format!(
                "this host is a member as {}, and cannot become {}: neither the address nor `tls` \
             of a member can change",
                record.peer_url,
                site.peer_url()
            )))
        }
        (None, None)
            if host::ask_about(&*site.host, "file.directory_exists", &folder)
                .await?
                .is_truthy() =>
        {
            Err(Failure::new(format!(
                "{} is a foreign data folder; move it away",
                folder.display()
            )))
        }
        _ => Ok(()),
    }
}

/// Says whether the package's own cluster is in the way.
async fn check_ports(site: &Site, survey: &Survey) -> Result<bool> {
    let unit = Unit::observe(&*site.host).await?;
    if unit.is_masked {
        return Err(Failure::missing(format!(
            "{UNIT} is masked; if this host is to run etcd, use `systemctl unmask {UNIT}`"
        )));
    }
    if unit.process.is_some() {
        if site.record.is_some() || site.data.is_some() {
            return Ok(false);
        }
        if is_empty_cluster(&site.host).await.unwrap_or(false) {
            return Ok(true);
        }
        return Err(Failure::new(format!(
            "{UNIT} already runs a foreign cluster, which may be in use and has taken port \
             {CLIENT_PORT}; if nothing needs it, use `systemctl disable --now {UNIT}`"
        )));
    }
    for (address, port) in
        [(site.address, CLIENT_PORT), (LOOPBACK, CLIENT_PORT), (site.address, PEER_PORT)]
    {
        if host::accepts_connections(&*site.host, address, port).await {
            let mut message = format!("port {port} on {address} is already in use");
            let found = leftovers::on(site, survey).await?;
            if !found.is_empty() || site.data.is_some() {
                message += ", perhaps by the etcd of another tool, such as kubeadm. Leave that \
                            running: the formula does not take over a cluster";
            }
            return Err(Failure::new(message));
        }
    }
    Ok(false)
}

async fn is_empty_cluster(host: &Arc<dyn RemoteObserver>) -> ServerResult<bool> {
    let endpoints = vec![Endpoint { tls: false, host: LOOPBACK.to_string(), port: CLIENT_PORT }];
    let session = Connector { host: Arc::clone(host), endpoints, tls: None, cluster: None }
        .any_voter()
        .await?;
    let is_alone =
        matches!(&session.members().await?[..], [only] if only.is_at("http://localhost:2380"));
    Ok(is_alone && session.status().await?.revision == 1)
}

async fn check_certificate(site: &Site, credentials: &Credentials) -> Result<()> {
    credentials.load(&site.host).await?;
    let Some((path, _)) = &credentials.identity else { return Ok(()) };
    let (certificate, issuers) = Certificate::read_chain(&*site.host, path).await?;
    let roots = tls::trusted_by(&*site.host, credentials.authority.as_deref()).await?;
    let names = [site.address, LOOPBACK].map(|address| address.to_string());
    let faults = Expectation { roots: &roots, names: &names, days_remaining: 0 }
        .faults(&certificate, &issuers);
    match faults.is_empty() {
        true => Ok(()),
        false => Err(Failure::missing(format!("{} {}", path.display(), faults.join("; it ")))),
    }
}
