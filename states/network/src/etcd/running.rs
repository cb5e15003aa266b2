use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use saltmarsh_model::{Failure, Map, arguments};
use saltmarsh_network_modules::etcd::{Access, Health, Member, Record, Site, Survey};
use saltmarsh_network_modules::{Hands, Result, Setback, Vantage};

use super::cluster::Cluster;
use super::progress::Progress;
use super::promotion::{promote, retreat};
use super::unit::{self, Unit};
use crate::patient::{PAUSE, Wait, if_answered, mention_if_slow};
use crate::{Diff, Report, State};

/// Kept back from the timeout, for taking a learner out again.
const CLEANUP: Duration = Duration::from_secs(15);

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
}

impl Observed {
    fn is_voter(&self) -> bool {
        matches!(&self.entry, Ok(Some(member)) if !member.is_learner)
    }

    fn is_joining(&self) -> bool {
        matches!(&self.entry, Ok(entry) if entry.as_ref().is_none_or(|member| member.is_learner))
    }
}

impl State for Running {
    const NAME: &'static str = "etcd.running";
    const REACTS: bool = true;
    type Observed = Observed;

    async fn observe(&self, host: Arc<dyn Vantage>) -> Result<Observed> {
        let survey = self.cluster.survey(&host).await?;
        let (site, unit) = (survey.site(host.id())?.clone(), Unit::observe(&*host).await?);
        let access = survey.access(&host).await;
        let members = async { access.clone()?.any_voter().await?.members().await };
        let own = async { access.clone()?.voter(&site.endpoint()).await?.0.status().await };
        let (members, own) = mention_if_slow(&*host, join(members, own)).await;
        // An entry that has started with other data is not ours: etcd.registered replaces it.
        let is_ours = |member: &Member| {
            let has_its_data = site.data.is_some_and(|data| data.member == member.id);
            member.is_at(&site.peer_url())
                && (has_its_data || !member.has_started() || unit.process.is_some())
        };
        let entry = if_answered(members)?.map(|all| all.into_iter().find(is_ours));
        let own = if_answered(own)?;

        let mut outdated =
            unit::has_new_configuration(&*host).await?.then(|| "a new configuration".into());
        if let (Ok(status), None) = (&own, &outdated) {
            let installed = unit::version(&*host, &self.binary).await?;
            outdated =
                installed.filter(|it| *it != status.version).map(|it| format!("version {it}"));
        }
        Ok(Observed { survey, site, unit, entry, trouble: own.err(), outdated })
    }

    fn diff(&self, observed: &Observed, watched_change: bool) -> Result<Diff> {
        let Observed { site, unit, outdated, .. } = observed;
        let mut changes = Map::new();
        match outdated.as_deref().or(watched_change.then_some("a watched change")) {
            _ if unit.process.is_none() => changes.set("service", "start"),
            Some(cause) => changes.set("service", format!("restart, for {cause}")),
            None => {}
        }
        if unit.process.is_some() && !unit.is_enabled {
            changes.set("enabled", true);
        }
        if unit.process.is_some()
            && site.data.and_then(|it| unit::due_record(site, it.cluster)).is_some()
        {
            changes.set("record", Record::PATH);
        }
        if observed.is_joining() {
            changes.set("promoted", "from learner to voter");
        }
        Ok(match &observed.trouble {
            Some(trouble) if changes.is_empty() => Diff::undecided(trouble),
            _ => Diff { undecided: observed.entry.is_err(), ..Diff::change(goal(site), changes) },
        })
    }

    async fn apply(&self, observed: Observed, diff: Diff, host: Arc<dyn Hands>) -> Result<Report> {
        if diff.changes.is_empty() && observed.trouble.is_none() {
            return Ok(Diff::unchanged(goal(&observed.site)).into());
        }
        let Observed { survey, site, .. } = &observed;
        if matches!(observed.entry, Ok(None)) || site.record.is_none() && site.data.is_none() {
            return Err(Failure::new(
                "this host is not in the cluster; etcd.registered comes first",
            ));
        }
        let progress = Progress::new(&*host);
        let restarts = diff.changes.field("service").is_some();
        let work = self.bring_up(&observed, restarts, &*host, &progress);
        let budget = host.remaining().saturating_sub(CLEANUP.min(host.limit() / 3));
        let failure = match tokio::time::timeout(budget, work).await {
            Ok(Ok(())) => {
                let mut changes = diff.changes;
                changes.extend(progress.done());
                return Ok(Report { comment: goal(site), changes });
            }
            Ok(Err(failure)) => failure,
            Err(_) => Failure::stopped(progress.waiting()),
        };
        let failure = failure.with_changes(progress.done());
        Err(if observed.is_voter() {
            failure
        } else {
            retreat(site, survey, &*host, failure).await
        })
    }
}

impl Running {
    async fn bring_up(
        &self,
        observed: &Observed,
        restarts: bool,
        host: &dyn Hands,
        progress: &Progress<'_>,
    ) -> Result<()> {
        let Observed { survey, site, unit, .. } = observed;
        if restarts {
            if unit.process.is_some() && !observed.is_joining() {
                self.await_other_voters(site, survey).await?;
            }
            unit::launch(host, site).await?;
            progress.note("service", if unit.process.is_some() { "restart" } else { "start" });
        } else if !unit.is_enabled {
            unit::enable(host).await?;
        }
        let cluster = tokio::select! {
            served = serve(site, survey, progress) => served?,
            death = unit::death(host) => return Err(death),
        };
        // From now on the founder, too, refuses to start a cluster if its data is lost.
        match unit::due_record(site, cluster) {
            Some(record) => unit::write_record(host, &record).await,
            None => Ok(()),
        }
    }

    async fn await_other_voters(&self, site: &Site, survey: &Survey) -> Result<()> {
        let wait = Wait::begin(self.wait, &*site.host);
        loop {
            let check = async {
                let health = Health::check(&survey.access(&site.host).await?).await?;
                health.require_voters(site.data.map(|data| data.member))
            };
            let Err(setback) = check.await else { return Ok(()) };
            let refusal =
                |failure| Failure::new(format!("this member is not restarted: {failure}"));
            wait.bear(setback).await.map_err(refusal)?;
        }
    }
}

fn goal(site: &Site) -> String {
    format!("{} is a voter, and serves a linearizable read at {}", site.id(), site.endpoint())
}

/// Ends when the member has served a linearizable read, with its cluster's ID.
async fn serve(site: &Site, survey: &Survey, progress: &Progress<'_>) -> Result<u64> {
    let step = || async {
        let access = match survey.cluster()? {
            Some(_) => survey.access(&site.host).await?,
            None => Access {
                host: Arc::clone(&site.host),
                endpoints: Vec::new(),
                tls: survey.tls(&site.host).await?,
                cluster: None,
            },
        };
        let own = access.open(&site.endpoint()).await?;
        let status = own.status().await?;
        if access.cluster.is_some_and(|cluster| cluster != status.cluster) {
            return Err(Setback::fatal(format!("{} belongs to a foreign cluster", own.endpoint)));
        }
        if status.is_learner {
            promote(site, &access, &own).await?;
            progress.note("promoted", "from learner to voter");
        }
        own.prove_quorum().await
    };
    loop {
        match if_answered(step().await)? {
            Ok((cluster, _)) => return Ok(cluster),
            Err(reason) => progress.wait_for(reason),
        }
        tokio::time::sleep(PAUSE).await;
    }
}
