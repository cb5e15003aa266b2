//! Keeps what a file held before it is replaced.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::files::{Access, Contents, FileAction, LastLink, Located};
use saltmarsh_host_modules::{Observer, Result};

use super::Steps;

pub struct Backup {
    original: PathBuf,
    contents: Contents,
    copy: Located,
}

impl Backup {
    /// A copy in the host's store of backups, under the file's own path and its contents' hash.
    pub fn in_store(original: &Path, host: &Observer<'_>) -> Result<Self> {
        let contents = host.contents_of(original)?;
        let mut path = host.state_folder()?.join("file_backup").into_os_string();
        path.push(original);
        path.push(format!("_{:.12}", contents.blob().digest.to_string()));
        Self::at(original, contents, path.as_ref(), host)
    }

    /// A copy next to the file, with `suffix` added to its name.
    pub fn beside(original: &Path, suffix: &str, host: &Observer<'_>) -> Result<Self> {
        let mut path = original.as_os_str().to_owned();
        path.push(suffix);
        Self::at(original, host.contents_of(original)?, path.as_ref(), host)
    }

    fn at(original: &Path, contents: Contents, path: &Path, host: &Observer<'_>) -> Result<Self> {
        let copy = host.locate(path, LastLink::Keep)?;
        Ok(Self { original: original.to_owned(), contents, copy })
    }

    pub fn make(self, steps: &mut Steps) -> Result<()> {
        steps.make_parents(&self.copy, Some(&Access::default().with_mode(Some(0o700))))?;
        steps.push(FileAction::Write {
            path: self.copy.path,
            contents: self.contents,
            access: Access::default(),
            like: Some(self.original),
        });
        Ok(())
    }
}
