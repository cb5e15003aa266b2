mod guards;
mod holdings;
mod scene;
mod source;
mod steps;
mod tool;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::join_all;
use saltmarsh_model::arguments::{ArgumentError, FromArgument, expected};
use saltmarsh_model::{Failure, Map, Report, Value, arguments};
use saltmarsh_network_modules::etcd::{Database, Record, Restore, Restores};
use saltmarsh_network_modules::{
    RemoteAction, RemoteActor, RemoteObserver, Result, ServerError, ServerResult, blocking, host,
};

use self::holdings::{Holdings, Standing, cluster_in};
use self::scene::Scene;
use self::source::Source;
use self::steps::{Building, Clearing, perform};
use self::tool::Tool;
use super::cluster::Cluster;
use crate::files::require_absolute;
use crate::{RemoteDiff, RemoteState, Retry};

/// Leaves room for a million restores.
const MAX_BUMP: u64 = 1_000_000_000_000;

arguments! {
    /// Replaces a cluster that has lost its quorum by one that is made from a backup or a snapshot.
    ///
    /// Apply it to all members. The first one in the inventory checks the source and gets the data,
    /// as a cluster of one. Then each of the others stops and sets its data aside. No data is
    /// deleted, and nothing is started: the formula `etcd` does that, and has the others join.
    /// A source that was restored before is not restored again.
    ///
    /// ```yaml
    /// backups/etcd.tar.age:
    ///   etcd.restored:
    ///     - on_controller: true
    ///     - services: [kube-apiserver]
    ///     - rollout: {group: restore}
    /// ```
    pub struct Restored {
        /// A file of `etcd.backed_up` or `etcd.snapshot`, on the first member that has it.
        name | source: PathBuf,
        /// The file is on the controller instead, where its path may be relative to the project.
        on_controller: bool = false,
        /// The ID of a cluster to replace even if it has a quorum, or came from this same source.
        /// The new cluster has another ID, so this works once.
        replace: Option<ClusterId>,
        /// This is added to the revision, and all before that is marked as compacted, so that no
        /// client trusts what it has cached. 0 does neither, which is not safe for Kubernetes.
        revision_bump: u64 = 1_000_000_000,
        /// Units that are stopped before etcd, where they exist.
        services: Vec<String>,
        /// The etcd program. `etcdutl`, or for 3.4 `etcdctl`, must be beside it or on `PATH`.
        binary: PathBuf = PathBuf::from("/usr/bin/etcd"),
        /// The account that etcd runs as.
        user: String = "etcd".to_owned(),
        cluster: Cluster,
        /// For how long the other hosts wait for the first member, unless a rollout orders them.
        wait: Duration = Duration::from_secs(60),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClusterId(u64);

impl FromArgument for ClusterId {
    fn kind() -> String {
        "cluster ID".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        let id = u64::from_str_radix(&value.to_string(), 16);
        id.map(Self).map_err(|_| expected("a cluster's ID in hex, in quotes", value))
    }
}

pub enum Observed {
    Nothing(String),
    /// This host gets the data.
    First(Box<First>),
    /// It makes way for the restored cluster.
    Other(Box<Other>),
}

pub struct First {
    database: Database,
    made: Option<String>,
    building: Building,
    clearing: Clearing,
    earlier: Restores,
    replaced: Vec<u64>,
}

pub struct Other {
    first: String,
    clearing: Clearing,
    /// For a member, once there is a restored cluster: its record, and the restores so far.
    notes: Option<(Record, Restores)>,
    is_member: bool,
}

impl Restored {
    async fn clearing(&self, scene: &Scene) -> Result<Clearing> {
        let files = if scene.is_member() { &scene.source.files[..] } else { &[] };
        Clearing::observe(&scene.own, &scene.layout.data_dir, &self.services, files).await
    }

    async fn observe_first(&self, scene: Scene) -> Result<Observed> {
        let (replaced, earlier) = (scene.old_clusters(), scene.earlier());
        self.check_old_cluster(&scene, &replaced).await?;
        let (host, database) = (&*scene.own.host, &scene.source.database);
        let tool = Tool::find(host, &self.binary, database.version.as_deref()).await?;
        if !host::ask(host, "user.info", Map::new().with("name", &self.user)).await?.is_truthy() {
            return Err(Failure::missing(format!("there is no user {}", self.user)));
        }
        // Clients may have seen the revisions of an earlier restore, too.
        let highest =
            earlier.restores.iter().map(|it| it.revision).fold(database.revision, i64::max);
        let bump = match self.revision_bump {
            0 => 0,
            bump => (highest - database.revision).saturating_add_unsigned(bump),
        };
        let building = Building {
            tool,
            data_dir: scene.layout.data_dir.clone(),
            member: host.id().to_owned(),
            peer_url: scene.own.peer_url(&scene.layout),
            owner: self.user.clone(),
            bump,
        };
        let clearing = self.clearing(&scene).await?;
        let Source { database, made, .. } = scene.source;
        Ok(Observed::First(Box::new(First {
            database,
            made,
            building,
            clearing,
            earlier,
            replaced,
        })))
    }

    async fn observe_other(&self, scene: &Scene, first: &str) -> Result<Observed> {
        let (own, is_member) = (&scene.own, scene.is_member());
        let notes = self.done(scene).filter(|_| is_member).map(|(restore, holder)| {
            let peer_url = own.peer_url(&scene.layout);
            (Record::new(Some(restore.cluster), own.id(), &peer_url, &[]), holder.restores.clone())
        });
        let (first, clearing) = (first.to_owned(), self.clearing(scene).await?);
        Ok(Observed::Other(Box::new(Other { first, clearing, notes, is_member })))
    }

    /// Once the source has been restored, only a host that was left out has anything to do.
    async fn observe_afterwards(
        &self,
        scene: &Scene,
        (restore, holder): (&Restore, &Holdings),
    ) -> Result<Observed> {
        let (own, layout, cluster) = (&scene.own, &scene.layout, restore.cluster);
        let is_old = own.holds_any_of(&restore.replaced);
        if is_old
            && !scene.is_member()
            && let Standing::Serving(old) = own.standing(layout).await
            && !self.replaces(old)
        {
            let reason = format!("{} is no member, and serves in the old cluster", own.id());
            return Err(Self::refusal(&reason, Some(old)));
        }
        let was_left_out = own.cluster != Some(cluster) && own.restores.of(cluster).is_none();
        if is_old || was_left_out && scene.is_member() {
            return self.observe_other(scene, holder.id()).await;
        }
        let done = format!("{} was restored already", self.name.display());
        // A member gets its record when it is first started.
        if holder.id() == own.id() && holder.record.is_some() {
            let holders = scene.members.iter().filter(|it| it.cluster == Some(cluster));
            let standings = join_all(holders.map(|it| it.standing(layout))).await;
            if standings.iter().all(|it| matches!(it, Standing::Down)) {
                let reason = format!("{done}, and that cluster has no quorum now");
                return Err(Self::refusal(&reason, Some(cluster)));
            }
        }
        if restore.snapshot != scene.source.database.digest() {
            let reason = format!("{done}, and another source after it");
            own.host.warn(Self::refusal(&reason, Some(cluster)).message);
        }
        Ok(Observed::Nothing(format!("{done}; the cluster is now {cluster:x}")))
    }

    async fn restore(&self, first: First, actor: &RemoteActor) -> ServerResult<()> {
        let First { database, building, clearing, mut earlier, replaced, .. } = first;
        let (snapshot, host) = (database.digest(), actor.observer());
        let revision = database.revision.saturating_add(building.bump);
        let contents = match building.bump > 0 && !building.tool.can_bump {
            true => blocking(move || database.into_snapshot_at(revision)).await?,
            false => database.into_snapshot(),
        };
        host.report_waiting("making the new data folder".into());
        perform(vec![building.upload(&snapshot).with_contents(contents), building.build()], actor)
            .await?;
        let staged = building.data_dir.join(steps::STAGE).join("data");
        let cluster = cluster_in(&*host, &staged).await?.ok_or_else(|| {
            Failure::new(format!("{} has made no data in {}", building.tool.path, staged.display()))
        })?;

        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let time = earlier.restores.last().map_or(now, |last| now.max(last.time.saturating_add(1)));
        earlier.restores.push(Restore { snapshot, time, cluster, revision, replaced });
        let note = |action: RemoteAction| action.with_contents(earlier.to_text().into());
        perform(building.switch(&clearing).into_iter().map(note).collect(), actor).await?;
        actor.note_change("cluster", format!("{cluster:x}"));
        Ok(())
    }
}

impl Other {
    fn actions(&self) -> Vec<RemoteAction> {
        let mut actions = self.clearing.stop_and_put_files();
        actions.extend(self.clearing.set_aside());
        // With its record, a member never founds a cluster. The restores say that it is done.
        let mut notes = [steps::write_record(), steps::write_restores()];
        if let Some((record, restores)) = &self.notes {
            let [first, second] = notes;
            notes = [
                first.with_contents(record.to_text().into()),
                second.with_contents(restores.to_text().into()),
            ];
        }
        actions.extend(notes.into_iter().filter(|_| self.is_member));
        actions
    }
}

impl RemoteState for Restored {
    const NAME: &'static str = "etcd.restored";
    type Observed = Observed;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        if self.revision_bump > MAX_BUMP {
            let rule = format!("`revision_bump` can be at most {MAX_BUMP}");
            return Err(ArgumentError::new("revision_bump", rule));
        }
        if self.on_controller { Ok(()) } else { require_absolute("name", &self.name) }
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry { interval: Duration::from_secs(2), ..Retry::for_etcd(self.wait) })
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Observed> {
        let layout = self.cluster.layout(&**host).await?;
        let ids = host::in_inventory_order(&**host, "member", &layout.members)?;
        if ids.is_empty() {
            return Err(ServerError::fatal("give `members`, or the pillar `etcd:members`"));
        }
        let own = Holdings::of(Arc::clone(host), &layout).await?;
        let bystander = || Observed::Nothing("this host has no data of the old cluster".into());
        let is_member = ids.iter().any(|id| id == host.id());
        if !is_member && own.cluster.is_none() {
            return Ok(bystander());
        }
        let (members, unseen) = Holdings::of_all(&**host, ids, &layout).await;
        let source = match self.on_controller {
            true => Source::from_controller(&**host, &self.name).await?,
            false => Source::from_members(&members, &self.name).await?,
        };
        let in_run = host.counterparts().into_iter().map(|(id, _)| id).collect();
        let scene = Scene { layout, own, members, unseen, in_run, source };
        if let Some(done) = self.done(&scene) {
            return Ok(self.observe_afterwards(&scene, done).await?);
        }
        if !is_member && !scene.own.holds_any_of(&scene.old_clusters()) {
            return Ok(bystander());
        }
        let mut ids = scene.members.iter().map(|it| it.id().to_owned());
        match ids.find(|id| scene.in_run.contains(id)) {
            None => Err(ServerError::fatal("no member that can be reached has this state")),
            Some(first) if first == host.id() => Ok(self.observe_first(scene).await?),
            Some(first) if host.overlay().is_some() => {
                Ok(self.observe_other(&scene, &first).await?)
            }
            Some(first) => Err(ServerError::NotYet(format!("{first} has not restored the data"))),
        }
    }

    fn diff(&self, observed: &Observed) -> ServerResult<RemoteDiff> {
        let diff = match observed {
            Observed::Nothing(comment) => return Ok(RemoteDiff::unchanged(comment)),
            Observed::Other(other) => {
                let comment =
                    format!("make way for the cluster that is restored on {}", other.first);
                RemoteDiff::change(comment, other.clearing.changes(), other.actions())
            }
            Observed::First(first) => {
                let First { database, made, building, clearing, .. } = &**first;
                let made = made.as_ref().map(|it| format!(", made at {it}")).unwrap_or_default();
                let name = self.name.display();
                let mut changes = Map::new().with("restored", format!("{name}{made}"));
                let (old, new) =
                    (database.revision, database.revision.saturating_add(building.bump));
                changes.set("revision", Map::new().with("old", old).with("new", new));
                changes.extend(clearing.changes());
                let mut actions = vec![building.upload(&database.digest()), building.build()];
                actions.extend(building.switch(clearing));
                let comment = format!("restore {name} with {}", building.tool.path);
                RemoteDiff::change(comment, changes, actions)
            }
        };
        Ok(diff.destructive())
    }

    async fn apply(
        &self,
        observed: Observed,
        mut diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        match observed {
            Observed::Nothing(_) => {}
            Observed::First(first) => self.restore(*first, actor).await?,
            Observed::Other(other) => perform(other.actions(), actor).await?,
        }
        diff.changes.extend(actor.noted_changes());
        Ok(diff.into())
    }
}
