//! What is restored: a backup or a plain snapshot, read and checked.

use std::path::Path;

use saltmarsh_model::Failure;
use saltmarsh_network_modules::etcd::{Backup, Database, KeptFile};
use saltmarsh_network_modules::{Controller, RemoteObserver, Result, blocking, host};

use super::holdings::Holdings;

pub struct Source {
    pub database: Database,
    pub files: Vec<KeptFile>,
    /// The cluster that a backup is of, and when it was made.
    pub cluster: Option<u64>,
    pub made: Option<String>,
}

impl Source {
    pub async fn from_controller(host: &dyn RemoteObserver, name: &Path) -> Result<Self> {
        let (controller, name) = (host.controller()?, name.to_owned());
        blocking(move || {
            let path = controller.folder().join(&name);
            let file = std::fs::read(&path).map_err(|error| {
                Failure::new(format!("cannot read {} on the controller: {error}", path.display()))
            })?;
            Self::open(file, &*controller, &name)
        })
        .await
    }

    /// From the first member that has it, so that every host reads the same file.
    pub async fn from_members(members: &[Holdings], name: &Path) -> Result<Self> {
        for Holdings { host, .. } in members {
            if host::ask_about(&**host, "file.file_exists", name).await?.is_truthy() {
                let file = host::read_large(&**host, name).await?;
                let (controller, name) = (host.controller()?, name.to_owned());
                return blocking(move || Self::open(file, &*controller, &name)).await;
            }
        }
        Err(Failure::missing(format!(
            "no member has {}; for a file on the controller, set `on_controller: true`",
            name.display()
        )))
    }

    fn open(file: Vec<u8>, controller: &dyn Controller, name: &Path) -> Result<Self> {
        let open = || {
            let file = match file.starts_with(Backup::ENCRYPTED) {
                true => controller.decrypt(&{ file })?,
                false => file,
            };
            if !Backup::is_archive(&file) {
                let database = Database::open(file)?;
                return Ok(Self { database, files: Vec::new(), cluster: None, made: None });
            }
            let Backup { manifest, snapshot } = Backup::unpack(&{ file })?;
            let (database, cluster) = (Database::open(snapshot)?, manifest.cluster());
            Ok(Self { database, cluster, files: manifest.files, made: Some(manifest.made) })
        };
        open().map_err(|cause: Failure| {
            Failure::new(format!("{} cannot be restored: {cause}", name.display()))
        })
    }
}
