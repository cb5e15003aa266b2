use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::{Map, Report, arguments};
use saltmarsh_network_modules::etcd::{
    CLIENT_PORT, ClusterHealth, ClusterLock, Connector, EtcdAction, Member, Owner, PEER_PORT,
    Record, Survey,
};
use saltmarsh_network_modules::{
    HostState, RemoteAction, RemoteActor, RemoteObserver, Reply, Server, ServerError, ServerResult,
    host,
};

use super::cluster::Cluster;
use super::fitness::{Joiner, check_joiner};
use super::{leftovers, unit};
use crate::files::Placement;
use crate::wait::if_answered;
use crate::{RemoteDiff, RemoteState, Retry};

const FOUNDED: &str = "a new cluster";
const JOINED: &str = "a cluster that runs";
const RENAME: &str = "file.rename";

arguments! {
    /// Adds this host to the cluster as a learner, which has no vote and so cannot cost a quorum.
    ///
    /// Every voter must serve a linearizable read, with no alarm and no other learner. The host
    /// must have the disk space and the quota for the database, and the members must reach it. A member
    /// that has lost its data is replaced, and the data of one that was removed is set aside. The
    /// first member in the inventory founds the cluster, but only if all members can be seen and
    /// none shows a trace of one.
    ///
    /// ```yaml
    /// etcd-registered:
    ///   etcd.registered:
    ///     - members: [db1, db2, db3]
    ///     - rollout: {group: etcd}
    /// ```
    pub struct Registered {
        /// Only a label.
        name: String,
        cluster: Cluster,
        /// For how long to wait for the cluster to be ready for another member.
        wait: Duration = Duration::from_secs(30),
    }
}

#[cfg_attr(test, derive(serde::Deserialize), serde(deny_unknown_fields))]
pub struct Observed {
    id: String,
    peer_url: String,
    data_dir: PathBuf,
    data: Option<Owner>,
    record: Option<Record>,
    cluster: Formation,
    #[cfg_attr(test, serde(skip))]
    server: Server,
    #[cfg_attr(test, serde(skip))]
    connector: Option<Connector>,
}

#[cfg_attr(test, derive(serde::Deserialize), serde(untagged, deny_unknown_fields))]
enum Formation {
    Unformed { founder: String },
    Serving { id: u64, members: Vec<Member> },
    Silent { id: u64 },
}

impl Observed {
    /// What the host's record should say.
    fn wanted_record(&self) -> Record {
        let (cluster, members) = match &self.cluster {
            Formation::Unformed { .. } => (None, &[][..]),
            Formation::Silent { id } => (Some(*id), &[][..]),
            Formation::Serving { id, members } => (Some(*id), &members[..]),
        };
        Record::new(cluster, &self.id, &self.peer_url, members)
    }

