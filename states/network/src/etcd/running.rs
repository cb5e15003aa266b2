use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use saltmarsh_model::{Failure, Map, Report, arguments};
use saltmarsh_network_modules::etcd::{
    ClusterLock, Connector, EtcdAction, Member, Record, Site, Survey,
};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerError, ServerResult,
};
use tokio::time::Instant;

use super::cluster::Cluster;
use super::promotion::{PROMOTED, promote, remove_learner};
use super::unit::{self, Unit};
use super::{fitness, program, versions};
use crate::wait::{ETCD_INTERVAL, Wait, if_answered, mention_if_slow};
use crate::{RemoteDiff, RemoteState, Retry};

/// Kept back from the timeout, for taking a learner out again.
const CLEANUP: Duration = Duration::from_secs(15);
const UNREGISTERED: &str = "this host is not in the cluster; etcd.registered comes first";

arguments! {
    /// Starts this host's member, promotes it if it is a learner, and succeeds only after a
    /// linearizable read through it.
    ///
    /// A learner is promoted only once it has itself said that it is in the right cluster and has
    /// caught up. If it dies or the `timeout` nears, it is removed again. A new configuration or
    /// version, or a watched change, restarts the member, but only while all other voters serve,
    /// and under the cluster's lock. It fails while an alarm is raised.
    ///
    /// ```yaml
    /// etcd-member:
    ///   etcd.running:
    ///     - members: [db1, db2, db3]
    ///     - timeout: 2m
    ///     - rollout: {group: etcd}
    /// ```
    pub struct Running {
        /// Only a label.
        name: String,
        cluster: Cluster,
        /// The etcd program.
        binary: PathBuf = PathBuf::from("/usr/bin/etcd"),
        /// For how long a restart waits for the other voters to be healthy.
        wait: Duration = Duration::from_secs(30),
    }
}

pub struct Observed {
    survey: Survey,
    site: Site,
    unit: Unit,
    /// This host's entry in the member list, or why the list is not to be had.
    entry: std::result::Result<Option<Member>, String>,
    /// Why it serves no linearizable read.
    trouble: Option<String>,
    /// What the running process is not up to date with.
    outdated: Option<String>,
    wanted_settings: Option<Vec<u8>>,
    /// Why etcd must not be started with those.
    unfit: Option<Failure>,
    alarms: Vec<String>,
}

impl Observed {
    fn is_voter(&self) -> bool {
        matches!(&self.entry, Ok(Some(member)) if !member.is_learner)
    }

    fn is_joining(&self) -> bool {
        matches!(&self.entry, Ok(entry) if entry.as_ref().is_none_or(|member| member.is_learner))
    }

    fn diff(&self, restart_for: Option<&str>) -> ServerResult<RemoteDiff> {
        let Self { site, unit, .. } = self;
        let (mut changes, mut actions) = (Map::new(), Vec::new());
        match restart_for {
            _ if unit.process.is_none() => changes.set("service", "start"),
            Some(cause) => changes.set("service", format!("restart, for {cause}")),
            None => {}
        }
        let launches = !changes.is_empty();
        if launches {
            if let Some(failure) = &self.unfit {
                return Err(failure.clone().into());
            }
            match unit::launch(site, self.wanted_settings.as_deref()) {
                Err(_) if self.is_unregistered() => {
                    return Err(Failure::missing(UNREGISTERED).into());
                }
                launch => actions = launch?,
            }
        }
        if unit.process.is_some() && !unit.is_enabled {
            changes.set("enabled", true);
            actions.extend((!launches).then(unit::enable));
        }
        if let (Some(_), Some(record)) =
            (unit.process, site.data.and_then(|it| unit::due_record(site, it.cluster)))
        {
            changes.set("record", Record::PATH);
            // It is written once the member has said that it is of this cluster.
            actions.push(unit::write_record(&record).if_needed());
        }
        if self.is_joining() {
            let id = self.entry.iter().flatten().next().map(|learner| learner.id);
            let removal =
                RemoteAction::from(EtcdAction::RemoveLearner { id, peer_url: site.peer_url() });
            changes.set("promoted", PROMOTED);
            actions.push(EtcdAction::Promote { id, peer_url: site.peer_url() }.into());
            actions.extend([removal.if_needed(), unit::stop_and_disable().if_needed()]);
        }
        // A restart with a larger quota is a part of the repair.
        if changes.is_empty() {
            require_no_alarm(&self.alarms)?;
        }
        Ok(match &self.trouble {
            Some(trouble) if changes.is_empty() => RemoteDiff::undecided(trouble),
            _ => RemoteDiff {
                undecided: self.entry.is_err(),
                ..RemoteDiff::change(goal(site), changes, actions)
            },
        })
    }

