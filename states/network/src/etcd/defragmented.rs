use std::sync::Arc;

use saltmarsh_model::arguments::ArgumentError;
use saltmarsh_model::{Map, Report, arguments};
use saltmarsh_network_modules::etcd::{
    ClusterHealth, ClusterLock, Connector, EtcdAction, EtcdSession, Maintenance, Member, Space,
};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Server, ServerError, ServerResult,
};

use super::Connection;
use crate::wait::Wait;
use crate::{RemoteDiff, RemoteState, Retry};

const NO_SPACE: &str = "NOSPACE";
const MEGABYTE: u64 = 1_000_000;
/// A database that takes more of its quota would raise the alarm again at once.
const MAX_PERCENT_OF_QUOTA: u64 = 90;

arguments! {
    /// Gives the unused room in each voter's database back to its disk, and clears a NOSPACE alarm
    /// whose cause is gone.
    ///
    /// A member does not answer while it is defragmented. So they take turns under the cluster's
    /// lock, the leader last, and only while all voters serve. One host does this for all of them.
    /// The alarm is cleared only if every database then takes at most 90% of its quota.
    ///
    /// ```yaml
    /// etcd-defragmented:
    ///   etcd.defragmented:
    ///     - run_once: true
    /// ```
    pub struct Defragmented {
        /// Only a label.
        name: String,
        /// A member is left alone if less of its database is unused.
        min_percent: u32 = 20,
        /// Or if less than this is.
        min_megabytes: u32 = 1,
        /// Under a NOSPACE alarm, first discards the history of the keys. Until that is done,
        /// deleted keys keep their room.
        compact: bool = true,
        connection: Connection,
    }
}

pub struct Observed {
    connector: Connector,
    cluster: u64,
    /// The voters that are to be defragmented, by name.
    due: Vec<Member>,
    /// Whether NOSPACE is raised.
    alarmed: bool,
}

fn action(step: Maintenance) -> RemoteAction {
    EtcdAction::Maintain(step).into()
}

async fn perform(step: Maintenance, via: &EtcdSession, actor: &RemoteActor) -> ServerResult<()> {
    actor.perform(&action(step), &Server::Etcd(via.clone())).await.map(drop)
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / MEGABYTE as f64)
}

async fn all_serving(connector: &Connector) -> ServerResult<ClusterHealth> {
    let health = connector.health().await?;
    health.require_voters(None)?;
    Ok(health)
}

/// Fails with the figures of each voter for which `measure` is too close to its quota.
async fn require_room(
    connector: &Connector,
    health: &ClusterHealth,
    measure: fn(Space) -> u64,
) -> ServerResult<()> {
    let mut full = Vec::new();
    for (member, session) in health.serving() {
        let (space, quota) = (session.space().await?, connector.quota(&session.endpoint).await?);
        if measure(space) > quota / 100 * MAX_PERCENT_OF_QUOTA {
            let [size, in_use, quota] = [space.size, space.in_use, quota].map(megabytes);
            let name = member.label();
            full.push(format!("{name} takes {size}, with {in_use} in use, of a quota of {quota}"));
        }
    }
    if full.is_empty() {
        return Ok(());
    }
    Err(ServerError::fatal(format!(
        "the alarm {NO_SPACE} stays, as its cause is not gone: {}; delete keys and compact, or \
         raise quota-backend-bytes",
        full.join("; ")
    )))
}

impl Defragmented {
    fn is_worth_it(&self, Space { size, in_use }: Space) -> bool {
        let unused = size.saturating_sub(in_use);
        unused >= u64::from(self.min_megabytes) * MEGABYTE
            && unused.saturating_mul(100) >= size.saturating_mul(self.min_percent.into())
    }

    /// A member that was just defragmented may need a moment to catch up.
    async fn await_all_serving(&self, connector: &Connector) -> ServerResult<ClusterHealth> {
        let retry = Retry::for_etcd(self.connection.wait);
        let wait = Wait::new(retry, &*connector.host, tokio::time::Instant::now());
        loop {
            match all_serving(connector).await {
                Ok(health) => return Ok(health),
                Err(error) => wait.pause(error).await?,
            }
        }
    }

