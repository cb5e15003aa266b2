//! Reads a file of this host for the controller, which passes it on.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use saltmarsh_host_modules::Result;
use saltmarsh_model::wire::{FileFacts, MAX_PIECE};
use saltmarsh_model::{Blob, Failure};

pub fn describe(path: &Path) -> Result<Option<FileFacts>> {
    let describe = || {
        let (file, metadata) = open(path)?;
        let is_open = |folder: &Path| folder.metadata().is_ok_and(|it| it.mode() & 0o001 != 0);
        let is_public =
            metadata.mode() & 0o004 != 0 && path.canonicalize()?.ancestors().skip(1).all(is_open);
        io::Result::Ok(FileFacts { blob: Blob::of_reader(file)?, is_public })
    };
    match describe() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some).map_err(|error| cannot_read(path, &error)),
    }
}

pub fn read(path: &Path, offset: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length.min(MAX_PIECE) as usize];
    match open(path).and_then(|(file, _)| file.read_exact_at(&mut bytes, offset)) {
        Ok(()) => Ok(bytes),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Err(Failure::new(format!("{} changed while it was being read", path.display())))
        }
        Err(error) => Err(cannot_read(path, &error)),
    }
}

/// Opening a pipe must not wait for a writer.
fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata)) } else { Err(io::Error::other("it is no file")) }
}

fn cannot_read(path: &Path, error: &io::Error) -> Failure {
    Failure::io(format!("cannot read {}", path.display()), error)
}
