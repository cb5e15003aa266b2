//! The file contents that a host may ask for: those of its own states, and no others.

use std::collections::HashMap;
use std::collections::HashSet;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::hash::Hash;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Instant;

use crate::hosts::files::{HostFile, PIECE, Reader};
use saltmarsh_host_modules::archive::{self, Choice, Member};
use saltmarsh_host_modules::files::Algorithm;
use saltmarsh_model::shortage::{self, Shortage};
use saltmarsh_model::wire::{FileFacts, Piece};
use saltmarsh_model::{Blob, Digest, Failure};
use saltmarsh_sls::{SourceFile, Tree};

use super::alike::Alike;
use super::downloads::Downloads;
use crate::{locked, workers};

#[derive(Clone)]
enum Origin {
    Disk(Arc<PathBuf>),
    Shipped(&'static [u8]),
    Memory(Arc<Vec<u8>>),
    Host(Arc<HostFile>),
}

type Found = Result<Option<(Blob, Origin)>, Failure>;

/// What is worked out once for the whole fleet.
#[derive(Default)]
pub struct Files {
    by_url: Memo<String, Found>,
    hashes: Memo<(Digest, Algorithm), Result<String, Failure>>,
    listings: Memo<(Digest, usize, Choice), Result<Vec<Member>, Failure>>,
    downloads: Downloads,
    /// Hosts whose templates render alike share the bytes.
    rendered: Mutex<HashMap<Digest, Weak<Vec<u8>>>>,
    states: Alike,
}

struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, work_out: impl FnOnce() -> V) -> V {
        let slot = Arc::clone(locked(&self.0).entry(key).or_default());
        slot.get_or_init(work_out).clone()
    }
}

trait Input: Read + Seek {}

impl<T: Read + Seek> Input for T {}

pub struct Contents {
    files: Arc<Files>,
    /// Each with the number of grants that have not been released.
    granted: Mutex<HashMap<Digest, (Origin, usize)>>,
    /// By step: what was rendered at its turn.
    late: Mutex<HashMap<usize, Vec<Digest>>>,
    /// The steps that have read a file which not every user of its host can read.
    private: Mutex<HashSet<usize>>,
}

impl Contents {
    pub(super) fn new(files: &Arc<Files>) -> Self {
        Self {
            files: Arc::clone(files),
            granted: Mutex::default(),
            late: Mutex::default(),
            private: Mutex::default(),
        }
    }

    pub(super) fn alike(&self) -> &Alike {
        &self.files.states
    }

    pub fn grant_file(&self, tree: &Tree, url: &str) -> Result<Option<Blob>, Failure> {
        let found = self.files.by_url.get(url.to_owned(), || hash(tree, url))?;
        Ok(found.map(|(blob, origin)| self.grant(blob, origin)))
    }

    pub fn grant_download(
        &self,
        url: &str,
        hashed: bool,
        deadline: Instant,
    ) -> Result<Option<Blob>, Failure> {
        let found =
            workers::without_computing(|| self.files.downloads.fetch(url, hashed, deadline));
        let found = found.map_err(|failure| match Shortage::in_text(&failure.message) {
            Some(shortage) => Failure::new(format!("{failure}; {shortage}")),
            None => failure,
        })?;
        Ok(found.map(|(blob, path)| self.grant(blob, Origin::Disk(Arc::new(path)))))
    }

    pub fn hash(&self, blob: Blob, algorithm: Algorithm) -> Result<String, Failure> {
        if algorithm == Algorithm::Sha256 {
            return Ok(blob.digest.to_string());
        }
        let origin = self.origin(blob.digest)?;
        self.files.hashes.get((blob.digest, algorithm), || {
            algorithm
                .hex_of(|sink| io::copy(&mut origin.open()?, sink).map(drop).map_err(unreadable))
        })
    }

    pub fn list_archive(
        &self,
        blob: Blob,
        strip: usize,
        choice: &Choice,
    ) -> Result<Vec<Member>, Failure> {
        let origin = self.origin(blob.digest)?;
        self.files.listings.get((blob.digest, strip, choice.clone()), || {
            archive::list_chosen(origin.open()?, strip, choice)
        })
    }

    /// What is granted for `late_step` can be released again.
    pub fn grant_bytes(&self, bytes: Vec<u8>, late_step: Option<usize>) -> Blob {
        let blob = Blob::of(&bytes);
        let shared = {
            let mut rendered = locked(&self.files.rendered);
            let known = rendered.entry(blob.digest).or_default();
            let shared = known.upgrade().unwrap_or_else(|| Arc::new(bytes));
            *known = Arc::downgrade(&shared);
            shared
        };
        self.grant(blob, Origin::Memory(shared));
        if let Some(step) = late_step {
            locked(&self.late).entry(step).or_default().push(blob.digest);
        }
        blob
    }

