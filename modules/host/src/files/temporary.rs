//! Temporary files and folders. Each is locked while it is in use, so that the next run can tell
//! what a killed one left behind, and remove it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::{CWD, OFlags, StatVfsMountFlags, statvfs};

use super::place::{is_unique_name, open, unique_name};
use super::{Contents, cannot};
use crate::cache::lock;
use crate::process::Command;
use crate::{Attempt, Observer, Result};

/// Removed on drop.
pub(crate) struct TemporaryFile(pub PathBuf, #[expect(dead_code, reason = "it is the lock")] File);

impl TemporaryFile {
    pub fn new(
        folder: PathBuf,
        suffix: &str,
        mode: u32,
        contents: &Contents,
        host: &Observer<'_>,
    ) -> Result<Self> {
        let create =
            |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
        let (path, mut file, held) = claim(&folder, suffix, create)
            .map_err(cannot("create a temporary file in", &folder))?;
        let staged = Self(path, held);
        host.stream(contents, &mut file)?;
        Ok(staged)
    }
}

impl Drop for TemporaryFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Removed on drop, with all that is in it.
pub(crate) struct TemporaryFolder(
    pub PathBuf,
    #[expect(dead_code, reason = "it is the lock")] File,
);

impl TemporaryFolder {
    pub fn new() -> Result<Self> {
        let folder = temporary_folder();
        let (path, (), held) = claim(&folder, "", |path| fs::create_dir(path))
            .map_err(cannot("create a temporary folder in", &folder))?;
        Ok(Self(path, held))
    }

    /// Copies what we may read of `folder` into this one, keeping times and owners.
    pub fn copy_in(&self, folder: &Path, attempt: &Attempt) -> Result<()> {
        Command::new("cp").args(["-a", "--"]).arg(folder).arg(&self.0).run(attempt).map(drop)
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// The first of the usual folders in which we may write a program and run it.
pub(crate) fn temporary_folder() -> PathBuf {
    let suits = |folder: &PathBuf| {
        statvfs(folder).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
            && rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
    };
    let usual = ["/var/tmp", "/dev/shm", "/var/cache"].map(PathBuf::from);
    let home = std::env::var_os("HOME").map(PathBuf::from);
    let mut folders = std::iter::once(std::env::temp_dir()).chain(usual).chain(home);
    folders.find(suits).unwrap_or_else(std::env::temp_dir)
}

/// Removes the temporary files of runners that were killed. A script may hold a secret.
pub fn remove_leftovers() {
    sweep(&temporary_folder());
}

/// Creates something under a new name, and returns its path and a handle that holds its lock.
fn claim<T>(
    folder: &Path,
    suffix: &str,
    create: impl Fn(&Path) -> io::Result<T>,
) -> io::Result<(PathBuf, T, File)> {
    sweep(folder);
    loop {
        let path = folder.join(unique_name() + suffix);
        let created = create(&path)?;
        // Another runner's sweep may come between the creating and the locking.
        match File::open(&path) {
            Ok(held) if held.lock_shared().is_err() || held.metadata()?.nlink() > 0 => {
                return Ok((path, created, held));
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
}

fn sweep(folder: &Path) {
    static SWEPT: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    {
        let mut swept = lock(&SWEPT);
        if swept.iter().any(|done| done == folder) {
            return;
        }
        swept.push(folder.to_owned());
    }
    let items = fs::read_dir(folder).into_iter().flatten().flatten();
    for item in items.filter(|item| is_unique_name(&item.file_name())) {
        // Whoever made it may be using it, or may have put something else under its name.
        let _ = remove_if_abandoned(&item);
    }
}

fn remove_if_abandoned(item: &fs::DirEntry) -> io::Result<()> {
    let (path, found) = (item.path(), item.metadata()?);
    let is_own_folder = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
    if !found.is_file() && !is_own_folder {
        return Ok(());
    }
    let held = File::from(open(CWD, &path, OFlags::RDONLY | OFlags::NONBLOCK)?);
    held.try_lock()?;
    if is_own_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_nobody_holds_is_swept() {
        let folder = tempfile::tempdir().unwrap();
        let names = [unique_name() + ".sh", unique_name(), "saltmarsh-notes".into()];
        let [abandoned, in_use, other] = names.map(|name| folder.path().join(name));
        for path in [&abandoned, &in_use, &other] {
            fs::write(path, "").unwrap();
        }
        let held = File::open(&in_use).unwrap();
        held.lock_shared().unwrap();
        sweep(folder.path());
        assert_eq!([abandoned, in_use, other].map(|path| path.exists()), [false, true, true]);
    }
}
