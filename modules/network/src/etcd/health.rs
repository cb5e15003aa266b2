//! A cluster's members, and which of them serve.

use futures_util::future::join_all;

use super::{Access, Endpoint, Session};
use crate::{Setback, Try};

#[derive(Clone, Debug, Default)]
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

    async fn reach(&self, access: &Access) -> Try<Session> {
        let mut setback = Setback::not_yet("it has never started");
        for endpoint in self.client_urls.iter().filter_map(|url| Endpoint::parse(url).ok()) {
            setback = match access.voter(&endpoint).await {
                Ok((session, id)) if id == self.id => return Ok(session),
                Ok(_) => Setback::NotYet(format!("another member answers at {endpoint}")),
                Err(setback) => setback,
            };
        }
        Err(setback)
    }
}

pub struct Health {
    /// With a voter that served a read.
    pub session: Session,
    pub members: Vec<Member>,
    /// Each voter, and the session over which it served a linearizable read.
    pub voters: Vec<(Member, Try<Session>)>,
}

impl Health {
    pub async fn check(access: &Access) -> Try<Self> {
        let session = access.any_voter().await?;
        let members = session.members().await?;
        Ok(Self::of(access, session, members).await)
    }

    pub async fn of(access: &Access, session: Session, members: Vec<Member>) -> Self {
        let voters = members.iter().filter(|member| !member.is_learner);
        let voters = voters.map(|it| async move { (it.clone(), it.reach(access).await) });
        Self { voters: join_all(voters).await, session, members }
    }

    /// The voters that serve.
    pub fn serving(&self) -> impl Iterator<Item = (&Member, &Session)> {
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

    pub fn require_voters(&self, except: Option<u64>) -> Try<()> {
        none_of(self.troubles(except))
    }

    /// Reads, and even changes of membership, go on under an alarm, so it must be asked for.
    pub async fn require_no_alarm(&self) -> Try<()> {
        let alarms = self.session.alarms().await?.into_iter().map(|(id, alarm)| {
            let member = self.members.iter().find(|member| member.id == id);
            format!(
                "the alarm {alarm} is raised on {}",
                member.map_or(format!("{id:x}"), Member::label)
            )
        });
        none_of(alarms.collect())
    }

    pub async fn leader(&self) -> Try<(&Member, &Session)> {
        let leader = self.session.status().await?.leader;
        let found = self.serving().find(|(member, _)| member.id == leader);
        found.ok_or_else(|| Setback::not_yet("the leader cannot be reached"))
    }
}

fn none_of(troubles: Vec<String>) -> Try<()> {
    if troubles.is_empty() { Ok(()) } else { Err(Setback::NotYet(troubles.join("; "))) }
}
