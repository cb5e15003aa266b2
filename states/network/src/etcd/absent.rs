use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Map, arguments};
use saltmarsh_network_modules::etcd::{Health, Member, Session};
use saltmarsh_network_modules::{Hands, Setback, Try, Vantage};

use super::Connection;
use crate::Diff;
use crate::patient::Patient;

arguments! {
    /// Removes a member from the cluster. Its data folder stays.
    ///
    /// A leader first hands over to another voter. It is refused if the voters that remain and
    /// serve would not be a majority.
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

pub struct Removal {
    member: Member,
    /// A voter that stays.
    heir: (Member, Session),
    /// With the member itself, if it leads.
    leader: Option<Session>,
}

impl Absent {
    fn names(&self, member: &Member) -> bool {
        member.name == self.name
            || format!("{:x}", member.id) == self.name
            || member.is_at(&self.name)
    }
}

impl Patient for Absent {
    const NAME: &'static str = "etcd.absent";
    type Plan = Option<Removal>;

    fn validate(&self) -> Result<(), ArgumentError> {
        if self.name.is_empty() {
            return Err(ArgumentError::new("name", "`name` cannot be empty"));
        }
        self.connection.validate()
    }

    fn patience(&self) -> Duration {
        self.connection.wait
    }

    async fn look(&self, host: &Arc<dyn Vantage>) -> Try<Option<Removal>> {
        let access = self.connection.access(host).await?;
        let session = access.any_voter().await?;
        let members = session.members().await?;
        let member = match &members.iter().filter(|it| self.names(it)).collect::<Vec<_>>()[..] {
            [] => return Ok(None),
            [member] => (*member).clone(),
            _ => {
                return Err(Setback::fatal(format!(
                    "several members are named {}; give an ID",
                    self.name
                )));
            }
        };
        let health = Health::of(&access, session, members).await;
        let remaining = health.voters.iter().filter(|(voter, _)| voter.id != member.id).count();
        let serving: Vec<_> = health.serving().filter(|(voter, _)| voter.id != member.id).collect();
        let Some(&(heir, session)) = serving.first().filter(|_| serving.len() > remaining / 2)
        else {
            let (name, count) = (&self.name, serving.len());
            let refusal = match remaining {
                0 => format!("removing {name} would break quorum: it is the last voter"),
                _ => format!(
                    "removing {name} would break quorum: {count} of the other {remaining} voters serve"
                ),
            };
            return Err(Setback::fatal(
                [vec![refusal], health.troubles(Some(member.id))].concat().join("; "),
            ));
        };
        let (leader, with_leader) = health.leader().await?;
        let leader = (leader.id == member.id).then(|| with_leader.clone());
        Ok(Some(Removal { member, heir: (heir.clone(), session.clone()), leader }))
    }

    fn describe(&self, removal: &Option<Removal>) -> Diff {
        let Some(Removal { member, heir, leader }) = removal else {
            return Diff::unchanged(format!("{} is not a member", self.name));
        };
        // Who leads may change between a plan and its apply, so that is no key of its own.
        let handover =
            leader.as_ref().map(|_| format!(", after moving leadership to {}", heir.0.label()));
        let removed =
            format!("{} ({:x}){}", member.label(), member.id, handover.unwrap_or_default());
        let diff = Diff::change(
            format!("remove the member {}", self.name),
            Map::new().with("removed", removed),
        );
        Diff { destructive: true, ..diff }
    }

    async fn act(&self, removal: Option<Removal>, _: &dyn Hands, _: &mut Map) -> Try<()> {
        let Some(Removal { member, heir: (heir, session), leader }) = removal else {
            return Ok(());
        };
        if let Some(leader) = leader {
            leader.move_leader(heir.id).await?;
        }
        session.remove(member.id).await
    }
}
