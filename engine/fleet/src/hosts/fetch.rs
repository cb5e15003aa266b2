//! `fetch`: brings one file from each of several hosts.

use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use saltmarsh_model::{Blob, Failure, shortage};
use tokio::sync::Semaphore;

use super::{Fleet, Gathered};

/// Each holds an open file and a few pieces.
const MAX_TRANSFERS: usize = 16;

impl Fleet {
    /// Writes each host's `path` to `folder`/HOST/`path`, and returns that. A copy appears whole
    /// or not at all, and is private unless every user of its host could read it.
    pub async fn fetch(
        self: &Arc<Self>,
        hosts: &[usize],
        path: &Path,
        folder: &Path,
        timeout: Duration,
    ) -> Gathered<Result<PathBuf, String>> {
        let transfers = Arc::new(Semaphore::new(MAX_TRANSFERS));
        self.gather(hosts, |fleet, host| {
            let destination = destination(folder, &fleet.host(host).id, path);
            let (path, transfers) = (path.to_owned(), Arc::clone(&transfers));
            async move {
                fleet.contact(host).await?;
                let _permit = transfers.acquire().await;
                let copy = fleet.copy(host, &path, &destination, timeout);
                Ok(match tokio::time::timeout(timeout, copy).await {
                    Ok(copied) => copied.map(|()| destination).map_err(|failure| failure.message),
                    Err(_) => Err("timed out".to_owned()),
                })
            }
        })
        .await
    }

    async fn copy(
        self: &Arc<Self>,
        host: usize,
        path: &Path,
        destination: &Path,
        timeout: Duration,
    ) -> Result<(), Failure> {
        let file = self.open_file(host, path, timeout).await?;
        let file =
            file.ok_or_else(|| Failure::new(format!("{} does not exist", path.display())))?;
        let unwritable = |error: io::Error| {
            let cause = shortage::explain(&error);
            Failure::new(format!("cannot write {}: {cause}", destination.display()))
        };
        let folder = destination.parent().unwrap_or(destination);
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unwritable)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;
        let mut pieces = std::pin::pin!(file.pieces());
        while let Some(piece) = pieces.try_next().await? {
            draft.write_all(&piece).map_err(unwritable)?;
        }
        let written = draft.as_file().try_clone().map_err(unwritable)?;
        let hashed = tokio::task::spawn_blocking(move || hash(written));
        if crate::joined(hashed).await.map_err(unwritable)? != file.facts.blob {
            return Err(Failure::new(format!(
                "{} changed while it was being read",
                path.display()
            )));
        }
        if file.facts.is_public {
            draft.as_file().set_permissions(Permissions::from_mode(0o644)).map_err(unwritable)?;
        }
        draft.persist(destination).map(drop).map_err(|it| unwritable(it.error))
    }
}

fn hash(mut file: File) -> io::Result<Blob> {
    file.rewind()?;
    Blob::of_reader(file)
}

/// Neither an id nor a path can lead out of the host's own folder.
fn destination(folder: &Path, id: &str, path: &Path) -> PathBuf {
    let name = id.replace('%', "%25").replace('/', "%2F");
    let name = if name.trim_matches('.').is_empty() { name.replace('.', "%2E") } else { name };
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    folder.join(name).join(parts.collect::<PathBuf>())
}
