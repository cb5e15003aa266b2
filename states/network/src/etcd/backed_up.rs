use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use saltmarsh_model::arguments::{ArgumentError, FromArgument};
use saltmarsh_model::{Failure, Map, Report, arguments};
use saltmarsh_network_modules::etcd::{Backup, EtcdSession, KeptFile, Manifest};
use saltmarsh_network_modules::{
    ControllerWrite, RemoteAction, RemoteActor, RemoteObserver, Result, Server, ServerResult,
    blocking, host,
};

use super::Connection;
use crate::files::{Placement, require_absolute};
use crate::{RemoteDiff, RemoteState, Retry};

/// How the name of a backup in a folder starts and ends.
const DATED: (&str, &str) = ("etcd-", ".tar.age");

arguments! {
    /// Saves a checked snapshot and the host's keys in one encrypted file, for `etcd.restored`.
    ///
    /// The file is a tar archive, encrypted with age. It has mode 0600, and an older one is
    /// replaced in one step. It is put together in the controller's memory.
    ///
    /// ```yaml
    /// backups/:
    ///   etcd.backed_up:
    ///     - on_controller: true
    ///     - files: [/etc/etcd/pki/ca.crt, /etc/etcd/pki/authority.crt, /etc/etcd/pki/authority.key]
    ///     - max_age: 1d
    ///     - run_once: true
    /// ```
    pub struct BackedUp {
        /// The file. On the controller it may be relative to the project, and may be a folder,
        /// written with a last `/` unless it exists. Each backup in a folder is named by its time.
        name: String,
        /// Saves it on the controller instead of the host.
        on_controller: bool = false,
        /// Files of the host to keep with the snapshot, by absolute path. All must exist.
        files: Vec<PathBuf>,
        /// The age public keys that can open it. By default those in the project's
        /// `age-recipients.txt`, or without that file your own.
        recipients: Vec<String>,
        /// A new backup is made once the last is this old, and with 0 in every run. By default
        /// only if there is none.
        max_age: Option<Duration>,
        /// For a cluster that has lost its quorum: takes the snapshot from the member that has
        /// applied the most, of those that still run. It may lack the last writes.
        without_quorum: bool = false,
        connection: Connection,
    }
}

/// What a backup that is due is made from.
pub struct Due {
    session: EtcdSession,
    recipients: Vec<String>,
    files: Vec<KeptFile>,
}

impl BackedUp {
    fn is_folder(&self, path: &Path) -> bool {
        self.name.ends_with('/') || path.is_dir()
    }

    fn place(&self, host: &str) -> String {
        format!("{} on {}", self.name, if self.on_controller { "the controller" } else { host })
    }

    /// When the last backup was made, in Unix seconds.
    async fn last_made(&self, host: &dyn RemoteObserver) -> Result<Option<f64>> {
        if self.on_controller {
            let path = host.controller()?.folder().join(&self.name);
            let files = if self.is_folder(&path) { dated_files(&path) } else { vec![path] };
            let files = files.iter().filter_map(|it| it.metadata().ok()).filter(|it| it.len() > 0);
            let made = files.filter_map(|it| it.modified().ok()?.duration_since(UNIX_EPOCH).ok());
            return Ok(made.max().map(|it| it.as_secs_f64()));
        }
        let path = Path::new(&self.name);
        if !host::ask_about(host, "file.file_exists", path).await?.is_truthy() {
            return Ok(None);
        }
        let stats = host::ask_about(host, "file.stats", path).await?;
        let number = |name| f64::from_argument(stats.as_map()?.field(name)?).ok();
        Ok(number("mtime").filter(|_| number("size") != Some(0.0)))
    }

    fn write(
        &self,
        recipients: &[String],
        path: PathBuf,
        contents: Option<Vec<u8>>,
    ) -> RemoteAction {
        let origin = format!("a backup of etcd for {}", recipients.join(", "));
        if self.on_controller {
            let (name, contents) = (self.name.clone(), Arc::new(contents.unwrap_or_default()));
            return RemoteAction::Save(ControllerWrite { name, origin, path, contents });
        }
        let write = Placement::with_mode("0600").write_generated(&path, &origin);
        contents.into_iter().fold(write, RemoteAction::with_contents)
    }

    fn path(&self, host: &dyn RemoteObserver, manifest: &Manifest) -> Result<PathBuf> {
        if !self.on_controller {
            return Ok(self.name.clone().into());
        }
        let path = host.controller()?.folder().join(&self.name);
        if !self.is_folder(&path) {
            return Ok(path);
        }
        let ((start, end), time) = (DATED, manifest.made.replace(['-', ':'], ""));
        Ok(path.join(format!("{start}{time}-{}{end}", manifest.host.replace('/', "_"))))
    }
}

