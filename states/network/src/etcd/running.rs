use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use saltmarsh_model::{Failure, Map, Report, arguments};
use saltmarsh_network_modules::etcd::{Connector, EtcdAction, Member, Record, Site, Survey};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerError, ServerResult,
};
use tokio::time::Instant;

use super::cluster::Cluster;
use super::promotion::{PROMOTED, promote, remove_learner};
use super::unit::{self, Unit};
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
    /// version, or a watched change, restarts the member, but only while all other voters serve.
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
        let own = async { connector.clone()?.voter(&site.endpoint()).await?.0.status().await };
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
        if let (Ok(status), None) = (&own, &outdated) {
            let installed = unit::version(&**host, &self.binary).await?;
            outdated =
                installed.filter(|it| *it != status.version).map(|it| format!("version {it}"));
        }
        Ok(Observed { survey, site, unit, entry, trouble: own.err(), outdated, wanted_settings })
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
            false => remove_learner(site, survey, actor, failure).await.into(),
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
        let launches = diff.changes.field("service").is_some();
        if launches && unit.process.is_some() && !observed.is_joining() {
            self.await_other_voters(site, survey).await?;
        }
        unit::perform_on_host(&diff.actions, actor).await?;
        if launches {
            actor.note_change("service", if unit.process.is_some() { "restart" } else { "start" });
        }
        let cluster = tokio::select! {
            served = serve(site, survey, wait, actor) => served?,
            death = unit::death(&*site.host) => return Err(death.into()),
        };
        // From now on the founder, too, refuses to start a cluster if its data is lost.
        if let Some(record) = unit::due_record(site, cluster) {
            actor.perform(&unit::write_record(&record), &Server::None).await?;
        }
        Ok(())
    }

    async fn await_other_voters(&self, site: &Site, survey: &Survey) -> Result<()> {
        let wait = Wait::new(Retry::for_etcd(self.wait), &*site.host, Instant::now());
        loop {
            let check = async {
                let health = survey.connector(&site.host).await?.health().await?;
                health.require_voters(site.data.map(|data| data.member))
            };
            let Err(error) = check.await else { return Ok(()) };
            let refusal =
                |failure| Failure::new(format!("this member is not restarted: {failure}"));
            wait.pause(error).await.map_err(refusal)?;
        }
    }
}

fn goal(site: &Site) -> String {
    format!("{} is a voter, and serves a linearizable read at {}", site.id(), site.endpoint())
}

/// Ends when the member has served a linearizable read, with its cluster's ID.
async fn serve(site: &Site, survey: &Survey, wait: &Wait<'_>, actor: &RemoteActor) -> Result<u64> {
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
            promote(site, &connector, &own, actor).await?;
        }
        own.prove_quorum().await
    };
    loop {
        match step().await {
            Ok((cluster, _)) => return Ok(cluster),
            Err(error) => wait.pause(error).await?,
        }
    }
}