    /// The member whose data this host has.
    fn own<'a>(&self, members: &'a [Member]) -> Option<&'a Member> {
        members.iter().find(|member| self.data.is_some_and(|data| data.member == member.id))
    }

    /// Whether a learner is to be added, and the entry at our URL whose data is gone.
    fn addition<'a>(&self, members: &'a [Member]) -> (bool, Option<&'a Member>) {
        match members.iter().find(|member| member.is_at(&self.peer_url)) {
            Some(entry) if !entry.has_started() => (false, None),
            replaced => (true, replaced),
        }
    }

    fn diff_founding(&self, founder: &str) -> RemoteDiff {
        let peer_url = self.peer_url.clone();
        if founder != self.id {
            let changes = Map::new().with("learner", &peer_url).with("record", Record::PATH);
            let add = EtcdAction::AddLearner { cluster: None, peer_url };
            let comment = format!("join as a learner, once {founder} has founded the cluster");
            RemoteDiff::change(
                comment,
                changes,
                vec![unit::stop(), add.into(), write_record(JOINED)],
            )
        } else if self.record == Some(self.wanted_record()) {
            RemoteDiff::unchanged("this host is to found the cluster")
        } else {
            let changes = Map::new().with("founder", peer_url);
            RemoteDiff::change("found a new cluster", changes, vec![write_record(FOUNDED)])
        }
    }

    fn diff_joining(&self, cluster: u64, members: &[Member]) -> ServerResult<RemoteDiff> {
        if let Some(own) = self.own(members) {
            if !own.is_at(&self.peer_url) {
                let (folder, owner) = (self.data_dir.display(), own.peer_urls.join(","));
                return Err(ServerError::fatal(format!(
                    "{folder} is a foreign data folder: it is that of {owner}"
                )));
            }
            let role = if own.is_learner { "learner" } else { "voter" };
            return Ok(RemoteDiff::unchanged(format!(
                "this host is a {role} in the cluster {cluster:x}"
            )));
        }
        let (adds, replaced) = self.addition(members);
        if !adds && self.data.is_none() && self.record == Some(self.wanted_record()) {
            return Ok(RemoteDiff::unchanged(format!(
                "this host is registered in the cluster {cluster:x}"
            )));
        }
        let comment = format!("join the cluster {cluster:x} as a learner");
        let mut diff = RemoteDiff::change(comment, Map::new(), vec![unit::stop()]);
        if let Some(data) = self.data {
            let to = host::shown(&self.data_dir.join(format!("removed-{:x}", data.member)));
            let from = host::shown(&self.data_dir.join("member"));
            let rename = Map::new().with("name", &to).with("source", from);
            diff.changes.set("set aside", to);
            // Later states ask the disk itself whose data the folder holds.
            diff.actions.push(HostState { carry: false, ..HostState::new(RENAME, rename) }.into());
        }
        if let Some(Member { id, peer_urls, .. }) = replaced {
            diff.changes.set("removed", format!("{id:x}, whose data is gone"));
            diff.actions
                .push(EtcdAction::RemoveMember { id: *id, peer_urls: peer_urls.clone() }.into());
            diff.destructive = true;
        }
        if adds {
            let (cluster, peer_url) = (Some(cluster), self.peer_url.clone());
            diff.changes.set("learner", &peer_url);
            diff.actions.push(EtcdAction::AddLearner { cluster, peer_url }.into());
        }
        diff.changes.set("record", Record::PATH);
        diff.actions.push(write_record(JOINED));
        Ok(diff)
    }
}

/// A founder's record has a new token, and a joiner's names the hosts that joined before it.
fn write_record(origin: &str) -> RemoteAction {
    Placement::with_mode("0644").write_generated(Path::new(Record::PATH), origin)
}

impl RemoteState for Registered {
    const NAME: &'static str = "etcd.registered";
    type Observed = Observed;

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let survey = self.cluster.survey(host).await?;
        let site = survey.site(host.id())?;
        let observed = |cluster, server| Observed {
            id: site.id().to_owned(),
            peer_url: site.peer_url(),
            data_dir: survey.layout.data_dir.clone(),
            data: site.data,
            record: site.record.clone(),
            cluster,
            server,
            connector: None,
        };
        let Some(id) = survey.cluster()? else {
            let founder = founder(&survey).await?.unwrap_or(site.id()).to_owned();
            return Ok(observed(Formation::Unformed { founder }, Server::None));
        };
        let listed = async {
            let connector = survey.connector(host).await?;
            let session = connector.any_voter().await?;
            Ok((session.members().await?, session, connector))
        };
        let (members, session, connector) = match if_answered(listed.await)? {
            Ok(listed) => listed,
            Err(_) if site.data.is_some() => {
                return Ok(observed(Formation::Silent { id }, Server::None));
            }
            Err(reason) => return Err(ServerError::NotYet(reason)),
        };
        let formation = Formation::Serving { id, members: members.clone() };
        let observed = observed(formation, Server::Etcd(session.clone()));
        if observed.own(&members).is_none() {
            let health = connector.health_of(session, members.clone()).await;
            if let (true, replaced) = observed.addition(&members) {
                require_room(&health, replaced.map(|member| member.id)).await?;
            }
            check_joiner(site, &survey, &health, Joiner::Unstarted).await?;
        }
        Ok(Observed { connector: Some(connector), ..observed })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        match &observed.cluster {
            Formation::Unformed { founder } => Ok(observed.diff_founding(founder)),
            Formation::Serving { id, members } => observed.diff_joining(*id, members),
            Formation::Silent { id } => {
                Ok(RemoteDiff::unchanged(format!("this host has its data of the cluster {id:x}")))
            }
        }
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let changes_members = diff.actions.iter().any(|it| matches!(it, RemoteAction::Etcd(_)));
        let Some(connector) = observed.connector.as_ref().filter(|_| changes_members) else {
            return observed.register(diff, None, actor).await;
        };
        let lock = ClusterLock::take(connector, actor).await?;
        // Another run may have changed the cluster before the lock was had.
        let afresh = async {
            let observed = self.observe(&actor.observer()).await?;
            let diff = self.diff(&observed)?;
            actor.check_ahead(&diff.actions).await?;
            observed.register(diff, Some(&lock), actor).await
        };
        lock.hold(afresh).await
    }
}

