//! Clusters, as Debian's postgresql-common keeps them.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, arguments};

use super::{change, removal};
use crate::arguments::{FileName, Word};
use crate::{Diff, State};

/// Starts the subject of every cluster.
pub const SUBJECT: &str = "postgres cluster ";

arguments! {
    pub struct Identity {
        /// The cluster, such as `main`.
        name: FileName,
        /// The major version of PostgreSQL.
        version: FileName,
    }
}

/// What is unknown of a cluster that is only planned is `None`.
#[derive(Clone)]
pub struct Cluster {
    port: Option<u16>,
    folder: Option<PathBuf>,
}

impl Identity {
    fn label(&self) -> String {
        format!("{}/{}", self.version, self.name)
    }

    fn find(&self, host: &Observer<'_>) -> Result<Option<Cluster>> {
        let read = || {
            let listing = host.ask(&Command::system("pg_lsclusters").arg("--no-header"))?;
            Ok(listing.lines().find_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
                [version, name, port, _status, _owner, ref folder @ .., _log]
                    if (version, name) == (&*self.version, &*self.name) =>
                {
                    Some(Cluster { port: port.parse().ok(), folder: Some(folder.join(" ").into()) })
                }
                _ => None,
            }))
        };
        Ok(host.attempt.noting(host.setting(&format!("{SUBJECT}{}", self.label()), read)?))
    }

    fn assign(&self, cluster: Option<Cluster>, command: Command) -> Action {
        let command = Command { cwd: Some("/".into()), ..command.protected() };
        Action::assign_with_effects(format!("{SUBJECT}{}", self.label()), cluster, command)
    }
}

arguments! {
    /// Creates a PostgreSQL cluster with `pg_createcluster`, on Debian and Ubuntu.
    ///
    /// It does not start it: its service is `postgresql@VERSION-NAME`. It fails if the cluster
    /// has another port or data folder. The other settings count only for a new one.
    ///
    /// ```yaml
    /// reports:
    ///   postgres_cluster.present:
    ///     - version: 15
    ///     - port: 5433
    /// ```
    pub struct Present {
        cluster: Identity,
        /// Its port. By default the next that is free.
        port: Option<u16>,
        /// The character set of its databases.
        encoding: Option<Word>,
        /// Their locale.
        locale: Option<Word>,
        /// The folder for its data.
        datadir: Option<PathBuf>,
        /// Lets the owner's group read the data.
        allow_group_access: bool = false,
        /// Has data pages carry checksums.
        data_checksums: bool = false,
        /// The size of a WAL segment, in megabytes.
        wal_segsize: Option<u32>,
    }
}

impl State for Present {
    const NAME: &'static str = "postgres_cluster.present";
    type Supplied = ();
    type Observed = Option<Cluster>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Option<Cluster>> {
        let (cluster, version) = (self.cluster.find(host)?, &self.cluster.version);
        let initdb = format!("/usr/lib/postgresql/{version}/bin/initdb");
        if cluster.is_none() && !host.exists(Path::new(&initdb))? {
            return Err(Failure::missing(format!("PostgreSQL {version} is not installed")));
        }
        Ok(cluster)
    }

    fn diff(&self, found: Option<Cluster>) -> Result<Diff> {
        let label = self.cluster.label();
        if let Some(Cluster { port, folder }) = found {
            let fixed = |what| format!("the cluster {label} has {what}, which cannot be changed");
            if let Some((own, _)) = port.zip(self.port).filter(|(own, wanted)| own != wanted) {
                return Err(Failure::new(fixed(format!("the port {own}"))));
            }
            if let Some(own) =
                folder.filter(|own| self.datadir.as_ref().is_some_and(|it| it != own))
            {
                return Err(Failure::new(fixed(format!("its data in {}", own.display()))));
            }
            return Ok(Diff::unchanged(format!("the cluster {label} exists")));
        }
        let mut create = Command::system("pg_createcluster")
            .args(self.port.map(|port| format!("--port={port}")))
            .args(self.encoding.as_ref().map(|encoding| format!("--encoding={encoding}")))
            .args(self.locale.as_ref().map(|locale| format!("--locale={locale}")))
            .args(self.datadir.as_ref().map(|folder| format!("--datadir={}", folder.display())))
            .args([&*self.cluster.version, &*self.cluster.name, "--"])
            .args(self.allow_group_access.then_some("--allow-group-access"))
            .args(self.data_checksums.then_some("--data-checksums"))
            .args(self.wal_segsize.map(|size| format!("--wal-segsize={size}")));
        // The cluster would take the C locale for its own.
        create.env.retain(|(name, _)| name != "LC_ALL");
        let planned = Cluster { port: self.port, folder: self.datadir.clone() };
        let action = self.cluster.assign(Some(planned), create);
        Ok(change(format!("create the cluster {label}"), &label, "Present", action))
    }
}

arguments! {
    /// Stops a PostgreSQL cluster and removes it with all its data, on Debian and Ubuntu.
    ///
    /// ```yaml
    /// reports:
    ///   postgres_cluster.absent:
    ///     - version: 13
    /// ```
    pub struct Absent {
        cluster: Identity,
    }
}

impl State for Absent {
    const NAME: &'static str = "postgres_cluster.absent";
    type Supplied = ();
    type Observed = Option<Cluster>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Option<Cluster>> {
        self.cluster.find(host)
    }

    fn diff(&self, found: Option<Cluster>) -> Result<Diff> {
        let (Identity { name, version }, label) = (&self.cluster, self.cluster.label());
        if found.is_none() {
            return Ok(Diff::unchanged(format!("there is no cluster {label}")));
        }
        let drop = Command::system("pg_dropcluster").args(["--stop", version, name]);
        Ok(removal(format!("remove the cluster {label}"), name, self.cluster.assign(None, drop)))
    }
}
