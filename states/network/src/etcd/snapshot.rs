use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use saltmarsh_model::arguments::{ArgumentError, FromArgument};
use saltmarsh_model::{Map, arguments};
use saltmarsh_network_modules::etcd::Session;
use saltmarsh_network_modules::{Hands, Result, Try, Vantage, host};

use super::Connection;
use crate::Diff;
use crate::files::{Placement, require_absolute};
use crate::patient::Patient;

arguments! {
    /// Saves the cluster's database in a file on the host, for `etcdctl snapshot restore`.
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

pub struct Plan {
    /// Where a new snapshot comes from, if one is due.
    source: Option<Session>,
    access: Map,
}

impl Snapshot {
    fn placement(&self) -> Placement {
        self.file.or_mode("0600")
    }

    async fn is_due(&self, host: &dyn Vantage) -> Result<bool> {
        if !host::ask_about(host, "file.file_exists", &self.name).await?.is_truthy() {
            return Ok(true);
        }
        let stats = host::ask_about(host, "file.stats", &self.name).await?;
        let number = |name| f64::from_argument(stats.as_map()?.field(name)?).ok();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let age = now.as_secs_f64() - number("mtime").unwrap_or_default();
        let is_old = self.max_age.is_some_and(|most| age.max(0.0) >= most.as_secs_f64());
        Ok(is_old || number("size") == Some(0.0))
    }
}

impl Patient for Snapshot {
    const NAME: &'static str = "etcd.snapshot";
    type Plan = Plan;

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        require_absolute("name", &self.name).and(self.connection.validate())
    }

    fn patience(&self) -> Duration {
        self.connection.wait
    }

    async fn look(&self, host: &Arc<dyn Vantage>) -> Try<Plan> {
        let is_due = self.is_due(&**host).await?;
        let access = self.placement().drift(&**host, &self.name, None).await?;
        if !is_due {
            return Ok(Plan { source: None, access });
        }
        self.file.foresee(&**host, &self.name).await?;
        Ok(Plan { source: Some(self.connection.session(host).await?), access })
    }

    fn describe(&self, Plan { source, access }: &Plan) -> Diff {
        let name = host::shown(&self.name);
        match source {
            Some(_) => Diff::change(
                format!("save a snapshot in {name}"),
                access.clone().with("snapshot", name),
            ),
            None => Diff::change(format!("{name} is recent enough"), access.clone()),
        }
    }

    async fn act(&self, plan: Plan, host: &dyn Hands, _: &mut Map) -> Try<()> {
        let mut contents = None;
        if let Some(session) = plan.source {
            host.report_waiting(format!("receiving a snapshot from {}", session.endpoint));
            contents = Some(session.snapshot().await?);
        }
        let is_new = contents.is_some();
        self.placement().write(host, &self.name, contents).await?;
        if is_new {
            // The snapshot of an idle cluster may equal the last, which is then not written again.
            host.perform("file.touch", Map::new().with("name", host::shown(&self.name))).await?;
        }
        Ok(())
    }
}
