//! A saved plan: a dry run, with what is needed to tell later whether anything has moved.
//!
//! To apply one, the dry run is made again under the hosts' locks and compared with it. So a plan
//! holds hashes, and never the files or commands themselves.

mod file;
mod seal;
mod snapshot;

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::path::Path;

use indexmap::IndexMap;
use saltmarsh_model::Digest;
pub use seal::{Key, Seal};
use serde::{Deserialize, Serialize};
pub use snapshot::{Movement, Snapshot};

use crate::report::Report;
use crate::stored::{Origin, make_private_folder};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub origin: Origin,
    pub seal: Seal,
    /// The controller's files that went into it, by path.
    pub files: IndexMap<String, Digest>,
    pub report: Report,
    pub snapshot: Snapshot,
}

impl Plan {
    pub fn hash_files(
        key: &Key,
        paths: impl IntoIterator<Item = String>,
    ) -> IndexMap<String, Digest> {
        let mut files: IndexMap<_, _> = paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), hash_file(key, &path)?)))
            .collect();
        files.sort_keys();
        files
    }

    pub fn moved_files(&self, key: &Key) -> Vec<Movement> {
        let moved = |(path, planned): (&String, &Digest)| match hash_file(key, path) {
            Some(now) if now == *planned => None,
            Some(_) => Some(Movement::general(format!("{path} has been edited"))),
            None => Some(Movement::general(format!("{path} is gone, or cannot be read"))),
        };
        self.files.iter().filter_map(moved).collect()
    }

    /// Whether this controller has applied it. Each host keeps a note of its own too.
    pub fn was_applied(&self, state_folder: &Path) -> bool {
        state_folder.join("applied").join(&self.origin.id).exists()
    }

    /// Notes it as applied. Of two runs that race, one gets `false`.
    pub fn claim(&self, state_folder: &Path) -> std::io::Result<bool> {
        let folder = state_folder.join("applied");
        make_private_folder(&folder)?;
        match OpenOptions::new().write(true).create_new(true).open(folder.join(&self.origin.id)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            created => created.map(|_| true),
        }
    }
}

fn hash_file(key: &Key, path: &str) -> Option<Digest> {
    let file = Path::new(path).is_file().then(|| std::fs::File::open(path).ok())??;
    Some(key.hash(&saltmarsh_model::Blob::of_reader(file).ok()?))
}
