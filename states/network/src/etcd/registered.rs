use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::{Map, arguments};
use saltmarsh_network_modules::etcd::{
    CLIENT_PORT, Health, Member, PEER_PORT, Record, Session, Site, Survey,
};
use saltmarsh_network_modules::{Hands, Setback, Try, Vantage, host};

use super::cluster::Cluster;
use super::unit;
use crate::Diff;
use crate::patient::{Patient, if_answered};

arguments! {
    /// Adds this host to the cluster as a learner, which has no vote and so cannot cost a quorum.
    ///
    /// Every voter must serve a linearizable read, with no alarm and no other learner. A member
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

pub enum Plan {
    Nothing(String),
    Found(Record),
    AwaitFounder { founder: String, peer_url: String },
    Join(Box<Join>),
}

pub struct Join {
    site: Site,
    session: Session,
    cluster: u64,
    members: Vec<Member>,
    /// The data of a member that was removed, and where it goes.
    set_aside: Option<(PathBuf, PathBuf)>,
    /// The entry at our URL whose data is gone.
    replace: Option<u64>,
    add: bool,
}

impl Join {
    fn record(&self) -> Record {
        Record::new(Some(self.cluster), self.site.id(), &self.site.peer_url(), &self.members)
    }
}

impl Patient for Registered {
    const NAME: &'static str = "etcd.registered";
    type Plan = Plan;

    fn patience(&self) -> Duration {
        self.wait
    }

    async fn look(&self, host: &Arc<dyn Vantage>) -> Try<Plan> {
        let survey = self.cluster.survey(host).await?;
        let site = survey.site(host.id())?;
        match survey.cluster()? {
            None => plan_founding(site, &survey).await,
            Some(cluster) => plan_joining(site, &survey, cluster).await,
        }
    }

    fn describe(&self, plan: &Plan) -> Diff {
        match plan {
            Plan::Nothing(comment) => Diff::unchanged(comment),
            Plan::Found(record) => {
                Diff::change("found a new cluster", Map::new().with("founder", &record.peer_url))
            }
            Plan::AwaitFounder { founder, peer_url } => Diff::change(
                format!("join as a learner, once {founder} has founded the cluster"),
                Map::new().with("learner", peer_url).with("record", Record::PATH),
            ),
            Plan::Join(join) => {
                let changes = [
                    ("set aside", join.set_aside.as_ref().map(|(_, to)| host::shown(to))),
                    ("removed", join.replace.map(|id| format!("{id:x}, whose data is gone"))),
                    ("learner", join.add.then(|| join.site.peer_url())),
                    ("record", Some(Record::PATH.into())),
                ];
                let changes = changes.into_iter().filter_map(|(key, change)| Some((key, change?)));
                let comment = format!("join the cluster {:x} as a learner", join.cluster);
                Diff {
                    destructive: join.replace.is_some(),
                    ..Diff::change(comment, changes.collect())
                }
            }
        }
    }

    async fn act(&self, plan: Plan, host: &dyn Hands, done: &mut Map) -> Try<()> {
        let mut join = match plan {
            Plan::Nothing(_) => return Ok(()),
            Plan::Found(record) => return Ok(unit::write_record(host, &record).await?),
            Plan::AwaitFounder { founder, .. } => {
                return Err(Setback::fatal(format!(
                    "{founder} is to found the cluster, and has not yet"
                )));
            }
            Plan::Join(join) => join,
        };
        unit::stop(host, None).await?;
        if let Some((from, to)) = &join.set_aside {
            let rename = Map::new().with("name", host::shown(to)).with("source", host::shown(from));
            if host.perform("file.rename", rename).await?.changes.is_empty() {
                return Err(Setback::fatal(format!(
                    "{} is in the way of the old data",
                    to.display()
                )));
            }
            done.set("set aside", host::shown(to));
        }
        if let Some(id) = join.replace {
            join.session.remove(id).await?;
            done.set("removed", format!("{id:x}"));
        }
        if join.add {
            join.members = join.session.add_learner(&join.site.peer_url()).await?;
            done.set("learner", join.site.peer_url());
        }
        Ok(unit::write_record(host, &join.record()).await?)
    }
}

async fn plan_founding(site: &Site, survey: &Survey) -> Try<Plan> {
    let refuse = |cause| Err(Setback::fatal(format!("no new cluster is started while {cause}")));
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
    let peer_url = site.peer_url();
    let record = Record::new(None, site.id(), &peer_url, &[]);
    // The inventory may have been reordered since a host was told to found it.
    let founder = survey.sites.iter().find(|it| it.record.is_some()).or(survey.sites.first());
    Ok(match founder.map(Site::id) {
        Some(founder) if founder != site.id() => {
            Plan::AwaitFounder { founder: founder.into(), peer_url }
        }
        _ if site.record.as_ref() == Some(&record) => {
            Plan::Nothing("this host is to found the cluster".into())
        }
        _ => Plan::Found(record),
    })
}

async fn plan_joining(site: &Site, survey: &Survey, cluster: u64) -> Try<Plan> {
    let listed = async {
        let access = survey.access(&site.host).await?;
        let session = access.any_voter().await?;
        Ok((session.members().await?, session, access))
    };
    let (members, session, access) = match if_answered(listed.await)? {
        Ok(listed) => listed,
        Err(_) if site.data.is_some() => {
            return Ok(Plan::Nothing(format!("this host has its data of the cluster {cluster:x}")));
        }
        Err(reason) => return Err(Setback::NotYet(reason)),
    };
    let peer_url = site.peer_url();
    if let Some(own) = site.data.and_then(|data| members.iter().find(|it| it.id == data.member)) {
        if !own.is_at(&peer_url) {
            let (folder, owner) = (survey.layout.data_dir.display(), own.peer_urls.join(","));
            return Err(Setback::fatal(format!(
                "{folder} is a foreign data folder: it is that of {owner}"
            )));
        }
        let role = if own.is_learner { "learner" } else { "voter" };
        return Ok(Plan::Nothing(format!("this host is a {role} in the cluster {cluster:x}")));
    }

    let entry = members.iter().find(|member| member.is_at(&peer_url)).cloned();
    let replace = entry.as_ref().filter(|entry| entry.has_started()).map(|entry| entry.id);
    let add = entry.is_none() || replace.is_some();
    if add {
        require_room(&Health::of(&access, session.clone(), members.clone()).await, replace).await?;
    }
    let folder = &survey.layout.data_dir;
    let set_aside = site
        .data
        .map(|data| (folder.join("member"), folder.join(format!("removed-{:x}", data.member))));
    let join = Join { site: site.clone(), session, cluster, members, set_aside, replace, add };
    if !add && site.data.is_none() && site.record == Some(join.record()) {
        return Ok(Plan::Nothing(format!("this host is registered in the cluster {cluster:x}")));
    }
    Ok(Plan::Join(Box::new(join)))
}

async fn require_room(health: &Health, replace: Option<u64>) -> Try<()> {
    if health.serving().any(|(member, _)| Some(member.id) == replace) {
        return Err(Setback::fatal(
            "this host's member is serving, but its data is not in `data_dir`",
        ));
    }
    health.require_voters(replace)?;
    health.require_no_alarm().await?;
    match health.members.iter().find(|member| member.is_learner && Some(member.id) != replace) {
        Some(learner) => Err(Setback::NotYet(format!(
            "{} is a learner already, and members join one at a time",
            learner.label()
        ))),
        None => Ok(()),
    }
}
