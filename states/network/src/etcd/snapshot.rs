use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use saltmarsh_model::arguments::{ArgumentError, FromArgument};
use saltmarsh_model::{Map, Report, arguments};
use saltmarsh_network_modules::etcd::EtcdSession;
use saltmarsh_network_modules::{
    HostState, RemoteAction, RemoteActor, RemoteObserver, Reply, Result, Server, ServerResult, host,
};

use super::Connection;
use crate::contract::perform;
use crate::files::{Placement, require_absolute};
use crate::{RemoteDiff, RemoteState, Retry};

arguments! {
    /// Saves the cluster's database in a file on the host, for `etcd.restored`.
    /// `etcd.backed_up` saves the keys too, and encrypts.
    ///
    /// It comes from a voter with a quorum, and its digest is checked before an older file is
    /// replaced. It passes through the controller's memory. The mode is 0600 unless given.
    ///
    /// ```yaml
    /// /var/backups/etcd.db:
    ///   etcd.snapshot:
    ///     - max_age: 1d
    /// ```
    pub struct Snapshot {
        /// The file's absolute path.
        name: PathBuf,
        /// An older file is replaced. By default a file that exists is kept.
        max_age: Option<Duration>,
        file: Placement,
        connection: Connection,
    }
}

pub struct Observed {
    /// Where a new snapshot comes from, if one is due.
    source: Option<EtcdSession>,
    exists: bool,
    access: Map,
}

impl Snapshot {
    fn placement(&self) -> Placement {
        self.file.or_mode("0600")
    }

    fn write(&self) -> RemoteAction {
        self.placement().write_generated(&self.name, "a snapshot of etcd")
    }

    /// The snapshot of an idle cluster may equal the last, which is then not written again.
    fn touch(&self) -> RemoteAction {
        HostState::new("file.touch", Map::new().with("name", host::shown(&self.name))).into()
    }

    async fn is_outdated(&self, host: &dyn RemoteObserver) -> Result<bool> {
        let stats = host::ask_about(host, "file.stats", &self.name).await?;
        let number = |name| f64::from_argument(stats.as_map()?.field(name)?).ok();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let age = now.as_secs_f64() - number("mtime").unwrap_or_default();
        let is_old = self.max_age.is_some_and(|most| age.max(0.0) >= most.as_secs_f64());
        Ok(is_old || number("size") == Some(0.0))
    }
}

impl RemoteState for Snapshot {
    const NAME: &'static str = "etcd.snapshot";
    type Observed = Observed;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        require_absolute("name", &self.name).and(self.connection.validate())
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.connection.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let exists = host::ask_about(&**host, "file.file_exists", &self.name).await?.is_truthy();
        let access = self.placement().drift(&**host, &self.name, None).await?;
        if exists && !self.is_outdated(&**host).await? {
            return Ok(Observed { source: None, exists, access });
        }
        self.file.require_folder(&**host, &self.name).await?;
        // If etcd is not ready there is no diff, but the file will come all the same.
        host.note_unforeseen().await?;
        Ok(Observed { source: Some(self.connection.session(host).await?), exists, access })
    }

    fn diff(
        &self,
        Observed { source, exists, access }: &Self::Observed,
    ) -> ServerResult<RemoteDiff> {
        let name = host::shown(&self.name);
        if source.is_none() {
            let actions = self.placement().mend(&self.name, access);
            return Ok(RemoteDiff::change(
                format!("{name} is recent enough"),
                access.clone(),
                actions,
            ));
        }
        let actions = [self.write()].into_iter().chain(exists.then(|| self.touch().if_needed()));
        let changes = access.clone().with("snapshot", &name);
        Ok(RemoteDiff::change(format!("save a snapshot in {name}"), changes, actions.collect()))
    }

    async fn apply(
        &self,
        observed: Self::Observed,
        diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let Some(session) = observed.source else {
            return perform(diff, Server::None, actor).await;
        };
        actor.observer().report_waiting(format!("receiving a snapshot from {}", session.endpoint));
        let write = self.write().with_contents(session.snapshot().await?);
        if let Reply::Host(written) = actor.perform(&write, &Server::None).await?
            && written.changes.field("diff").is_none()
        {
            actor.perform(&self.touch(), &Server::None).await?;
        }
        Ok(diff.into())
    }
}