    async fn work(
        &self,
        observed: &Observed,
        lock: &ClusterLock,
        actor: &RemoteActor,
    ) -> ServerResult<()> {
        let Observed { connector, cluster, alarmed, .. } = observed;
        let mut health = all_serving(connector).await?;
        if self.compact && *alarmed {
            let revision = health.session.status().await?.revision;
            for (_, session) in health.serving() {
                perform(Maintenance::Compact { cluster: *cluster, revision }, session, actor)
                    .await?;
            }
            actor.note_change("compacted", true);
        }
        let (mut left, mut done) = (observed.due.clone(), Vec::new());
        loop {
            let leader = health.leader().await?.0.id;
            let waiting = health.serving().filter(|(it, _)| left.iter().any(|due| due.id == it.id));
            let Some((member, session)) = waiting.min_by_key(|(it, _)| it.id == leader) else {
                break;
            };
            left.retain(|it| it.id != member.id);
            // Another run may have had the lock before this one.
            let before = session.space().await?;
            if !alarmed && !self.is_worth_it(before) {
                continue;
            }
            lock.confirm().await?;
            connector.host.report_waiting(format!("defragmenting {}", member.label()));
            perform(Maintenance::Defragment { member: member.id }, session, actor).await?;
            let [from, to] = [before.size, session.space().await?.size].map(megabytes);
            done.push(format!("{}, from {from} to {to}", member.label()));
            actor.note_change("defragmented", done.clone());
            health = self.await_all_serving(connector).await?;
        }
        if *alarmed {
            require_room(connector, &health, |space| space.size).await?;
            let raised = health.session.alarms().await?;
            for (member, _) in raised.into_iter().filter(|(_, alarm)| *alarm == NO_SPACE) {
                perform(Maintenance::ClearNoSpace { member }, &health.session, actor).await?;
            }
            health.require_no_alarm().await?;
            actor.note_change("cleared", NO_SPACE);
        }
        Ok(())
    }
}

impl RemoteState for Defragmented {
    const NAME: &'static str = "etcd.defragmented";
    type Observed = Observed;

    fn validate(&self) -> Result<(), ArgumentError> {
        if self.min_percent > 100 {
            return Err(ArgumentError::new("min_percent", "`min_percent` must be from 0 to 100"));
        }
        self.connection.validate()
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.connection.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Observed> {
        let connector = self.connection.connector(host).await?;
        let health = all_serving(&connector).await?;
        let alarms = health.session.alarms().await?;
        if let Some((id, alarm)) = alarms.iter().find(|(_, alarm)| *alarm != NO_SPACE) {
            return Err(ServerError::fatal(format!(
                "nothing is defragmented while the alarm {alarm} is raised on the member {id:x}"
            )));
        }
        let alarmed = !alarms.is_empty();
        if alarmed && !self.compact {
            require_room(&connector, &health, |space| space.in_use).await?;
        }
        let mut due = Vec::new();
        for (member, session) in health.serving() {
            if alarmed || self.is_worth_it(session.space().await?) {
                due.push(member.clone());
            }
        }
        due.sort_by_key(Member::label);
        let (cluster, _) = health.session.prove_quorum().await?;
        Ok(Observed { connector, cluster, due, alarmed })
    }

    // It gives no sizes, since a saved plan must still hold when they have moved.
    fn diff(&self, Observed { cluster, due, alarmed, .. }: &Observed) -> ServerResult<RemoteDiff> {
        if due.is_empty() {
            return Ok(RemoteDiff::unchanged("no member has much room to give back"));
        }
        let (mut changes, mut steps) = (Map::new(), Vec::new());
        let compacts = self.compact && *alarmed;
        if compacts {
            changes.set("compacted", true);
            steps.push(Maintenance::Compact { cluster: *cluster, revision: 0 });
        }
        changes.set("defragmented", due.iter().map(Member::label).collect::<Vec<_>>());
        steps.extend(due.iter().map(|it| Maintenance::Defragment { member: it.id }));
        if *alarmed {
            changes.set("cleared", NO_SPACE);
            steps.push(Maintenance::ClearNoSpace { member: 0 });
        }
        let actions = steps.into_iter().map(action).collect();
        let alarm = if *alarmed { ", and clear the alarm if there is room" } else { "" };
        let comment = format!("defragment one member at a time{alarm}");
        let diff = RemoteDiff::change(comment, changes, actions);
        Ok(RemoteDiff { destructive: compacts, ..diff })
    }

    async fn apply(
        &self,
        observed: Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        if diff.actions.is_empty() {
            return Ok(diff.into());
        }
        let lock = ClusterLock::take(&observed.connector, actor).await?;
        lock.hold(self.work(&observed, &lock, actor)).await?;
        Ok(Report { comment: diff.comment, changes: actor.noted_changes() })
    }
}
