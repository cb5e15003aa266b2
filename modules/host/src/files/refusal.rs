//! Finds the file actions that the kernel is sure to refuse, so that a plan can say so.

use std::path::Path;

use rustix::fs::{Access as Right, AtFlags, CWD, StatxAttributes, StatxFlags, accessat, statx};
use rustix::io::Errno;
use rustix::process::geteuid;
use saltmarsh_model::Failure;

use super::{Access, FileAction, Kind, in_place};
use crate::archive::MemberKind;
use crate::{Action, Observer, Result};

impl Observer<'_> {
    /// Fails as the first of `actions` that cannot succeed would. The failure is of the kind that
    /// an earlier command may mend.
    pub fn foresee_refusal(&self, actions: &[Action]) -> Result<()> {
        let mut opened: Vec<&Path> = Vec::new();
        for action in actions {
            match action {
                Action::File(action) => {
                    self.foresee_file_refusal(action, &opened)?;
                    if let FileAction::SetAccess { path, .. } = action
                        && !geteuid().is_root()
                    {
                        opened.push(path);
                    }
                }
                Action::Extract(extraction) => {
                    let files =
                        extraction.members.iter().filter(|it| it.kind != MemberKind::Folder);
                    for member in files {
                        match extraction.into.join(&member.path) {
                            path if in_place::is_needed(&path) => self.may_alter(&path)?,
                            path => self.may_replace(&path, &opened)?,
                        }
                    }
                }
                Action::Check(_) => {}
                // What comes after a command cannot be told.
                _ => break,
            }
        }
        Ok(())
    }

    /// `opened` are the folders whose rights the state has changed by then.
    fn foresee_file_refusal(&self, action: &FileAction, opened: &[&Path]) -> Result<()> {
        match action {
            FileAction::Write { path, access, .. } if in_place::is_needed(path) => {
                self.may_alter(path).and_then(|()| may_give_away(path, access))
            }
            FileAction::Write { path, access, .. }
            | FileAction::MakeFolder { path, access }
            | FileAction::Link { path, access, .. } => {
                self.may_replace(path, opened).and_then(|()| may_give_away(path, access))
            }
            FileAction::SetAccess { path, access } => {
                self.may_alter(path)?;
                let owner = self.host.files.entry(path)?.map(|entry| entry.uid);
                if !geteuid().is_root() && owner.is_some_and(|uid| uid != geteuid().as_raw()) {
                    return Err(refusal(path, "it belongs to another user"));
                }
                may_give_away(path, access)
            }
            FileAction::SetTimes { path, .. } => self.may_alter(path),
            FileAction::Rename { from, path } => {
                self.may_replace(from, opened).and_then(|()| self.may_replace(path, opened))
            }
            FileAction::Remove { path } => {
                self.may_replace(path, opened)?;
                let is_folder =
                    self.host.files.entry(path)?.is_some_and(|it| it.kind == Kind::Folder);
                let below = if is_folder { self.walk(path, None)? } else { Vec::new() };
                below.iter().try_for_each(|(path, _)| self.may_replace(path, opened))
            }
        }
    }

    /// Whether the name `path` can be made, or given to another file, or taken away.
    fn may_replace(&self, path: &Path, opened: &[&Path]) -> Result<()> {
        self.may_alter(path)?;
        if self.attributes(path).contains(StatxAttributes::MOUNT_ROOT) {
            return Err(refusal(path, "a file system is mounted there; it is a mount point"));
        }
        let Some(folder) = path.parent().filter(|it| self.host.files.is_as_on_disk(it)) else {
            return Ok(());
        };
        match accessat(CWD, folder, Right::WRITE_OK, AtFlags::EACCESS) {
            Err(Errno::PERM) => Err(refusal(path, "its folder is immutable (chattr +i)")),
            Err(Errno::ROFS) => Err(refusal(path, "its file system is read-only")),
            Err(Errno::ACCESS) if !opened.contains(&folder) => {
                Err(refusal(path, "this user may not write in its folder"))
            }
            _ => Ok(()),
        }
    }

    fn may_alter(&self, path: &Path) -> Result<()> {
        let attributes = self.attributes(path);
        if attributes.contains(StatxAttributes::IMMUTABLE) {
            return Err(refusal(path, "it is immutable (chattr +i)"));
        }
        if attributes.contains(StatxAttributes::APPEND) {
            return Err(refusal(path, "it is append-only (chattr +a)"));
        }
        let rights = AtFlags::EACCESS | AtFlags::SYMLINK_NOFOLLOW;
        if self.host.files.is_as_on_disk(path)
            && accessat(CWD, path, Right::WRITE_OK, rights) == Err(Errno::ROFS)
        {
            return Err(refusal(path, "its file system is read-only"));
        }
        Ok(())
    }

    fn attributes(&self, path: &Path) -> StatxAttributes {
        let look = || statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty()).ok();
        let found = self.host.files.is_as_on_disk(path).then(look).flatten();
        found.map_or(StatxAttributes::empty(), |found| found.stx_attributes)
    }
}

fn may_give_away(path: &Path, access: &Access) -> Result<()> {
    let caller = geteuid();
    match &access.user {
        Some(user) if !caller.is_root() && user.id != caller.as_raw() => {
            Err(refusal(path, &format!("only root can give it to {}", user.name)))
        }
        _ => Ok(()),
    }
}

fn refusal(path: &Path, why: &str) -> Failure {
    Failure::missing(format!("cannot change {}: {why}", path.display()))
}
