//! The file contents that a host may ask for: those of its own states, and no others.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use saltmarsh_model::wire::Piece;
use saltmarsh_model::{Blob, Digest, Failure};
use saltmarsh_sls::{SourceFile, Tree};

use crate::locked;

#[derive(Clone)]
enum Origin {
    Disk(Arc<PathBuf>),
    Shipped(&'static [u8]),
    Memory(Arc<Vec<u8>>),
}

type Found = Result<Option<(Blob, Origin)>, Failure>;

/// The tree's files by URL, each hashed once for the whole fleet.
#[derive(Default)]
pub struct Files(Mutex<HashMap<String, Arc<OnceLock<Found>>>>);

pub struct Contents {
    files: Arc<Files>,
    granted: Mutex<HashMap<Digest, Origin>>,
}

impl Contents {
    pub(super) fn new(files: &Arc<Files>) -> Self {
        Self { files: Arc::clone(files), granted: Mutex::default() }
    }

    pub fn grant_file(&self, tree: &Tree, url: &str) -> Result<Option<Blob>, Failure> {
        let slot = Arc::clone(locked(&self.files.0).entry(url.to_owned()).or_default());
        let found = slot.get_or_init(|| hash(tree, url)).clone()?;
        Ok(found.map(|(blob, origin)| self.grant(blob, origin)))
    }

    pub fn grant_bytes(&self, bytes: Vec<u8>) -> Blob {
        self.grant(Blob::of(&bytes), Origin::Memory(Arc::new(bytes)))
    }

    /// The host checks the hash, so a file that was edited meanwhile is refused there.
    pub fn read(&self, Piece { digest, offset, length }: Piece) -> Result<Vec<u8>, Failure> {
        let refused = || Failure::new("the controller has no such contents for this host");
        let origin = locked(&self.granted).get(&digest).cloned().ok_or_else(refused)?;
        let (start, length) =
            usize::try_from(offset).ok().zip(usize::try_from(length).ok()).ok_or_else(refused)?;
        let slice = |bytes: &[u8]| Some(bytes.get(start..)?.get(..length)?.to_vec());
        match origin {
            Origin::Shipped(bytes) => slice(bytes).ok_or_else(refused),
            Origin::Memory(bytes) => slice(&bytes).ok_or_else(refused),
            Origin::Disk(path) => {
                let mut bytes = vec![0; length];
                let read =
                    File::open(&*path).and_then(|file| file.read_exact_at(&mut bytes, offset));
                read.map_err(|error| {
                    Failure::new(format!("cannot read {}: {error}", path.display()))
                })?;
                Ok(bytes)
            }
        }
    }

    fn grant(&self, blob: Blob, origin: Origin) -> Blob {
        locked(&self.granted).insert(blob.digest, origin);
        blob
    }
}

fn hash(tree: &Tree, url: &str) -> Found {
    Ok(match tree.file(url).map_err(|fault| Failure::new(fault.to_string()))? {
        None => None,
        Some(SourceFile::Shipped(bytes)) => Some((Blob::of(bytes), Origin::Shipped(bytes))),
        Some(SourceFile::Disk(path)) => {
            let blob = File::open(&path).and_then(Blob::of_reader);
            let blob = blob.map_err(|error| {
                Failure::new(format!("cannot read {}: {error}", path.display()))
            })?;
            Some((blob, Origin::Disk(Arc::new(path))))
        }
    })
}