fn dated_files(folder: &Path) -> Vec<PathBuf> {
    let is_dated = |name: &str| name.starts_with(DATED.0) && name.ends_with(DATED.1);
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|it| is_dated(&it.file_name().to_string_lossy())).map(|it| it.path()).collect()
}

async fn keep(host: &dyn RemoteObserver, path: &Path) -> Result<KeptFile> {
    let missing =
        || Failure::missing(format!("{} does not exist on {}", path.display(), host.id()));
    let contents = host::read(host, path).await?.ok_or_else(missing)?;
    let stats = host::ask_about(host, "file.stats", path).await?;
    let text = |name| stats.as_map().and_then(|it| it.field(name)).map(ToString::to_string);
    let [user, group, mode] = ["user", "group", "mode"].map(|it| text(it).unwrap_or_default());
    Ok(KeptFile { path: path.to_owned(), user, group, mode, contents })
}

impl RemoteState for BackedUp {
    const NAME: &'static str = "etcd.backed_up";
    /// The host's id, and nothing more if the last backup is recent enough.
    type Observed = (String, Option<Due>);

    fn validate(&self) -> std::result::Result<(), ArgumentError> {
        if !self.files.iter().all(|path| KeptFile::may_be_at(path)) {
            return Err(ArgumentError::new("files", "`files` must be absolute paths without `..`"));
        }
        if self.name.is_empty() || !self.on_controller && self.name.ends_with('/') {
            return Err(ArgumentError::new("name", "`name` must name a file"));
        }
        if self.name.starts_with('~') {
            return Err(ArgumentError::new("name", "`~` is not expanded; give the whole path"));
        }
        if !self.on_controller {
            require_absolute("name", Path::new(&self.name))?;
        }
        self.connection.validate()
    }

    fn retry(&self) -> Option<Retry> {
        Some(Retry::for_etcd(self.connection.wait))
    }

    async fn observe(&self, host: &Arc<dyn RemoteObserver>) -> ServerResult<Self::Observed> {
        let recipients = host.controller()?.recipients(&self.recipients)?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let is_recent =
            |made: f64| self.max_age.is_none_or(|most| (now - made).max(0.0) < most.as_secs_f64());
        if self.last_made(&**host).await?.is_some_and(is_recent) {
            return Ok((host.id().to_owned(), None));
        }
        if !self.on_controller {
            // If etcd is not ready there is no diff, but the file will come all the same.
            host.note_unforeseen().await?;
        }
        let mut files = Vec::<KeptFile>::new();
        for path in &self.files {
            if !files.iter().any(|it| it.path == *path) {
                files.push(keep(&**host, path).await?);
            }
        }
        let session = match self.without_quorum {
            true => self.connection.connector(host).await?.best_survivor().await?,
            false => self.connection.session(host).await?,
        };
        Ok((host.id().to_owned(), Some(Due { session, recipients, files })))
    }

    fn diff(&self, (id, due): &Self::Observed) -> ServerResult<RemoteDiff> {
        let Some(due) = due else {
            return Ok(RemoteDiff::unchanged(format!("{} is recent enough", self.place(id))));
        };
        let mut changes = Map::new().with("backup", &self.name);
        if !due.files.is_empty() {
            changes
                .set("files", due.files.iter().map(|it| host::shown(&it.path)).collect::<Vec<_>>());
        }
        let write = self.write(&due.recipients, self.name.clone().into(), None);
        Ok(RemoteDiff::change(format!("save a backup in {}", self.place(id)), changes, vec![write]))
    }

    async fn apply(
        &self,
        (id, due): Self::Observed,
        mut diff: RemoteDiff,
        actor: &RemoteActor,
    ) -> ServerResult<Report> {
        let Some(Due { session, recipients, files }) = due else { return Ok(diff.into()) };
        let host = actor.observer();
        host.report_waiting(format!("receiving a snapshot from {}", session.endpoint));
        let (status, snapshot) = (session.status().await?, session.snapshot().await?);
        let manifest = Manifest::new(&id, status.cluster, status.version, files);
        let path = self.path(&*host, &manifest)?;
        let (controller, keys) = (host.controller()?, recipients.clone());
        let sealed = blocking(move || {
            let archive = Backup { manifest, snapshot }.pack()?;
            controller.encrypt(&keys, &archive)
        });
        let write = self.write(&recipients, path.clone(), Some(sealed.await?));
        actor.perform(&write, &Server::None).await?;
        diff.changes.set("backup", host::shown(&path));
        Ok(diff.into())
    }
}
