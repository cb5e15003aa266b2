//! One changing run per host at a time.
//!
//! The lock is the kernel's, so it dies with its holder. The file only says who that is.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use saltmarsh_model::wire::Refusal;

pub struct HostLock {
    path: PathBuf,
    _file: File,
    /// The last holder did not live to remove the file.
    pub follows_killed_run: bool,
}

impl HostLock {
    pub fn take(folder: &Path, holder: &str) -> Result<Self, Refusal> {
        let taken = Self::try_take(folder, holder);
        taken.map_err(|error| {
            Refusal::Unready(format!("cannot lock {}: {error}", folder.display()))
        })?
    }

    fn try_take(folder: &Path, holder: &str) -> io::Result<Result<Self, Refusal>> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let path = folder.join("lock");
        loop {
            let mut options = OpenOptions::new();
            options.read(true).write(true).create(true).mode(0o600);
            let mut file = options
                .custom_flags(rustix::fs::OFlags::NOFOLLOW.bits().cast_signed())
                .open(&path)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    return Ok(Err(Refusal::Locked { holder: read_holder(&file) }));
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
            // The last holder may have removed the file between our opening and locking it.
            let locked = file.metadata()?.ino();
            if path.symlink_metadata().is_ok_and(|current| current.ino() == locked) {
                let follows_killed_run = file.metadata()?.len() > 0;
                // A full disk must not keep out the run that would clear it.
                let _ = file.set_len(0).and_then(|()| file.write_all(holder.as_bytes()));
                return Ok(Ok(Self { path, _file: file, follows_killed_run }));
            }
        }
    }
}

fn read_holder(file: &File) -> String {
    let read = || io::read_to_string(file).ok().filter(|holder| !holder.is_empty());
    let holder = read().or_else(|| {
        // A holder that has only just taken the lock is about to sign it.
        std::thread::sleep(std::time::Duration::from_millis(100));
        read()
    });
    holder.unwrap_or_else(|| "another run".to_owned())
}

impl Drop for HostLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_its_holder_and_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("lock"), "a holder that was killed").unwrap();
        let lock = HostLock::take(folder.path(), "first").ok().unwrap();
        assert!(lock.follows_killed_run);
        let second = HostLock::take(folder.path(), "second");
        assert!(matches!(second, Err(Refusal::Locked { holder }) if holder == "first"));
        drop(lock);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
