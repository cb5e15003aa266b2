//! What a plan holds, and how one is made from a dry run.

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::path::Path;

use indexmap::IndexMap;
use saltmarsh_model::program::Mode;
use saltmarsh_model::shortage::{self, Shortage};
use saltmarsh_model::{Blob, Diagnostic, Digest};
use saltmarsh_secrets::{Recipients, Vault};
use serde::{Deserialize, Serialize};

use super::seal::{Key, Seal};
use super::snapshot::{Movement, Snapshot};
use crate::Job;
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
    /// `report` is from a dry run of `job`. `other_files` are what the job was read from besides
    /// its tree, such as the inventory. `recipients` is called if an age secret was used, and
    /// `state_folder` has the controller's own key, for a plan with other secrets.
    pub fn assemble(
        job: &Job,
        report: Report,
        origin: Origin,
        other_files: impl IntoIterator<Item = String>,
        vault: &Vault,
        recipients: impl FnOnce() -> Result<Recipients, Diagnostic>,
        state_folder: &Path,
    ) -> Result<Self, Diagnostic> {
        if report.mode != Mode::DryRun || report.stop.is_some() {
            return Err(Diagnostic::error("a plan needs a dry run that ran to its end"));
        }
        let sealed = if vault.used_age() {
            Seal::age(&recipients()?)
        } else if job.fleet.secrets().is_empty() && !job.hides_changes() {
            Seal::open()
        } else {
            Seal::controller(state_folder)
        };
        let (seal, key) = sealed.map_err(Diagnostic::error)?;
        let used = job.fleet.tree.files_used().into_iter().map(|path| path.to_string());
        let mut files = IndexMap::new();
        for path in other_files.into_iter().chain(used) {
            let hash = hash_file(&key, &path).map_err(Diagnostic::error)?;
            files.extend(hash.map(|hash| (path, hash)));
        }
        files.sort_keys();
        let snapshot = Snapshot::take(job, &report, &key);
        Ok(Self { origin, seal, files, report, snapshot })
    }

    /// Leaves out the files that cannot be read.
    pub fn hash_files(
        key: &Key,
        paths: impl IntoIterator<Item = String>,
    ) -> IndexMap<String, Digest> {
        let mut files: IndexMap<_, _> = paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), hash_file(key, &path).ok()??)))
            .collect();
        files.sort_keys();
        files
    }

    pub fn moved_files(&self, key: &Key) -> Vec<Movement> {
        self.changed_files(key).unwrap_or_else(|error| vec![Movement::general(error)])
    }

    pub(super) fn changed_files(&self, key: &Key) -> Result<Vec<Movement>, String> {
        let mut changed = Vec::new();
        for (path, planned) in &self.files {
            changed.push(Movement::general(match hash_file(key, path)? {
                Some(now) if now == *planned => continue,
                Some(_) => format!("{path} has been edited"),
                None => format!("{path} is gone, or cannot be read"),
            }));
        }
        Ok(changed)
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

/// `None` if it is not a file that can be read. A shortage says nothing about the file, so it fails.
fn hash_file(key: &Key, path: &str) -> Result<Option<Digest>, String> {
    if !Path::new(path).is_file() {
        return Ok(None);
    }
    match std::fs::File::open(path).and_then(Blob::of_reader) {
        Err(error) if Shortage::of(&error).is_some() => {
            Err(format!("cannot read {path}: {}", shortage::explain(&error)))
        }
        blob => Ok(blob.ok().map(|blob| key.hash(&blob))),
    }
}
