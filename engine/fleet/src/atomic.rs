//! Writes a file on the controller whole or not at all.

use std::fs::Permissions;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// The mode of a file that only its owner can read.
pub const PRIVATE: u32 = 0o600;

/// A link at `path` is followed, unless it leads nowhere.
pub fn replace(path: &Path, contents: &str, mode: u32) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    draft(&path, contents, mode)?.persist(path).map(drop).map_err(|failed| failed.error)
}

/// Leaves a file that exists alone, so of two writers that race, the first wins.
pub fn create_if_missing(path: &Path, contents: &str, mode: u32) -> io::Result<()> {
    match draft(path, contents, mode)?.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}

fn draft(path: &Path, contents: &str, mode: u32) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    let mut draft = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    draft.write_all(contents.as_bytes())?;
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_replace_overwrites_and_no_draft_is_left() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let found = || {
            let mode = path.metadata().unwrap().permissions().mode() & 0o7777;
            (std::fs::read_to_string(&path).unwrap(), mode)
        };
        create_if_missing(&path, "first", PRIVATE).unwrap();
        create_if_missing(&path, "second", 0o644).unwrap();
        assert_eq!(found(), ("first".into(), PRIVATE));
        replace(&path, "third", 0o640).unwrap();
        assert_eq!(found(), ("third".into(), 0o640));
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
