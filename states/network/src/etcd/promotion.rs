//! How a learner becomes a voter, or is taken out again.
//!
//! etcd's own check compares log positions only, and promotes a learner that has since died.

use std::time::Duration;

use saltmarsh_model::{Failure, duration};
use saltmarsh_network_modules::etcd::{
    ClusterLock, Connector, EtcdAction, EtcdSession, Site, Survey,
};
use saltmarsh_network_modules::{RemoteActor, Server, ServerError, ServerResult};

use super::fitness::{Joiner, check_joiner};
use super::unit;

pub const PROMOTED: &str = "from learner to voter";
/// For how long a learner that has caught up must stay alive.
const PROBATION: Duration = Duration::from_secs(2);
/// On a busy cluster a learner is always a moment behind.
const LAG: Duration = Duration::from_millis(50);
const MAX_LAG_CHECKS: usize = 20;

/// Promotes the learner behind `own`, unless it is a voter by now.
pub async fn promote(
    site: &Site,
    survey: &Survey,
    connector: &Connector,
    own: &EtcdSession,
    actor: &RemoteActor,
) -> ServerResult<()> {
    if check_readiness(site, survey, connector, own).await?.is_none() {
        return Ok(());
    }
    let probation = duration::describe(PROBATION);
    site.host.report_waiting(format!("the learner has caught up, and is watched for {probation}"));
    tokio::time::sleep(PROBATION).await;
    let lock = ClusterLock::take(connector, actor).await?;
    let promotion = async {
        if let Some((leader, learner)) = check_readiness(site, survey, connector, own).await? {
            lock.confirm().await?;
            let promotion = EtcdAction::Promote { id: Some(learner), peer_url: site.peer_url() };
            actor.perform(&promotion.into(), &Server::Etcd(leader)).await?;
            actor.note_change("promoted", PROMOTED);
        }
        Ok(())
    };
    lock.hold(promotion).await
}

/// The leader and the learner's ID. The last thing that it does is to hear from the learner.
async fn check_readiness(
    site: &Site,
    survey: &Survey,
    connector: &Connector,
    own: &EtcdSession,
) -> ServerResult<Option<(EtcdSession, u64)>> {
    let health = connector.health().await?;
    let entry = health.members.iter().find(|member| member.is_at(&site.peer_url()));
    let entry =
        entry.ok_or_else(|| ServerError::fatal("the learner is no longer in the cluster"))?;
    if !entry.is_learner {
        return Ok(None);
    }
    health.require_voters(None)?;
    // An alarm does not pass by itself, and it may be the learner's own.
    let alarms = health.session.raised_alarms(&health.members).await?;
    if !alarms.is_empty() {
        return Err(ServerError::fatal(format!("it is not promoted: {}", alarms.join("; "))));
    }
    check_joiner(site, survey, &health, Joiner::CaughtUp).await?;
    let (_, leader) = health.leader().await?;
    let goal = leader.status().await?;
    let mut applied = 0;
    for _ in 0..MAX_LAG_CHECKS {
        let status = own.status().await?;
        if (status.cluster, status.member) != (goal.cluster, entry.id) {
            return Err(ServerError::fatal(format!(
                "{} answers as the member {:x} of the cluster {:x}, not as {:x} of {:x}",
                own.endpoint, status.member, status.cluster, entry.id, goal.cluster
            )));
        }
        applied = status.applied;
        if applied >= goal.committed {
            return Ok(Some((leader.clone(), entry.id)));
        }
        tokio::time::sleep(LAG).await;
    }
    Err(ServerError::NotYet(format!(
        "the learner has applied {applied} of {} entries",
        goal.committed
    )))
}

/// Takes a learner that did not make it out of the cluster, and stops it. That cannot cost a
/// quorum, so it does not wait for the lock. Without a quorum it is not known who `is_joining`.
pub async fn remove_learner(
    site: &Site,
    survey: &Survey,
    is_joining: bool,
    actor: &RemoteActor,
    mut failure: Failure,
) -> Failure {
    let host = &site.host;
    // If the state's time runs out here, this is given as the reason.
    host.report_waiting(failure.message.clone());
    match withdraw(site, survey, actor, &failure).await {
        Ok(false) => {}
        Ok(true) => {
            failure.message += "\nThe learner was removed again; the voters are as they were.";
            actor.note_change("removed", "the learner");
            host.report_waiting(failure.message.clone());
            if let Err(cause) = actor.perform(&unit::stop_and_disable(), &Server::None).await {
                failure.message += &format!(" It could not be stopped: {cause}");
            }
        }
        Err(cause) if is_joining => {
            failure.message += &format!("\nIf it is a learner, it stays one: {cause}");
        }
        Err(_) => {}
    }
    failure
}

/// Removes this host's entry if it is a learner, and says whether it was. A voter is never removed.
///
/// It goes through the other members' hosts, as this one may be cut off.
async fn withdraw(
    site: &Site,
    survey: &Survey,
    actor: &RemoteActor,
    cause: &Failure,
) -> ServerResult<bool> {
    let mut outcome = Ok(false);
    for other in survey.sites.iter().filter(|it| it.id() != site.id() && it.data.is_some()) {
        let through_other = async {
            let session = survey.connector(&other.host).await?.any_voter().await?;
            let members = session.members().await?;
            let peer_url = site.peer_url();
            let Some(learner) = members.iter().find(|it| it.is_learner && it.is_at(&peer_url))
            else {
                return Ok(false);
            };
            site.host.report_waiting(format!("removing the learner, as {cause}"));
            let removal = EtcdAction::RemoveLearner { id: Some(learner.id), peer_url };
            actor.perform(&removal.into(), &Server::Etcd(session)).await.map(|_| true)
        };
        outcome = through_other.await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}