    fn is_unregistered(&self) -> bool {
        matches!(self.entry, Ok(None)) || self.site.record.is_none() && self.site.data.is_none()
    }
}

impl RemoteState for Running {
    const NAME: &'static str = "etcd.running";
    const REACTS: bool = true;
    type Observed = Observed;

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let survey = self.cluster.survey(host).await?;
        let (site, unit) = (survey.site(host.id())?.clone(), Unit::observe(&**host).await?);
        let connector = survey.connector(host).await;
        let members = async { connector.clone()?.any_voter().await?.members().await };
        let own = async {
            let (session, _) = connector.clone()?.voter(&site.endpoint()).await?;
            let alarms = session.raised_alarms(&session.members().await?).await?;
            Ok((session.status().await?, session.database_size().await?, alarms))
        };
        let (members, own) = mention_if_slow(&**host, join(members, own)).await;
        // An entry that has started with other data is not ours: etcd.registered replaces it.
        let is_ours = |member: &Member| {
            let has_its_data = site.data.is_some_and(|data| data.member == member.id);
            member.is_at(&site.peer_url())
                && (has_its_data || !member.has_started() || unit.process.is_some())
        };
        let entry = if_answered(members)?.map(|all| all.into_iter().find(is_ours));
        let own = if_answered(own)?;

        let wanted_settings = unit::wanted_settings(&**host).await?;
        let is_new = wanted_settings != unit::settings_in_use(&**host).await?;
        let mut outdated = is_new.then(|| "a new configuration".into());
        if let (Ok((status, ..)), None) = (&own, &outdated) {
            let installed = program::version(&**host, &self.binary).await?;
            outdated =
                installed.filter(|it| *it != status.version).map(|it| format!("version {it}"));
        }
        // Such as the package's own cluster, started before systemd had read the formula's unit.
        if unit.process.is_some() && site.data.is_none() && own.is_err() {
            outdated.get_or_insert_with(|| "a process that has no data in `data_dir`".into());
        }
        let unfit = match (&wanted_settings, &own) {
            (None, _) => None,
            (Some(wanted), Ok((_, size, _))) => fitness::check_quota(wanted, *size, 0).err(),
            (Some(wanted), Err(_)) => fitness::check_start(&site, &survey, wanted).await.err(),
        };
        let (alarms, trouble) = match own {
            Ok((.., alarms)) => (alarms, None),
            Err(trouble) => (Vec::new(), Some(trouble)),
        };
        Ok(Observed {
            survey,
            site,
            unit,
            entry,
            trouble,
            outdated,
            wanted_settings,
            unfit,
            alarms,
        })
    }

    fn diff(&self, observed: &Self::Observed) -> ServerResult<RemoteDiff> {
        observed.diff(observed.outdated.as_deref())
    }

    fn react(&self, observed: &Observed) -> ServerResult<RemoteDiff> {
        observed.diff(observed.outdated.as_deref().or(Some("a watched change")))
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let Observed { survey, site, .. } = &observed;
        if diff.changes.is_empty() && observed.trouble.is_none() {
            return Ok(RemoteDiff::unchanged(goal(site)).into());
        }
        if observed.is_unregistered() {
            return Err(ServerError::fatal(UNREGISTERED));
        }
        let host = &*site.host;
        let awaited = Some(format!("for a linearizable read through {}", host.id()));
        let retry = Retry { timeout: None, interval: ETCD_INTERVAL, goal: awaited };
        let wait = Wait::new(retry, host, Instant::now());
        wait.say("etcd has not answered yet");
        let budget = host.remaining().saturating_sub(CLEANUP.min(host.limit() / 3));
        let work = self.bring_up(&observed, &diff, &wait, actor);
        let failure = match tokio::time::timeout(budget, work).await {
            Ok(Ok(())) => {
                let mut changes = diff.changes;
                changes.extend(actor.noted_changes());
                return Ok(Report { comment: goal(site), changes });
            }
            Ok(Err(error)) => error.into_failure(),
            Err(_) => Failure::stopped(wait.said()),
        };
        Err(match observed.is_voter() {
            true => failure.into(),
            false => {
                remove_learner(site, survey, observed.is_joining(), actor, failure).await.into()
            }
        })
    }
}

