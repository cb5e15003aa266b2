use std::collections::HashMap;
use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Map, Report, arguments};
use saltmarsh_network_modules::etcd::{ClusterLock, Connector, EtcdAction, Member};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Server, ServerError, ServerResult,
};

use super::Connection;
use crate::{RemoteDiff, RemoteState, Retry};

arguments! {
    /// Removes a member from the cluster. Its data folder stays.
    ///
    /// A leader first hands over to another voter. It is refused if the voters that remain and
    /// serve would not be a majority. That is checked again under the cluster's lock.
    ///
    /// ```yaml
    /// db4:
    ///   etcd.absent
    /// ```
    pub struct Absent {
        /// The member's name, its ID in hex, or its peer URL.
        name: String,
        connection: Connection,
    }
}

/// All but `members` is observed only if the member is among them.
#[derive(Default)]
#[cfg_attr(test, derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Observed {
    members: Vec<Member>,
    /// The voters that serve a linearizable read.
    serving: Vec<u64>,
    /// What is wrong with the other voters that stay.
    troubles: Vec<String>,
    /// If it serves.
    leader: Option<u64>,
    #[cfg_attr(test, serde(skip))]
    servers: HashMap<u64, Server>,
    #[cfg_attr(test, serde(skip))]
    connector: Option<Connector>,
}

impl Absent {
    fn names(&self, member: &Member) -> bool {
        member.name == self.name
            || format!("{:x}", member.id) == self.name
            || member.is_at(&self.name)
    }

    fn find<'a>(&self, members: &'a [Member]) -> ServerResult<Option<&'a Member>> {
        let mut named = members.iter().filter(|member| self.names(member));
        match (named.next(), named.next()) {
            (member, None) => Ok(member),
            _ => Err(ServerError::fatal(format!(
                "several members are named {}; give an ID",
                self.name
            ))),
        }
    }

    /// A voter that stays and serves, if a majority of those that stay do.
    fn heir<'a>(&self, member: &Member, observed: &'a Observed) -> ServerResult<&'a Member> {
        let staying = observed.members.iter().filter(|it| !it.is_learner && it.id != member.id);
        let serving: Vec<_> =
            staying.clone().filter(|it| observed.serving.contains(&it.id)).collect();
        let (name, remaining, count) = (&self.name, staying.count(), serving.len());
        serving.first().copied().filter(|_| count > remaining / 2).ok_or_else(|| {
            let refusal = match remaining {
                0 => format!("removing {name} would break quorum: it is the last voter"),
                _ => format!(
                    "removing {name} would break quorum: {count} of the other {remaining} voters serve"
                ),
            };
            ServerError::fatal([vec![refusal], observed.troubles.clone()].concat().join("; "))
        })
    }
}

impl RemoteState for Absent {
    const NAME: &'static str = "etcd.absent";
    type Observed = Observed;

    fn validate(&self) -> Result<(), ArgumentError> {
        if self.name.is_empty() {
            return Err(ArgumentError::new("name", "`name` cannot be empty"));
        }
        self.connection.validate()
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.connection.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let connector = self.connection.connector(host).await?;
        let session = connector.any_voter().await?;
        let members = session.members().await?;
        let Some(id) = self.find(&members)?.map(|member| member.id) else {
            return Ok(Observed { members, ..Observed::default() });
        };
        let health = connector.health_of(session, members).await;
        let servers = health.serving().map(|(voter, it)| (voter.id, Server::Etcd(it.clone())));
        Ok(Observed {
            serving: health.serving().map(|(voter, _)| voter.id).collect(),
            troubles: health.troubles(Some(id)),
            servers: servers.collect(),
            leader: health.leader().await.ok().map(|(leader, _)| leader.id),
            members: health.members,
            connector: Some(connector),
        })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        let Some(member) = self.find(&observed.members)? else {
            return Ok(RemoteDiff::unchanged(format!("{} is not a member", self.name)));
        };
        let heir = self.heir(member, observed)?;
        let leader =
            observed.leader.ok_or_else(|| ServerError::not_yet("the leader cannot be reached"))?;
        let mut removed = format!("{} ({:x})", member.label(), member.id);
        let mut handover =
            RemoteAction::from(EtcdAction::MoveLeader { from: member.id, to: heir.id });
        match leader == member.id {
            true => removed += &format!(", after moving leadership to {}", heir.label()),
            // It may have come to lead by its turn in a plan.
            false => handover = handover.if_needed(),
        }
        let removal =
            EtcdAction::RemoveMember { id: member.id, peer_urls: member.peer_urls.clone() };
        let (comment, changes) =
            (format!("remove the member {}", self.name), Map::new().with("removed", removed));
        Ok(RemoteDiff::change(comment, changes, vec![handover, removal.into()]).destructive())
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let Some(connector) = &observed.connector else { return Ok(diff.into()) };
        let lock = ClusterLock::take(connector, actor).await?;
        lock.hold(self.remove(&lock, actor)).await
    }
}

impl Absent {
    /// It looks again, as another run may have changed the cluster before the lock was had.
    async fn remove(&self, lock: &ClusterLock, actor: &RemoteActor) -> ServerResult<Report> {
        let observed = self.observe(&actor.observer()).await?;
        let diff = self.diff(&observed)?;
        let Some(member) = self.find(&observed.members)? else { return Ok(diff.into()) };
        let heir = self.heir(member, &observed)?;
        actor.check_ahead(&diff.actions).await?;
        lock.confirm().await?;
        for action in &diff.actions {
            let is_handover = matches!(action, RemoteAction::Etcd(EtcdAction::MoveLeader { .. }));
            let through = if is_handover { member.id } else { heir.id };
            actor.perform(action, observed.servers.get(&through).unwrap_or(&Server::None)).await?;
        }
        Ok(diff.into())
    }
}