impl Observed {
    async fn register(
        &self,
        diff: RemoteDiff,
        lock: Option<&ClusterLock>,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        if let Formation::Unformed { founder } = &self.cluster
            && *founder != self.id
        {
            return Err(ServerError::fatal(format!(
                "{founder} is to found the cluster, and has not yet"
            )));
        }
        for action in &diff.actions {
            if let (RemoteAction::Etcd(_), Some(lock)) = (action, lock) {
                lock.confirm().await?;
            }
            let action = action.clone().with_contents(self.wanted_record().to_text().into());
            let reply = actor.perform(&action, &self.server).await?;
            let change = match &action {
                RemoteAction::Host(state) if state.function == RENAME => "set aside",
                RemoteAction::Etcd(EtcdAction::RemoveMember { .. }) => "removed",
                RemoteAction::Etcd(EtcdAction::AddLearner { .. }) => "learner",
                _ => continue,
            };
            let value = diff.changes.field(change).cloned().unwrap_or_default();
            if matches!(reply, Reply::Host(renamed) if renamed.changes.is_empty()) {
                return Err(ServerError::fatal(format!("{value} is in the way of the old data")));
            }
            actor.note_change(change, value);
        }
        Ok(diff.into())
    }
}

/// The host that is to found the cluster. It fails at any trace of one that exists.
async fn founder(survey: &Survey) -> ServerResult<Option<&str>> {
    let refuse =
        |cause| Err(ServerError::fatal(format!("no new cluster is started while {cause}")));
    if let Some(cause) = survey.why_incomplete() {
        return refuse(cause);
    }
    for other in &survey.sites {
        let (id, listens) =
            (other.id(), |port| host::accepts_connections(&*other.host, other.address, port));
        if let Some(cluster) = other.record.as_ref().and_then(|record| record.cluster) {
            return refuse(format!(
                "{} on {id} tells of the cluster {cluster:x}, whose data no member has; bring the \
                 data back, or remove that file on every member",
                Record::PATH
            ));
        }
        if other.record.is_none() && listens(CLIENT_PORT).await && listens(PEER_PORT).await {
            return refuse(format!("{id} listens on both of etcd's ports, and may be in one"));
        }
    }
    leftovers::require_none(survey).await?;
    // The inventory may have been reordered since a host was told to found it.
    let founder = survey.sites.iter().find(|it| it.record.is_some()).or(survey.sites.first());
    Ok(founder.map(|site| site.id()))
}

async fn require_room(health: &ClusterHealth, replace: Option<u64>) -> ServerResult<()> {
    if health.serving().any(|(member, _)| Some(member.id) == replace) {
        return Err(ServerError::fatal(
            "this host's member is serving, but its data is not in `data_dir`",
        ));
    }
    health.require_voters(replace)?;
    health.require_no_alarm().await?;
    match health.members.iter().find(|member| member.is_learner && Some(member.id) != replace) {
        Some(learner) => Err(ServerError::NotYet(format!(
            "{} is a learner already, and members join one at a time",
            learner.label()
        ))),
        None => Ok(()),
    }
}
