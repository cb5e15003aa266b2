//! The controller's own files and age keys.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use saltmarsh_model::Failure;
use saltmarsh_model::promise::Effect;

use crate::Result;

pub trait Controller: Send + Sync {
    /// The project's, where relative paths start.
    fn folder(&self) -> &Path;

    /// The public keys in `given`, once checked, or without any the project's own.
    fn recipients(&self, given: &[String]) -> Result<Vec<String>>;

    fn encrypt(&self, recipients: &[String], plain: &[u8]) -> Result<Vec<u8>>;

    /// With the admin's identity.
    fn decrypt(&self, sealed: &[u8]) -> Result<Vec<u8>>;
}

/// Puts a file that only its owner can read on the controller, whole or not at all.
#[derive(Clone)]
pub struct ControllerWrite {
    /// The file or its folder, as the state names it. A plan holds the state to this.
    pub name: String,
    /// And to this, in place of the contents.
    pub origin: String,
    pub path: PathBuf,
    pub contents: Arc<Vec<u8>>,
}

impl std::fmt::Debug for ControllerWrite {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} at {}", self.origin, self.path.display())
    }
}

impl ControllerWrite {
    pub(crate) fn effect(&self) -> Effect {
        Effect::new(format!("{} on the controller", self.name), "write", &self.origin)
    }

    pub(crate) async fn perform(&self) -> Result<()> {
        let Self { path, contents, .. } = self.clone();
        let failed = format!("cannot write {} on the controller", path.display());
        blocking(move || write(&path, &contents).map_err(|error| Failure::io(failed, &error))).await
    }
}

fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // Its mode is 0600.
    let mut draft = tempfile::NamedTempFile::with_prefix_in(".saltmarsh-", folder)?;
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    // Not every file system can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Keeps work on a large file from holding up the run's other states.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Failure::new(error.to_string()))?
}
