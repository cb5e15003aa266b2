//! Writes a file where it is, for one that a rename cannot serve: a bind mount cannot be renamed
//! over, and the other names of a hard-linked file would keep the old contents.
//!
//! The old and the new contents are kept in saltmarsh's own folder until the write is synced. If
//! the write is cut short, this run or the next puts the old contents back.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use saltmarsh_model::Digest;

use super::attributes::{keeping_capabilities, set_access, set_mode};
use super::place::{Place, by_descriptor};
use super::{Access, Entry, Kind, cannot};
use crate::{Observer, Result};

const STORE: &str = "in-place";

/// The file at `place`, open for writing, if it must be written in place.
pub(crate) fn open_if_needed(place: &Place<'_>) -> Result<Option<File>> {
    open_if(place, |file| is_mounted(place, file) || is_safely_linked(place, file))
}

pub(crate) fn open_if_mounted(place: &Place<'_>) -> Result<Option<File>> {
    open_if(place, |file| is_mounted(place, file))
}

fn open_if(place: &Place<'_>, is_needed: impl Fn(&File) -> bool) -> Result<Option<File>> {
    let Some(handle) = place.find_file()?.filter(is_needed) else { return Ok(None) };
    match File::options().read(true).write(true).open(by_descriptor(&handle)) {
        // A program that is running can only be replaced.
        Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => Ok(None),
        opened => opened.map(Some).map_err(cannot("write", place.path)),
    }
}

/// Whether [`open_if_needed`] would try to open `path`.
pub(super) fn is_needed(path: &Path) -> bool {
    let Ok(place) = Place::of(path) else { return false };
    matches!(place.find_file(), Ok(Some(it)) if is_mounted(&place, &it) || is_safely_linked(&place, &it))
}

fn is_mounted(place: &Place<'_>, file: &File) -> bool {
    let mount = |descriptor| {
        let details = fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}")).ok()?;
        details.lines().find(|line| line.starts_with("mnt_id:")).map(str::to_owned)
    };
    mount(file.as_raw_fd()) != mount(place.folder.as_raw_fd())
}

/// As with a symbolic link, a name that another user could have made counts only for that user's
/// own file. Any other is replaced, which leaves the file behind it alone.
fn is_safely_linked(place: &Place<'_>, file: &File) -> bool {
    let (Ok(file), Ok(folder)) = (file.metadata(), rustix::fs::fstat(&place.folder)) else {
        return false;
    };
    let is_trusted = [0, geteuid().as_raw(), file.uid()].contains(&folder.st_uid);
    let is_private =
        folder.st_mode & 0o002 == 0 && (folder.st_mode & 0o020 == 0 || folder.st_gid == file.gid());
    file.nlink() > 1 && is_trusted && is_private
}

/// Gives `file`, which is at `path`, what `fill` writes.
pub(crate) fn write(
    mut file: File,
    path: &Path,
    access: &Access,
    host: &Observer<'_>,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let name = Digest::of(path.as_os_str().as_bytes()).to_string();
    let kept = Kept(host.state_folder()?.join(STORE).join(name));
    let cannot_keep = cannot::<io::Error>("keep the old contents in", &kept.0);
    let staged = kept.begin().map_err(&cannot_keep).and_then(|mut new| {
        fill(&mut new)?;
        kept.commit(&mut file, &new, path).map_err(&cannot_keep)?;
        host.attempt.check().map(|()| new)
    });
    let mut new = staged.inspect_err(|_| kept.discard())?;

    let mut replace = || {
        let wanted = access.applied_to(Entry::new(Kind::File, &file.metadata()?));
        // First, so that nobody reads the new contents by the old rights.
        set_access(&file, access)?;
        keeping_capabilities(&file, || overwrite(&file, &mut new))?;
        // Writing may have cleared set-id bits.
        if file.metadata()?.mode() & 0o7777 == wanted.mode {
            Ok(())
        } else {
            set_mode(&file, wanted.mode)
        }
    };
    let written = replace();
    if written.is_ok() || kept.restore(&file).is_ok() {
        kept.discard();
    }
    written.map_err(cannot("write", path))
}