    pub fn grant_host_file(&self, file: HostFile, step: usize) -> Blob {
        let FileFacts { blob, is_public } = file.facts;
        locked(&self.private).extend((!is_public).then_some(step));
        locked(&self.late).entry(step).or_default().push(blob.digest);
        self.grant(blob, Origin::Host(Arc::new(file)))
    }

    pub fn is_private(&self, step: usize) -> bool {
        locked(&self.private).contains(&step)
    }

    /// Its pieces are better asked for without a thread.
    pub fn host_file(&self, digest: Digest) -> Option<Arc<HostFile>> {
        if let Ok(Origin::Host(file)) = self.origin(digest) { Some(file) } else { None }
    }

    /// Frees what was rendered at the step's turn.
    pub fn release(&self, step: usize) {
        let digests = locked(&self.late).remove(&step);
        for digest in digests.into_iter().flatten() {
            if let Entry::Occupied(mut grant) = locked(&self.granted).entry(digest) {
                grant.get_mut().1 -= 1;
                if grant.get().1 == 0 {
                    grant.remove();
                }
            }
            if let Entry::Occupied(shared) = locked(&self.files.rendered).entry(digest)
                && shared.get().strong_count() == 0
            {
                shared.remove();
            }
        }
    }

    /// The host checks the hash, so a file that was edited meanwhile is refused there.
    pub fn read(&self, Piece { digest, offset, length }: Piece) -> Result<Vec<u8>, Failure> {
        let origin = self.origin(digest)?;
        let (start, length) =
            usize::try_from(offset).ok().zip(usize::try_from(length).ok()).ok_or_else(refused)?;
        let slice = |bytes: &[u8]| Some(bytes.get(start..)?.get(..length)?.to_vec());
        match origin {
            Origin::Shipped(bytes) => slice(bytes).ok_or_else(refused),
            Origin::Memory(bytes) => slice(&bytes).ok_or_else(refused),
            Origin::Host(file) => {
                let mut bytes = vec![0; length];
                Reader { file, position: offset }.read_exact(&mut bytes).map_err(unreadable)?;
                Ok(bytes)
            }
            Origin::Disk(path) => {
                let mut bytes = vec![0; length];
                let read =
                    File::open(&*path).and_then(|file| file.read_exact_at(&mut bytes, offset));
                read.map_err(|error| cannot_read(&path, &error))?;
                Ok(bytes)
            }
        }
    }

    fn origin(&self, digest: Digest) -> Result<Origin, Failure> {
        locked(&self.granted).get(&digest).map(|(origin, _)| origin.clone()).ok_or_else(refused)
    }

    fn grant(&self, blob: Blob, origin: Origin) -> Blob {
        locked(&self.granted).entry(blob.digest).or_insert((origin, 0)).1 += 1;
        blob
    }
}

impl Origin {
    fn open(&self) -> Result<Box<dyn Input + '_>, Failure> {
        Ok(match self {
            Self::Disk(path) => Box::new(BufReader::new(File::open(&**path).map_err(unreadable)?)),
            Self::Host(file) => {
                let reader = Reader { file: Arc::clone(file), position: 0 };
                Box::new(BufReader::with_capacity(PIECE as usize, reader))
            }
            Self::Shipped(bytes) => Box::new(Cursor::new(*bytes)),
            Self::Memory(bytes) => Box::new(Cursor::new(bytes.as_slice())),
        })
    }
}

fn refused() -> Failure {
    Failure::new("the controller has no such contents for this host")
}

fn unreadable(error: io::Error) -> Failure {
    Failure::new(format!("cannot read the source: {}", shortage::explain(&error)))
}

fn cannot_read(path: &Path, error: &io::Error) -> Failure {
    Failure::new(format!("cannot read {}: {}", path.display(), shortage::explain(error)))
}

fn hash(tree: &Tree, url: &str) -> Found {
    Ok(match tree.file(url).map_err(|fault| Failure::new(fault.to_string()))? {
        None => None,
        Some(SourceFile::Shipped(bytes)) => Some((Blob::of(bytes), Origin::Shipped(bytes))),
        Some(SourceFile::Disk(path)) => {
            let blob = File::open(&path).and_then(Blob::of_reader);
            let blob = blob.map_err(|error| cannot_read(&path, &error))?;
            Some((blob, Origin::Disk(Arc::new(path))))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_render_is_kept_once_and_until_its_last_user_releases_it() {
        let files = Arc::new(Files::default());
        let (first, second) = (Contents::new(&files), Contents::new(&files));
        let Blob { digest, size } = first.grant_bytes(b"text".to_vec(), Some(0));
        first.grant_bytes(b"text".to_vec(), Some(1));
        second.grant_bytes(b"text".to_vec(), Some(0));
        assert_eq!(locked(&files.rendered)[&digest].strong_count(), 2);

        let holds = |it: &Contents| it.read(Piece { digest, offset: 0, length: size }).is_ok();
        first.release(0);
        assert!(holds(&first));
        first.release(1);
        assert!(!holds(&first) && holds(&second));
        second.release(0);
        assert!(locked(&files.rendered).is_empty());
    }
}
