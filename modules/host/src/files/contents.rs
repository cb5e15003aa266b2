//! What goes into a file, wherever it is held.

use std::io::{self, Write};
use std::path::PathBuf;

use saltmarsh_model::{Blob, Digest, Failure};
use serde::{Serialize, Serializer};
use sha2::{Digest as _, Sha256};

use super::cannot;
use super::place::Place;
use crate::{Attempt, Result};

#[derive(Clone, Debug)]
pub enum Contents {
    Bytes(Vec<u8>),
    /// Held by the controller.
    Blob(Blob),
    /// A file of this host, at a resolved path, as it was when observed.
    File(PathBuf, Blob),
}

impl Contents {
    pub fn blob(&self) -> Blob {
        match self {
            Self::Bytes(bytes) => Blob::of(bytes),
            Self::Blob(blob) | Self::File(_, blob) => *blob,
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Blob(blob) | Self::File(_, blob) => blob.size,
        }
    }

    /// Streams into `sink`, and fails if what passed was not what had been promised.
    pub(crate) fn copy_to(&self, sink: &mut dyn Write, attempt: &Attempt) -> Result<()> {
        let mut sink = Hashing { sink, hasher: Sha256::new(), attempt };
        let (blob, origin) = match self {
            Self::Bytes(bytes) => {
                return sink.sink.write_all(bytes).map_err(|error| Failure::new(error.to_string()));
            }
            Self::Blob(blob) => {
                attempt.copy_blob(*blob, &mut sink)?;
                (blob, "the source".into())
            }
            Self::File(path, blob) => {
                let file = Place::of(path)?.open_file()?;
                let copied = io::copy(&mut io::BufReader::with_capacity(1 << 16, file), &mut sink);
                attempt.check()?;
                copied.map_err(cannot("copy", path))?;
                (blob, path.to_string_lossy())
            }
        };
        if Digest(sink.hasher.finalize().into()) != blob.digest {
            return Err(Failure::new(format!("{origin} changed while it was being copied")));
        }
        Ok(())
    }
}

// In an action's goal only the bytes count, not where they are held.
impl Serialize for Contents {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.blob().serialize(serializer)
    }
}

struct Hashing<'a> {
    sink: &'a mut dyn Write,
    hasher: Sha256,
    attempt: &'a Attempt,
}

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt.check().map_err(io::Error::other)?;
        self.sink.write_all(bytes)?;
        self.hasher.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
