//! A name in an open folder: the only way by which files are reached to be read or changed.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, fsync, openat, renameat, unlinkat};
use rustix::io::Errno;
use saltmarsh_model::Failure;

use super::cannot;
use crate::Result;

pub(crate) struct Place<'a> {
    pub folder: OwnedFd,
    pub name: &'a OsStr,
    pub path: &'a Path,
}

impl<'a> Place<'a> {
    /// Opens the folders of a resolved path one by one, and fails if any has become a link.
    pub fn of(path: &'a Path) -> Result<Self> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(Failure::new(format!("will not change {}", path.display())));
        };
        let flags = OFlags::PATH | OFlags::DIRECTORY;
        let root = open(CWD, "/", flags);
        let folder = parent.iter().skip(1).fold(root, |folder, name| open(folder?, name, flags));
        Ok(Self { folder: folder.map_err(cannot("enter", parent))?, name, path })
    }

    pub fn open(&self, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        open(&self.folder, self.name, flags)
    }

    /// Opens a regular file for reading. A FIFO or a device is never opened, so never blocks.
    pub fn open_file(&self) -> Result<File> {
        let handle = self.find_file()?.ok_or_else(|| {
            Failure::new(format!("{} is no longer a regular file", self.path.display()))
        })?;
        File::open(by_descriptor(&handle)).map_err(cannot("read", self.path))
    }

    /// A handle that can neither read nor write, if a regular file is here.
    pub fn find_file(&self) -> Result<Option<File>> {
        let handle = match self.open(OFlags::PATH) {
            Err(Errno::NOENT) => return Ok(None),
            other => File::from(other.map_err(cannot("look at", self.path))?),
        };
        let metadata = handle.metadata().map_err(cannot("look at", self.path))?;
        Ok(metadata.is_file().then_some(handle))
    }

    /// A name beside this one that nobody can predict.
    pub fn spare(&self) -> Spare<'_> {
        Spare { place: self, name: format!(".{}", unique_name()) }
    }

    /// Makes a change of name durable. Some file systems cannot, and the change is made anyway.
    pub fn sync_folder(&self) {
        let _ = open(&self.folder, ".", OFlags::RDONLY | OFlags::DIRECTORY).and_then(fsync);
    }
}

/// A temporary name. Whatever still has it is removed on drop.
pub(crate) struct Spare<'a> {
    place: &'a Place<'a>,
    pub name: String,
}

impl Spare<'_> {
    pub fn move_into_place(self) -> rustix::io::Result<()> {
        renameat(&self.place.folder, &self.name, &self.place.folder, self.place.name)
    }
}

impl Drop for Spare<'_> {
    fn drop(&mut self) {
        let _ = unlinkat(&self.place.folder, &self.name, AtFlags::empty());
    }
}

pub(super) fn unique_name() -> String {
    format!("saltmarsh-{:016x}", RandomState::new().hash_one(std::process::id()))
}

pub(super) fn is_unique_name(name: &OsStr) -> bool {
    let digits = name.as_encoded_bytes().strip_prefix(b"saltmarsh-").and_then(|it| it.get(..16));
    digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
}

pub(super) fn open(
    folder: impl AsFd,
    name: impl rustix::path::Arg,
    flags: OFlags,
) -> rustix::io::Result<OwnedFd> {
    openat(folder, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

/// A path to exactly the file that `handle` is, for the calls that take no such handle.
pub(super) fn by_descriptor(handle: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", handle.as_raw_fd())
}