impl Observer<'_> {
    /// Puts the old contents back in each file that an earlier run left half written.
    pub fn recover_files(&self) -> Result<()> {
        let Ok(store) = self.state_folder().map(|folder| folder.join(STORE)) else { return Ok(()) };
        for kept in fs::read_dir(store).into_iter().flatten().flatten().map(|it| Kept(it.path())) {
            // Under `--local`, another runner may be at work on it.
            let new = File::open(kept.0.join("new"));
            if !new.is_ok_and(|new| !matches!(new.try_lock(), Err(TryLockError::WouldBlock))) {
                continue;
            }
            if let Ok(path) = fs::read(kept.0.join("path")) {
                let path = Path::new(OsStr::from_bytes(&path));
                let file = Place::of(path).and_then(|place| open_if_needed(&place)).ok().flatten();
                let recovered = file.map_or(Ok(()), |file| kept.recover(&file));
                recovered.map_err(cannot("put the old contents back in", path))?;
            }
            kept.discard();
        }
        Ok(())
    }
}

/// A folder with the files `old`, `new` and `path`. The last is written once the others are safe.
struct Kept(PathBuf);

impl Kept {
    fn begin(&self) -> io::Result<File> {
        self.discard();
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let new = File::create_new(self.0.join("new"))?;
        // The lock tells other runners that the write is in hand.
        let _ = new.lock();
        Ok(new)
    }

    fn commit(&self, file: &mut File, new: &File, path: &Path) -> io::Result<()> {
        let mut old = File::create_new(self.0.join("old"))?;
        io::copy(file, &mut old)?;
        old.sync_all().and_then(|()| new.sync_all())?;
        let mut note = File::create_new(self.0.join("path"))?;
        note.write_all(path.as_os_str().as_bytes()).and_then(|()| note.sync_all())?;
        self.0.ancestors().take(3).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    fn restore(&self, file: &File) -> io::Result<()> {
        overwrite(file, &mut File::open(self.0.join("old"))?)
    }

    /// A file that is whole, or that someone has edited since, is left alone.
    fn recover(&self, file: &File) -> io::Result<()> {
        let bytes = |file| BufReader::new(file).bytes();
        let [old, new] = ["old", "new"].map(|name| File::open(self.0.join(name)));
        let (mut old, mut new, mut now) = (bytes(old?), bytes(new?), bytes(file.try_clone()?));
        let (mut is_old, mut is_new) = (true, true);
        loop {
            let (old, new, now) =
                (old.next().transpose()?, new.next().transpose()?, now.next().transpose()?);
            // After a power cut, a file that was growing may end in zeros.
            if now != old && now != new && (now, old) != (Some(0), None) {
                return Ok(());
            }
            (is_old, is_new) = (is_old && now == old, is_new && now == new);
            if now.is_none() {
                return if is_old || is_new { Ok(()) } else { self.restore(file) };
            }
        }
    }

    fn discard(&self) {
        let _ = fs::remove_file(self.0.join("path"));
        let _ = fs::remove_dir_all(&self.0);
        let _ = self.0.parent().map(fs::remove_dir);
    }
}

fn overwrite(mut file: &File, source: &mut File) -> io::Result<()> {
    source.rewind().and_then(|()| file.rewind())?;
    let length = io::copy(source, &mut file)?;
    file.set_len(length).and_then(|()| file.sync_all())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_half_written_file_gets_its_old_contents_back() {
        let (old, new) = ("old old old", "new new");
        let table = [
            ("new old old", old),
            ("new new old", old),
            (new, new),
            (old, old),
            ("by hand", "by hand"),
        ];
        for (found, expected) in table {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("file");
            for (name, text) in [("old", old), ("new", new), ("file", found)] {
                fs::write(folder.path().join(name), text).unwrap();
            }
            let file = File::options().read(true).write(true).open(&path).unwrap();
            Kept(folder.path().to_owned()).recover(&file).unwrap();
            assert_eq!(fs::read_to_string(path).unwrap(), expected);
        }
    }
}