impl Running {
    async fn bring_up(
        &self,
        observed: &Observed,
        diff: &RemoteDiff,
        wait: &Wait<'_>,
        actor: &RemoteActor,
    ) -> ServerResult<()> {
        let Observed { survey, site, unit, .. } = observed;
        let restarts = diff.changes.field("service").is_some() && unit.process.is_some();
        // A start takes no member down, and may be what brings the quorum back.
        if !restarts || observed.is_joining() || survey.cluster()?.is_none() {
            launch(observed, diff, actor).await?;
            return settle(observed, wait, actor).await;
        }
        let turn = Wait::new(Retry::for_etcd(self.wait), &*site.host, Instant::now());
        loop {
            let mut has_begun = false;
            let restart = async {
                let connector = survey.connector(&site.host).await?;
                let lock = ClusterLock::take(&connector, actor).await?;
                let under_lock = async {
                    self.check_other_voters(site, &connector).await?;
                    lock.confirm().await?;
                    has_begun = true;
                    lock.finish(launch(observed, diff, actor)).await?;
                    settle(observed, wait, actor).await
                };
                lock.hold(under_lock).await
            };
            match restart.await {
                Err(error) if !has_begun => turn.pause(error).await.map_err(|failure| {
                    Failure::new(format!("this member is not restarted: {failure}"))
                })?,
                result => return result,
            }
        }
    }

    async fn check_other_voters(&self, site: &Site, connector: &Connector) -> ServerResult<()> {
        let health = connector.health().await?;
        health.require_voters(site.data.map(|data| data.member))?;
        let Some(wanted) = program::version(&*site.host, &self.binary).await? else {
            return Ok(());
        };
        let mut running = Vec::new();
        for (voter, session) in &health.voters {
            if let Ok(session) = session {
                running.push((voter.label(), session.status().await?.version));
            }
        }
        Ok(versions::check_step(&wanted, &running)?)
    }
}

async fn launch(observed: &Observed, diff: &RemoteDiff, actor: &RemoteActor) -> ServerResult<()> {
    unit::perform_on_host(&diff.actions, actor).await?;
    if diff.changes.field("service").is_some() {
        let verb = if observed.unit.process.is_some() { "restart" } else { "start" };
        actor.note_change("service", verb);
    }
    Ok(())
}

/// Ends when the member serves, in a cluster with no alarm.
async fn settle(observed: &Observed, wait: &Wait<'_>, actor: &RemoteActor) -> ServerResult<()> {
    let Observed { survey, site, .. } = observed;
    let (cluster, alarms) = tokio::select! {
        served = serve(site, survey, wait, actor) => served?,
        death = unit::death(&*site.host) => return Err(death.into()),
    };
    // From now on the founder, too, refuses to start a cluster if its data is lost.
    if let Some(record) = unit::due_record(site, cluster) {
        actor.perform(&unit::write_record(&record), &Server::None).await?;
    }
    Ok(require_no_alarm(&alarms)?)
}

/// In a dry run, an earlier state may yet clear them.
fn require_no_alarm(alarms: &[String]) -> Result<()> {
    if alarms.is_empty() {
        return Ok(());
    }
    let mut message = format!("the cluster takes no writes: {}", alarms.join("; "));
    if message.contains("NOSPACE") {
        message += "; delete keys or raise the quota, and then apply etcd.defragmented";
    }
    Err(Failure::missing(message))
}

fn goal(site: &Site) -> String {
    format!("{} is a voter, and serves a linearizable read at {}", site.id(), site.endpoint())
}

/// Ends when the member has served a linearizable read, with its cluster's ID and alarms.
async fn serve(
    site: &Site,
    survey: &Survey,
    wait: &Wait<'_>,
    actor: &RemoteActor,
) -> Result<(u64, Vec<String>)> {
    let step = || async {
        let connector = match survey.cluster()? {
            Some(_) => survey.connector(&site.host).await?,
            None => Connector {
                host: Arc::clone(&site.host),
                endpoints: Vec::new(),
                tls: survey.tls(&site.host).await?,
                cluster: None,
            },
        };
        let own = connector.open(&site.endpoint()).await?;
        let status = own.status().await?;
        if connector.cluster.is_some_and(|cluster| cluster != status.cluster) {
            return Err(ServerError::fatal(format!(
                "{} belongs to a foreign cluster",
                own.endpoint
            )));
        }
        if status.is_learner {
            promote(site, survey, &connector, &own, actor).await?;
        }
        let (cluster, _) = own.prove_quorum().await?;
        Ok((cluster, own.raised_alarms(&own.members().await?).await?))
    };
    loop {
        match step().await {
            Ok(served) => return Ok(served),
            Err(error) => wait.pause(error).await?,
        }
    }
}
