//! Commands that are handed a temporary file.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, statvfs};
use saltmarsh_model::Failure;
use serde::Serialize;

use super::attributes::set_owner;
use super::place::unique_name;
use super::{Contents, cannot};
use crate::process::{Command, Output};
use crate::{Attempt, Observer, Result};

/// A command whose last argument is the path of a private temporary file.
#[derive(Clone, Debug, Serialize)]
pub struct StagedCommand {
    pub command: Command,
    pub contents: Contents,
    /// Ends the file's name, for programs that go by it.
    pub suffix: String,
    /// Where the file goes, if not in a temporary folder.
    pub folder: Option<PathBuf>,
}

impl StagedCommand {
    pub(crate) fn run(&self, host: &Observer<'_>) -> Result<Output> {
        let folder = self.folder.clone().unwrap_or_else(temporary_folder);
        let staged = TemporaryFile::new(folder, &self.suffix, 0o700, &self.contents, host)?;
        if let Some(identity) = &self.command.identity {
            (File::open(&staged.0).and_then(|file| set_owner(&file, identity.uid, identity.gid)))
                .map_err(cannot("hand over", &staged.0))?;
        }
        self.command.clone().arg(&staged.0).run(host.attempt)
    }

    pub(crate) fn judge(&self, host: &Observer<'_>) -> Result<()> {
        let output = self.run(host)?;
        if output.success() {
            return Ok(());
        }
        let verdict = format!("`check_cmd` {}, so the file was left alone", output.status);
        Err(Failure::new(format!("{verdict}\n{}", output.complaint()).trim_end()))
    }
}

/// Removed on drop.
pub(crate) struct TemporaryFile(pub PathBuf);

impl TemporaryFile {
    pub fn new(
        folder: PathBuf,
        suffix: &str,
        mode: u32,
        contents: &Contents,
        host: &Observer<'_>,
    ) -> Result<Self> {
        let path = folder.join(unique_name() + suffix);
        let mut file = (File::options().write(true).create_new(true).mode(mode).open(&path))
            .map_err(cannot("create a temporary file in", &folder))?;
        let staged = Self(path);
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
pub(crate) struct TemporaryFolder(pub PathBuf);

impl TemporaryFolder {
    pub fn new() -> Result<Self> {
        let path = temporary_folder().join(unique_name());
        fs::create_dir(&path).map_err(cannot("create", &path))?;
        Ok(Self(path))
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
