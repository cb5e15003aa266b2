//! A cluster's members, and which of them serve.

use futures_util::future::join_all;

use super::{Connector, Endpoint, EtcdSession};
use crate::{ReadOnly, ServerError, ServerResult};

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Member {
    pub id: u64,
    /// Empty until it has started once.
    pub name: String,
    pub peer_urls: Vec<String>,
    pub client_urls: Vec<String>,
    pub is_learner: bool,
}

impl From<&etcd_client::Member> for Member {
    fn from(member: &etcd_client::Member) -> Self {
        Self {
            id: member.id(),
            name: member.name().to_owned(),
            peer_urls: member.peer_urls().to_vec(),
            client_urls: member.client_urls().to_vec(),
            is_learner: member.is_learner(),
        }
    }
}

impl Member {
    pub fn has_started(&self) -> bool {
        !self.name.is_empty()
    }

    pub fn is_at(&self, peer_url: &str) -> bool {
        self.peer_urls.iter().any(|url| url == peer_url)
    }

    pub fn label(&self) -> String {
        if self.has_started() { self.name.clone() } else { self.peer_urls.join(",") }
    }

    async fn reach(&self, connector: &Connector) -> ServerResult<EtcdSession> {
        let mut error = ServerError::not_yet("it has never started");
        for endpoint in self.client_urls.iter().filter_map(|url| Endpoint::parse(url).ok()) {
            error = match connector.voter(&endpoint).await {
                Ok((session, id)) if id == self.id => return Ok(session),
                Ok(_) => ServerError::NotYet(format!("another member answers at {endpoint}")),
                Err(error) => error,
            };
        }
        Err(error)
    }
}

pub struct ClusterHealth<Rights = ReadOnly> {
    /// With a voter that served a read.
    pub session: EtcdSession<Rights>,
    pub members: Vec<Member>,
    /// Each voter, and the session over which it served a linearizable read.
    pub voters: Vec<(Member, ServerResult<EtcdSession<Rights>>)>,
}

impl Connector {
    pub async fn health(&self) -> ServerResult<ClusterHealth> {
        let session = self.any_voter().await?;
        let members = session.members().await?;
        Ok(self.health_of(session, members).await)
    }

    pub async fn health_of(&self, session: EtcdSession, members: Vec<Member>) -> ClusterHealth {
        let voters = members.iter().filter(|member| !member.is_learner);
        let voters = voters.map(|it| async move { (it.clone(), it.reach(self).await) });
        ClusterHealth { voters: join_all(voters).await, session, members }
    }
}

impl<Rights> ClusterHealth<Rights> {
    /// The voters that serve.
    pub fn serving(&self) -> impl Iterator<Item = (&Member, &EtcdSession<Rights>)> {
        self.voters.iter().filter_map(|(member, session)| Some((member, session.as_ref().ok()?)))
    }

    /// What is wrong with each voter that does not serve, leaving out the member `except`.
    pub fn troubles(&self, except: Option<u64>) -> Vec<String> {
        let others = self.voters.iter().filter(|(member, _)| Some(member.id) != except);
        let troubled =
            others.filter_map(|(member, session)| Some((member.label(), session.as_ref().err()?)));
        troubled
            .map(|(label, cause)| format!("the member {label} is not healthy: {cause}"))
            .collect()
    }

    pub fn require_voters(&self, except: Option<u64>) -> ServerResult<()> {
        none_of(self.troubles(except))
    }

    /// Reads, and even changes of membership, go on under an alarm, so it must be asked for.
    pub async fn require_no_alarm(&self) -> ServerResult<()> {
        none_of(self.session.raised_alarms(&self.members).await?)
    }

    pub async fn leader(&self) -> ServerResult<(&Member, &EtcdSession<Rights>)> {
        let leader = self.session.status().await?.leader;
        let found = self.serving().find(|(member, _)| member.id == leader);
        found.ok_or_else(|| ServerError::not_yet("the leader cannot be reached"))
    }
}

impl<Rights> EtcdSession<Rights> {
    /// Each alarm, in words.
    pub async fn raised_alarms(&self, members: &[Member]) -> ServerResult<Vec<String>> {
        let alarms = self.alarms().await?.into_iter().map(|(id, alarm)| {
            let member = members.iter().find(|member| member.id == id);
            let label = member.map_or(format!("{id:x}"), Member::label);
            format!("the alarm {alarm} is raised on {label}")
        });
        Ok(alarms.collect())
    }
}

fn none_of(troubles: Vec<String>) -> ServerResult<()> {
    if troubles.is_empty() { Ok(()) } else { Err(ServerError::NotYet(troubles.join("; "))) }
}
